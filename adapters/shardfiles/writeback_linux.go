package shardfiles

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback is only a hint. Sync is what makes a file durable.
func startWriteback(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}

// uncache is a hint that a file will not be read again from an offset on.
func uncache(file *os.File, offset int64) {
	_ = unix.Fadvise(int(file.Fd()), offset, 0, unix.FADV_DONTNEED)
}
