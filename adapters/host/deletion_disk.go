package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	backupfiles "github.com/weaviate/weaviate/entities/backup"
	"github.com/weaviate/weaviate/entities/diskio"
	"github.com/weaviate/weaviate/entities/schema"
	"github.com/weaviate/weaviate/usecases/backup"

	"github.com/droverdb/drover/entities/fleet"
)

// DeletionDisk implements namespacecleanup.Disk.
type DeletionDisk struct{ host *Host }

// DeletionDisk returns this node's storage, as the sweep sees it.
func (h *Host) DeletionDisk() DeletionDisk { return DeletionDisk{h} }

// Sweep removes a deleted namespace's indexes and files from this node.
func (d DeletionDisk) Sweep(ctx context.Context, namespace string) (int, error) {
	if err := fleet.CheckNamespace(namespace); err != nil {
		return 0, err
	}
	if !d.host.state.ClusterService.Ready() {
		return 0, errors.New("the node has not loaded its collections yet")
	}
	root := d.host.DataPath()
	found, err := findLeftovers(root, namespace)
	if err != nil || len(found) == 0 {
		return 0, errors.Join(err, diskio.Fsync(root))
	}
	// A node that caught up by snapshot keeps deleted collections loaded.
	for _, l := range found {
		if l.index == "" {
			continue
		}
		if index := d.host.state.DB.GetIndex(schema.ClassName(l.index)); index != nil {
			if err := d.host.migrator.DropClass(ctx, index.Config.ClassName.String(), false); err != nil {
				return 0, fmt.Errorf("unload collection %q: %w", l.index, err)
			}
		}
	}
	if err := removeLeftovers(root, namespace, d.backupRunning(ctx)); err != nil {
		return 0, err
	}
	return len(found), nil
}

// backupRunning asks for the status of the backup with no name, which the host
// finds only while the slot for its one running backup is empty.
func (d DeletionDisk) backupRunning(ctx context.Context) bool {
	return d.host.state.BackupManager.OnStatus(ctx, &backup.StatusRequest{Method: backup.OpCreate}).Err != ""
}

// leftover is a folder with a namespace's data.
type leftover struct {
	path string
	// index is set for a collection's own folder, which may be loaded.
	index string
	// backups says that a backup would still read the folder, if one is running.
	backups bool
}

// findLeftovers knows where the host puts a collection's files. A name is the
// namespace's only if the separator follows it, so "acme" never finds "acme2".
func findLeftovers(root, namespace string) ([]leftover, error) {
	prefix := namespace + schema.NamespaceSeparator
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, fmt.Errorf("list the data folder: %w", err)
	}
	var found []leftover
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(root, name)
		switch staging := strings.HasPrefix(name, backupfiles.BackupStagingPrefix); {
		case strings.HasPrefix(name, prefix) && strings.Contains(name, "."): // Renamed for the host's background removal.
			found = append(found, leftover{path: path})
		case strings.HasPrefix(name, prefix):
			found = append(found, leftover{path: path, index: name})
		case strings.HasPrefix(name, backupfiles.DeleteMarkerAdd(prefix)):
			found = append(found, leftover{path: path, backups: true})
		case entry.IsDir() && (staging || name == backup.TempDirectory):
			// A staging folder's own name is cut short, so its content must tell.
			children, err := os.ReadDir(path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, fmt.Errorf("list a backup's working folder: %w", err)
			}
			children = slices.DeleteFunc(children, func(c fs.DirEntry) bool { return !strings.HasPrefix(c.Name(), prefix) })
			if staging && len(children) > 0 { // It holds one collection.
				found = append(found, leftover{path: path, backups: true})
				continue
			}
			for _, child := range children {
				found = append(found, leftover{path: filepath.Join(path, child.Name())})
			}
		}
	}
	return found, nil
}

// removeLeftovers succeeds only if a last look finds nothing.
func removeLeftovers(root, namespace string, backupRunning bool) error {
	found, err := findLeftovers(root, namespace)
	if err != nil {
		return err
	}
	var errs []error
	for _, l := range found {
		if l.backups && backupRunning {
			errs = append(errs, fmt.Errorf("a running backup may still read %q, which goes when the backup ends", filepath.Base(l.path)))
		} else if err := errors.Join(os.RemoveAll(l.path), diskio.Fsync(filepath.Dir(l.path))); err != nil {
			errs = append(errs, err)
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	if found, err = findLeftovers(root, namespace); err == nil && len(found) > 0 {
		return fmt.Errorf("%q is still being written to", filepath.Base(found[0].path))
	}
	return err
}
