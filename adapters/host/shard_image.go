package host

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	"github.com/weaviate/weaviate/cluster/replication/changelog"
	"github.com/weaviate/weaviate/entities/storobj"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

const (
	// inFlightDelay is how long a write is given to get from the log into the index of ids.
	inFlightDelay = time.Millisecond
	// largeShardBytes is the size from which reading a whole shard is felt.
	largeShardBytes = 32 << 20
	// countDelayLimit is how long a large shard's count waits for its files to leave,
	// after which the origin has nothing else to do. Its cursor is open meanwhile.
	countDelayLimit = 10 * time.Second
)

var _ shardmover.SearchableImage = (*image)(nil)

// image implements shardmover.SearchableImage.
type image struct {
	*watch
	*shardfiles.Frozen

	// counting reads the objects, once it is due.
	counting     errgroup.Group
	countDue     context.CancelFunc
	stopCounting context.CancelFunc
	checksum     atomic.Pointer[shard.Checksum]
	// abandoned says that the count gave way to a change of the shard.
	abandoned atomic.Bool

	// sample has the objects to ask about. The count fills the first sampler, and
	// Changes the later ones.
	sample  []uuid.UUID
	sampler *sampler
}

// count sums up a cursor's objects in the background, until Close.
func (i *image) count(ctx context.Context, cursor *lsmkv.CursorReplace) {
	ctx, i.stopCounting = context.WithCancel(context.WithoutCancel(ctx))
	due, now := context.WithTimeout(ctx, countDelayLimit)
	if i.countDue = now; (shard.Manifest{Files: i.Files()}).Bytes() < largeShardBytes {
		now()
	}
	i.counting.Go(func() error {
		return fault.Contain(func() error {
			ctx, stop := i.whileUnchanged(ctx)
			defer stop()
			select {
			case <-due.Done():
			case <-ctx.Done():
			}
			i.sampler = i.newSampler()
			checksum, err := checksumAll(ctx, cursor, nil, func(id uuid.UUID, stored []byte) error {
				i.sampler.offer(id, stored)
				return nil
			})
			i.closeSampler()
			i.abandoned.Store(errors.Is(err, shardmover.ErrLost))
			if err == nil {
				i.checksum.Store(&checksum)
			}
			return err
		})
	})
}

func (i *image) Stream(ctx context.Context, to io.Writer, offsets []int64) error {
	i.StartTally()
	if err := i.Frozen.Stream(ctx, to, offsets); err != nil {
		return err
	}
	return i.AwaitTally()
}

func (i *image) StartTally() {
	if i.countDue != nil {
		i.countDue()
	}
}

func (i *image) AwaitTally() error {
	i.StartTally()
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

func (i *image) Tally() shard.Checksum {
	if checksum := i.checksum.Load(); checksum != nil {
		return *checksum
	}
	return shard.Checksum{}
}

func (i *image) Manifest() shard.Manifest {
	return shard.Manifest{Shard: i.id, Active: i.log != nil, Files: i.Files()}
}

func (i *image) DropFiles()                   { i.Remove() }
func (i *image) HoldWrites() (release func()) { return i.holdWrites() }

func (i *image) Close() {
	if i.stopCounting != nil {
		i.stopCounting()
		_ = i.counting.Wait() // Nobody needs the checksum any more.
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
	if err == nil {
		i.sampleFrom(changes)
		err = i.describeAll(ctx, changes)
	}
	if err == nil && reached == upTo {
		err = i.rotateLog(ctx)
	}
	if err != nil {
		return nil, after, err
	}
	return changes, reached, nil
}

// describeAll adds to changes how the origin has indexed them. The host logs a
// write before it indexes it, so one that is missing may just be in flight.
func (i *image) describeAll(ctx context.Context, changes []shard.Change) error {
	var missing []*shard.Change
	for n := range changes {
		if len(changes[n].Object) > 0 {
			missing = append(missing, &changes[n])
		}
	}
	pass := func(thorough bool) error {
		if len(missing) == 0 {
			return nil
		}
		return i.useWatched(ctx, func(open db.ShardLike) (err error) {
			missing, err = describeIndexing(open, decoderOf(i.id.Collection, i.class()), missing, thorough)
			return err
		})
	}
	if err := pass(false); err != nil || len(missing) == 0 {
		return err
	}
	if err := errors.Join(event.Wait(ctx, nil, inFlightDelay), pass(false), pass(true)); err != nil || len(missing) == 0 {
		return err
	}
	i.holdWrites()()
	return pass(true)
}

// describeIndexing fills in how a shard has indexed objects. It returns those that it
// still stores and did not find in the index of ids. Only a thorough look finds
// the rare spellings.
func describeIndexing(open db.ShardLike, d decoder, changes []*shard.Change, thorough bool) (missing []*shard.Change, err error) {
	x := indexesOf(open, d.collection)
	ids := &spellings{bucket: x.ids}
	defer ids.close()
	find := ids.plain
	if thorough {
		find = ids.of
	}
	for _, change := range changes {
		object, err := d.decode(change.Object)
		if err != nil {
			continue // The copy refuses it, and then it travels in files.
		}
		change.Unindexed = unindexed(open, object)
		spelling, found, err := find(change.ID, object.DocID)
		if spelling != change.ID.String() {
			change.Spelling = spelling
		}
		if err == nil && !found {
			var stored []byte
			if stored, err = x.objects.Get(change.ID[:]); shard.SumObject(stored) == change.Sum {
				missing = append(missing, change)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// FirstIndexed judges the scan of an earlier release, which has looked for each id
// in its usual spelling only.
func (i *image) FirstIndexed(gaps []shard.Gap) (shard.Gap, bool, error) {
	indexed, err := i.indexed(context.Background(), gaps, true)
	if err != nil || len(indexed) == 0 {
		return shard.Gap{}, false, err
	}
	return indexed[0], true, nil
}

func (i *image) Indexed(ctx context.Context, gaps []shard.Gap) ([]shard.Gap, error) {
	return i.indexed(ctx, gaps, false)
}

func (i *image) indexed(ctx context.Context, gaps []shard.Gap, usualSpelling bool) (indexed []shard.Gap, err error) {
	if len(gaps) == 0 {
		return nil, nil
	}
	ctx, stop := i.whileUnchanged(ctx)
	defer stop()
	err = i.useWatched(ctx, func(open db.ShardLike) error {
		x := indexesOf(open, i.id.Collection).contents()
		for _, gap := range gaps {
			stored, err := x.objects.Get(gap.ID[:])
			if err = errors.Join(err, context.Cause(ctx)); err != nil {
				return err
			}
			if len(stored) == 0 {
				continue // It has been deleted since, and the replay will delete it.
			}
			var held bool
			docID, err := storobj.DocIDFromBinary(stored)
			switch {
			case err != nil:
			case usualSpelling && gap.Index == invertedIndex:
				held, err = indexedAs(x.ids, gap.ID.String(), docID)
			default:
				held, err = x.holds(ctx, gap.Index, docID)
			}
			if err != nil {
				return err
			}
			if held {
				indexed = append(indexed, gap)
			}
		}
		return nil
	})
	return indexed, err
}

func (i *image) ReadOnly() bool { return i.log != nil && manuallyReadOnly(i.log.shard) }
