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
	"slices"
	"strconv"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

// ErrChanged means that files came or went while they were being frozen.
var ErrChanged = errors.New("the shard's files changed")

// Frozen is a shard's files as they were at one moment. They lie in one flat
// folder, named by their place in the list.
type Frozen struct {
	folder string
	files  []shard.File
}

// List returns the paths of a shard's files, sorted, without scratch files. A
// shard that has no folder has no files.
func List(live string) ([]string, error) {
	var paths []string
	err := fs.WalkDir(os.DirFS(live), ".", func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && !entry.IsDir() && shard.KindOf(path) != shard.Scratch {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}

// Freeze keeps the files under live in a new folder on the same disk. The
// caller has stopped writes; what the host does in the background, such as
// merging commit logs, is caught by listing twice, and gives ErrChanged. Only
// small files are copied, so it takes about a millisecond.
func Freeze(live, folder string) (_ *Frozen, err error) {
	f := &Frozen{folder: folder}
	defer func() {
		if err != nil {
			f.Remove()
		}
	}()
	paths, err := List(live)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := f.keep(live, path); errors.Is(err, fs.ErrNotExist) {
			return nil, ErrChanged
		} else if err != nil {
			return nil, err
		}
	}
	again, err := List(live)
	if err == nil && !slices.Equal(paths, again) {
		err = ErrChanged
	}
	return f, err
}

func (f *Frozen) keep(live, path string) error {
	from, to := filepath.Join(live, path), f.path(len(f.files))
	kind := shard.KindOf(path)
	var err error
	switch kind {
	case shard.Sealed, shard.Growing:
		err = os.Link(from, to)
	case shard.Rewritten:
		err = copyFile(from, to)
	case shard.Unknown, shard.Scratch:
		err = fault.Permanent.Errorf("it holds %q, a kind of file that Drover does not know", path)
	}
	if err != nil {
		return err
	}
	info, err := os.Stat(to)
	if err != nil {
		return err
	}
	if kind == shard.Growing && info.Size() == 0 {
		return os.Remove(to) // The host drops an empty log when it loads.
	}
	f.files = append(f.files, shard.File{Path: path, Size: info.Size()})
	return nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func (f *Frozen) path(i int) string { return filepath.Join(f.folder, strconv.Itoa(i)) }

// Files lists what was kept.
func (f *Frozen) Files() []shard.File { return f.files }

// Remove frees the disk that the files pin. What it cannot remove goes with the
// migration's whole folder.
func (f *Frozen) Remove() { _ = os.RemoveAll(f.folder) }

// Matching returns, for each file, the size of the other side's prefix if it is
// the same as here, and 0 if not.
func (f *Frozen) Matching(ctx context.Context, prefixes []shard.Prefix) ([]int64, error) {
	if len(prefixes) != len(f.files) {
		return nil, fmt.Errorf("the destination answered for %d files of %d", len(prefixes), len(f.files))
	}
	offsets := make([]int64, len(f.files))
	for i, prefix := range prefixes {
		if prefix.Size <= 0 || prefix.Size > f.files[i].Size {
			continue
		}
		sum, err := readRange(ctx, io.Discard, f.path(i), 0, prefix.Size)
		if err != nil {
			return nil, err
		}
		if sum == prefix.Sum {
			offsets[i] = prefix.Size
		}
	}
	return offsets, nil
}

// Stream writes each file from its offset, and its checksum.
func (f *Frozen) Stream(ctx context.Context, to io.Writer, offsets []int64) error {
	for i, file := range f.files {
		sum, err := readRange(ctx, to, f.path(i), offsets[i], file.Size-offsets[i])
		if err == nil {
			err = binary.Write(to, binary.BigEndian, sum)
		}
		if err != nil {
			return fmt.Errorf("send %s: %w", file.Path, err)
		}
	}
	return nil
}

func readRange(ctx context.Context, to io.Writer, path string, offset, size int64) (uint64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return pump(ctx, to, io.NewSectionReader(file, offset, size), size)
}
