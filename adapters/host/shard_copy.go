package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-openapi/strfmt"
	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/entities/storagestate"
	"github.com/weaviate/weaviate/entities/storobj"
	"github.com/weaviate/weaviate/usecases/usagelimits"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

const (
	// readOnlyLimit is how long a copy may stay read-only, as it does for an
	// instant when its collection is updated.
	readOnlyLimit = 5 * time.Second
	// byHand is the reason that the host gives a status set through its API.
	byHand = "manually set by user"
	// gapPage is how many gaps a survey reports at a time.
	gapPage = 20_000
)

var _ shardmover.SearchableCopy = (*shardCopy)(nil)

var errPageFull = errors.New("the page of gaps is full")

// shardCopy implements shardmover.SearchableCopy. It logs the shard's writes and
// counts its own, so any other shows.
type shardCopy struct {
	*watch
	*durability
	storage  *Storage
	own      uint64
	readOnly bool
	stalled  atomic.Bool
}

func (c *shardCopy) Check() error {
	position, err := c.Position()
	if err != nil {
		return err
	}
	if position != c.own {
		return fmt.Errorf("%w: something other than the move has written to it", shardmover.ErrMismatch)
	}
	return c.damaged()
}

func (c *shardCopy) Close() {
	c.storage.forgetCopy(c)
	c.watch.Close()
}

// awaitIndexing lets background indexing catch up, and flushes what it wrote. It
// gives up for good on a queue that stands still, as the origin's may: what that
// leaves unindexed shows when the two are compared.
func (c *shardCopy) awaitIndexing(ctx context.Context, x indexes) error {
	if !c.index.AsyncIndexingEnabled && len(x.taskQueues()) == 0 {
		return nil
	}
	if !c.stalled.Load() {
		err := x.awaitQueues(ctx, func() error { return c.runTasks(ctx, x) })
		if errors.Is(err, errStalled) {
			c.stalled.Store(true)
		} else if err != nil {
			return err
		}
	}
	return x.flush(c.log.shard)
}

// Survey serves a released origin, which takes all gaps at once.
func (c *shardCopy) Survey(ctx context.Context) (shard.Scan, error) {
	survey, err := c.survey(ctx, nil, shard.MaxGaps)
	if err == nil && survey.MoreGaps {
		err = fault.Permanent.Errorf("more than %d of its objects are missing from an index, such as %q: upgrade the origin, or repair that index there", shard.MaxGaps, survey.Gaps[0].Index)
	}
	return survey, err
}

func (c *shardCopy) ScanAfter(ctx context.Context, after *uuid.UUID) (shard.Scan, error) {
	return c.survey(ctx, after, gapPage)
}

func (c *shardCopy) survey(ctx context.Context, after *uuid.UUID, page int) (survey shard.Scan, err error) {
	if c.log == nil {
		return survey, nil
	}
	ctx, stop := c.whileUnchanged(ctx)
	defer stop()
	err = c.useWatched(ctx, func(open db.ShardLike) error {
		x := indexesOf(open, c.id.Collection).contents()
		if err := c.awaitIndexing(ctx, x.indexes); err != nil {
			return err
		}
		c.linkLoneNodes(x.indexes)
		tally, err := tallyAll(ctx, x.objects.CursorReplaceReusable(), after, func(id uuid.UUID, stored []byte) error {
			if survey.MoreGaps = len(survey.Gaps) >= page; survey.MoreGaps {
				if after != nil {
					return errPageFull
				}
				return nil
			}
			lacking, err := x.lacking(ctx, stored)
			for _, index := range lacking {
				survey.Gaps = append(survey.Gaps, shard.Gap{ID: id, Index: index})
			}
			return err
		})
		if after == nil {
			survey.Tally = tally
		}
		if errors.Is(err, errPageFull) {
			return nil
		}
		return err
	})
	return survey, err
}

