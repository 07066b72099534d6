package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-openapi/strfmt"
	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/entities/storagestate"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

const (
	// manualReason is the reason that the host gives a status set through its API.
	manualReason = "manually set by user"
	// gapPage is how many gaps a scan reports at a time.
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

// Survey serves an origin of an earlier release, which takes all gaps at once.
func (c *shardCopy) Survey(ctx context.Context) (shard.Scan, error) {
	found, err := c.scan(ctx, nil, shard.MaxGaps)
	if err == nil && found.MoreGaps {
		err = fault.Permanent.Errorf("more than %d of its objects are missing from an index, such as %q: upgrade the origin, or repair that index there", shard.MaxGaps, found.Gaps[0].Index)
	}
	return found, err
}

func (c *shardCopy) ScanAfter(ctx context.Context, after *uuid.UUID) (shard.Scan, error) {
	return c.scan(ctx, after, gapPage)
}

func (c *shardCopy) scan(ctx context.Context, after *uuid.UUID, page int) (found shard.Scan, err error) {
	if c.log == nil {
		return found, nil
	}
	ctx, stop := c.whileUnchanged(ctx)
	defer stop()
	err = c.useWatched(ctx, func(open db.ShardLike) error {
		x := indexesOf(open, c.id.Collection).contents()
		if err := c.awaitIndexing(ctx, x.indexes); err != nil {
			return err
		}
		c.linkLoneNodes(x.indexes)
		checksum, err := checksumAll(ctx, x.objects.CursorReplaceReusable(), after, func(id uuid.UUID, stored []byte) error {
			if found.MoreGaps = len(found.Gaps) >= page; found.MoreGaps {
				if after != nil {
					return errPageFull
				}
				return nil
			}
			lacking, err := x.lacking(ctx, stored)
			for _, index := range lacking {
				found.Gaps = append(found.Gaps, shard.Gap{ID: id, Index: index})
			}
			return err
		})
		if after == nil {
			found.Tally = checksum
		}
		if errors.Is(err, errPageFull) {
			return nil
		}
		return err
	})
	return found, err
}

func (c *shardCopy) Mend(ctx context.Context, gaps []shard.Gap) error {
	if c.log == nil {
		return fault.Invalid.Errorf("shard %s is inactive and takes no writes", c.id)
	}
	return shardfiles.NameFullDisk(c.useWatched(ctx, func(open db.ShardLike) error {
		x := indexesOf(open, c.id.Collection)
		for _, gap := range slices.CompactFunc(slices.Clone(gaps), func(a, b shard.Gap) bool { return a.ID == b.ID }) {
			if err := c.reindex(ctx, open, x, gap); err != nil {
				return fmt.Errorf("object %s: %w", gap.ID, err)
			}
		}
		return x.flush(open)
	}))
}

func (c *shardCopy) reindex(ctx context.Context, open db.ShardLike, x indexes, gap shard.Gap) error {
	stored, err := x.objects.Get(gap.ID[:])
	if err != nil {
		return err
	}
	change := shard.Change{ID: gap.ID, Object: bytes.Clone(stored), Sum: shard.SumObject(stored)}
	if _, err := describeIndexing(open, decoderOf(c.id.Collection, c.class()), []*shard.Change{&change}, gap.Index != invertedIndex); err != nil {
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

func manuallyReadOnly(open db.ShardLike) bool {
	return open.GetStatusReason() == manualReason && open.GetStatus() == storagestate.StatusReadOnly
}

func (c *shardCopy) SetReadOnly(readOnly bool) error {
	if c.log == nil || readOnly == c.readOnly {
		return nil
	}
	return c.useWatched(context.Background(), func(open db.ShardLike) error {
		c.readOnly = readOnly
		if readOnly {
			return open.SetStatusReadonly(manualReason)
		}
		// The host may have made it read-only since, for a reason of its own.
		return open.UpdateStatusIf(func(now db.ShardStatus) bool { return now.Reason == manualReason }, storagestate.StatusReady.String(), manualReason)
	})
}
