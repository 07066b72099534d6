package shardfiles_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

const (
	counter = "indexcount"
	segment = "lsm/objects/segment-1.db"
	wal     = "lsm/objects/segment-2.wal"
	// sumBytes follow each file in a stream.
	sumBytes = 8
)

// tree is a folder's files, by path.
type tree map[string]string

func sample() tree {
	large := make([]byte, 600_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	return tree{counter: "7", segment: string(large), wal: "first writes"}
}

func (files tree) write(t *testing.T, folder string) string {
	for path, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, path)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, path), []byte(content), 0o600))
	}
	return folder
}

func read(t *testing.T, folder string) tree {
	files := tree{}
	require.NoError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		files[strings.TrimPrefix(path, folder+"/")] = string(content)
		return err
	}))
	return files
}

// transfer is an image, and a destination's two folders.
type transfer struct {
	*shardfiles.Frozen
	staging, earlier string
}

func freeze(t *testing.T, live string) transfer {
	frozen, err := shardfiles.Freeze(live, filepath.Join(t.TempDir(), "frozen"))
	require.NoError(t, err)
	return transfer{Frozen: frozen, staging: t.TempDir(), earlier: t.TempDir()}
}

// send sends what the destination lacks over a link, and returns how many bytes that was.
func (tr transfer) send(t *testing.T, link func([]byte) []byte) (int, error) {
	prefixes, err := shardfiles.Prefixes(t.Context(), tr.staging, tr.earlier, tr.Files())
	require.NoError(t, err)
	offsets, err := tr.Matching(t.Context(), prefixes)
	require.NoError(t, err)
	var stream bytes.Buffer
	require.NoError(t, tr.Stream(t.Context(), &stream, offsets))
	return stream.Len(), shardfiles.Stage(t.Context(), tr.staging, tr.Files(), offsets, bytes.NewReader(link(stream.Bytes())))
}

func (tr transfer) arrives(t *testing.T, want tree) (sent int) {
	sent, err := tr.send(t, func(stream []byte) []byte { return stream })
	require.NoError(t, err)
	require.True(t, maps.Equal(want, read(t, tr.staging)), "the staged files differ")
	return sent
}

func TestAnImageArrivesAsItWasFrozenAndAlone(t *testing.T) {
	live := sample().write(t, t.TempDir())
	tree{"lsm/objects/segment-3.db.tmp": "scratch"}.write(t, live)
	tr := freeze(t, live)

	tree{counter: "8", wal: "first writes, and later ones"}.write(t, live)
	require.NoError(t, os.Remove(filepath.Join(live, segment)))
	tree{"lsm/dropped/segment-1.db": "of an earlier image", "version": "2"}.write(t, tr.staging)
	tr.arrives(t, sample())
}

func TestAFileOfAnUnknownKindStopsTheMove(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "frozen")
	_, err := shardfiles.Freeze(tree{counter: "7", "novel.idx": "data"}.write(t, t.TempDir()), folder)
	require.ErrorContains(t, err, "novel.idx")
	assert.Equal(t, fault.Permanent, fault.KindOf(err))
	assert.NoDirExists(t, folder)
}

func TestACutStreamIsResumedWhereItStopped(t *testing.T) {
	files := sample()
	const before = len("7") + sumBytes
	for _, arrived := range []int{0, 1, 540_000, len(files[segment])} {
		tr := freeze(t, files.write(t, t.TempDir()))
		whole, err := tr.send(t, func(stream []byte) []byte { return stream[:before+arrived] })
		require.Error(t, err)
		assert.Equal(t, whole-len(files[counter])-arrived, tr.arrives(t, files))
	}
}

func TestEveryChangedByteOfAStreamIsCaught(t *testing.T) {
	files := tree{counter: "7", wal: "writes"}
	live := files.write(t, t.TempDir())
	for i := range len("7writes") + 2*sumBytes {
		tr := freeze(t, live)
		_, err := tr.send(t, func(stream []byte) []byte {
			stream[i] ^= 1
			return stream
		})
		require.ErrorContains(t, err, "damaged on the way", i)
		tr.arrives(t, files)
	}
}

func TestADamagedByteBeforeACutIsNotResumedFrom(t *testing.T) {
	tr := freeze(t, sample().write(t, t.TempDir()))
	_, err := tr.send(t, func(stream []byte) []byte {
		stream[1000] ^= 1
		return stream[:2000]
	})
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	tr.arrives(t, sample())
}

func TestAnEarlierCopysSegmentIsReusedIfEqualAndNeverChanged(t *testing.T) {
	files := sample()
	live := files.write(t, t.TempDir())
	tr := freeze(t, live)
	files.write(t, tr.earlier)
	assert.Equal(t, len(files[counter])+len(files[wal])+3*sumBytes, tr.arrives(t, files))

	tr = freeze(t, live)
	other := tree{segment: strings.Repeat("x", len(files[segment]))}
	other.write(t, tr.earlier)
	tr.arrives(t, files)
	assert.True(t, maps.Equal(other, read(t, tr.earlier)), "the earlier copy was changed")
}

// FuzzAFileNameFromAPeer tries both guards, each without the other: the check of
// a manifest, and Stage's own. Names are nested so that a failure stays in the
// test's folder.
func FuzzAFileNameFromAPeer(f *testing.F) {
	for _, name := range []string{
		segment, counter, "main.hnsw.commitlog.d/1700000000", "lsm/.migrations/a/b",
		"../version", "../../version", "lsm/../../version", "lsm/.migrations/../../../version", "../main.queue.d/chunk-1.bin",
		"lsm/../segment-1.db", "/version", "/main.hnsw.commitlog.d/1", "//", `..\version`, "lsm/.migrations/a\x00b",
		"", ".", "..", "\xff/a", "lsm/", "./version", "lsm/.migrations/" + strings.Repeat("a", 2000),
	} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		const inside, content = "a/b/c/staging/", "from a peer"
		files := []shard.File{{Path: name, Size: int64(len(content))}}
		accepted := shard.Manifest{Shard: shard.ID{Collection: "acme:Books", Name: "s"}, Files: files}.Check("acme") == nil
		if accepted {
			require.True(t, filepath.IsLocal(name) && filepath.Clean(name) == name, "the manifest was accepted")
		}
		// Stage relies on the check for absolute names.
		if filepath.IsAbs(name) || strings.Count(name, "..") > strings.Count(inside, "/") {
			return
		}
		want := tree{"version": "not ours", "a/b/version": "not ours", "a/b/c/version": "not ours"}
		disk := want.write(t, t.TempDir())
		stream := binary.BigEndian.AppendUint64([]byte(content), xxh3.HashString(content))
		if shardfiles.Stage(t.Context(), filepath.Join(disk, inside), files, []int64{0}, bytes.NewReader(stream)) == nil {
			require.True(t, filepath.IsLocal(name), "the file was staged")
			want[filepath.Join(inside, name)] = content
		}
		assert.Equal(t, want, read(t, disk))
	})
}
