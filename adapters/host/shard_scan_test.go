package host

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	"github.com/weaviate/weaviate/entities/cyclemanager"

	"github.com/droverdb/drover/usecases/shardmover"
)

// The host closes a tenant inside the Raft log, and waits there for its readers.
func TestAScanGivesWayWhenItsTenantIsClosedOrDropped(t *testing.T) {
	logger, _ := test.NewNullLogger()
	idle := cyclemanager.NewCallbackGroupNoop()
	objects, err := lsmkv.NewBucketCreator().NewBucket(t.Context(), t.TempDir(), "", logger, nil, idle, idle, lsmkv.WithStrategy(lsmkv.StrategyReplace))
	require.NoError(t, err)
	for n := range byte(10) {
		id := uuid.UUID{n}
		require.NoError(t, objects.Put(id[:], []byte("a stored object")))
	}

	for name, then := range map[string]entry{"closed": {exists: true, mine: true}, "dropped": {}} {
		var schema atomic.Pointer[entry]
		schema.Store(&entry{exists: true, mine: true, active: true})
		patience, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		ctx, stop := whileSame(patience, func() entry { return *schema.Load() })

		checksum, err := checksumAll(ctx, objects.CursorReplaceReusable(), nil, func(id uuid.UUID, _ []byte) error {
			if id[0] == 2 {
				schema.Store(&then)
				<-ctx.Done()
			}
			return nil
		})
		stop()
		cancel()

		assert.ErrorIs(t, err, shardmover.ErrLost, name)
		assert.EqualValues(t, 3, checksum.Objects, name)
	}
	require.NoError(t, objects.Shutdown(t.Context()))
}
