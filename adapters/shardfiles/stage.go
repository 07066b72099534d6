package shardfiles

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

// The modes that the host gives its own, before the umask.
const (
	folderMode = 0o777
	fileMode   = 0o666
)

// Prefixes returns what a staging folder has of each file. Sealed files of an
// earlier copy under live are linked in first, so that they need not travel
// again. The manifest has been checked.
func Prefixes(ctx context.Context, staging, live string, files []shard.File) ([]shard.Prefix, error) {
	prefixes := make([]shard.Prefix, len(files))
	for i, file := range files {
		staged := filepath.Join(staging, file.Path)
		if info, err := os.Stat(filepath.Join(live, file.Path)); err == nil && info.Size() == file.Size && shard.KindOf(file.Path) == shard.Sealed {
			// If this fails, or something is staged already, the file is sent.
			_ = os.MkdirAll(filepath.Dir(staged), folderMode)
			_ = os.Link(filepath.Join(live, file.Path), staged)
		}
		info, err := os.Stat(staged)
		if err != nil || info.Size() > file.Size {
			continue
		}
		sum, err := readRange(ctx, io.Discard, staged, 0, info.Size())
		if err != nil {
			return nil, err
		}
		prefixes[i] = shard.Prefix{Size: info.Size(), Sum: sum}
	}
	return prefixes, nil
}

// Stage reads a stream into a staging folder. On success the folder holds
// exactly these files, synced. The manifest has been checked, and the writes go
// through os.Root besides, so no name can leave the folder.
func Stage(ctx context.Context, staging string, files []shard.File, offsets []int64, from io.Reader) (err error) {
	defer func() { err = NameFullDisk(err) }()
	if len(offsets) != len(files) {
		return fault.Invalid.Errorf("%d offsets came for %d files", len(offsets), len(files))
	}
	if err := os.MkdirAll(staging, folderMode); err != nil {
		return err
	}
	root, err := os.OpenRoot(staging)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := removeOthers(root, files); err != nil {
		return err
	}
	var steady steadyWriter
	for i, file := range files {
		if err := receive(ctx, root, file, offsets[i], from, &steady); err != nil {
			return fmt.Errorf("receive %s: %w", file.Path, err)
		}
	}
	return Sync(ctx, staging, time.Time{})
}

// NameFullDisk makes a full disk a permanent error: waiting would keep the
// destination's other namespaces out of space.
func NameFullDisk(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fault.Permanent.Errorf("the destination's disk is full: %w", err)
	}
	return err
}

// removeOthers removes what an earlier image of the shard left.
func removeOthers(root *os.Root, files []shard.File) error {
	wanted := map[string]bool{".": true}
	for _, file := range files {
		for path := file.Path; path != "."; path = filepath.Dir(path) {
			wanted[path] = true
		}
	}
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || wanted[path] {
			return err
		}
		if err := root.RemoveAll(path); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

func receive(ctx context.Context, root *os.Root, file shard.File, offset int64, from io.Reader, steady *steadyWriter) (err error) {
	if offset < 0 || offset > file.Size {
		return fault.Invalid.Errorf("offset %d is outside its %d bytes", offset, file.Size)
	}
	flags := os.O_WRONLY | os.O_APPEND
	if offset == 0 {
		// Never truncate: the file may be a link to an earlier copy.
		if err := errors.Join(root.MkdirAll(filepath.Dir(file.Path), folderMode), root.RemoveAll(file.Path)); err != nil {
			return err
		}
		flags |= os.O_CREATE | os.O_EXCL
	}
	target, err := root.OpenFile(file.Path, flags, fileMode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	if info, err := target.Stat(); err != nil || info.Size() != offset {
		return errors.Join(err, fmt.Errorf("the %d bytes staged before are gone", offset))
	}
	steady.open(target, offset)
	got, err := pump(ctx, steady, from, file.Size-offset)
	if syncErr := steady.wait(); syncErr != nil {
		// What the disk has lost must not count as arrived.
		return errors.Join(syncErr, target.Truncate(0))
	}
	if err != nil {
		return err
	}
	var want uint64
	if err := binary.Read(from, binary.BigEndian, &want); err != nil {
		return err
	}
	if got != want {
		return errors.Join(errors.New("it was damaged on the way: the checksum is wrong"), target.Truncate(offset))
	}
	return nil
}
