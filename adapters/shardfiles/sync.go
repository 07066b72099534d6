package shardfiles

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// parallelSyncs lets the file system put many syncs into one journal commit.
const parallelSyncs = 16

// Sync makes a folder durable: every file and folder in it that has changed
// since a time, or all of them for the zero time. A file that the host removes
// meanwhile has been replaced by one that the host synced.
func Sync(ctx context.Context, folder string, since time.Time) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelSyncs)
	walkErr := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil && !info.ModTime().Before(since) {
			group.Go(func() error { return unlessGone(SyncOne(path)) })
		}
		return errors.Join(unlessGone(err), context.Cause(ctx))
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return walkErr
}

// SyncOne syncs one file, or the entries of one folder.
func SyncOne(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
