package stores

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// maxEntryBytes bounds an entry, and whatever else is small.
	maxEntryBytes = 64 << 10
	// maxManifestBytes bounds a manifest's JSON. maxManifestValues bounds its commas,
	// since two bytes of JSON can take a hundred times that once decoded.
	maxManifestBytes  = 256 << 20
	maxManifestValues = 10_000_000
)

// entry lists a snapshot. It is written last, and holds no secret.
type entry struct {
	Info snapshot.Info `json:"info"`
	// Manifest is the digest of the document's JSON.
	Manifest string `json:"manifest"`
	// Key is the id of the key that an encrypted snapshot needs.
	Key string `json:"key,omitempty"`
}

// decodeEntry accepts the entry of the snapshot with this uid.
func decodeEntry(encoded []byte, uid string) (entry, error) {
	// A later format may give the other fields other types.
	var version struct {
		Info struct {
			Format int `json:"format"`
		} `json:"info"`
	}
	if json.Unmarshal(encoded, &version) == nil && version.Info.Format > snapshot.Format {
		return entry{}, snapshot.CheckFormat(version.Info.Format)
	}
	var e entry
	err := json.Unmarshal(encoded, &e)
	if err == nil {
		err = e.Info.Check()
	}
	if err == nil && e.Info.UID != uid {
		err = fmt.Errorf("it is that of snapshot %s", e.Info.UID)
	}
	if err != nil {
		return entry{}, fault.Permanent.Errorf("its entry %w: %w", errDamaged, err)
	}
	return e, nil
}

// document is a manifest as a store keeps it. Blocks has a B for each block of
// each file of each shard, by which the store finds and checks that block.
type document[B any] struct {
	Manifest snapshot.Manifest `json:"manifest"`
	Blocks   [][][]B           `json:"blocks"`
}

func newDocument[B any](m snapshot.Manifest, blockBytes int64) document[B] {
	d := document[B]{Manifest: m, Blocks: make([][][]B, len(m.Shards))}
	for s, image := range m.Shards {
		d.Blocks[s] = make([][]B, len(image.Files))
		for f, file := range image.Files {
			d.Blocks[s][f] = make([]B, blocksIn(file.Size, blockBytes))
		}
	}
	return d
}

func blocksIn(size, blockBytes int64) int { return int((size + blockBytes - 1) / blockBytes) }

// encode refuses what decodeDocument would, so that no snapshot is listed and unreadable.
func (d document[B]) encode() ([]byte, error) {
	// Definitions of collections are compared byte for byte, so they stay as they are.
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(d); err != nil {
		return nil, fault.Permanent.Errorf("encode the manifest: %w", err)
	}
	return encoded.Bytes(), checkSize(encoded.Bytes())
}

func checkSize(encoded []byte) error {
	if values := bytes.Count(encoded, []byte(",")); len(encoded) > maxManifestBytes || values > maxManifestValues {
		return fault.Permanent.Errorf("the manifest has %d bytes and %d values, and the limits are %d and %d",
			len(encoded), values, maxManifestBytes, maxManifestValues)
	}
	return nil
}

// decodeDocument accepts the document of the snapshot that an entry lists.
func decodeDocument[B any](encoded []byte, listed snapshot.Info, blockBytes int64) (d document[B], _ error) {
	if err := checkSize(encoded); err != nil {
		return d, err
	}
	if err := json.Unmarshal(encoded, &d); err != nil {
		return d, damaged(listed.Name, "its manifest cannot be read: %w", err)
	}
	if err := d.Manifest.Check(); err != nil {
		return d, damaged(listed.Name, "%w", err)
	}
	if !sameSnapshot(d.Manifest.Info, listed) {
		return d, damaged(listed.Name, "its entry and its manifest differ")
	}
	fits := len(d.Blocks) == len(d.Manifest.Shards)
	for s, image := range d.Manifest.Shards {
		fits = fits && len(d.Blocks[s]) == len(image.Files)
		for f, file := range image.Files {
			fits = fits && len(d.Blocks[s][f]) == blocksIn(file.Size, blockBytes)
		}
	}
	if !fits {
		return d, damaged(listed.Name, "its manifest does not say where every file is")
	}
	d.Manifest.Info = listed
	return d, nil
}

// sameSnapshot leaves out what is known only once the manifest is stored.
func sameSnapshot(a, b snapshot.Info) bool {
	sameTime := a.CreatedAt.Equal(b.CreatedAt)
	a.CreatedAt, a.BytesAdded = b.CreatedAt, b.BytesAdded
	return sameTime && a == b
}

// file returns a file and its blocks, for a reader that starts at an offset.
func (d document[B]) file(ref snapshot.FileRef, offset int64) (shard.File, []B, error) {
	if ref.Shard < 0 || ref.Shard >= len(d.Blocks) || ref.File < 0 || ref.File >= len(d.Blocks[ref.Shard]) {
		return shard.File{}, nil, fault.Invalid.Errorf("snapshot %s has no file %d in shard %d", d.Manifest.Info.Name, ref.File, ref.Shard)
	}
	file := d.Manifest.Shards[ref.Shard].Files[ref.File]
	if offset < 0 || offset > file.Size {
		return file, nil, fault.Invalid.Errorf("%s has %d bytes, and cannot be read from %d", file.Path, file.Size, offset)
	}
	return file, d.Blocks[ref.Shard][ref.File], nil
}

func (d document[B]) allBlocks(yield func(B) bool) {
	for _, files := range d.Blocks {
		for _, blocks := range files {
			for _, b := range blocks {
				if !yield(b) {
					return
				}
			}
		}
	}
}

// readAtMost reads a byte more than the limit, so that a digest or a decoder refuses what is longer.
func readAtMost(from io.Reader, limit int64) ([]byte, error) {
	return io.ReadAll(io.LimitReader(from, limit+1))
}