func (c *shardCopy) Mend(ctx context.Context, gaps []shard.Gap) error {
	if c.log == nil {
		return fault.Invalid.Errorf("shard %s is inactive and takes no writes", c.id)
	}
	return shardfiles.NameFullDisk(c.useWatched(ctx, func(open db.ShardLike) error {
		x := indexesOf(open, c.id.Collection)
		for _, gap := range slices.CompactFunc(slices.Clone(gaps), func(a, b shard.Gap) bool { return a.ID == b.ID }) {
			if err := c.mend(ctx, open, x, gap); err != nil {
				return fmt.Errorf("object %s: %w", gap.ID, err)
			}
		}
		return x.flush(open)
	}))
}

func (c *shardCopy) mend(ctx context.Context, open db.ShardLike, x indexes, gap shard.Gap) error {
	stored, err := x.objects.Get(gap.ID[:])
	if err != nil {
		return err
	}
	change := shard.Change{ID: gap.ID, Object: bytes.Clone(stored), Sum: shard.SumObject(stored)}
	if _, err := describeIndexing(open, c.id.Collection, []*shard.Change{&change}, gap.Index != invertedIndex); err != nil {
		return err
	}
	c.own += 2
	if err := c.rewrite(ctx, open, change); err != nil {
		return err
	}
	return c.readBack(ctx, open, x, change)
}

// rewrite deletes an object first, since the host skips a write that decodes
// equal and is not newer.
func (c *shardCopy) rewrite(ctx context.Context, open db.ShardLike, change shard.Change) error {
	if err := open.DeleteObject(ctx, strfmt.UUID(change.ID.String()), time.Time{}); err != nil {
		return err
	}
	return c.put(ctx, open, []shard.Change{change})
}

func readOnlyByHand(open db.ShardLike) bool {
	return open.GetStatusReason() == byHand && open.GetStatus() == storagestate.StatusReadOnly
}

func (c *shardCopy) SetReadOnly(readOnly bool) error {
	if c.log == nil || readOnly == c.readOnly {
		return nil
	}
	return c.useWatched(context.Background(), func(open db.ShardLike) error {
		c.readOnly = readOnly
		if readOnly {
			return open.SetStatusReadonly(byHand)
		}
		// The host may have made it read-only since, for a reason of its own.
		return open.UpdateStatusIf(func(now db.ShardStatus) bool { return now.Reason == byHand }, storagestate.StatusReady.String(), byHand)
	})
}

func (c *shardCopy) Apply(ctx context.Context, changes []shard.Change) (difference shard.Checksum, err error) {
	if c.log == nil {
		return difference, fault.Invalid.Errorf("shard %s is inactive and takes no writes", c.id)
	}
	if err := c.SetReadOnly(false); err != nil {
		return difference, err
	}
	err = c.useWatched(ctx, func(open db.ShardLike) error {
		if err := awaitWritable(ctx, open); err != nil {
			return err
		}
		x := indexesOf(open, c.id.Collection)
		if difference, err = c.write(ctx, open, x, changes); err != nil {
			return err
		}
		for _, change := range changes {
			if err := c.readBack(ctx, open, x, change); err != nil {
				return fmt.Errorf("object %s: %w", change.ID, err)
			}
		}
		return x.flush(open)
	})
	if overLimit(err) {
		err = fault.Permanent.Errorf("the destination's limit on objects is reached: %w", err)
	}
	if err == nil {
		err = c.turnLog(ctx)
	}
	if err != nil {
		return difference, shardfiles.NameFullDisk(err)
	}
	c.forget(c.own)
	return difference, c.Check()
}

func awaitWritable(ctx context.Context, open db.ShardLike) error {
	ctx, cancel := context.WithTimeout(ctx, readOnlyLimit)
	defer cancel()
	if event.Poll(ctx, func() bool { return open.GetStatus() != storagestate.StatusReadOnly }) != nil {
		return fault.Permanent.Errorf("the destination's shard is read-only (%s): check its disk and memory", open.GetStatusReason())
	}
	return nil
}

