package shard

import (
	"io/fs"
	"path"
	"regexp"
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
)

// Manifest lists an image of a shard.
type Manifest struct {
	Shard ID `json:"shard"`
	// Active shards are loaded and compared object by object. An inactive one is
	// its files, and has none if it was never written to.
	Active bool   `json:"active"`
	Files  []File `json:"files,omitempty"`
}

// File is one file of an image. Path is relative to the shard's folder.
type File struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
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
// known kinds that stay inside its folder.
func (m Manifest) Check(namespace string) error {
	if err := m.Shard.Check(namespace); err != nil {
		return err
	}
	if len(m.Files) > MaxFiles {
		return fault.Invalid.Errorf("shard %s has %d files, and the limit is %d", m.Shard, len(m.Files), MaxFiles)
	}
	seen := make(map[string]bool, len(m.Files))
	for _, file := range m.Files {
		kind := KindOf(file.Path)
		if len(file.Path) > maxPathBytes || !fs.ValidPath(file.Path) || strings.ContainsAny(file.Path, "\\\x00") ||
			kind == Unknown || kind == Scratch || seen[file.Path] || file.Size < 0 || file.Size > maxFileBytes {
			return fault.Invalid.Errorf("shard %s cannot have a file %.200q of %d bytes", m.Shard, file.Path, file.Size)
		}
		seen[file.Path] = true
	}
	return nil
}

// Kind says how a file behaves, and so how an image takes it.
type Kind int

// The kinds.
const (
	// Unknown files stop a move: leaving one behind could lose data.
	Unknown Kind = iota
	// Scratch files belong to the running process, and stay behind.
	Scratch
	// Sealed files never change, so a hard link keeps them.
	Sealed
	// Growing files are only appended to, so a hard link and a size keep them.
	Growing
	// Rewritten files change in place, so they are copied.
	Rewritten
)

// kinds is tried in order. It is every file that the host writes under a shard.
var kinds = []struct {
	pattern *regexp.Regexp
	kind    Kind
}{
	{regexp.MustCompile(`\.(tmp|deleteme)$|^(changelog|hashtree_[^/]+)/|\.scratch\.d/`), Scratch},
	{regexp.MustCompile(`^lsm/[^/]+/segment-[^/]+\.(db|bloom|cna|metadata)$`), Sealed},
	{regexp.MustCompile(`^lsm/[^/]+/segment-[^/]+\.wal$`), Growing},
	{regexp.MustCompile(`\.hnsw\.(commitlog|snapshot)\.d/\d+$`), Growing},
	{regexp.MustCompile(`\.hnsw\.(commitlog|snapshot)\.d/[\d_]+\.(condensed|sorted|snapshot|snapshot\.checkpoints)$`), Sealed},
	{regexp.MustCompile(`\.hnsw\.commitlog\.d/([^/]+\.corrupt|\.compact\.[a-z.]+)$`), Rewritten},
	{regexp.MustCompile(`^[^/]+\.queue\.d/chunk-\d+\.bin(\.processed)?$`), Sealed},
	{regexp.MustCompile(`^[^/]+\.hfresh\.d/[^/]+\.queue\.d/chunk-\d+\.bin(\.processed)?$`), Rewritten},
	{regexp.MustCompile(`^(indexcount|proplengths|version|index\.db|meta(_[^/]+)?\.db)$`), Rewritten},
	{regexp.MustCompile(`^lsm/(\.migrations/.+|[^/]+/segment_edit_ops\.db\.bolt|([^/]+/)?[^/]+\.flag)$`), Rewritten},
}

// KindOf classifies a file by its path inside a shard's folder.
func KindOf(file string) Kind {
	for _, k := range kinds {
		if k.pattern.MatchString(file) {
			return k.kind
		}
	}
	return Unknown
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
}
