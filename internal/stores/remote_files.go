package stores

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// chunkBytes is how much of a file one chunk holds. Chunks start at fixed
	// offsets, so a file that has grown shares all but its last.
	chunkBytes = 2 << 20
	// A shard's files of up to smallBytes share chunks of up to packBytes.
	smallBytes, packBytes = 32 << 10, 256 << 10
	// keptPacks bounds those chunks that a snapshot's readers keep in memory.
	keptPacks = 16
)

// scratches spares each chunk its megabytes of garbage.
var scratches = sync.Pool{New: func() any { return new(scratch) }}

// block says where in which chunk a part of a file starts.
type block struct {
	Chunk  string `json:"chunk"`
	Offset int64  `json:"offset,omitempty"`
}

func decodeChunked(encoded []byte, listed snapshot.Info) (document[block], error) {
	d, err := decodeDocument[block](encoded, listed, chunkBytes)
	if err != nil {
		return d, err
	}
	for b := range d.allBlocks {
		if _, ok := parseChunk(b.Chunk); !ok || b.Offset < 0 || b.Offset > chunkBytes {
			return d, damaged(listed.Name, "its manifest names a chunk %.80q at %d", b.Chunk, b.Offset)
		}
	}
	return d, nil
}

// remoteFiles are those of one snapshot in a bucket.
type remoteFiles struct {
	document[block]
	store *remote
	key   key

	mu    sync.Mutex
	packs []keptPack
}

type keptPack struct {
	name    string
	content []byte
}

func (*remoteFiles) Path(context.Context, snapshot.FileRef) (string, error) { return "", nil }

func (f *remoteFiles) Open(ctx context.Context, ref snapshot.FileRef, offset int64) (io.ReadCloser, error) {
	file, blocks, err := f.file(ref, offset)
	if err != nil {
		return nil, named(f.store.name, err)
	}
	s, read := scratches.Get().(*scratch), f.readChunk
	if file.Size <= smallBytes {
		read = f.readPack
	}
	load := func(i int, size int64) ([]byte, error) {
		content, err := read(ctx, blocks[i].Chunk, s)
		if err == nil && blocks[i].Offset+size > int64(len(content)) {
			err = damaged(f.Manifest.Info.Name, "chunk %s is too short for %s", blocks[i].Chunk, file.Path)
		}
		if err != nil {
			s = new(scratch) // The bucket may still be writing to the other.
			return nil, named(f.store.name, err)
		}
		return content[blocks[i].Offset:][:size], nil
	}
	release := sync.OnceValue(func() error {
		scratches.Put(s)
		return nil
	})
	return &blockReader{load: load, close: release, offset: offset, size: file.Size, blockBytes: chunkBytes}, nil
}

func (f *remoteFiles) readChunk(ctx context.Context, name string, s *scratch) ([]byte, error) {
	content, err := f.fetchChunk(ctx, name, s)
	return content, f.store.noting(ctx, f.Manifest.Info, ownerOf(f.Manifest.Info).chunks()+name, err)
}

func (f *remoteFiles) fetchChunk(ctx context.Context, name string, s *scratch) ([]byte, error) {
	info := f.Manifest.Info
	key := ownerOf(info).chunks() + name
	if err := f.store.bucket.get(ctx, key, sealedLimit(chunkBytes), &s.stored); fault.KindOf(err) == fault.NotFound {
		return nil, damaged(info.Name, "%s is missing", key)
	} else if err != nil {
		return nil, err
	}
	c, _ := parseChunk(name)
	content, err := f.key.unseal(s, c.digest, chunkBytes)
	if err != nil {
		return nil, damaged(info.Name, "%s %w", key, err)
	}
	return content, nil
}

// readPack is readChunk for a chunk that the next files are likely to be in too.
func (f *remoteFiles) readPack(ctx context.Context, name string, s *scratch) ([]byte, error) {
	f.mu.Lock()
	packs := f.packs
	f.mu.Unlock()
	if i := slices.IndexFunc(packs, func(p keptPack) bool { return p.name == name }); i >= 0 {
		return packs[i].content, nil
	}
	content, err := f.readChunk(ctx, name, s)
	if err == nil && len(content) <= packBytes {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.packs = append([]keptPack{{name, bytes.Clone(content)}}, f.packs[:min(len(f.packs), keptPacks-1)]...)
	}
	return content, err
}
