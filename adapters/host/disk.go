package host

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weaviate/weaviate/usecases/schema/namespacing"

	"github.com/droverdb/drover/adapters/shardfiles"
)

const (
	// diskFile is not in ownFolder, which is hidden and so outlasts a `rm -r *`.
	diskFile   = "drover-disk.json"
	diskFormat = 1
	// diskCheckLimit is how long a node's facts wait to learn whether it has lost its disk.
	diskCheckLimit = 10 * time.Second
)

type diskContent struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
}

// Disk is what is needed to notice a node's data going missing or astray.
type Disk struct{ host *Host }

// Disk returns this node's.
func (h *Host) Disk() Disk { return Disk{h} }

// Identify returns the data folder's id, and gives it one durably if it has none.
func (d Disk) Identify() (string, error) {
	path := filepath.Join(d.host.DataPath(), diskFile)
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	var disk diskContent
	if json.Unmarshal(content, &disk) != nil || disk.ID == "" {
		disk = diskContent{Format: diskFormat, ID: rand.Text()}
		if content, err = json.Marshal(disk); err == nil {
			err = os.WriteFile(path, content, 0o600)
		}
		if err != nil {
			return "", err
		}
	}
	// Also one that was found, since the try that wrote it may have failed here.
	if err := errors.Join(shardfiles.SyncOne(path), shardfiles.SyncOne(d.host.DataPath())); err != nil {
		return "", fmt.Errorf("sync %s: %w", path, err)
	}
	return disk.ID, nil
}

// Namespaces names those that have a shard on this node, sorted.
func (d Disk) Namespaces() (names []string) {
	for _, class := range d.host.classNames() {
		if name := namespacing.NamespaceFromQualified(class); name != "" && len(d.host.localShards(class)) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Outside names the cluster's collections that belong to no namespace. The host
// restores them from a backup, and then refuses to start.
func (d Disk) Outside() []string { return d.host.classesOf("") }

// RefuseLost has Facts block the namespaces that lost reports. Call it before any move is served.
func (s *Storage) RefuseLost(lost func(ctx context.Context, namespace string) (bool, error)) {
	s.lost = lost
}

func (s *Storage) blockIfLost(b *blockers, namespace string) error {
	if s.lost == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), diskCheckLimit)
	defer cancel()
	lost, err := s.lost(ctx, namespace)
	if lost {
		remedy := "delete it and restore a snapshot from a store, or keep it as it is with drover accept-loss " + namespace
		b.add("lost_disk", remedy, "node %s came back with an empty disk, so its shards of %s lack what they had", s.host.Node(), namespace)
	}
	return err
}
