package shard_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

// hostFiles has an example of each kind of file, the file of the host's under
// adapters/repos/db that makes or reads it, and the words there that name it.
var hostFiles = []struct {
	path          string
	kind          shard.Kind
	source, words string
}{
	{"indexcount", shard.Rewritten, "indexcounter/counter.go", `indexcount`},
	{"version", shard.Rewritten, "shard_init_lsm.go", `"version"`},
	{"proplengths", shard.Rewritten, "shard_init_lsm.go", `"proplengths"`},
	{"proplengths.tmp", shard.Scratch, "inverted/new_prop_length_tracker.go", `filename + ".tmp"`},
	{"proplengths.bak", shard.Rewritten, "inverted/new_prop_length_tracker.go", `".bak"`},
	{"index.db", shard.Rewritten, "shard_init_vector.go", `StateDBFileName`},
	{"meta.db", shard.Rewritten, "helpers/helpers.go", `"meta.db"`},
	{"meta_title.db", shard.Rewritten, "helpers/helpers.go", `"meta_%s.db"`},
	{"usage.json.tmp", shard.Scratch, "shard_usage/usage.go", `"usage.json.tmp"`},
	{"changelog/op.log", shard.Scratch, "shard_changelog.go", `"changelog"`},
	{"hashtree_uuid/hashtree-1f.ht", shard.Scratch, "shard_async_replication.go", `"hashtree-%x.ht"`},

	{"lsm/objects/segment-1.wal", shard.Growing, "lsmkv/commitlogger.go", `os.O_APPEND`},
	{"lsm/objects/segment-1.db", shard.Sealed, "lsmkv/memtable_flush.go", `os.Rename(tmpSegmentPath, segmentPath)`},
	{"lsm/objects/segment-1.l0.s0.db", shard.Sealed, "lsmkv/memtable_flush.go", `segmentExtraInfo(`},
	{"lsm/property.nested_cars/segment-1.db", shard.Sealed, "helpers/helpers.go", `"property.nested_%s"`},
	{"lsm/property_tmp___del/segment-1.db", shard.Sealed, "lsmkv/store.go", `"___del"`},
	{"lsm/objects/segment-1.bloom", shard.Sealed, "lsmkv/segment_bloom_filters.go", `"%s.bloom"`},
	{"lsm/objects/segment-1.secondary.0.bloom", shard.Sealed, "lsmkv/segment_bloom_filters.go", `".%d.bloom"`},
	{"lsm/objects/segment-1.cna", shard.Sealed, "lsmkv/segment_net_count_additions.go", `"%s.cna"`},
	{"lsm/objects/segment-1.metadata", shard.Sealed, "lsmkv/segment_metadata.go", `"%s.metadata"`},
	{"lsm/objects/segment-1.db.tmp", shard.Scratch, "lsmkv/memtable_flush.go", `".db.tmp"`},
	{"lsm/objects/segment-1_2.bloom.tmp", shard.Scratch, "lsmkv/segment_bloom_filters.go", `"%s.tmp"`},
	{"lsm/objects/segment-1_2.db.tmp", shard.Sealed, "lsmkv/segment_group.go", `interrupted mid-switch`},
	{"lsm/objects/segment-1_2.l1.s0.db.tmp", shard.Sealed, "lsmkv/segment_group_compaction.go", `segmentExtraInfo(level, strategy) + ".db.tmp"`},
	{"lsm/objects/segment-1.db.0000000000007.deleteme", shard.Scratch, "lsmkv/segment.go", `".deleteme"`},
	{"lsm/objects/segment-1.scratch.d/primary", shard.Scratch, "lsmkv/segment_group.go", `".scratch.d"`},
	{"lsm/objects/cleanup.db.bolt", shard.Rewritten, "lsmkv/segment_group_cleanup.go", `"cleanup.db.bolt"`},
	{"lsm/objects/segment_edit_ops.db.bolt", shard.Rewritten, "lsmkv/segment_edit_ops.go", `"segment_edit_ops.db.bolt"`},

	{"lsm/vectors_compressed", shard.Link, "shard_compressed_vectors_migrator.go", `os.Symlink(targetVectorBucket, linkPath)`},
	{"lsm/vectors_compressed_title/", shard.Folder, "shard_compressed_vectors_migrator.go", `os.Stat(targetVectorBucketPath)`},
	{"lsm/vectors_compressed/segment-1.db", shard.Sealed, "helpers/helpers.go", `"vectors_compressed"`},
	{"lsm/.migrations/migration.nvqi.performed.flag", shard.Rewritten, "shard_compressed_vectors_migrator.go", `"migration.nvqi.performed.flag"`},
	{"lsm/.migrations/searchable_retokenize_text_1/tidied.mig", shard.Rewritten, "inverted_reindex_tracker.go", `"tidied.mig"`},
	{"lsm/.migrations/records/1_a_b.json", shard.Rewritten, "inverted_reindex_record.go", `"%d_%s_%s.json"`},
	{"lsm/.migrations/records/1_a_b.json.123.tmp", shard.Scratch, "inverted_reindex_record_store.go", `os.CreateTemp(`},
	{"lsm/property_text/", shard.Folder, "inverted_reindex_reconcile.go", `r.dirExists(canonical)`},

	{"main.hnsw.commitlog.d/100", shard.Growing, "vector/hnsw/commit_logger.go", `os.O_APPEND`},
	{"geo.tmp.hnsw.commitlog.d/100", shard.Growing, "shard_geo_props.go", `"geo.%s"`},
	{"main.hnsw.commitlog.d/100_200", shard.Growing, "vector/hnsw/compact/file_discovery.go", `strings.Cut(baseName, "_")`},
	{"vectors_title.hnsw.commitlog.d/100.condensed", shard.Sealed, "vector/hnsw/compact/file_discovery.go", `".condensed"`},
	{"main.hnsw.commitlog.d/100_200.sorted", shard.Sealed, "vector/hnsw/compact/file_discovery.go", `".sorted"`},
	{"main.hnsw.commitlog.d/100_200.snapshot", shard.Sealed, "vector/hnsw/compact/file_discovery.go", `".snapshot"`},
	{"main.hnsw.commitlog.d/100.sorted.tmp", shard.Scratch, "vector/hnsw/compact/safe_file_writer.go", `".tmp"`},
	{"main.hnsw.commitlog.d/hnsw-snapshot-body-1.tmp", shard.Scratch, "vector/hnsw/compact/snapshot_writer.go", `"hnsw-snapshot-body-*.tmp"`},
	{"main.hnsw.commitlog.d/.compact.migrated", shard.Rewritten, "vector/hnsw/compact/migrator.go", `".compact.migrated"`},
	{"main.hnsw.commitlog.d/.compact.migration.state", shard.Rewritten, "vector/hnsw/compact/migrator.go", `".compact.migration.state"`},
	{"main.hnsw.commitlog.d/100.snapshot.migrating", shard.Scratch, "vector/hnsw/compact/migrator.go", `".migrating"`},
	{"main.hnsw.snapshot.d/100.snapshot", shard.Sealed, "vector/hnsw/compact/migrator.go", `".hnsw.snapshot.d"`},
	{"main.hnsw.snapshot.d/100.snapshot.checkpoints", shard.Sealed, "vector/hnsw/compact/migrator.go", `".checkpoints"`},

	{"main.queue.d/chunk-1.bin", shard.Sealed, "queue/queue.go", `"chunk-%d.bin"`},
	{"geo.place.queue.d/chunk-1.bin.processed", shard.Sealed, "queue/queue.go", `".processed"`},
	{"vectors_title.queue.d/chunk-1.bin.corrupt", shard.Sealed, "queue/queue.go", `".corrupt"`},
	{"main.hfresh.d/split.queue.d/chunk-1.bin", shard.Rewritten, "vector/hfresh/task_queue.go", `"split.queue.d"`},
	{"main.hfresh.d/merge.queue.d/chunk-1.bin.corrupt", shard.Sealed, "vector/hfresh/task_queue.go", `"merge.queue.d"`},
	{"main.hfresh.d/main_centroids.hnsw.commitlog.d/100", shard.Growing, "shard_init_vector.go", `"_centroids"`},
}

