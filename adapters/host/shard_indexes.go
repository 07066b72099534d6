package host

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/helpers"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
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

// indexes is everything in which a loaded shard's objects can be looked for.
type indexes struct {
	class   string
	objects *lsmkv.Bucket
	// ids is the inverted index of the id, which every object is in.
	ids     *lsmkv.Bucket
	vectors map[string]db.VectorIndex
	queues  []*db.VectorIndexQueue
}

func indexesOf(open db.ShardLike, class string) indexes {
	x := indexes{
		class: class, objects: open.Store().Bucket(helpers.ObjectsBucketLSM),
		ids: open.Store().Bucket(helpers.BucketFromPropNameLSM(filters.InternalPropID)), vectors: map[string]db.VectorIndex{},
	}
	// The callbacks return no error, so neither do these.
	_ = open.ForEachVectorIndex(func(name string, index db.VectorIndex) error {
		if index.Type() != common.IndexTypeNoop {
			x.vectors[vectorPrefix+name] = index
		}
		return nil
	})
	_ = open.ForEachVectorQueue(func(_ string, queue *db.VectorIndexQueue) error {
		x.queues = append(x.queues, queue)
		return nil
	})
	_ = open.ForEachGeoQueue(func(property string, queue *db.VectorIndexQueue) error {
		x.queues, x.vectors[geoPrefix+property] = append(x.queues, queue), *queueIndex.in(queue)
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

// awaitQueues waits for asynchronous indexing to catch up.
func (x indexes) awaitQueues(ctx context.Context) error {
	for _, queue := range x.queues {
		for size := queue.Size(); size > 0; size = queue.Size() {
			limited, cancel := context.WithTimeout(ctx, queueStallLimit)
			err := event.Poll(limited, func() bool { return queue.Size() < size })
			cancel()
			if err != nil {
				return fmt.Errorf("wait for %d queued vectors to be indexed: %w", size, err)
			}
		}
		if err := queue.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// lacking names the indexes that should hold a stored object and do not. With
// queued set, vector and geo indexes are left out, since they follow later.
func (x indexes) lacking(id uuid.UUID, stored []byte, queued bool) ([]string, error) {
	docID, err := storobj.DocIDFromBinary(stored)
	if err != nil {
		return nil, err
	}
	var lacking []string
	if x.ids != nil {
		docIDs, err := x.ids.SetList([]byte(id.String()))
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(docIDs, func(d []byte) bool { return len(d) == 8 && binary.LittleEndian.Uint64(d) == docID }) {
			lacking = append(lacking, invertedIndex)
		}
	}
	var object *storobj.Object
	for name, index := range x.vectors {
		if queued || index.ContainsDoc(docID) {
			continue
		}
		if object == nil {
			if object, err = storobj.FromBinaryDisk(stored, x.class); err != nil {
				return nil, err
			}
		}
		if belongsIn(object, name) {
			lacking = append(lacking, name)
		}
	}
	return lacking, nil
}

func belongsIn(object *storobj.Object, index string) bool {
	if property, geo := strings.CutPrefix(index, geoPrefix); geo {
		properties, _ := object.Properties().(map[string]any)
		return properties[property] != nil
	}
	if target := strings.TrimPrefix(index, vectorPrefix); target != "" {
		return len(object.Vectors[target]) > 0 || len(object.MultiVectors[target]) > 0
	}
	return len(object.Vector) > 0
}

// tallyAll reads a cursor to its end and closes it. each may be nil.
func tallyAll(ctx context.Context, cursor *lsmkv.CursorReplace, each func(id uuid.UUID, stored []byte) error) (shard.Tally, error) {
	defer cursor.Close()
	var tally shard.Tally
	for key, stored := cursor.First(); key != nil; key, stored = cursor.Next() {
		id, err := uuid.FromBytes(key)
		if err == nil {
			err = context.Cause(ctx)
		}
		if err == nil && each != nil {
			err = each(id, stored)
		}
		if err != nil {
			return tally, err
		}
		tally = tally.Plus(shard.TallyOf(stored))
	}
	return tally, nil
}
