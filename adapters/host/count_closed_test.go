package host

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	"github.com/weaviate/weaviate/entities/cyclemanager"
)

// writeAndClose makes random writes, rewrites and deletions in a bucket like the
// host's for objects, and notes in live what is left.
func writeAndClose(t *testing.T, folder string, random *rand.Rand, writes int, live map[uuid.UUID]bool, options ...lsmkv.BucketOption) {
	logger, _ := test.NewNullLogger()
	idle := cyclemanager.NewCallbackGroupNoop()
	options = append(options, lsmkv.WithStrategy(lsmkv.StrategyReplace), lsmkv.WithSecondaryIndices(1), lsmkv.WithCalcCountNetAdditions(true))
	bucket, err := lsmkv.NewBucketCreator().NewBucket(t.Context(), folder, "", logger, nil, idle, idle, options...)
	require.NoError(t, err)
	for range writes {
		id := uuid.UUID{byte(random.IntN(60))}
		if secondary := lsmkv.WithSecondaryKey(0, id[:8]); random.IntN(3) == 0 {
			require.NoError(t, bucket.Delete(id[:], secondary))
			delete(live, id)
		} else {
			require.NoError(t, bucket.Put(id[:], []byte("a stored object"), secondary))
			live[id] = true
		}
	}
	require.NoError(t, bucket.Shutdown(t.Context()))
}

func TestAClosedShardIsCountedExactlyFromItsFiles(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			folder, random, live := t.TempDir(), rand.New(rand.NewPCG(seed, 0)), map[uuid.UUID]bool{}
			// Few writes stay in the log, and many become a segment.
			for _, writes := range []int{0, 5, 200, 7, 3, 150, 120, 9} {
				writeAndClose(t, folder, random, writes, live, lsmkv.WithWriteMetadata(seed%2 == 1), lsmkv.WithSegmentsChecksumValidationEnabled(seed >= 2))
				before, err := os.ReadDir(folder)
				require.NoError(t, err)

				objects, err := countClosed(t.Context(), folder)
				require.NoError(t, err)
				require.EqualValues(t, len(live), objects, "after %d writes, in %v", writes, before)
				after, err := os.ReadDir(folder)
				require.NoError(t, err)
				require.Equal(t, before, after)
			}
		})
	}
}

func TestADamagedClosedShardIsAnErrorAndNoCount(t *testing.T) {
	for pattern, writes := range map[string]int{"*.wal": 5, "*.db": 200} {
		folder := t.TempDir()
		writeAndClose(t, folder, rand.New(rand.NewPCG(1, 0)), writes, map[uuid.UUID]bool{})
		paths, err := filepath.Glob(filepath.Join(folder, pattern))
		require.NoError(t, err)
		require.Len(t, paths, 1)
		require.NoError(t, os.Truncate(paths[0], 30))
		_, err = countClosed(t.Context(), folder)
		require.Error(t, err, pattern)
	}
}
