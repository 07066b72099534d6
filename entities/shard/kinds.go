package shard

import "regexp"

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
	// Link is the host's one symbolic link. It gives the compressed vectors of a
	// collection's only named vector the name that older releases know.
	Link
	// Folder is an empty folder whose presence the host reads as a fact.
	Folder
)

// linkTargetPattern is the bucket of a named vector. It has no slash and no dot,
// so the link stays beside it.
var linkTargetPattern = regexp.MustCompile(`^vectors_compressed_[_A-Za-z][_0-9A-Za-z]{0,229}$`)

// kinds is tried in order. It is every file that the host writes under a shard,
// or reads there from an older release. The test of KindOf names the source of each.
var kinds = []struct {
	pattern *regexp.Regexp
	kind    Kind
}{
	// The result of a compaction holds the only copy of its inputs once they are marked as deleted.
	{regexp.MustCompile(`^lsm/[^/]+/segment-\d+_\d+(\.l\d+\.s\d+)?\.db\.tmp$`), Sealed},
	{regexp.MustCompile(`\.(tmp|deleteme)$|^(changelog|hashtree_[^/]+)/|\.scratch\.d/|\.snapshot\.migrating$`), Scratch},
	{regexp.MustCompile(`^lsm/vectors_compressed$`), Link},
	{regexp.MustCompile(`^lsm/([^/]+|\.migrations/.+)/$`), Folder},
	{regexp.MustCompile(`^lsm/[^/]+/segment-[^/]+\.(db|bloom|cna|metadata)$`), Sealed},
	{regexp.MustCompile(`^lsm/[^/]+/segment-[^/]+\.wal$`), Growing},
	{regexp.MustCompile(`\.hnsw\.(commitlog|snapshot)\.d/\d+(_\d+)?$`), Growing},
	{regexp.MustCompile(`\.hnsw\.(commitlog|snapshot)\.d/[\d_]+\.(condensed|sorted|snapshot|snapshot\.checkpoints)$`), Sealed},
	{regexp.MustCompile(`\.hnsw\.commitlog\.d/([^/]+\.corrupt|\.compact\.[a-z.]+)$`), Rewritten},
	{regexp.MustCompile(`^([^/]+\.hfresh\.d/)?[^/]+\.queue\.d/chunk-\d+\.bin\.corrupt$`), Sealed},
	{regexp.MustCompile(`^[^/]+\.queue\.d/chunk-\d+\.bin(\.processed)?$`), Sealed},
	{regexp.MustCompile(`^[^/]+\.hfresh\.d/[^/]+\.queue\.d/chunk-\d+\.bin(\.processed)?$`), Rewritten},
	{regexp.MustCompile(`^(indexcount|proplengths(\.bak)?|version|index\.db|meta(_[^/]+)?\.db)$`), Rewritten},
	{regexp.MustCompile(`^lsm/(\.migrations/.+|[^/]+/(segment_edit_ops|cleanup)\.db\.bolt|([^/]+/)?[^/]+\.flag)$`), Rewritten},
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