func (c *shardCopy) write(ctx context.Context, open db.ShardLike, x indexes, changes []shard.Change) (difference shard.Checksum, err error) {
	var puts []shard.Change
	for _, change := range changes {
		before, err := x.objects.Get(change.ID[:])
		if err != nil {
			return difference, err
		}
		was, becomes := shard.ChecksumOf(before), shard.ChecksumOf(change.Object)
		if was == becomes {
			continue
		}
		difference = difference.Minus(was).Plus(becomes)
		c.own++
		if len(change.Object) > 0 {
			puts = append(puts, change)
		} else if err := open.DeleteObject(ctx, strfmt.UUID(change.ID.String()), time.UnixMilli(change.AtMillis)); err != nil {
			return difference, err
		}
	}
	if err = c.put(ctx, open, puts); !overLimit(err) {
		return difference, err
	}
	// The host counts each object of a batch as a new one, also an update.
	for one := range slices.Chunk(puts, 1) {
		if err := c.put(ctx, open, one); err != nil {
			return difference, err
		}
	}
	return difference, nil
}

func overLimit(err error) bool {
	_, over := errors.AsType[*usagelimits.LimitExceededError](err)
	return over
}

// put stores the origin's own bytes, and indexes what they decode to as the
// origin has.
func (c *shardCopy) put(ctx context.Context, open db.ShardLike, changes []shard.Change) error {
	if len(changes) == 0 {
		return nil
	}
	objects := make([]*storobj.Object, len(changes))
	for i, change := range changes {
		object, err := storobj.FromBinaryDisk(change.Object, c.id.Collection)
		if err != nil {
			return fmt.Errorf("decode object %s: %w", change.ID, err)
		}
		if !strings.EqualFold(object.ID().String(), change.ID.String()) {
			return fmt.Errorf("%w: object %s came as %s", shardmover.ErrMismatch, object.ID(), change.ID)
		}
		if change.Spelling != "" {
			if spelled, err := uuid.Parse(change.Spelling); err != nil || spelled != change.ID {
				return fmt.Errorf("%w: object %s came spelled as %.64q", shardmover.ErrMismatch, change.ID, change.Spelling)
			}
			object.SetID(strfmt.UUID(change.Spelling))
		}
		for _, target := range change.Unindexed {
			if target == "" {
				object.Vector = nil
			}
			delete(object.Vectors, target)
			delete(object.MultiVectors, target)
		}
		object.PrecomputedDiskBinary, objects[i] = bytes.Clone(change.Object), object
	}
	for _, err := range open.PutObjectBatch(ctx, objects) {
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *shardCopy) readBack(ctx context.Context, open db.ShardLike, x indexes, change shard.Change) error {
	stored, err := x.objects.Get(change.ID[:])
	if err == nil && len(stored) > 0 && len(change.Object) > 0 && shard.SumObject(stored) != change.Sum {
		// The host has skipped the write, as for an object deleted and written again
		// within a millisecond. The deletion here takes its place in the count.
		c.own++
		if err = c.rewrite(ctx, open, change); err == nil {
			stored, err = x.objects.Get(change.ID[:])
		}
	}
	if err != nil {
		return err
	}
	if shard.SumObject(stored) != change.Sum {
		return fmt.Errorf("%w: it reads back differently", shardmover.ErrMismatch)
	}
	if len(stored) == 0 {
		return nil
	}
	docID, err := storobj.DocIDFromBinary(stored)
	if err != nil {
		return err
	}
	missing := func(index string) error {
		return fmt.Errorf("%w: it is missing from index %q", shardmover.ErrMismatch, index)
	}
	if found, err := indexedAs(x.ids, cmp.Or(change.Spelling, change.ID.String()), docID); err != nil {
		return err
	} else if !found {
		return missing(invertedIndex)
	}
	if c.index.AsyncIndexingEnabled {
		return nil // Vector and geo indexes follow later.
	}
	for name, index := range x.vectors {
		if !index.ContainsDoc(docID) && storedBelongsIn(stored, name) && !slices.Contains(change.Unindexed, strings.TrimPrefix(name, vectorPrefix)) {
			return missing(name)
		}
	}
	return nil
}
