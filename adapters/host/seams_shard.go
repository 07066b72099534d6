package host

import (
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	_ "unsafe" // For go:linkname.

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	"github.com/weaviate/weaviate/adapters/repos/db/queue"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/hfresh"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/hnsw"
	esync "github.com/weaviate/weaviate/entities/sync"
)

// loadedShard is Index.GetShard for a shard that is loaded, in any state of its
// namespace. The linker checks the name, and moving a suspended namespace the rest.
//
//go:linkname loadedShard github.com/weaviate/weaviate/adapters/repos/db.(*Index).getLoadedShard
func loadedShard(index *db.Index, name string) (open db.ShardLike, release func(), err error)

// The unexported fields of shards and their indexes that Drover reads. The
// comment on each says what needs it.
const (
	// Holding one shard's writes, whichever node they came through.
	indexWriteLocks field[db.Index, *esync.KeyRWLocker] = "backupLock"
	// Keeping a memtable from being flushed while its log is linked.
	bucketFlushLock field[lsmkv.Bucket, sync.Mutex] = "flushAndSwitchMu"
	// Seeing that a backup is under way.
	indexBackup field[db.Index, atomic.Pointer[db.BackupState]] = "lastBackup"
	// Swapping a shard's folder while Raft neither adds nor drops that tenant.
	migratorClassLocks field[db.Migrator, *esync.KeyLocker] = "classLocks"
	// Asking a geo index whether it holds an object.
	queueIndex field[db.VectorIndexQueue, db.VectorIndex] = "vectorIndex"
	// Knowing which length of vector a queue takes, before any has been indexed.
	queueDimensions field[db.VectorIndexQueue, atomic.Int32] = "dims"
	// Pausing an HFresh index without starting a new commit log, and waiting for it.
	freshSplits    field[hfresh.HFresh, *queue.DiskQueue] = "taskQueue.splitQueue"
	freshReassigns field[hfresh.HFresh, *queue.DiskQueue] = "taskQueue.reassignQueue"
	freshMerges    field[hfresh.HFresh, *queue.DiskQueue] = "taskQueue.mergeQueue"
	// Listing its centroids.
	centroidGraph field[hfresh.HNSWIndex, *hnsw.HNSW] = "hnsw"
	// Keeping a graph's only node in its commit log.
	graphEntry field[hnsw.HNSW, uint64]            = "entryPointID"
	graphLog   field[hnsw.HNSW, hnsw.CommitLogger] = "commitLog"
	// Waiting for a vector cache that is filled in the background.
	graphFilling field[hnsw.HNSW, sync.WaitGroup] = "prefillWg"
	// Keeping a multi-vector graph from numbering new vectors as deleted ones.
	graphNextVector    field[hnsw.HNSW, uint64]              = "vecIDcounter"
	graphTombstones    field[hnsw.HNSW, map[uint64]struct{}] = "tombstones"
	graphTombstoneLock field[hnsw.HNSW, *sync.RWMutex]       = "tombstoneLock"
)

// freshAnalyses returns an HFresh index's fourth queue, which an unexported type wraps.
func freshAnalyses(index *hfresh.HFresh) *queue.DiskQueue {
	wrapper := reflect.ValueOf(index).Elem().FieldByName("taskQueue").FieldByName("analyzeQueue")
	return (*queue.DiskQueue)(wrapper.Elem().FieldByName("DiskQueue").UnsafePointer())
}

func checkFreshAnalyses() error {
	wrapper, ok := reflect.TypeFor[hfresh.TaskQueue]().FieldByName("analyzeQueue")
	if ok && wrapper.Type.Kind() == reflect.Pointer && wrapper.Type.Elem().Kind() == reflect.Struct {
		if inner, ok := wrapper.Type.Elem().FieldByName("DiskQueue"); ok && inner.Type == reflect.TypeFor[*queue.DiskQueue]() {
			return nil
		}
	}
	return errors.New("hfresh.TaskQueue has no field analyzeQueue that wraps a queue")
}

func checkShardSeams() error {
	return errors.Join(
		indexWriteLocks.check(), bucketFlushLock.check(), indexBackup.check(), migratorClassLocks.check(), queueIndex.check(),
		queueDimensions.check(), freshSplits.check(), freshReassigns.check(), freshMerges.check(), checkFreshAnalyses(),
		centroidGraph.check(), graphEntry.check(), graphLog.check(), graphFilling.check(),
		graphNextVector.check(), graphTombstones.check(), graphTombstoneLock.check(),
	)
}
