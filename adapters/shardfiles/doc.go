// Package shardfiles freezes, streams and stages the files of a shard. It knows
// the host's folders, and does not link the host.
//
// A stream is, for each file of a manifest in order, the bytes from its offset
// to its size, and then their 64-bit XXH3 checksum. There is no other framing,
// so a small file costs eight bytes and no round trip. A link or a folder is
// all in the manifest, and counts as a file of no bytes.
package shardfiles

import (
	"context"
	"io"
	"sync"

	"github.com/zeebo/xxh3"
)

// bufferBytes fits a processor's cache, where a chunk is read, summed and written.
const bufferBytes = 256 << 10

var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

// copyAndHash copies exactly size bytes, and returns their checksum. Whatever was read
// before an error has been written.
func copyAndHash(ctx context.Context, to io.Writer, from io.Reader, size int64) (uint64, error) {
	buffer, _ := buffers.Get().(*[bufferBytes]byte)
	defer buffers.Put(buffer)
	var sum xxh3.Hasher
	for size > 0 {
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
		n, readErr := from.Read(buffer[:min(size, bufferBytes)])
		_, _ = sum.Write(buffer[:n]) // A hash takes everything.
		if _, err := to.Write(buffer[:n]); err != nil {
			return 0, err
		}
		if size -= int64(n); readErr != nil && size > 0 {
			if readErr == io.EOF {
				readErr = io.ErrUnexpectedEOF
			}
			return 0, readErr
		}
	}
	return sum.Sum64(), nil
}
