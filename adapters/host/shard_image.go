package host

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	"github.com/weaviate/weaviate/cluster/replication/changelog"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

// image implements shardmover.Image.
type image struct {
	*watch
	*shardfiles.Frozen

	// counting reads the objects while the files travel.
	counting     errgroup.Group
	stopCounting context.CancelFunc
	tally        atomic.Pointer[shard.Tally]
	// abandoned says that the count gave way to a change of the shard.
	abandoned atomic.Bool
}

// count tallies a cursor's objects in the background, until Close.
func (i *image) count(ctx context.Context, cursor *lsmkv.CursorReplace) {
	ctx, i.stopCounting = context.WithCancel(context.WithoutCancel(ctx))
	i.counting.Go(func() error {
		return fault.Contain(func() error {
			ctx, stop := i.whileUnchanged(ctx)
			defer stop()
			tally, err := tallyAll(ctx, cursor, nil)
			i.abandoned.Store(errors.Is(err, shardmover.ErrLost))
			if err == nil {
				i.tally.Store(&tally)
			}
			return err
		})
	})
}

func (i *image) Stream(ctx context.Context, to io.Writer, offsets []int64) error {
	if err := i.Frozen.Stream(ctx, to, offsets); err != nil {
		return err
	}
	err := i.counting.Wait()
	if err != nil && !i.abandoned.Load() {
		return fault.Permanent.Errorf("read its objects: %w", err)
	}
	return err
}

func (i *image) Position() (uint64, error) {
	if i.abandoned.Load() {
		return 0, shardmover.ErrLost
	}
	return i.watch.Position()
}

func (i *image) Tally() shard.Tally {
	if tally := i.tally.Load(); tally != nil {
		return *tally
	}
	return shard.Tally{}
}

func (i *image) Manifest() shard.Manifest {
	return shard.Manifest{Shard: i.id, Active: i.log != nil, Files: i.Files()}
}

func (i *image) DropFiles()                   { i.Remove() }
func (i *image) HoldWrites() (release func()) { return i.holdWrites() }

func (i *image) Close() {
	if i.stopCounting != nil {
		i.stopCounting()
		_ = i.counting.Wait() // Nobody needs the tally any more.
	}
	i.watch.Close()
	i.Remove()
}

func (i *image) Changes(ctx context.Context, after, upTo uint64, limit shardmover.Limit) (changes []shard.Change, reached uint64, err error) {
	defer func() {
		if errors.Is(err, changelog.ErrLogDeactivated) || errors.Is(err, fs.ErrNotExist) {
			err = shardmover.ErrLost
		}
	}()
	i.forget(after)
	places, bytes := map[uuid.UUID]int{}, 0
	reached, err = i.log.read(ctx, after, upTo, func(entry *changelog.Entry) bool {
		change := shard.Change{ID: entry.UUID, Object: entry.Payload, Sum: shard.SumObject(entry.Payload)}
		if entry.IsDelete {
			change = shard.Change{ID: entry.UUID, AtMillis: entry.UpdateTimeMillis}
		}
		if place, ok := places[change.ID]; ok {
			bytes -= len(changes[place].Object)
			changes[place] = change
		} else {
			places[change.ID], changes = len(changes), append(changes, change)
		}
		bytes += len(change.Object)
		return len(changes) < limit.Changes && bytes < limit.Bytes
	})
	if err == nil && reached == upTo {
		err = i.turnLog(ctx)
	}
	if err != nil {
		return nil, after, err
	}
	return changes, reached, nil
}

func (i *image) FirstIndexed(gaps []shard.Gap) (first shard.Gap, found bool, err error) {
	err = i.useWatched(context.Background(), func(open db.ShardLike) error {
		x := indexesOf(open, i.id.Collection)
		for _, gap := range gaps {
			stored, err := x.objects.Get(gap.ID[:])
			if err != nil {
				return err
			}
			if len(stored) == 0 {
				continue // It has been deleted since, and the replay will delete it.
			}
			lacking, err := x.lacking(gap.ID, stored, false)
			if err != nil {
				return err
			}
			if !slices.Contains(lacking, gap.Index) {
				first, found = gap, true
				return nil
			}
		}
		return nil
	})
	return first, found, err
}
