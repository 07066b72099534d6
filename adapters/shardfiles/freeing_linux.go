package shardfiles

import (
	"os"

	"golang.org/x/sys/unix"
)

// freesInOneStep is true on ext4. A stacked file system would also hide from
// orphaned that a file is mapped.
func freesInOneStep(folder string) bool {
	var disk unix.Statfs_t
	return unix.Statfs(folder, &disk) == nil && disk.Type == unix.EXT4_SUPER_MAGIC
}

// orphaned reports whether only this descriptor leads to a file. The kernel gives
// a write lease only while nobody else has the file open or mapped.
func orphaned(file *os.File) (size int64, ours bool) {
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil || stat.Nlink > 0 {
		return 0, false
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		return 0, false
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	return stat.Size, err == nil
}
