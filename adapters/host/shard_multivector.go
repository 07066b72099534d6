package host

import (
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/hnsw"
)

// skipDeletedVectorIDs mends a shard that has just been loaded. The host numbers a
// multi-vector graph's next vector after the last one that is not deleted. If that
// number still has a tombstone, no search finds the next object.
func skipDeletedVectorIDs(open db.ShardLike) {
	_ = open.ForEachVectorIndex(func(_ string, index db.VectorIndex) error {
		graph, ok := index.(*hnsw.HNSW)
		if !ok || !graph.Multivector() {
			return nil
		}
		var next uint64
		tombstones := *graphTombstoneLock.in(graph)
		tombstones.RLock()
		for id := range *graphTombstones.in(graph) {
			next = max(next, id+1)
		}
		tombstones.RUnlock()

		graph.Lock()
		defer graph.Unlock()
		counter := graphNextVector.in(graph)
		*counter = max(*counter, next)
		return nil
	})
}
