package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/helpers"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	"github.com/weaviate/weaviate/adapters/repos/db/queue"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/common"
	"github.com/weaviate/weaviate/entities/filters"
	"github.com/weaviate/weaviate/entities/storobj"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/shard"
)

const (
	invertedIndex = "inverted"
	vectorPrefix  = "vector/"
	geoPrefix     = "geo/"
	// queueStallLimit is how long an indexing queue may stand still.
	queueStallLimit = 2 * time.Minute
)

var errStalled = errors.New("its indexing queues stand still")

// indexes is everything in which a loaded shard's objects can be looked for.
type indexes struct {
	class   string
	objects *lsmkv.Bucket
	// ids is the inverted index of the id, which every object is in.
	ids     *lsmkv.Bucket
	vectors map[string]db.VectorIndex
	queues  []*db.VectorIndexQueue
	queueOf map[string]*queue.DiskQueue
}

func indexesOf(open db.ShardLike, class string) indexes {
	x := indexes{
		class: class, objects: open.Store().Bucket(helpers.ObjectsBucketLSM),
		ids: open.Store().Bucket(helpers.BucketFromPropNameLSM(filters.InternalPropID)), vectors: map[string]db.VectorIndex{},
		queueOf: map[string]*queue.DiskQueue{},
	}
	// The callbacks return no error, so neither do these.
	_ = open.ForEachVectorIndex(func(name string, index db.VectorIndex) error {
		if index.Type() != common.IndexTypeNoop {
			x.vectors[vectorPrefix+name] = index
		}
		return nil
	})
	_ = open.ForEachVectorQueue(func(name string, queue *db.VectorIndexQueue) error {
		x.queues, x.queueOf[vectorPrefix+name] = append(x.queues, queue), queue.DiskQueue
		return nil
	})
	_ = open.ForEachGeoQueue(func(property string, queue *db.VectorIndexQueue) error {
		x.queues, x.vectors[geoPrefix+property] = append(x.queues, queue), *queueIndex.in(queue)
		x.queueOf[geoPrefix+property] = queue.DiskQueue
		return nil
	})
	return x
}

// flush hands every buffered write to the operating system. A batch leaves the
// tail of HNSW's log in memory.
func (x indexes) flush(open db.ShardLike) error {
	failed := open.Store().WriteWALs()
	for _, queue := range x.queues {
		failed = errors.Join(failed, queue.Flush())
	}
	for _, index := range x.vectors {
		failed = errors.Join(failed, index.Flush())
	}
	return errors.Join(failed, open.GetPropertyLengthTracker().Flush())
}

func (x indexes) allQueues() []*queue.DiskQueue {
	return slices.AppendSeq(x.taskQueues(), maps.Values(x.queueOf))
}

// awaitQueues waits for background indexing to catch up, or returns errStalled.
// It calls help whenever it looks.
func (x indexes) awaitQueues(ctx context.Context, help func() error) error {
	queues := x.allQueues()
	sizes := func() (sizes []int64) {
		for _, queue := range queues {
			sizes = append(sizes, queue.Size())
		}
		return sizes
	}
	for then := sizes(); slices.ContainsFunc(then, func(size int64) bool { return size > 0 }); then = sizes() {
		var failed error
		limited, cancel := context.WithTimeout(ctx, queueStallLimit)
		stalled := event.Poll(limited, func() bool {
			for _, queue := range queues {
				// The host leaves a chunk that is not full for as long as it is set to.
				if queue.Size() > 0 && failed == nil {
					_, failed = queue.ForceSwitch(ctx, x.objects.GetDir())
				}
			}
			failed = errors.Join(failed, help())
			return failed != nil || !slices.Equal(sizes(), then)
		})
		cancel()
		if failed != nil {
			return fmt.Errorf("work off its indexing queues: %w", failed)
		}
		if stalled != nil {
			return cmp.Or(context.Cause(ctx), errStalled)
		}
	}
	for _, queue := range queues {
		if err := queue.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// accepts reports whether an index would take an object's vector.
func accepts(index db.VectorIndex, object *storobj.Object, target string) bool {
	if vectors := object.MultiVectors[target]; len(vectors) > 0 {
		multi, ok := index.(db.VectorIndexMulti)
		return ok && multi.ValidateMultiBeforeInsert(vectors) == nil
	}
	return index.ValidateBeforeInsert(vectorOf(object, target)) == nil
}

func vectorOf(object *storobj.Object, target string) []float32 {
	if target == "" {
		return object.Vector
	}
	return object.Vectors[target]
}

// unindexed names the vectors of an object that a shard would not index now. The
// host stores such vectors when a batch brings several lengths to an empty index.
func unindexed(open db.ShardLike, object *storobj.Object) (targets []string) {
	lengths := map[string]int{"": len(object.Vector)}
	for target, vector := range object.Vectors {
		lengths[target] = len(vector)
	}
	for target, vectors := range object.MultiVectors {
		if len(vectors) > 0 {
			lengths[target] = len(vectors[0])
		}
	}
	for target, length := range lengths {
		if length == 0 {
			continue
		}
		index, hasIndex := open.GetVectorIndex(target)
		queue, hasQueue := open.GetVectorIndexQueue(target)
		if !hasIndex || !hasQueue || !accepts(index, object, target) {
			targets = append(targets, target)
		} else if taken := int(queueDimensions.in(queue).Load()); taken != 0 && taken != length {
			targets = append(targets, target)
		}
	}
	slices.Sort(targets)
	return targets
}

func belongsIn(object *storobj.Object, index string) bool {
	if property, geo := strings.CutPrefix(index, geoPrefix); geo {
		return valueOf(object, property) != nil
	}
	if target := strings.TrimPrefix(index, vectorPrefix); target != "" {
		return len(object.Vectors[target]) > 0 || len(object.MultiVectors[target]) > 0
	}
	return len(object.Vector) > 0
}

// checksumAll reads a cursor to its end, or until each returns an error, and closes
// it. Given an id, it starts after that.
func checksumAll(ctx context.Context, cursor *lsmkv.CursorReplace, after *uuid.UUID, each func(id uuid.UUID, stored []byte) error) (shard.Checksum, error) {
	defer cursor.Close()
	var key, stored []byte
	if after == nil {
		key, stored = cursor.First()
	} else if key, stored = cursor.Seek(after[:]); bytes.Equal(key, after[:]) {
		key, stored = cursor.Next()
	}
	var checksum shard.Checksum
	for ; key != nil; key, stored = cursor.Next() {
		id, err := uuid.FromBytes(key)
		if err == nil {
			err = context.Cause(ctx)
		}
		if err == nil {
			err = each(id, stored)
		}
		if err != nil {
			return checksum, err
		}
		checksum = checksum.Plus(shard.ChecksumOf(stored))
	}
	return checksum, nil
}
