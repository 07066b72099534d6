package stores

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/droverdb/drover/entities/fault"
)

const (
	// maxFolderCalls bounds the threads that a hung mount can hold.
	maxFolderCalls = 64
	// placeTries bounds how often a put finds that its folder was removed as empty.
	placeTries = 8
	// Nodes that share a store may be several users of one group.
	folderMode, fileMode = 0o770, 0o660
)

// folder is a bucket in a folder, which no key and no link can leave.
type folder struct {
	path     string
	patience patience
	calls    chan struct{}
}

func newFolder(path string) *folder {
	return &folder{path: path, patience: patience(answerWithin), calls: make(chan struct{}, maxFolderCalls)}
}

// call stops waiting for work when ctx ends. Nothing can interrupt a system call on a hung mount.
func (f *folder) call(ctx context.Context, work func(*os.Root) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case f.calls <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-f.calls }()
		done <- fault.Contain(func() error {
			root, err := os.OpenRoot(f.path)
			if errors.Is(err, fs.ErrNotExist) {
				return fault.Unavailable.Errorf("folder %s does not exist: make it, or mount it", f.path)
			} else if err != nil {
				return err
			}
			defer root.Close()
			return work(root)
		})
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (f *folder) put(ctx context.Context, key string, content []byte, existing onExisting) error {
	ctx, cancel := f.patience.limit(ctx, int64(len(content)))
	defer cancel()
	return f.call(ctx, func(root *os.Root) error {
		if err := makeFolder(root, path.Dir(temporaryPrefix)); err != nil {
			return err
		}
		temporary := temporaryPrefix + rand.Text()
		file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
		if err != nil {
			return err
		}
		defer root.Remove(temporary) //nolint:errcheck // It has been renamed, or a sweep finds it.
		_, err = file.Write(content)
		if err := errors.Join(err, file.Sync(), file.Close(), context.Cause(ctx)); err != nil {
			return err
		}
		for range placeTries {
			if err = place(root, temporary, key, existing); !errors.Is(err, fs.ErrNotExist) {
				break
			}
		}
		return err
	})
}

func place(root *os.Root, temporary, key string, existing onExisting) error {
	if err := makeFolder(root, path.Dir(key)); err != nil {
		return err
	}
	placed := false
	if existing == keep {
		err := root.Link(temporary, key)
		placed = err == nil || errors.Is(err, fs.ErrExist)
	}
	if !placed {
		if err := root.Rename(temporary, key); err != nil {
			return err
		}
	}
	return syncIn(root, path.Dir(key))
}

// makeFolder makes a folder and those above it, durably.
func makeFolder(root *os.Root, name string) error {
	if _, err := root.Stat(name); name == "." || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(root, path.Dir(name)); err != nil {
		return err
	}
	if err := root.Mkdir(name, folderMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncIn(root, path.Dir(name))
}

func syncIn(root *os.Root, name string) error {
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (f *folder) get(ctx context.Context, key string, limit int64, into *bytes.Buffer) error {
	ctx, cancel := f.patience.limit(ctx, limit)
	defer cancel()
	return f.call(ctx, func(root *os.Root) error {
		stat, err := root.Lstat(key)
		if err == nil && !stat.Mode().IsRegular() {
			err = fs.ErrNotExist
		}
		var file *os.File
		if err == nil {
			file, err = root.Open(key)
		}
		if absent(err) {
			return fault.NotFound.Errorf("there is no %s", key)
		} else if err != nil {
			return err
		}
		defer file.Close()
		into.Reset()
		into.Grow(int(min(stat.Size(), limit)) + bytes.MinRead)
		_, err = into.ReadFrom(io.LimitReader(file, limit+1))
		return err
	})
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func (f *folder) list(ctx context.Context, prefix string) ([]object, error) {
	ctx, advanced, stop := f.patience.watch(ctx)
	defer stop()
	var found []object
	err := f.call(ctx, func(root *os.Root) error {
		return fs.WalkDir(root.FS(), path.Clean(prefix), func(key string, item fs.DirEntry, err error) error {
			var stat fs.FileInfo
			if err == nil && item.Type().IsRegular() && strings.HasPrefix(key, prefix) {
				stat, err = item.Info()
			}
			switch {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case err != nil && !absent(err):
				return err
			case len(found) == maxListed:
				return tooMany(prefix)
			case stat != nil:
				found = append(found, object{key: key, size: stat.Size(), written: stat.ModTime()})
			}
			advanced()
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (f *folder) remove(ctx context.Context, key string) error {
	ctx, cancel := f.patience.limit(ctx, 0)
	defer cancel()
	return f.call(ctx, func(root *os.Root) error {
		if err := root.Remove(key); err != nil && !absent(err) {
			return err
		}
		// Empty folders go too. Those at the top stay, so that a full disk still takes a marker.
		above := path.Dir(key)
		for strings.Contains(above, "/") {
			if err := root.Remove(above); err != nil && !errors.Is(err, fs.ErrNotExist) {
				break
			}
			above = path.Dir(above)
		}
		return unlessAbsent(syncIn(root, above))
	})
}
