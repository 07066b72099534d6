package stores

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// parallelCopies bounds the files that are read at once.
	parallelCopies = 4
	// parallelSyncs lets the file system put many syncs into one journal commit.
	parallelSyncs = 16
)

// Put starts again if it was interrupted, because the files that it was given have gone with their process.
func (l *local) Put(ctx context.Context, m snapshot.Manifest, from snapshot.Files, meter snapshot.Meter) (info snapshot.Info, _ error) {
	if err := m.Check(); err != nil {
		return info, named(snapshot.Local, err)
	}
	err := l.change(ctx, m.Info.UID, func(folder string) error {
		e, err := readLocalEntry(folder)
		if fault.KindOf(err) == fault.NotFound {
			if e, err = buildLocal(ctx, folder+building, m, from, meter); err == nil {
				err = os.Rename(folder+building, folder)
			}
		}
		if err != nil {
			return errors.Join(err, os.RemoveAll(folder+building))
		}
		info = e.Info
		// The store's own folder may be new too, and the one that holds it.
		above := filepath.Dir(l.folder)
		return errors.Join(syncPath(l.folder), syncPath(above), syncPath(filepath.Dir(above)))
	})
	return info, err
}

// buildLocal writes a whole snapshot into a folder, durably.
func buildLocal(ctx context.Context, folder string, m snapshot.Manifest, from snapshot.Files, meter snapshot.Meter) (e entry, _ error) {
	if err := os.RemoveAll(folder); err != nil {
		return e, err
	}
	// The folders above are shared with others, and get the host's own mode.
	if err := os.MkdirAll(filepath.Dir(folder), 0o777); err != nil {
		return e, err
	}
	if err := os.MkdirAll(filepath.Join(folder, filesFolder), 0o700); err != nil {
		return e, err
	}
	m.Info.Encrypted = false
	d := newDocument[uint64](m, localBlockBytes)
	var copied atomic.Int64
	err := eachFile(ctx, m, parallelCopies, func(ctx context.Context, ref snapshot.FileRef, file shard.File) error {
		path := filepath.Join(folder, localName(ref))
		linked, err := keepFile(ctx, path, from, ref, file, d.Blocks[ref.Shard][ref.File], meter)
		if !linked {
			copied.Add(file.Size)
		}
		return err
	})
	if err != nil {
		return e, err
	}
	manifest, err := d.encode()
	if err != nil {
		return e, err
	}
	e = entry{Info: m.Info, Manifest: plainDigest(manifest)}
	e.Info.BytesAdded = copied.Load()
	listing, err := json.Marshal(e)
	if err != nil {
		return e, err
	}
	if err := errors.Join(os.WriteFile(filepath.Join(folder, manifestFile), manifest, 0o600), os.WriteFile(filepath.Join(folder, entryFile), listing, 0o600)); err != nil {
		return e, err
	}
	err = eachFile(ctx, m, parallelSyncs, func(_ context.Context, ref snapshot.FileRef, _ shard.File) error {
		return syncPath(filepath.Join(folder, localName(ref)))
	})
	for _, name := range []string{manifestFile, entryFile, filesFolder, "."} {
		err = errors.Join(err, syncPath(filepath.Join(folder, name)))
	}
	return e, err
}

// eachFile runs work on the files that have content, some at a time, until one fails.
func eachFile(ctx context.Context, m snapshot.Manifest, parallel int, work func(context.Context, snapshot.FileRef, shard.File) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for s, image := range m.Shards {
		for f, file := range image.Files {
			if file.Size == 0 || running.Err() != nil {
				continue
			}
			group.Go(func() error {
				if err := fault.Contain(func() error { return work(running, snapshot.FileRef{Shard: s, File: f}, file) }); err != nil {
					return fmt.Errorf("keep %s of shard %s: %w", file.Path, image.Shard, err)
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// keepFile links or copies a file, and fills in its sums.
func keepFile(ctx context.Context, path string, from snapshot.Files, ref snapshot.FileRef, file shard.File, sums []uint64, meter snapshot.Meter) (linked bool, err error) {
	if snapshot.Shareable(file) {
		source, err := from.Path(ctx, ref)
		if err != nil {
			return false, err
		}
		// Where there can be no link, as on another file system, a copy does as well.
		linked = source != "" && os.Link(source, path) == nil
	}
	content, err := from.Open(ctx, ref, 0)
	if err != nil {
		return false, err
	}
	defer content.Close()
	to := io.Discard
	if !linked {
		// A restore may link it into a shard, so it has the host's mode. Its folder keeps others out.
		created, createErr := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if createErr != nil {
			return false, createErr
		}
		defer func() { err = errors.Join(err, created.Close()) }()
		to = created
	}
	buffer := make([]byte, min(file.Size, localBlockBytes))
	for i := range sums {
		block := buffer[:min(localBlockBytes, file.Size-int64(i)*localBlockBytes)]
		if _, err := io.ReadFull(content, block); err != nil {
			return linked, err
		}
		if _, err := to.Write(block); err != nil {
			return linked, err
		}
		sums[i] = xxh3.Hash(block)
		meter.Stored(int64(len(block)))
		if ctx.Err() != nil {
			return linked, context.Cause(ctx)
		}
	}
	return linked, nil
}
