// Package shardfiles freezes, streams and stages the files of a shard. It knows
// the host's folders, and does not link the host.
//
// A stream is, for each file of a manifest in order, the bytes from its offset
// to its size, and then their 64-bit XXH3 checksum. There is no other framing,
// so a small file costs eight bytes and no round trip. A link or a folder is
// all in the manifest, and counts as a file of no bytes.
//
// A file's hole is left out. Its offset and size go into the checksum instead,
// before the bytes.
package shardfiles

import (
	"context"
	"encoding/binary"
	"io"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/droverdb/drover/entities/shard"
)

// bufferBytes fits a processor's cache, where a chunk is read, summed and written.
const bufferBytes = 256 << 10

var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

// newSum starts the checksum of a file in a stream.
func newSum(hole shard.Hole) *xxh3.Hasher {
	sum := xxh3.New()
	if hole != (shard.Hole{}) {
		_ = binary.Write(sum, binary.BigEndian, hole) // A hash takes everything.
	}
	return sum
}

// copyAndHash copies exactly size bytes, and adds them to a checksum. Whatever was read
// before an error has been written.
func copyAndHash(ctx context.Context, to io.Writer, from io.Reader, size int64, sum *xxh3.Hasher) error {
	buffer, _ := buffers.Get().(*[bufferBytes]byte)
	defer buffers.Put(buffer)
	for size > 0 {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		n, readErr := from.Read(buffer[:min(size, bufferBytes)])
		_, _ = sum.Write(buffer[:n]) // A hash takes everything.
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
		if size -= int64(n); readErr != nil && size > 0 {
			if readErr == io.EOF {
				readErr = io.ErrUnexpectedEOF
			}
			return readErr
		}
	}
	return nil
}
