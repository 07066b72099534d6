package host

import (
	"strings"
	"sync"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/helpers"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	"github.com/weaviate/weaviate/entities/models"
)

// identity remembers which buckets and vector indexes a loaded shard has. An
// index that was dropped, built again or rebuilt is another value in memory,
// even if the schema is the same as before.
type identity struct {
	mu sync.Mutex
	// buckets has nil for an index that a property did not have.
	buckets map[string]*lsmkv.Bucket
	vectors map[string]db.VectorIndex
	// untrained has the indexes that were not compressed. Only an origin has it.
	untrained map[string]bool
	wasEmpty  bool
	version   uint64
	changed   bool
}

func identityOf(open db.ShardLike, class *models.Class, version uint64) *identity {
	d := &identity{version: version, buckets: map[string]*lsmkv.Bucket{}, vectors: map[string]db.VectorIndex{}}
	if class != nil {
		for _, p := range class.Properties {
			for _, name := range []string{
				helpers.BucketFromPropNameLSM(p.Name), helpers.BucketSearchableFromPropNameLSM(p.Name), helpers.BucketRangeableFromPropNameLSM(p.Name),
			} {
				d.buckets[name] = open.Store().Bucket(name)
			}
		}
	}
	d.adopt(open)
	return d
}

// adopt adds the indexes of properties and vectors that are new.
func (d *identity) adopt(open db.ShardLike) {
	for name, bucket := range open.Store().GetBucketsByName() {
		if _, known := d.buckets[name]; !known && strings.HasPrefix(name, "property") {
			d.buckets[name] = bucket
		}
	}
	_ = open.ForEachVectorIndex(func(name string, index db.VectorIndex) error {
		if d.vectors[name] == nil {
			d.vectors[name] = index
		}
		return nil
	})
}

// watchTraining counts it as a change when an index is trained. With synchronous
// indexing a client's update of the collection does that, and to the origin alone.
func (d *identity) watchTraining(open db.ShardLike) {
	d.untrained, d.wasEmpty = map[string]bool{}, open.Counter().PreviewNext() == 0
	for name, index := range d.vectors {
		if !index.Compressed() {
			d.untrained[name] = true
		}
	}
}

// same reports whether every index is still the one that it was. version is the
// collection's. Once false, it stays so.
func (d *identity) same(open db.ShardLike, version uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	store := open.Store()
	for name, bucket := range d.buckets {
		d.changed = d.changed || store.Bucket(name) != bucket
	}
	for name, index := range d.vectors {
		now, _ := open.GetVectorIndex(name)
		d.changed = d.changed || now != index || d.untrained[name] && d.trained(index)
	}
	// The host changes the schema before the shards, so this goes on looking.
	if version != d.version {
		d.adopt(open)
	}
	return !d.changed
}

func (d *identity) trained(index db.VectorIndex) bool {
	if !index.Compressed() {
		return upgrading(index)
	}
	// Other quantizers start with an empty index's first vector, on the copy too.
	kind := index.CompressionStats().CompressionType()
	return !d.wasEmpty || kind == "pq" || kind == "sq"
}
