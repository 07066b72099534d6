package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"golang.org/x/sync/semaphore"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/headroom"
	"github.com/droverdb/drover/usecases/shardmover"
)

// clockWaitLimit is how far ahead of this node's clock a shard's files may be named.
const clockWaitLimit = time.Minute

func (s *Storage) stagingOf(uid string, id shard.ID) string {
	return filepath.Join(s.folderOf(uid), "staged", id.Collection, id.Name)
}

// Prefixes implements shardmover.Sink.
func (s *Storage) Prefixes(ctx context.Context, uid string, m shard.Manifest) ([]shard.Prefix, error) {
	s.stageEarlier(ctx, uid, m)
	return shardfiles.Prefixes(ctx, s.stagingOf(uid, m.Shard), s.host.shardPath(m.Shard.Collection, m.Shard.Name), m.Files)
}

// Stage implements shardmover.Sink.
func (s *Storage) Stage(ctx context.Context, uid string, m shard.Manifest, offsets []int64, from io.Reader) error {
	staging := s.stagingOf(uid, m.Shard)
	err := shardfiles.Stage(ctx, staging, m.Files, offsets, &diskReserveReader{host: s.host, from: from})
	if fault.KindOf(err) == fault.Permanent {
		// Not left to the undo: with a full disk this node cannot write the Raft
		// entry that would tell it to.
		err = errors.Join(err, os.RemoveAll(staging))
	}
	return err
}

// Install implements shardmover.Sink.
func (s *Storage) Install(ctx context.Context, uid string, m shard.Manifest, spare bool) (shardmover.Copy, error) {
	return s.install(ctx, uid, m, spare, s.loadAtOnce)
}

// InstallGently is Install with a large shard's vector cache filled on one core.
func (s *Storage) InstallGently(ctx context.Context, uid string, m shard.Manifest, spare bool) (shardmover.Copy, error) {
	if m.Bytes() < largeShardBytes {
		return s.Install(ctx, uid, m, spare)
	}
	return s.install(ctx, uid, m, spare, s.loadGently)
}

func (s *Storage) install(ctx context.Context, uid string, m shard.Manifest, spare bool, load loader) (_ shardmover.Copy, err error) {
	defer func() { err = shardfiles.NameFullDisk(err) }()
	wait := time.Until(time.Unix(m.FirstSafeSecond(), 0))
	if wait > clockWaitLimit {
		return nil, fault.Permanent.Errorf("its index files are dated %s ahead of node %s: set the clocks, or wait until that time has passed", wait.Round(time.Second), s.host.Node())
	}
	if wait > 0 {
		if err := event.Wait(ctx, nil, wait); err != nil {
			return nil, err
		}
	}
	local, err := s.host.localShard(m.Shard)
	if err != nil {
		return nil, err
	}
	expected := func(e entry) error {
		if !e.exists || e.mine == spare || !spare && e.active != m.Active {
			return fmt.Errorf("the schema on node %s has changed: %w", s.host.Node(), shardmover.ErrLost)
		}
		return nil
	}
	if err := local.withTenantsLocked(func(e entry) error {
		if err := expected(e); err != nil {
			return err
		}
		return local.replaceFolder(s.stagingOf(uid, m.Shard), len(m.Files) == 0)
	}); err != nil {
		return nil, err
	}
	if err := errors.Join(shardfiles.SyncOne(filepath.Dir(local.path)), shardfiles.SyncOne(s.host.DataPath())); err != nil {
		return nil, err
	}
	s.noteSynced(m.Shard, time.Now())

	loaded, err := s.awaitLoad(ctx, uid, m)
	if err != nil {
		return nil, err
	}
	defer loaded()
	version := s.Version(m.Shard.Collection)
	w, err := local.watchCopy(ctx, m.Active, load)
	if err != nil {
		return nil, err
	}
	shardfiles.UncacheHoles(local.path, m.Files)
	// The tenant may have been dropped, or dropped and made anew, during the load.
	if err := local.withTenantsLocked(func(e entry) error {
		if !e.exists {
			return errors.Join(expected(e), local.drop())
		}
		if s.Version(m.Shard.Collection) != version {
			// The host gives a new property's buckets only to shards that have finished loading.
			return fmt.Errorf("its collection changed while it was loaded: %w", shardmover.ErrLost)
		}
		return expected(e)
	}); err != nil {
		w.Close()
		return nil, err
	}
	installed := &shardCopy{watch: w, durability: newDurability(local.path, m.Files), storage: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.copies[m.Shard] = installed
	return installed, nil
}

func (s *Storage) forgetCopy(c *shardCopy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.copies[c.id] == c {
		delete(s.copies, c.id)
	}
}

// awaitLoad waits for a shard's turn to load. The heap has headroom while a large
// graph loads, and while small ones stand in line.
func (s *Storage) awaitLoad(ctx context.Context, uid string, m shard.Manifest) (done func(), err error) {
	loads, release := s.loadsOf(uid), func() {}
	turn := loads.TryAcquire(1)
	hasGraph := m.Active && slices.ContainsFunc(m.Files, func(f shard.File) bool { return isCommitLog(path.Dir(f.Path)) })
	if hasGraph && m.Bytes() >= largeShardBytes {
		release = headroom.Hold()
	} else if hasGraph && !turn {
		release = headroom.HoldForSmallGraph()
	}
	if !turn {
		if err := loads.Acquire(ctx, 1); err != nil {
			release()
			return nil, err
		}
	}
	return func() {
		loads.Release(1)
		release()
	}, nil
}

// loadsOf lets a migration load one shard for every two cores. A load is all
// CPU and garbage, and the node has its own clients to serve.
func (s *Storage) loadsOf(uid string) *semaphore.Weighted {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loads[uid] == nil {
		s.loads[uid] = semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0)/2, 1)))
	}
	return s.loads[uid]
}

func (s localShard) replaceFolder(staged string, withNothing bool) error {
	if err := s.drop(); err != nil {
		return fmt.Errorf("drop the earlier copy: %w", err)
	}
	if withNothing {
		return errors.Join(os.RemoveAll(s.path), os.RemoveAll(staged))
	}
	return errors.Join(os.RemoveAll(s.path), os.Rename(staged, s.path))
}

func (s localShard) watchCopy(ctx context.Context, active bool, load loader) (w *watch, err error) {
	if !active {
		return s.watchFolder()
	}
	if err := load(ctx, s); err != nil {
		return nil, fmt.Errorf("load it: %w", err)
	}
	err = s.use(ctx, func(open db.ShardLike) error {
		skipDeletedVectorIDs(open)
		w, err = s.watchWrites(ctx, open)
		return err
	})
	return w, err
}
