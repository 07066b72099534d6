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

// gentleLoads fills vector caches on one goroutine. A host that waits for a cache
// fills it with two for each core, and every request of the node queues behind
// them. One that does not wait uses one, so here the waiting is done for it.
type gentleLoads struct {
	// one lets a single load at a time change its collection's setting.
	one sync.Mutex
}

func (g *gentleLoads) load(ctx context.Context, s localShard) error {
	filled, err := g.open(ctx, s)
	for _, filling := range filled {
		filling.Wait() // It ends early if the shard is closed.
	}
	return err
}

func (g *gentleLoads) open(ctx context.Context, s localShard) (filling []*sync.WaitGroup, err error) {
	g.one.Lock()
	defer g.one.Unlock()
	if !s.index.Config.HNSWWaitForCachePrefill || s.hidesGraph() {
		return nil, loadShard(ctx, s)
	}
	// A shard of this collection that the host loads just now serves a little sooner, and colder.
	s.index.Config.HNSWWaitForCachePrefill = false
	defer func() { s.index.Config.HNSWWaitForCachePrefill = true }()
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

// hidesGraph reports whether the shard has a dynamic index, whose cache cannot be waited for.
func (s localShard) hidesGraph() bool {
	for _, config := range s.index.GetVectorIndexConfigs() {
		if config != nil && config.IndexType() == common.IndexTypeDynamic {
			return true
		}
	}
	return false
}
