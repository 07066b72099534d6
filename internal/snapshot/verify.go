package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

// verifyStep is how much Verify reads between two looks at the clock.
const verifyStep = 4 << 20

// Verify reads a snapshot's files back, one after another, from a count of bytes.
// It stops once the limit has passed, but not before it has advanced.
func Verify(ctx context.Context, m Manifest, files Files, from int64, limit time.Duration) (Verification, error) {
	v := Verification{BytesDone: from, BytesTotal: m.Info.Bytes}
	if from < 0 || from > v.BytesTotal {
		return v, fault.Invalid.Errorf("from is %d, and snapshot %s has %d bytes", from, m.Info.Name, v.BytesTotal)
	}
	deadline := time.Now().Add(limit)
	var end int64
	for s, image := range m.Shards {
		for f, file := range image.Files {
			start := end
			if end += file.Size; end <= v.BytesDone {
				continue
			}
			read, err := readBack(ctx, files, FileRef{Shard: s, File: f}, v.BytesDone-start, file.Size, deadline)
			if err != nil {
				return v, fmt.Errorf("read %s of shard %s: %w", file.Path, image.Shard, err)
			}
			if v.BytesDone += read; v.BytesDone < end || !time.Now().Before(deadline) {
				return v, nil
			}
		}
	}
	return v, nil
}

func readBack(ctx context.Context, files Files, file FileRef, offset, size int64, deadline time.Time) (read int64, _ error) {
	content, err := files.Open(ctx, file, offset)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	for offset+read < size && (read == 0 || time.Now().Before(deadline)) {
		n, err := io.CopyN(io.Discard, content, min(verifyStep, size-offset-read))
		if errors.Is(err, io.EOF) {
			err = fault.Permanent.Errorf("it ends after %d of its %d bytes", offset+read+n, size)
		}
		if err != nil {
			return read, err
		}
		read += n
	}
	return read, nil
}
