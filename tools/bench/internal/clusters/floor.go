package clusters

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"
)

// listFiles passes over what a live shard removes meanwhile.
func listFiles(dir string) (files []string, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) && path != dir {
			return nil
		}
		// A file that ends in .tmp is a compaction under way, and no data.
		if err == nil && entry.Type().IsRegular() && filepath.Ext(path) != ".tmp" {
			files = append(files, path)
		}
		return err
	})
	return files, err
}

// shardFile is open, so that a compaction cannot take it away.
type shardFile struct {
	*os.File
	size int64
}

// floor sends the owner's shard files through one TCP connection on loopback,
// and syncs them at the end. It checks nothing and loads nothing.
func (s *stage) floor(ctx context.Context) (*sample, error) {
	paths, err := listFiles(s.collectionDir(s.owner))
	if err != nil {
		return nil, err
	}
	m := &sample{}
	var files []shardFile
	for _, path := range paths {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return nil, err
		}
		files = append(files, shardFile{file, info.Size()})
		m.Files, m.DataMB = m.Files+1, m.DataMB+float64(info.Size())/megabyte
	}
	listener, err := s.fleet.Listen(ctx)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	dir, err := os.MkdirTemp(s.fleet.Dir, "floor-")
	if err != nil {
		return nil, err
	}
	err = m.measure(ctx, nil, func() error { return copyOverTCP(ctx, listener, files, dir) })
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		return nil, fmt.Errorf("the plain copy: %w", err)
	}
	return m, nil
}

func copyOverTCP(ctx context.Context, listener net.Listener, files []shardFile, dir string) error {
	out, err := new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	var sender errgroup.Group
	sender.Go(func() error {
		defer out.Close()
		for _, file := range files {
			if _, err := io.CopyN(out, file.File, file.size); err != nil {
				return err
			}
		}
		return nil
	})
	err = receiveFiles(listener, files, dir)
	return errors.Join(err, sender.Wait())
}

func receiveFiles(listener net.Listener, files []shardFile, dir string) error {
	in, err := listener.Accept()
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer in.Close()
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	var written []*os.File
	for i, file := range files {
		target, err := os.Create(filepath.Join(dir, strconv.Itoa(i)))
		if err != nil {
			return err
		}
		defer target.Close()
		if _, err := io.CopyN(target, in, file.size); err != nil {
			return err
		}
		written = append(written, target)
	}
	for _, file := range append(written, folder) {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return nil
}
