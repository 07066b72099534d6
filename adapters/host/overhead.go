package host

import (
	"encoding/binary"
	"os"
	"path/filepath"
)

// An HNSW snapshot is made of blocks of one size: a checksum, the data, zeros,
// and the data's length.
const (
	snapshotBlockBytes = 4 << 20
	snapshotFrameBytes = 8
)

// overheadOf returns how much of a shard's file is no data. A shard gets its first
// HNSW snapshot soon after it is loaded, so without this a small namespace would
// seem to grow by 4 MiB in every move.
func overheadOf(path string, size int64) int64 {
	switch filepath.Ext(path) {
	case ".tmp":
		return size
	case ".snapshot":
		return snapshotPadding(path, size)
	}
	return 0
}

// snapshotPadding counts the zeros of the last block. The others are full.
func snapshotPadding(path string, size int64) int64 {
	if size < snapshotBlockBytes {
		return 0
	}
	file, err := os.Open(path)
	if err != nil {
		return size // It has just been replaced.
	}
	defer file.Close()
	var used [4]byte
	if _, err := file.ReadAt(used[:], size-int64(len(used))); err != nil {
		return 0
	}
	return max(snapshotBlockBytes-snapshotFrameBytes-int64(binary.LittleEndian.Uint32(used[:])), 0)
}
