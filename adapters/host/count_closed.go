package host

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv/segmentindex"
	lsmerrors "github.com/weaviate/weaviate/entities/lsmkv"
	"golang.org/x/sys/unix"

	"github.com/droverdb/drover/entities/fault"
)

// countClosed counts the objects of a bucket that is not open, and changes no file.
//
// The host's own count of a closed shard adds up a small file beside each segment.
// The segment that was written as the shard closed has none yet, and the last few
// writes lie only in the log, so the keys of those two are looked at here.
func countClosed(ctx context.Context, folder string) (objects int64, err error) {
	files, err := os.ReadDir(folder) // By name, which is by age.
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil // A tenant that was never active has no folder.
	} else if err != nil {
		return 0, err
	}
	var bucket closedBucket
	defer bucket.close()
	logged := map[string]bool{}
	// The host's reader of an index trusts its offsets.
	err = fault.Contain(func() (err error) {
		for _, file := range files {
			switch path := filepath.Join(folder, file.Name()); {
			case strings.HasSuffix(path, ".db.tmp"):
				err = fmt.Errorf("%s is from a compaction that has not ended", file.Name())
			case strings.HasSuffix(path, ".db"):
				err = bucket.addSegment(ctx, path)
			case strings.HasSuffix(path, ".wal"):
				err = readLog(ctx, path, logged)
			}
			if err != nil {
				return err
			}
		}
		for key, live := range logged {
			if err := bucket.addKey([]byte(key), live); err != nil {
				return err
			}
		}
		return nil
	})
	return bucket.objects, err
}

// closedBucket is some segments, oldest first, and the objects that they hold.
type closedBucket struct {
	segments []closedSegment
	objects  int64
}

type closedSegment struct {
	content []byte
	index   *segmentindex.DiskTree
}

// live reads the byte with which an entry begins.
func (s closedSegment) live(start uint64) bool { return s.content[start] == 0 }

func (b *closedBucket) close() {
	for _, segment := range b.segments {
		_ = unix.Munmap(segment.content) // It fails only for what is not mapped.
	}
}

func (b *closedBucket) addSegment(ctx context.Context, path string) error {
	content, err := mapFile(path)
	if err != nil {
		return err
	}
	segment := closedSegment{content: content}
	defer func() { b.segments = append(b.segments, segment) }()
	header, err := segmentindex.ParseHeader(content[:segmentindex.HeaderSize])
	if err != nil {
		return err
	}
	index, err := header.PrimaryIndex(content)
	if err != nil {
		return err
	}
	segment.index = segmentindex.NewDiskTree(index)

	stem := strings.TrimSuffix(path, ".db")
	added, err := lsmkv.ReadCountNetAdditionsFile(stem + lsmkv.CountNetAdditionsFileSuffix)
	if err != nil {
		added, err = lsmkv.ReadObjectCountFromMetadataFile(stem + lsmkv.MetadataFileSuffix)
	}
	if err == nil {
		b.objects += added
		return nil
	}
	return segment.index.ForEachNodeInRange(0, len(index), func(key []byte, start, _ uint64) error {
		return errors.Join(ctx.Err(), b.addKey(key, segment.live(start)))
	})
}

// addKey counts a write or a deletion that is newer than all the segments.
func (b *closedBucket) addKey(key []byte, live bool) error {
	if live {
		b.objects++
	}
	for _, segment := range slices.Backward(b.segments) {
		start, _, err := segment.index.GetOffsets(key)
		if errors.Is(err, lsmerrors.NotFound) {
			continue
		}
		if err == nil && segment.live(start) {
			b.objects--
		}
		return err
	}
	return nil
}

func mapFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
}

// logRecord is how a record of the host's write-ahead log begins. The value, the
// key's length, the key and the secondary keys follow, and then a checksum.
type logRecord struct {
	Kind, Version uint8
	// Bytes counts from Deleted to the checksum.
	Bytes      uint32
	Deleted    bool
	ValueBytes uint64
}

// readLog notes for each key whether its last record leaves it live.
func readLog(ctx context.Context, path string, live map[string]bool) error {
	const keyBytes, fixedBytes, checksumBytes = 16, 1 + 8 + 4, 4
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for log := bufio.NewReader(file); ctx.Err() == nil; {
		var record logRecord
		var key struct {
			Bytes uint32
			ID    [keyBytes]byte
		}
		if err := binary.Read(log, binary.LittleEndian, &record); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		_, noValue := log.Discard(int(record.ValueBytes))
		noKey := binary.Read(log, binary.LittleEndian, &key)
		_, noRest := log.Discard(int(record.Bytes) - int(record.ValueBytes) - fixedBytes - keyBytes + checksumBytes)
		if record.Version != 1 || key.Bytes != keyBytes || errors.Join(noValue, noKey, noRest) != nil {
			return fmt.Errorf("%s has a record that is cut off, or of an unknown kind", path)
		}
		live[string(key.ID[:])] = !record.Deleted
	}
	return context.Cause(ctx)
}
