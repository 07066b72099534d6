package shard

import (
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/droverdb/drover/entities/fault"
)

const (
	// MaxFiles bounds the files of one shard.
	MaxFiles = 100_000
	// maxPathBytes bounds the path of a file inside its shard.
	maxPathBytes = 1024
	// maxFileBytes bounds one file, far above any disk, so sizes cannot overflow.
	maxFileBytes = 1 << 45
	// maxHoleBytes bounds a hole, far above the host's padding.
	maxHoleBytes = 64 << 20
)

// Manifest lists an image of a shard.
type Manifest struct {
	Shard ID `json:"shard"`
	// Active shards are loaded and compared object by object. An inactive one is
	// its files, and has none if it was never written to.
	Active bool   `json:"active"`
	Files  []File `json:"files,omitempty"`
}

// File is one file, link or empty folder of an image. Path is relative to the
// shard's folder, and ends in a slash for a folder. A peer that knows only
// files refuses the other two by their paths.
type File struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Target is the name of the folder beside a link that it points at.
	Target string `json:"target,omitempty"`
	// Hole counts towards Size, and is left out of a stream.
	Hole Hole `json:"hole,omitzero"`
}

// Hole is a run of zeros in a file.
type Hole struct {
	Offset int64 `json:"offset"`
	Size   int64 `json:"size"`
}

func (h Hole) fits(size int64) bool {
	return h.Offset >= 0 && h.Size >= 0 && h.Size <= maxHoleBytes && h.Offset <= size-h.Size
}

// Kind is KindOf the path, or Unknown if the rest of the entry does not fit that.
func (f File) Kind() Kind {
	kind := KindOf(f.Path)
	switch {
	case kind == Link && f.Size == 0 && linkTargetPattern.MatchString(f.Target):
		return Link
	case kind == Link, f.Target != "", kind == Folder && f.Size != 0:
		return Unknown
	}
	return kind
}

// Bytes is the size of all files.
func (m Manifest) Bytes() int64 {
	var total int64
	for _, file := range m.Files {
		total += file.Size
	}
	return total
}

// Check accepts a manifest from a peer: a shard of this namespace, and files of
// known kinds that stay inside its folder. Nothing is written through a link.
func (m Manifest) Check(namespace string) error {
	if err := m.Shard.Check(namespace); err != nil {
		return err
	}
	if len(m.Files) > MaxFiles {
		return fault.Invalid.Errorf("shard %s has %d files, and the limit is %d", m.Shard, len(m.Files), MaxFiles)
	}
	seen := make(map[string]Kind, len(m.Files))
	for _, file := range m.Files {
		kind, name := file.Kind(), strings.TrimSuffix(file.Path, "/")
		if _, twice := seen[name]; twice || len(name) > maxPathBytes || !fs.ValidPath(name) || strings.ContainsAny(name, "\\\x00") ||
			kind == Unknown || kind == Scratch || file.Size < 0 || file.Size > maxFileBytes {
			return fault.Invalid.Errorf("shard %s cannot have a file %.200q of %d bytes", m.Shard, file.Path, file.Size)
		}
		if !file.Hole.fits(file.Size) {
			return fault.Invalid.Errorf("shard %s cannot have a hole of %d bytes at %d in %.200q of %d bytes", m.Shard, file.Hole.Size, file.Hole.Offset, file.Path, file.Size)
		}
		seen[name] = kind
	}
	for name := range seen {
		for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
			if kind, listed := seen[parent]; listed && kind != Folder {
				return fault.Invalid.Errorf("shard %s cannot have %.200q inside %.200q, which is no folder", m.Shard, name, parent)
			}
		}
	}
	return nil
}

// FirstSafeSecond is the Unix second from which a node may load these files.
// HNSW commit logs are named by the second and read in the order of their
// names. A node whose clock is behind would start a log that sorts before the
// copied ones, and lose most of the index at its next start. In the second of a
// log that is still growing, the host appends to that log.
func (m Manifest) FirstSafeSecond() int64 {
	var first int64
	for _, file := range m.Files {
		folder, name := path.Split(file.Path)
		if !strings.Contains(folder, ".hnsw.") {
			continue
		}
		span, _, sealed := strings.Cut(name, ".")
		second, err := strconv.ParseInt(span[strings.LastIndex(span, "_")+1:], 10, 64)
		if err != nil {
			continue
		}
		if sealed {
			second++
		}
		first = max(first, second)
	}
	return first
}

// Prefix is the part of a file that a destination has already.
type Prefix struct {
	Size int64  `json:"size"`
	Sum  uint64 `json:"sum"`
	// Sparse says that the file's hole may be left out. An earlier release needs the zeros.
	Sparse bool `json:"sparse,omitempty"`
}
