package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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

// readOnlyLimit is how long a copy may stay read-only, as it does for an
// instant when its collection is updated.
const readOnlyLimit = 5 * time.Second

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
		err = c.rotateLog(ctx)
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
	decoder := decoderOf(c.id.Collection, c.class())
	for i, change := range changes {
		object, err := decoder.decode(change.Object)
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
