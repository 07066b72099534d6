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

	"github.com/zeebo/xxh3"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

// The modes that the host gives its own, before the umask.
const (
	folderMode = 0o777
	fileMode   = 0o666
)

var errDamaged = errors.New("it was damaged on the way: the checksum is wrong")

// Prefixes returns what a staging folder has of each file. Sealed files of an
// earlier copy under live are linked in first, so that they need not travel
// again. The manifest has been checked.
func Prefixes(ctx context.Context, staging, live string, files []shard.File) ([]shard.Prefix, error) {
	// Stage makes the link anew. Until then nothing may be found or put through it.
	if _, err := os.Readlink(filepath.Join(staging, compressedBucket)); err == nil {
		if err := os.Remove(filepath.Join(staging, compressedBucket)); err != nil {
			return nil, err
		}
	}
	prefixes := make([]shard.Prefix, len(files))
	for i, file := range files {
		if !hasContent(file) {
			continue
		}
		prefixes[i].Sparse = file.Hole.Size > 0
		staged, earlier := filepath.Join(staging, file.Path), filepath.Join(live, file.Path)
		if info, err := os.Lstat(earlier); err == nil && info.Mode().IsRegular() && info.Size() == file.Size && file.Kind() == shard.Sealed && !isOpenChunk(earlier) {
			// If this fails, or something is staged already, the file is sent.
			_ = os.MkdirAll(filepath.Dir(staged), folderMode)
			_ = os.Link(earlier, staged)
		}
		info, err := os.Stat(staged)
		if err != nil || !info.Mode().IsRegular() || info.Size() > file.Size {
			continue
		}
		sum, err := sumPrefix(ctx, staged, info.Size())
		if err != nil {
			return nil, err
		}
		prefixes[i].Size, prefixes[i].Sum = info.Size(), sum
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
	var writer syncingWriter
	for i, file := range files {
		if hasContent(file) {
			err = receive(ctx, root, file, offsets[i], from, &writer)
		} else {
			err = recreate(root, file, from)
		}
		if err != nil {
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

// removeOthers removes what an earlier image of the shard left, and every link.
func removeOthers(root *os.Root, files []shard.File) error {
	wanted := map[string]fs.FileMode{".": fs.ModeDir}
	for _, file := range files {
		if hasContent(file) {
			wanted[file.Path] = 0
		}
		for path := filepath.Dir(file.Path); path != "."; path = filepath.Dir(path) {
			wanted[path] = fs.ModeDir
		}
	}
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if mode, ok := wanted[path]; err != nil || ok && mode == entry.Type() {
			return err
		}
		if err := root.RemoveAll(path); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

func hasContent(file shard.File) bool {
	kind := file.Kind()
	return kind != shard.Link && kind != shard.Folder
}

// recreate makes a link or a folder. Only the host's own link has that kind, so
// no other target gets here.
func recreate(root *os.Root, file shard.File, from io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(file.Path), folderMode); err != nil {
		return err
	}
	if file.Kind() == shard.Link {
		if err := root.Symlink(file.Target, file.Path); err != nil {
			return err
		}
	}
	var sum uint64
	if err := binary.Read(from, binary.BigEndian, &sum); err != nil {
		return err
	}
	if sum != xxh3.Hash(nil) {
		return errDamaged
	}
	return nil
}

func receive(ctx context.Context, root *os.Root, file shard.File, offset int64, from io.Reader, writer *syncingWriter) (err error) {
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
	writer.open(target, offset)
	sum := newSum(file.Hole)
	for _, e := range extentsOf(file, offset) {
		if err == nil {
			err = writer.skipTo(e.offset)
		}
		if err == nil {
			err = copyAndHash(ctx, writer, from, e.size, sum)
		}
	}
	if syncErr := writer.wait(); syncErr != nil {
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
	if sum.Sum64() != want {
		return errors.Join(errDamaged, target.Truncate(offset))
	}
	return nil
}
