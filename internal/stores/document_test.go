package stores

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

func sampleDocument(t testing.TB) document[block] {
	d := newDocument[block](newSource(t, "a", noise(1, 10), noise(2, 20)).Manifest, chunkBytes)
	for _, blocks := range d.Blocks[0] {
		blocks[0].Chunk = chunk{digest: plainDigest(nil), size: 1}.String()
	}
	return d
}

func TestAManifestIsNotTrusted(t *testing.T) {
	type doc = document[block]
	for want, spoil := range map[string]func(*doc){
		"newer Drover":        func(d *doc) { d.Manifest.Info.Format++ },
		`uid "../a"`:          func(d *doc) { d.Manifest.Info.UID = "../a" },
		"negative":            func(d *doc) { d.Manifest.Info.KeepFor = -1 },
		"has the catalog of":  func(d *doc) { d.Manifest.Catalog.Namespace = "other" },
		"is not of namespace": func(d *doc) { d.Manifest.Catalog.Collections[0].Name = "other:Doc" },
		"has no image":        func(d *doc) { d.Manifest.Shards = nil },
		"the catalog lacks":   func(d *doc) { d.Manifest.Catalog.Collections = nil },
		"does not fit that":   func(d *doc) { d.Manifest.Catalog.Collections[0].Shards[0].Activity = catalog.Closed },
		"cannot have a file":  func(d *doc) { d.Manifest.Shards[0].Files[0].Path = "../x.hnsw.commitlog.d/1" },
		"that it claims":      func(d *doc) { d.Manifest.Info.Bytes-- },
		"manifest differ":     func(d *doc) { d.Manifest.Info.Epoch++ },
		"where every file is": func(d *doc) { d.Blocks[0][1] = nil },
		"names a chunk":       func(d *doc) { d.Blocks[0][1][0].Chunk = "../../../other/first/chunks/" + d.Blocks[0][1][0].Chunk },
	} {
		d := sampleDocument(t)
		listed := d.Manifest.Info
		spoil(&d)
		encoded, err := d.encode()
		require.NoError(t, err)
		_, err = decodeChunked(encoded, listed)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fault.Permanent, fault.KindOf(err), want)
	}
	_, err := decodeChunked(bytes.Repeat([]byte(","), maxManifestValues+1), snapshot.Info{})
	assert.ErrorContains(t, err, "the limits are")
}

func TestVerifyAdvancesInSteps(t *testing.T) {
	s := newSource(t, "a", noise(1, 10), nil, make([]byte, 5<<20))
	var steps []int64
	for from := int64(0); from < s.Info.Bytes && len(steps) < 10; {
		v, err := snapshot.Verify(t.Context(), s.Manifest, s, from, 0)
		require.NoError(t, err)
		from, steps = v.BytesDone, append(steps, v.BytesDone)
	}
	assert.Equal(t, []int64{10, 10 + 4<<20, 10 + 5<<20}, steps)
	_, err := snapshot.Verify(t.Context(), s.Manifest, s, s.Info.Bytes+1, 0)
	assert.Equal(t, fault.Invalid, fault.KindOf(err))
	s.content[0] = s.content[0][:5]
	_, err = snapshot.Verify(t.Context(), s.Manifest, s, 0, 0)
	assert.ErrorContains(t, err, "ends after 5 of its 10 bytes")
}

// Whatever is accepted names nothing outside its folder, and can be read without a panic.
func FuzzManifest(f *testing.F) {
	d := sampleDocument(f)
	listing, err := json.Marshal(entry{Info: d.Manifest.Info})
	require.NoError(f, err)
	encoded, err := d.encode()
	require.NoError(f, err)
	_, err = decodeChunked(encoded, d.Manifest.Info)
	require.NoError(f, err)
	f.Add(listing, encoded)
	f.Fuzz(func(t *testing.T, listing, encoded []byte) {
		e, err := decodeEntry(listing, "a")
		if err != nil {
			return
		}
		d, err := decodeChunked(encoded, e.Info)
		if err != nil {
			return
		}
		paths := []string{entryKey(e.Info), manifestKey(e.Info)}
		for s, image := range d.Manifest.Renamed("other").Shards {
			for i := range image.Files {
				file, blocks, err := d.file(snapshot.FileRef{Shard: s, File: i}, 0)
				require.NoError(t, err)
				require.GreaterOrEqual(t, int64(len(blocks))*chunkBytes, file.Size)
				paths = append(paths, image.Shard.String()+"/"+strings.TrimSuffix(file.Path, "/"))
			}
		}
		for b := range d.allBlocks {
			paths = append(paths, ownerOf(e.Info).chunks()+b.Chunk)
		}
		for _, path := range paths {
			require.True(t, fs.ValidPath(path), path)
		}
	})
}
