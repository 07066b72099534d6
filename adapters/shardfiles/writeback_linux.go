package shardfiles

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback is only a hint. Sync is what makes a file durable.
func startWriteback(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}
