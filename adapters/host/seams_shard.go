package host

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	esync "github.com/weaviate/weaviate/entities/sync"
)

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
)

func checkShardSeams() error {
	return errors.Join(
		indexWriteLocks.check(), bucketFlushLock.check(), indexBackup.check(), migratorClassLocks.check(), queueIndex.check(),
	)
}
