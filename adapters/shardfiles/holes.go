package shardfiles

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/droverdb/drover/entities/shard"
)

const (
	// An HNSW snapshot ends in blocks of one size: a CRC-32 of the rest of the
	// block, the data, zeros, and the data's length. All but the last are full.
	blockBytes = 4 << 20
	wordBytes  = 4
	// minHoleBytes is the shortest run of zeros that is worth a hole.
	minHoleBytes = 16 << 10
)

// FindHole returns the padding of an HNSW snapshot, which is nearly all of a small
// shard, or no hole. It does not read the padding: the block's own CRC must show
// that the host wrote zeros there.
func FindHole(content io.ReaderAt, file shard.File) shard.Hole {
	if !mayHaveHole(file) {
		return shard.Hole{}
	}
	block := io.NewSectionReader(content, file.Size-blockBytes, blockBytes)
	var stored, length [wordBytes]byte
	if _, err := block.ReadAt(length[:], blockBytes-wordBytes); err != nil {
		return shard.Hole{}
	}
	used := int64(binary.LittleEndian.Uint32(length[:]))
	hole := shard.Hole{Offset: file.Size - blockBytes + wordBytes + used, Size: blockBytes - 2*wordBytes - used}
	if hole.Size < minHoleBytes {
		return shard.Hole{}
	}
	if _, err := io.ReadFull(block, stored[:]); err != nil {
		return shard.Hole{}
	}
	data := crc32.NewIEEE()
	if _, err := io.CopyN(data, block, used); err != nil {
		return shard.Hole{}
	}
	if crc32.Update(crcAfterZeros(data.Sum32(), hole.Size), crc32.IEEETable, length[:]) != binary.LittleEndian.Uint32(stored[:]) {
		return shard.Hole{}
	}
	return hole
}

// UncacheHoles takes the holes of a folder's files out of the page cache. The host
// reads them when it loads a shard, and they would push out other namespaces' data.
func UncacheHoles(folder string, files []shard.File) {
	for _, file := range files {
		if file.Hole.Size == 0 {
			continue
		}
		if content, err := os.Open(filepath.Join(folder, file.Path)); err == nil {
			uncache(content, file.Hole.Offset)
			_ = content.Close()
		}
	}
}

func mayHaveHole(file shard.File) bool {
	return file.Size >= blockBytes && path.Ext(file.Path) == ".snapshot"
}

// crcAfterZeros continues a CRC-32 over zeros. Each of them multiplies its
// register by x⁸, so their count is an exponent.
func crcAfterZeros(crc uint32, zeros int64) uint32 {
	register := ^crc
	for power := uint32(1) << (31 - 8); zeros > 0; zeros, power = zeros>>1, crcMultiply(power, power) {
		if zeros&1 == 1 {
			register = crcMultiply(register, power)
		}
	}
	return ^register
}

// crcMultiply multiplies two polynomials modulo CRC-32's. The highest bit is x⁰.
func crcMultiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= a >> 31 * b
		b = b>>1 ^ b&1*crc32.IEEE
	}
	return product
}

// extent is a part of a file.
type extent struct{ offset, size int64 }

// extentsOf returns what lies before and after a file's hole, from an offset on.
func extentsOf(file shard.File, offset int64) [2]extent {
	before, after := max(file.Hole.Offset, offset), max(file.Hole.Offset+file.Hole.Size, offset)
	return [2]extent{{offset, before - offset}, {after, file.Size - after}}
}

func allZeros(data []byte) bool {
	return len(data) > 0 && data[0] == 0 && bytes.Equal(data[1:], data[:len(data)-1])
}
