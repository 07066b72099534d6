package host

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/internal/usage"
)

// usageFile is the path of the file in which a node keeps when namespaces were last used.
type usageFile string

// UsageFile returns this node's.
func (h *Host) UsageFile() usage.File {
	return usageFile(filepath.Join(h.DataPath(), ownFolder, "usage.json"))
}

func (f usageFile) Read() ([]byte, error) { return os.ReadFile(string(f)) }

func (f usageFile) Write(content []byte) error {
	folder, next := filepath.Dir(string(f)), string(f)+".next"
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	if err := os.WriteFile(next, content, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(next))
	}
	if err := shardfiles.SyncOne(next); err != nil {
		return err
	}
	return errors.Join(os.Rename(next, string(f)), shardfiles.SyncOne(folder))
}
