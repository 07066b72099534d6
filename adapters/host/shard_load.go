package host

import (
	"context"
	"sync"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/common"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/hnsw"
)

// loader opens a shard that has arrived, and fills its vector caches.
type loader func(context.Context, localShard) error

// loadShard is never cut short, which would leave the vector cache cold.
func loadShard(ctx context.Context, s localShard) error {
	return s.index.LoadLocalShardForMovement(context.WithoutCancel(ctx), s.id.Name)
}

// loadAtOnce leaves it to the host how the vector caches are filled.
func (s *Storage) loadAtOnce(ctx context.Context, local localShard) error {
	s.prefillLocks.RLock(local.id.Collection)
	defer s.prefillLocks.RUnlock(local.id.Collection)
	return loadShard(ctx, local)
}

// loadGently fills vector caches on one goroutine. A host that waits for a cache
// fills it with two for each core, and every request of the node queues behind
// them. One that does not wait uses one, so here the waiting is done for it.
func (s *Storage) loadGently(ctx context.Context, local localShard) error {
	s.prefillLocks.Lock(local.id.Collection)
	filled, err := func() ([]*sync.WaitGroup, error) {
		defer s.prefillLocks.Unlock(local.id.Collection)
		return local.loadWithoutWaiting(ctx)
	}()
	for _, filling := range filled {
		filling.Wait() // It ends early if the shard is closed.
	}
	return err
}

// loadWithoutWaiting returns the caches that are still being filled.
func (s localShard) loadWithoutWaiting(ctx context.Context) (filling []*sync.WaitGroup, err error) {
	if !s.index.Config.HNSWWaitForCachePrefill || s.hidesGraph() {
		return nil, loadShard(ctx, s)
	}
	// A shard of this collection that the host loads just now serves a little sooner, and colder.
	s.setWaitForPrefill(false)
	defer s.setWaitForPrefill(true)
	if err := loadShard(ctx, s); err != nil {
		return nil, err
	}
	err = s.use(ctx, func(open db.ShardLike) error {
		for _, index := range indexesOf(open, s.id.Collection).vectors {
			if graph, ok := index.(*hnsw.HNSW); ok {
				filling = append(filling, graphFilling.in(graph))
			}
		}
		return nil
	})
	return filling, err
}

// setWaitForPrefill changes a setting that the host has no lock for. It reads it
// when it opens a tenant or adds an index, under the lock taken here. Only its
// reload after a Raft snapshot and its replica moves read it without, and either
// value is right for them.
func (s localShard) setWaitForPrefill(wait bool) {
	_ = s.withTenantsLocked(func(entry) error {
		s.index.Config.HNSWWaitForCachePrefill = wait
		return nil
	})
}

// hidesGraph reports whether the shard has a dynamic index, whose cache cannot be waited for.
func (s localShard) hidesGraph() bool {
	for _, config := range s.index.GetVectorIndexConfigs() {
		if config != nil && config.IndexType() == common.IndexTypeDynamic {
			return true
		}
	}
	return false
}
