package shardfiles

import (
	"bufio"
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
	"syscall"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

// gatherBytes lets a small shard's files leave in one write.
const gatherBytes = 32 << 10

// ErrChanged means that files came or went while they were being frozen.
var ErrChanged = errors.New("the shard's files changed")

// Frozen is a shard's files as they were at one moment. They lie in one flat
// folder, named by their place in the list.
type Frozen struct {
	folder string
	files  []shard.File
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
	found, err := list(live)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return nil, err
	}
	for _, entry := range found.entries {
		if err := f.keep(live, entry); errors.Is(err, fs.ErrNotExist) {
			return nil, ErrChanged
		} else if err != nil {
			return nil, err
		}
	}
	f.files = append(f.files, found.foldersToKeep(f.files)...)
	again, err := list(live)
	if err == nil && (!slices.Equal(found.entries, again.entries) || !slices.Equal(found.folders, again.folders)) {
		err = ErrChanged
	}
	return f, err
}

func (f *Frozen) keep(live string, entry entry) error {
	from, to := filepath.Join(live, entry.path), f.path(len(f.files))
	kind := entry.kind
	if kind == shard.Sealed && isOpenChunk(from) {
		kind = shard.Rewritten
	}
	var err error
	switch kind {
	case shard.Sealed, shard.Growing:
		err = link(from, to)
	case shard.Rewritten:
		err = copyFile(from, to)
	case shard.Link:
		f.files = append(f.files, shard.File{Path: entry.path, Target: entry.target})
		return nil
	case shard.Unknown, shard.Scratch, shard.Folder:
		err = fault.Permanent.Errorf("it holds %q, a kind of file that Drover does not know", entry.path)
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
	f.files = append(f.files, shard.File{Path: entry.path, Size: info.Size()})
	return nil
}

// link does not let work wait for a disk that will never allow it.
func link(from, to string) error {
	err := os.Link(from, to)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EXDEV) {
		return fault.Permanent.Errorf("the node cannot make hard links in its data folder, which moves and snapshots need: "+
			"keep the whole folder on one file system that has them, such as ext4 or XFS, owned by the server's user: %w", err)
	}
	return err
}

// isOpenChunk reports whether a file is a chunk of an indexing queue that has no
// count in its header yet. A shard that is closed leaves one, and goes on
// writing to it when it is loaded again.
func isOpenChunk(path string) bool {
	if filepath.Ext(path) != ".bin" {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	var header struct {
		Magic   [4]byte
		Version byte
		Count   uint64
	}
	return binary.Read(file, binary.BigEndian, &header) != nil || header.Count == 0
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

// PathOf returns where one of Files lies. A growing one may be longer than was kept.
func (f *Frozen) PathOf(file int) string { return f.path(file) }

// Files lists what was kept.
func (f *Frozen) Files() []shard.File { return f.files }

// SparseFiles is Files with their holes.
func (f *Frozen) SparseFiles() []shard.File {
	files := slices.Clone(f.files)
	for i, file := range files {
		if !mayHaveHole(file) {
			continue
		}
		// Send reports a file that cannot be opened.
		if content, err := os.Open(f.path(i)); err == nil {
			files[i].Hole = FindHole(content, file)
			_ = content.Close()
		}
	}
	return files
}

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
		sum, err := sumPrefix(ctx, f.path(i), prefix.Size)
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
	return f.Send(ctx, to, f.files, offsets)
}

// Send is Stream for the list of Files or of SparseFiles.
func (f *Frozen) Send(ctx context.Context, to io.Writer, files []shard.File, offsets []int64) error {
	buffered := bufio.NewWriterSize(to, gatherBytes)
	for i, file := range files {
		sum, err := sendFile(ctx, buffered, f.path(i), file, offsets[i])
		if err == nil {
			err = binary.Write(buffered, binary.BigEndian, sum)
		}
		if err != nil {
			return fmt.Errorf("send %s: %w", file.Path, err)
		}
	}
	return buffered.Flush()
}

// sumPrefix returns the checksum of a file's first bytes, holes and all.
func sumPrefix(ctx context.Context, path string, size int64) (uint64, error) {
	return sendFile(ctx, io.Discard, path, shard.File{Size: size}, 0)
}

func sendFile(ctx context.Context, to io.Writer, path string, file shard.File, offset int64) (uint64, error) {
	sum := newSum(file.Hole)
	if offset == file.Size {
		return sum.Sum64(), nil // A link or a folder has no file to open.
	}
	content, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	for _, e := range extentsOf(file, offset) {
		if err := copyAndHash(ctx, to, io.NewSectionReader(content, e.offset, e.size), e.size, sum); err != nil {
			return 0, err
		}
	}
	return sum.Sum64(), nil
}
