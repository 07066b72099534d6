package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weaviate/weaviate/adapters/repos/db"
	clusterschema "github.com/weaviate/weaviate/cluster/schema"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/schema"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

// schemaPollInterval is how soon a long read notices that its shard is to be closed.
const schemaPollInterval = 20 * time.Millisecond

// localShard is a shard's place on this node, loaded or not.
type localShard struct {
	host  *Host
	id    shard.ID
	index *db.Index
	path  string
}

// index returns nil for a collection that is not here. The host's own getters
// wait for one that is missing.
func (h *Host) index(class string) *db.Index {
	err := h.state.ClusterService.SchemaReader().Read(class, false, func(*models.Class, *sharding.State) error { return nil })
	if errors.Is(err, clusterschema.ErrClassNotFound) {
		return nil
	}
	return h.state.DB.GetIndex(schema.ClassName(class))
}

func (h *Host) localShard(id shard.ID) (localShard, error) {
	s := localShard{host: h, id: id, index: h.index(id.Collection), path: h.shardPath(id.Collection, id.Name)}
	if s.index == nil {
		return s, shardmover.ErrLost
	}
	return s, nil
}

func (s localShard) class() *models.Class {
	return s.host.state.ClusterService.SchemaReader().ReadOnlyClass(s.id.Collection)
}

func (s localShard) version() uint64 { return s.host.classVersion(s.id.Collection) }

func (h *Host) classVersion(class string) uint64 {
	return h.state.ClusterService.SchemaReader().ClassInfo(class).ClassVersion
}

// entry is what the schema says of a shard.
type entry struct {
	exists, mine, active bool
}

func (s localShard) entry() (e entry) {
	_ = s.host.state.ClusterService.SchemaReader().Read(s.id.Collection, false, func(_ *models.Class, state *sharding.State) error {
		physical, exists := state.Physical[s.id.Name]
		e = entry{exists: exists, mine: slices.Contains(physical.BelongsToNodes, s.host.Node()), active: activityOf(physical) == catalog.Open}
		return nil
	}) // A collection that is gone has no such shard.
	return e
}

// whileUnchanged ends a context with ErrLost once the schema says something else
// of the shard. The host waits for a shard's readers before it closes or drops
// it, inside the Raft log, so a long read must give way.
func (s localShard) whileUnchanged(ctx context.Context) (_ context.Context, stop func()) {
	return whileSame(ctx, s.entry)
}

func whileSame(ctx context.Context, look func() entry) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	before := look()
	watching.Go(func() {
		for event.Wait(ctx, nil, schemaPollInterval) == nil {
			if now := look(); now != before || !now.exists {
				cancel(shardmover.ErrLost)
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		watching.Wait()
	}
}

// withTenantsLocked runs work while Raft cannot create, drop, open or close this
// collection's shards on this node. The host changes the schema first and the
// shards second, so whatever work does on the schema's word is followed, not
// overtaken, by the next change. Keep it short: the Raft log waits.
func (s localShard) withTenantsLocked(work func(entry) error) error {
	locks := *migratorClassLocks.in(s.host.migrator)
	locks.Lock(s.index.ID())
	defer locks.Unlock(s.index.ID())
	return work(s.entry())
}

// holdWrites uses the lock that each write takes on the node that stores it,
// also one forwarded by another node, and expiry by TTL. Take it before a
// reference to the shard, as the host does.
func (s localShard) holdWrites() (release func()) {
	locks := *indexWriteLocks.in(s.index)
	locks.Lock(s.id.Name)
	return func() { locks.Unlock(s.id.Name) }
}

// get returns the shard, or nil if it is not open. The host gives a request no
// shard of a suspended namespace, though a move has loaded it.
func (s localShard) get(ctx context.Context) (open db.ShardLike, release func(), err error) {
	open, release, err = s.index.GetShard(ctx, s.id.Name)
	if err != nil {
		if loaded, release, _ := loadedShard(s.index, s.id.Name); loaded != nil {
			return loaded, release, nil
		}
	}
	return open, release, err
}

// use runs work on the loaded shard, which cannot be closed meanwhile. It
// returns ErrLost if the shard is not open.
func (s localShard) use(ctx context.Context, work func(db.ShardLike) error) error {
	open, release, err := s.get(ctx)
	defer release()
	if err != nil || open == nil {
		return errors.Join(shardmover.ErrLost, err)
	}
	if lazy, ok := open.(*db.LazyLoadShard); ok {
		// Its other methods would panic on an error.
		if err := lazy.Load(ctx); err != nil {
			return fmt.Errorf("load it: %w", err)
		}
	}
	return work(open)
}

func (s localShard) isOpen() bool {
	open, release, _ := s.get(context.Background())
	defer release()
	return open != nil
}

// drop closes the shard and removes its files. With TRACK_VECTOR_DIMENSIONS and
// no Prometheus, the host panics over a shard that it has not loaded. It has
// forgotten the shard by then, so a second call only removes the files.
func (s localShard) drop() error {
	if s.index.DropLocalShard(s.id.Name) == nil {
		return nil
	}
	return s.index.DropLocalShard(s.id.Name)
}
