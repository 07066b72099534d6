package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/droverdb/drover/adapters/shardfiles"
)

// unfinishedFormat is the version of the file's content.
const unfinishedFormat = 1

// unfinished is a file that exists while a namespace is moving from, to or
// inside this node's cluster. Without the plugin there is no gate, so the host
// would serve a copy that is superseded or half there.
type unfinished struct {
	dataPath string
	// marked is what the file says, once known is set.
	marked []string
	known  bool
}

type unfinishedContent struct {
	Format     int      `json:"format"`
	Namespaces []string `json:"namespaces"`
}

func (u *unfinished) path() string { return filepath.Join(u.dataPath, ownFolder, "unfinished.json") }

func (u *unfinished) mark(namespaces []string) error {
	if u.known && slices.Equal(u.marked, namespaces) {
		return nil
	}
	if err := u.write(namespaces); err != nil {
		return fmt.Errorf("note unfinished moves in %s: %w", u.path(), err)
	}
	u.marked, u.known = namespaces, true
	return nil
}

func (u *unfinished) write(namespaces []string) error {
	if len(namespaces) == 0 {
		return os.RemoveAll(u.path())
	}
	content, err := json.Marshal(unfinishedContent{Format: unfinishedFormat, Namespaces: namespaces})
	if err != nil {
		return err
	}
	folder := filepath.Dir(u.path())
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	// Its existence is what counts, and that outlives a failed write on a full disk.
	_ = os.WriteFile(u.path(), content, 0o600)
	return errors.Join(shardfiles.SyncOne(u.path()), shardfiles.SyncOne(folder), shardfiles.SyncOne(u.dataPath))
}

// RefuseIfMoving returns an error if the data folder was left in the middle of a move.
func (s *Server) RefuseIfMoving() error {
	u := unfinished{dataPath: s.DataPath()}
	content, err := os.ReadFile(u.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var noted unfinishedContent
	_ = json.Unmarshal(content, &noted) // The names only make the message better.
	return fmt.Errorf("this node stopped during an unfinished move (%s), and without Drover it could serve a superseded copy: start it with DROVER_ENABLED=true, and let the move end or cancel it; %s goes away then",
		strings.Join(noted.Namespaces, ", "), u.path())
}
