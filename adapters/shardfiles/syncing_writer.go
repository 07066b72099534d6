package shardfiles

import (
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// writebackBytes is how much is written before the disk is asked to start on it.
	writebackBytes = 2 << 20
	// syncBytes is how much is written between two syncs. If the last one is still
	// running, the stream goes on up to unsyncedLimit before it waits.
	syncBytes     = 4 << 20
	unsyncedLimit = 16 << 20
)

// syncingWriter syncs a stream's files as they arrive, one sync at a time. A disk
// that empties its cache answers nobody else, and each of the host's writes
// waits for the disk, so one sync at the end would stall them all.
type syncingWriter struct {
	file             *os.File
	started, written int64
	unsynced         int
	syncing          errgroup.Group
	busy             atomic.Bool
}

// open goes on with another file, which is written from an offset.
func (w *syncingWriter) open(file *os.File, offset int64) {
	w.file, w.started, w.written = file, offset, offset
}

// skipTo leaves a hole up to an offset. The file is open for appending.
func (w *syncingWriter) skipTo(offset int64) error {
	if offset == w.written {
		return nil
	}
	w.written = offset
	return w.file.Truncate(offset)
}

// Write also makes holes of the zeros that a stream has not left out.
func (w *syncingWriter) Write(data []byte) (int, error) {
	if len(data) >= minHoleBytes && allZeros(data) {
		if err := w.skipTo(w.written + int64(len(data))); err != nil {
			return 0, err
		}
		return len(data), nil
	}
	n, err := w.file.Write(data)
	if err != nil {
		return n, err
	}
	if w.written += int64(n); w.written-w.started >= writebackBytes {
		startWriteback(w.file, w.started, w.written-w.started)
		w.started = w.written
	}
	if w.unsynced += n; w.unsynced >= unsyncedLimit || w.unsynced >= syncBytes && !w.busy.Load() {
		if err := w.wait(); err != nil {
			return n, err
		}
		w.unsynced = 0
		w.busy.Store(true)
		file := w.file
		w.syncing.Go(func() error {
			defer w.busy.Store(false)
			return file.Sync()
		})
	}
	return n, nil
}

// wait must come before the file is closed. It returns the first failed sync,
// which a later one would not report again.
func (w *syncingWriter) wait() error { return w.syncing.Wait() }
