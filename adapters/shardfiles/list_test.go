package shardfiles_test

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/shard"
)

const (
	link       = "lsm/vectors_compressed"
	linkTarget = "vectors_compressed_title"
)

func (tr transfer) paths(t *testing.T) (paths []string) {
	require.NoError(t, shard.Manifest{Shard: shard.ID{Collection: "acme:Books", Name: "s"}, Files: tr.Files()}.Check("acme"))
	for _, file := range tr.Files() {
		paths = append(paths, file.Path)
	}
	return paths
}

func TestTheHostsLinkArrivesAndGivesWayToAFolder(t *testing.T) {
	named, legacy := tree{"lsm/" + linkTarget + "/segment-1.db": "codes"}, tree{link + "/segment-1.db": "codes"}
	live := named.write(t, t.TempDir())
	require.NoError(t, os.Symlink(linkTarget, filepath.Join(live, link)))
	linked, plain := freeze(t, live), freeze(t, legacy.write(t, t.TempDir()))
	plain.staging = linked.staging
	for range 2 {
		for range 2 {
			linked.arrives(t, named)
			target, err := os.Readlink(filepath.Join(linked.staging, link))
			require.NoError(t, err)
			require.Equal(t, linkTarget, target)
		}
		plain.arrives(t, legacy)
	}
	listed, err := shardfiles.List(live)
	require.NoError(t, err)
	assert.Equal(t, []string{"lsm/" + linkTarget + "/segment-1.db"}, listed)
}

func TestAnyOtherLinkStopsTheMove(t *testing.T) {
	for _, other := range [][2]string{{link, "../.."}, {link, "objects"}, {"lsm/objects/segment-9.db", "segment-1.db"}, {"lsm/property_a", "nowhere"}} {
		live := sample().write(t, t.TempDir())
		require.NoError(t, os.Symlink(other[1], filepath.Join(live, other[0])))
		unknown, err := shardfiles.FirstUnknown(live)
		require.NoError(t, err)
		assert.Equal(t, other[0], unknown)
		_, err = shardfiles.Freeze(live, filepath.Join(t.TempDir(), "frozen"))
		assert.ErrorContains(t, err, other[0])
	}
}

func TestStagingMakesNoOtherLinkEvenWithoutTheManifestsCheck(t *testing.T) {
	for _, file := range []shard.File{{Path: link, Target: "../.."}, {Path: link, Target: "/"}, {Path: "version", Target: linkTarget}} {
		staging := t.TempDir()
		stream := binary.BigEndian.AppendUint64(nil, xxh3.Hash(nil))
		require.NoError(t, shardfiles.Stage(t.Context(), staging, []shard.File{file}, []int64{0}, bytes.NewReader(stream)))
		info, err := os.Lstat(filepath.Join(staging, file.Path))
		require.NoError(t, err)
		assert.True(t, info.Mode().IsRegular(), file)
	}
}

func TestEmptyFoldersTravelOnlyWhereTheHostReadsThem(t *testing.T) {
	const named, property = "lsm/" + linkTarget + "/", "lsm/property_text/"
	for beside, want := range map[string][]string{
		"lsm/.migrations/migration.nvqi.performed.flag": nil,
		link + "/segment-1.db":                          {named},
		"lsm/.migrations/rebuild_1/tidied.mig":          {property, named},
	} {
		tr := freeze(t, tree{beside: "x", named + "segment-1.wal": "", property + "segment-1.wal": ""}.write(t, t.TempDir()))
		assert.Equal(t, append([]string{beside}, want...), tr.paths(t))
		tr.arrives(t, tree{beside: "x"})
		for _, folder := range want {
			assert.DirExists(t, filepath.Join(tr.staging, folder))
			assert.False(t, fs.ValidPath(folder), "a peer that knows only files must refuse it")
		}
	}
}

func TestACompactionsResultTravelsOnceItHasReplacedAnInput(t *testing.T) {
	const left, right, result = "lsm/a_b/segment-1.l0.s0.db", "lsm/a_b/segment-2.l0.s0.db", "lsm/a_b/segment-1_2.l1.s0.db.tmp"
	paths := func(files tree) []string { return freeze(t, files.write(t, t.TempDir())).paths(t) }
	assert.Equal(t, []string{left, right}, paths(tree{left: "a", right: "b", result: "half"}))
	assert.Equal(t, []string{result, right}, paths(tree{left + ".0000000000001.deleteme": "a", right: "b", result: "ab"}))
}

func TestAQueuesOpenChunkIsKeptAsItWas(t *testing.T) {
	const chunk, header = "main.queue.d/chunk-1.bin", "WV8Q\x01\x00\x00\x00\x00\x00\x00\x00"
	open, closed := tree{chunk: header + "\x00record"}, tree{chunk: header + "\x01record"}
	live := open.write(t, t.TempDir())
	tr := freeze(t, live)
	open.write(t, tr.earlier)
	closed.write(t, live)
	tr.arrives(t, open)
	closed.write(t, tr.earlier)
	assert.Equal(t, open, read(t, tr.staging))
}
