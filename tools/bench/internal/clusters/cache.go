package clusters

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// access is how to reach a cached data set. Its file is written last, and so
// says that the entry is whole.
type access struct {
	Namespace string `json:"namespace"`
	Key       string `json:"key"`
}

const accessFile = "access.json"

func (s *stage) cacheEntry(set dataset) string {
	return filepath.Join(s.cache, fmt.Sprintf("%s-%dx%dx%d-seeded-%t", set.name, max(set.tenants, 1), set.objects, set.dimensions, set.file == ""))
}

// fillCache keeps the data folder of a node that holds only the data set,
// unless the cache has one.
func (s *stage) fillCache(ctx context.Context, name setName) error {
	set := s.dataset(name)
	entry := s.cacheEntry(set)
	if _, err := os.Stat(filepath.Join(entry, accessFile)); err == nil || name == empty {
		return nil
	}
	if err := s.wipe(ctx); err != nil {
		return err
	}
	s.wire(wiring{})
	if err := s.owner.Cluster.Start(ctx); err != nil {
		return err
	}
	fmt.Fprintf(s.console, "importing %s into the cache: %s\n", name, set)
	key, err := set.importInto(ctx, s.owner, string(name))
	if err != nil {
		return fmt.Errorf("importing %s: %w", name, err)
	}
	// A stop flushes what is in memory, which gives the next start more to compact.
	if err := s.restart(ctx, wiring{}); err != nil {
		return err
	}
	if err := errors.Join(set.checkLoaded(ctx, s.owner.Client(key), collection), s.settle(ctx), s.owner.Stop(ctx)); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(entry), moveDir(filepath.Join(entry, "data"), s.owner.DataDir)); err != nil {
		return err
	}
	encoded, err := json.Marshal(access{Namespace: string(name), Key: key})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(entry, accessFile), encoded, 0o600)
}

// restoreCached starts east on a clone of the cached folder, and west empty.
func (s *stage) restoreCached(ctx context.Context, set dataset, w wiring) error {
	if err := s.fillCache(ctx, set.name); err != nil {
		return err
	}
	entry := s.cacheEntry(set)
	encoded, err := os.ReadFile(filepath.Join(entry, accessFile))
	if err != nil {
		return err
	}
	var cached access
	if err := json.Unmarshal(encoded, &cached); err != nil {
		return fmt.Errorf("reading the cache (remove %s to import again): %w", entry, err)
	}
	if err := s.wipe(ctx); err != nil {
		return err
	}
	if err := cloneDir(s.owner.DataDir, filepath.Join(entry, "data")); err != nil {
		return err
	}
	// Or else the first sample's sync would pay for the clone.
	syscall.Sync()
	s.namespace, s.key = cached.Namespace, cached.Key
	return s.start(ctx, w)
}

// moveDir clones a folder that lies on another disk.
func moveDir(to, from string) error {
	if os.MkdirAll(filepath.Dir(to), 0o750) == nil && os.Rename(from, to) == nil {
		return nil
	}
	return cloneDir(to, from)
}

// cloneDir links segments, which the host never changes, and copies the rest.
func cloneDir(to, from string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		source, target := filepath.Join(from, path), filepath.Join(to, path)
		if entry.IsDir() {
			return os.MkdirAll(target, 0o750)
		}
		if segment, _ := filepath.Match("segment-*.db", entry.Name()); segment && os.Link(source, target) == nil {
			return nil
		}
		return copyFile(target, source)
	})
}

func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
