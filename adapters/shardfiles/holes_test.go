package shardfiles_test

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/hnsw/compact"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/shard"
)

const graph = "main.hnsw.commitlog.d/1700000000.snapshot"

// snapshotOf has the host write a graph.
func snapshotOf(t *testing.T, nodes, links uint64) []byte {
	var file bytes.Buffer
	writer := compact.NewSnapshotWriter(&file).WithScratchDir(t.TempDir())
	for node := range nodes {
		targets := make([]uint64, links)
		for i := range targets {
			targets[i] = (node + uint64(i) + 1) % nodes
		}
		writer.AddNode(node, 0, [][]uint64{targets}, false)
	}
	require.NoError(t, writer.Flush())
	return file.Bytes()
}

type countingReader struct {
	io.ReaderAt
	read int64
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.read += int64(len(p))
	return r.ReaderAt.ReadAt(p, offset)
}

func holeOf(content []byte) (hole shard.Hole, read int64) {
	reader := &countingReader{ReaderAt: bytes.NewReader(content)}
	hole = shardfiles.FindHole(reader, shard.File{Path: graph, Size: int64(len(content))})
	return hole, reader.read
}

func TestTheHostsPaddingIsFoundWithoutBeingRead(t *testing.T) {
	for _, nodes := range []uint64{1, 20, 40_000} {
		content := snapshotOf(t, nodes, 64)
		hole, read := holeOf(content)
		require.Positive(t, hole.Size, nodes)
		assert.Equal(t, int64(len(content)-4), hole.Offset+hole.Size, "only the length follows it")
		assert.Empty(t, bytes.Trim(content[hole.Offset:][:hole.Size], "\x00"))
		assert.Equal(t, 4<<20-hole.Size, read)
	}
}

func TestABlockThatItsChecksumDoesNotVouchForHasNoHole(t *testing.T) {
	content := snapshotOf(t, 20, 4)
	hole, _ := holeOf(content)
	for _, at := range []int{len(content) - 4<<20, int(hole.Offset) - 1, len(content) - 4, len(content) - 1} {
		changed := bytes.Clone(content)
		changed[at] ^= 1
		found, _ := holeOf(changed)
		assert.Zero(t, found, at)
	}
	found, _ := holeOf(make([]byte, 4<<20))
	assert.Zero(t, found)
}

// sparseStream returns the manifest's files, and what the destination lacks of them.
func (tr transfer) sparseStream(t *testing.T) (files []shard.File, offsets []int64, stream []byte) {
	files = tr.SparseFiles()
	prefixes, err := shardfiles.Prefixes(t.Context(), tr.staging, tr.earlier, files)
	require.NoError(t, err)
	for i, file := range files {
		require.Equal(t, file.Path == graph, prefixes[i].Sparse)
	}
	offsets, err = tr.Matching(t.Context(), prefixes)
	require.NoError(t, err)
	var sent bytes.Buffer
	require.NoError(t, tr.Send(t.Context(), &sent, files, offsets))
	return files, offsets, sent.Bytes()
}

func diskBytes(t *testing.T, path string) int64 {
	info, err := os.Stat(path)
	require.NoError(t, err)
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat.Blocks * 512
}

func TestPaddingIsNeitherSentNorWrittenWhereverTheStreamIsCut(t *testing.T) {
	want := tree{graph: string(snapshotOf(t, 20, 4)), "version": "2"}
	live := want.write(t, t.TempDir())
	_, _, whole := freeze(t, live).sparseStream(t)
	require.Less(t, len(whole), 1000)
	hole, _ := holeOf([]byte(want[graph]))
	for _, cut := range []int64{0, hole.Offset - 1, hole.Offset, hole.Offset + 1, hole.Offset + 4} {
		tr := freeze(t, live)
		files, offsets, stream := tr.sparseStream(t)
		require.Error(t, shardfiles.Stage(t.Context(), tr.staging, files, offsets, bytes.NewReader(stream[:cut])))

		files, offsets, stream = tr.sparseStream(t)
		assert.Len(t, stream, len(whole)-int(cut))
		require.NoError(t, shardfiles.Stage(t.Context(), tr.staging, files, offsets, bytes.NewReader(stream)))
		require.True(t, maps.Equal(want, read(t, tr.staging)), "the staged files differ")
		assert.Less(t, diskBytes(t, filepath.Join(tr.staging, graph)), int64(1<<20))
	}
}

func TestAHoleInAnotherPlaceIsCaught(t *testing.T) {
	tr := freeze(t, tree{graph: string(snapshotOf(t, 20, 4))}.write(t, t.TempDir()))
	files, offsets, stream := tr.sparseStream(t)
	files[0].Hole.Offset--
	assert.ErrorContains(t, shardfiles.Stage(t.Context(), tr.staging, files, offsets, bytes.NewReader(stream)), "damaged on the way")
}

func TestAStreamForAnEarlierReleaseHasThePaddingAndLeavesAHole(t *testing.T) {
	want := tree{graph: string(snapshotOf(t, 20, 4))}
	tr := freeze(t, want.write(t, t.TempDir()))
	assert.Equal(t, len(want[graph])+sumBytes, tr.arrives(t, want))
	assert.Less(t, diskBytes(t, filepath.Join(tr.staging, graph)), int64(1<<20))
}

func TestAHoleMustLieInsideItsFile(t *testing.T) {
	check := func(hole shard.Hole) error {
		return shard.Manifest{Shard: shard.ID{Collection: "acme:Doc", Name: "s"}, Files: []shard.File{{Path: graph, Size: 1 << 30, Hole: hole}}}.Check("acme")
	}
	require.NoError(t, check(shard.Hole{Offset: 1<<30 - 10, Size: 10}))
	for _, hole := range []shard.Hole{{Offset: 1<<30 - 9, Size: 10}, {Offset: -1, Size: 1}, {Offset: 5, Size: -1}, {Size: 1 << 29}, {Offset: 1<<63 - 1, Size: 1}} {
		assert.ErrorContains(t, check(hole), "hole", hole)
	}
}
