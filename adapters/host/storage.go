package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/entities/models"
	esync "github.com/weaviate/weaviate/entities/sync"
	"github.com/weaviate/weaviate/usecases/sharding"
	"golang.org/x/sync/semaphore"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

const (
	// ownFolder is Drover's place on the data disk. The host passes over it.
	ownFolder = ".drover"
	// fileTimeMargin covers the coarse clock by which files are dated.
	fileTimeMargin = 10 * time.Millisecond
)

// Storage is this node's shards, as the mover's two ends and as a migration
// needs them. It implements shardmover.Source and Sink, and
// namespacemigration.Storage.
type Storage struct {
	host       *Host
	unfinished unfinished
	freer      shardfiles.Freer
	// taskLocks has a lock for each name of a shard: see pauseTasks.
	taskLocks *esync.KeyLocker
	// captureLocks has one for each shard, because the host's pauses do not count.
	captureLocks *esync.KeyLocker
	// prefillLocks has one for each collection, whose setting loadGently changes.
	prefillLocks *esync.KeyRWLocker
	// working is the folder of frozen and staged files, inside ownFolder.
	working string
	// earlier is nil, or as ReuseFiles has set it.
	earlier func(ctx context.Context, namespace string, image shard.Manifest) map[string]string

	// lost is nil, or as RefuseLost has set it.
	lost func(ctx context.Context, namespace string) (bool, error)

	mu sync.Mutex
	// synced has, for each shard that has arrived, a time before which all its files are durable.
	synced map[shard.ID]time.Time
	// loads has, for each migration, the limit on its shards that load at once.
	loads map[string]*semaphore.Weighted
	// copies are those that a receiver holds.
	copies map[shard.ID]*shardCopy
}

// Storage returns the node's storage. Call it once, before any move is served.
func (h *Host) Storage() (*Storage, error) {
	s := &Storage{
		unfinished: unfinished{dataPath: h.DataPath()}, host: h, taskLocks: esync.NewKeyLocker(), captureLocks: esync.NewKeyLocker(), working: "migrations",
		synced: map[shard.ID]time.Time{}, loads: map[string]*semaphore.Weighted{}, copies: map[shard.ID]*shardCopy{}, prefillLocks: esync.NewKeyRWLocker(),
	}
	// Images die with the process. Staged files are kept, to resume from.
	uids, err := s.migrationFolders()
	for _, uid := range uids {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.folderOf(uid), "frozen")))
	}
	return s, err
}

func (s *Storage) folderOf(uid string) string {
	return filepath.Join(s.host.DataPath(), ownFolder, s.working, uid)
}

func (s *Storage) migrationFolders() ([]string, error) {
	entries, err := os.ReadDir(s.folderOf(""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	uids := make([]string, len(entries))
	for i, entry := range entries {
		uids[i] = entry.Name()
	}
	return uids, err
}

// Tidy removes the frozen and staged files of the migrations that keep refuses.
func (s *Storage) Tidy(keep func(uid string) bool) error {
	s.mu.Lock()
	maps.DeleteFunc(s.loads, func(uid string, _ *semaphore.Weighted) bool { return !keep(uid) })
	s.mu.Unlock()
	uids, err := s.migrationFolders()
	for _, uid := range uids {
		if !keep(uid) {
			err = errors.Join(err, os.RemoveAll(s.folderOf(uid)))
		}
	}
	return err
}

// AwaitApplied returns once this node has applied a Raft index.
func (s *Storage) AwaitApplied(ctx context.Context, index uint64) error {
	return s.host.AwaitApplied(ctx, index)
}

// Version returns the Raft index of the last change to a collection's definition.
func (s *Storage) Version(collection string) uint64 {
	return s.host.classVersion(collection)
}

// Size estimates a shard's bytes, for the progress shown until it is captured.
func (s *Storage) Size(id shard.ID) int64 {
	size, _, _ := folderSize(s.host.shardPath(id.Collection, id.Name))
	return size
}

// Verifiers returns the proofs of the namespace's keys that were used here.
func (s *Storage) Verifiers(namespace string) []catalog.Verifier {
	return s.host.keys.verifiersOf(namespace, s.host.catalogs.namesOf(userKind, namespace))
}

// AdoptVerifiers takes those that belong to this node's hashes.
func (s *Storage) AdoptVerifiers(namespace string, verifiers []catalog.Verifier) {
	s.host.keys.adopt(namespace, verifiers)
}

// eachShard visits every shard that the schema has in a namespace, on any node.
func (h *Host) eachShard(namespace string, visit func(localShard) error) error {
	for _, class := range h.classesOf(namespace) {
		var names []string
		_ = h.state.ClusterService.SchemaReader().Read(class, false, func(_ *models.Class, state *sharding.State) error {
			names = state.AllPhysicalShards()
			return nil
		}) // A collection that has just been dropped has no shards.
		for _, name := range names {
			local, err := h.localShard(shard.ID{Collection: class, Name: name})
			if err == nil {
				err = visit(local)
			}
			if err != nil && !errors.Is(err, shardmover.ErrLost) {
				return fmt.Errorf("shard %s: %w", local.id, err)
			}
		}
	}
	return nil
}

// Warm waits until the namespace's shards here have indexed what is queued.
// Their vector caches were filled when they were loaded. It also looks at the
// files of each copy, so that the next round gives up one that has lost some.
func (s *Storage) Warm(ctx context.Context, namespace string) error {
	return s.host.eachShard(namespace, func(local localShard) error {
		s.mu.Lock()
		arrived := s.copies[local.id]
		s.mu.Unlock()
		if arrived == nil {
			return nil
		}
		if arrived.log == nil {
			arrived.checkInactiveFiles()
			return nil
		}
		ctx, stop := local.whileUnchanged(ctx)
		defer stop()
		return arrived.useWatched(ctx, func(open db.ShardLike) error {
			err := arrived.awaitIndexing(ctx, indexesOf(open, local.id.Collection))
			if err == nil {
				arrived.checkFiles(open)
			}
			return err
		})
	})
}

// Sync makes the namespace's files and folders here durable.
func (s *Storage) Sync(ctx context.Context, namespace string) error {
	return s.host.eachShard(namespace, func(local localShard) error {
		s.mu.Lock()
		last, arrived := s.synced[local.id]
		s.mu.Unlock()
		began, since := time.Now(), time.Time{}
		if arrived {
			since = last.Add(-fileTimeMargin)
		}
		if err := shardfiles.Sync(ctx, local.path, since); err != nil || !arrived {
			return err
		}
		s.noteSynced(local.id, began)
		return nil
	})
}

func (s *Storage) noteSynced(id shard.ID, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.synced[id] = at
}

// MarkUnfinished records on disk which namespaces are moving.
func (s *Storage) MarkUnfinished(namespaces []string) error {
	if len(namespaces) == 0 {
		s.mu.Lock()
		clear(s.synced)
		s.mu.Unlock()
	}
	return s.unfinished.mark(namespaces)
}

// DropStrays removes the shards here that the schema gives to another node.
func (s *Storage) DropStrays(ctx context.Context, namespace string, allowed func() bool) error {
	return s.host.eachShard(namespace, func(local localShard) error {
		if _, err := os.Stat(local.path); errors.Is(err, fs.ErrNotExist) && !local.isOpen() {
			return nil
		}
		return local.withTenantsLocked(func(e entry) error {
			if err := context.Cause(ctx); err != nil || e.mine || !allowed() {
				return err
			}
			return errors.Join(local.drop(), os.RemoveAll(local.path))
		})
	})
}