func TestEveryFileOfTheHostsHasItsKind(t *testing.T) {
	folder, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/weaviate/weaviate").Output()
	require.NoError(t, err)
	for _, file := range hostFiles {
		assert.Equal(t, file.kind, shard.KindOf(file.path), file.path)
		source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "adapters/repos/db", file.source))
		require.NoError(t, err)
		assert.Positive(t, strings.Count(string(source), file.words), "%s no longer has %s: see what became of %s", file.source, file.words, file.path)
	}
	for _, path := range []string{"novel.idx", "lsm/objects", "lsm/objects/notes.txt", "lsm/objects/deeper/", "main.queue.d/chunk-1.bin.old"} {
		assert.Equal(t, shard.Unknown, shard.KindOf(path), path)
	}
}

func TestAManifestHasNoLinkButTheHosts(t *testing.T) {
	check := func(files ...shard.File) error {
		return shard.Manifest{Shard: shard.ID{Collection: "acme:Books", Name: "s"}, Files: files}.Check("acme")
	}
	const path, target = "lsm/vectors_compressed", "vectors_compressed_title"
	link := shard.File{Path: path, Target: target}
	require.NoError(t, check(link, shard.File{Path: "lsm/" + target + "/"}))
	for name, files := range map[string][]shard.File{
		"no target":               {{Path: path}},
		"to the parent":           {{Path: path, Target: ".."}},
		"to the root":             {{Path: path, Target: "/" + target}},
		"out through a bucket":    {{Path: path, Target: target + "/../../.."}},
		"to another bucket":       {{Path: path, Target: "objects"}},
		"to itself":               {{Path: path, Target: "vectors_compressed"}},
		"with a second line":      {{Path: path, Target: target + "\n"}},
		"with content":            {{Path: path, Target: target, Size: 1}},
		"in place of a file":      {{Path: "version", Target: target}},
		"in place of a folder":    {{Path: "lsm/objects/", Target: target}},
		"a file through it":       {{Path: path + "/segment-1.db"}, link},
		"a folder of its name":    {link, {Path: path + "/"}},
		"a folder with content":   {{Path: "lsm/objects/", Size: 1}},
		"a folder outside":        {{Path: "lsm/../"}},
		"a folder far outside":    {{Path: "lsm/.migrations/../../../a/"}},
		"a folder inside of file": {{Path: "lsm/.migrations/a"}, {Path: "lsm/.migrations/a/b/"}},
	} {
		assert.Equal(t, fault.Invalid, fault.KindOf(check(files...)), name)
	}
}
