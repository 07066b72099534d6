package backups

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/entities/backup"

	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

// slackBytes allows for files that grew after the host had added up their sizes.
const slackBytes = 64 << 20

// unlisted are the files that every shard's first chunk has, and its list leaves out.
var unlisted = []string{"indexcount", "proplengths", "version"}

var chunkPattern = regexp.MustCompile(`^chunk-\d{1,10}$`)

// Shard is one replica in a backup.
type Shard struct {
	// Node held it.
	Node string
	// Files are sorted, and have no sizes. Their kinds are yet to be checked.
	Files []shard.File
	// Bytes is an equal share of what its node had of the collection.
	Bytes int64

	backend     Backend
	compression backup.CompressionType
	// prefix is what the names in its archives start with.
	prefix string
	chunks []chunk
	// sizes has those of the large files, which are all that the backup records.
	sizes map[string]int64
	// maxBytes bounds what its chunks unpack to.
	maxBytes int64
}

type chunk struct{ folder, key string }

func (r *reader) shardsOf(class *backup.ClassDescriptor, node string, compression backup.CompressionType) (map[string]*Shard, error) {
	total := class.PreCompressionSizeBytes
	if total < 0 || total > maxCollectionBytes {
		return nil, damaged("%s cannot have %d bytes", class.Name, total)
	}
	shards := make(map[string]*Shard, len(class.Shards))
	for _, described := range class.Shards {
		if described == nil || shards[described.Name] != nil {
			return nil, damaged("node %s lists a shard of %s twice, or an empty one", node, class.Name)
		}
		s := &Shard{
			Node: node, Bytes: total / int64(len(class.Shards)), backend: r.backend, compression: compression,
			prefix: strings.ToLower(class.Name) + "/" + described.Name + "/", sizes: map[string]int64{}, maxBytes: total + slackBytes,
		}
		if err := s.list(class.Name, described); err != nil {
			return nil, err
		}
		shards[described.Name] = s
	}
	// In this order the parts of a file follow each other.
	for _, number := range slices.Sorted(maps.Keys(class.Chunks)) {
		names := class.Chunks[number]
		if len(names) != 1 || shards[names[0]] == nil {
			return nil, damaged("chunk %d of %s on node %s is not of one listed shard", number, class.Name, node)
		}
		s := shards[names[0]]
		s.chunks = append(s.chunks, chunk{folder: r.id + "/" + node, key: fmt.Sprintf("%s/chunk-%d", class.Name, number)})
	}
	return shards, nil
}

// list takes a shard's files, and the chunks that it has in earlier backups.
func (s *Shard) list(collection string, described *backup.ShardDescriptor) error {
	listed := slices.Clone(described.Files)
	for id, files := range described.IncrementalBackupInfo.FilesPerBackup {
		if snapshot.CheckBackupID(id) != nil {
			return damaged("it cannot build on a backup %.140q", id)
		}
		for _, file := range files {
			listed = append(listed, file.File)
			for _, key := range file.ChunkKeys {
				if name, ours := strings.CutPrefix(key, collection+"/"); !ours || !chunkPattern.MatchString(name) {
					return damaged("%s cannot have a chunk %.400q", collection, key)
				}
				s.chunks = append(s.chunks, chunk{folder: id + "/" + s.Node, key: key})
			}
		}
	}
	paths := slices.Clone(unlisted)
	for _, name := range listed {
		file, inside := strings.CutPrefix(name, s.prefix)
		if !inside || !fs.ValidPath(file) {
			return damaged("file %.400q is not inside its shard", name)
		}
		if large, known := described.BigFilesChunk[name]; known {
			s.sizes[file] = large.Size
		}
		if !staysBehind(file) {
			paths = append(paths, file)
		}
	}
	slices.Sort(paths)
	for _, file := range slices.Compact(paths) {
		s.Files = append(s.Files, shard.File{Path: file})
	}
	return nil
}

// staysBehind is true of what the host makes again, or lists and does not pack.
func staysBehind(file string) bool {
	kind := shard.KindOf(file)
	return kind == shard.Scratch || kind == shard.Link || path.Base(file) == ".DS_Store"
}
