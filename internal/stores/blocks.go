package stores

import "io"

// blockReader reads a file in blocks, and returns no byte of one that load has not accepted.
type blockReader struct {
	// load returns a block of the given size. It is needed only until the next call.
	load  func(block int, size int64) ([]byte, error)
	close func() error

	offset, size, blockBytes int64
	unread                   []byte
}

func (r *blockReader) Read(into []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.offset == r.size {
			return 0, io.EOF
		}
		block := r.offset / r.blockBytes
		start := block * r.blockBytes
		content, err := r.load(int(block), min(r.blockBytes, r.size-start))
		if err != nil {
			return 0, err
		}
		r.unread = content[r.offset-start:]
	}
	n := copy(into, r.unread)
	r.unread, r.offset = r.unread[n:], r.offset+int64(n)
	return n, nil
}

func (r *blockReader) Close() error { return r.close() }
