package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/cluster/proto/api"
	clusterschema "github.com/weaviate/weaviate/cluster/schema"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/modelsext"
	"github.com/weaviate/weaviate/entities/schema"
	schemaconfig "github.com/weaviate/weaviate/entities/schema/config"
	"github.com/weaviate/weaviate/entities/storagestate"
	"github.com/weaviate/weaviate/entities/vectorindex/hnsw"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/event"
)

// readClass returns a class and its shards, as copies that the caller may change.
func (c Catalogs) readClass(name string) (*models.Class, *sharding.State, error) {
	var class models.Class
	var state sharding.State
	err := c.host.state.ClusterService.SchemaReader().Read(name, false, func(live *models.Class, shards *sharding.State) error {
		state = shards.DeepCopy()
		encoded, err := json.Marshal(live)
		if err != nil {
			return err
		}
		return json.Unmarshal(encoded, &class)
	})
	if err != nil {
		return nil, nil, fmt.Errorf("read collection %s: %w", name, err)
	}
	return &class, &state, nil
}

// updateClass succeeds if the schema has changed. The entry always carries the
// shards, by which indexer tells it from a user's. So no tenant may change
// between the read of state and this write.
func (c Catalogs) updateClass(ctx context.Context, class *models.Class, state *sharding.State) error {
	for _, property := range class.Properties {
		clearRangeFilters(property.NestedProperties)
	}
	request, err := command(api.ApplyRequest_TYPE_UPDATE_CLASS, class.Class, &api.UpdateClassRequest{Class: class, State: state})
	if err != nil {
		return err
	}
	index, err := c.host.apply(ctx, request)
	if index != 0 && c.host.state.ClusterService.SchemaReader().ClassInfo(class.Class).ClassVersion == index {
		return nil
	}
	return err
}

// clearRangeFilters does what the host does to the stored class at every update
// and restart. It refuses an update that then differs.
func clearRangeFilters(nested []*models.NestedProperty) {
	for _, property := range nested {
		property.IndexRangeFilters = new(false)
		clearRangeFilters(property.NestedProperties)
	}
}

// indexer stands between the host's schema and this node's shards.
//
// The host answers every class update by turning the loaded shards read-only,
// and training each quantizer that is on and not yet trained. indexer leaves
// that out for Drover's updates. The entry and the schema are the host's own, so
// a stock node and a replay of the log reach the same state.
type indexer struct {
	clusterschema.Indexer
	host *Host
}

// wrapIndexer puts an indexer in place. Raft is running by now, so the swap is
// made from the callback that it runs between a schema change and its effect.
func (h *Host) wrapIndexer() error {
	slot := schemaIndexer.in(*storeSchema.in(h.store))
	ctx, cancel := context.WithTimeout(context.Background(), raftWaitLimit)
	defer cancel()
	if err := event.Poll(ctx, func() bool { return *slot != nil }); err != nil {
		return fmt.Errorf("the host has not connected its schema to its shards: %w", err)
	}
	hosts, ok := (*slot).(interface {
		RegisterSchemaUpdateCallback(func(schema.SchemaWithAliases))
	})
	if !ok {
		return fmt.Errorf("the host's indexer is a %T, which takes no callbacks", *slot)
	}
	swap := sync.OnceFunc(func() { *slot = indexer{Indexer: *slot, host: h} })
	hosts.RegisterSchemaUpdateCallback(func(schema.SchemaWithAliases) { swap() })
	return nil
}

// UpdateClass passes on a user's update, which never carries shards. Of Drover's
// it passes on all but the vector indexes that exist, and sets those itself.
func (i indexer) UpdateClass(request api.UpdateClassRequest) error {
	if request.State == nil {
		return i.Indexer.UpdateClass(request)
	}
	index := i.host.index(request.Class.Class)
	if index == nil {
		return fmt.Errorf("collection %s is not on this node", request.Class.Class)
	}
	have := index.GetVectorIndexConfigs()
	rest := *request.Class
	rest.VectorIndexConfig, rest.VectorConfig = nil, maps.Clone(rest.VectorConfig)
	var err error
	for name, config := range updatableVectors(request.Class) {
		if _, exists := have[name]; exists {
			delete(rest.VectorConfig, name)
		} else if name == "" {
			continue
		}
		if !reflect.DeepEqual(have[name], config) {
			err = errors.Join(err, i.setVectorConfig(index, name, config))
		}
	}
	err = errors.Join(err, i.Indexer.UpdateClass(api.UpdateClassRequest{Class: &rest}))
	if len(rest.VectorConfig) > 0 {
		err = errors.Join(err, awaitNewVectors(index))
	}
	return err
}

// awaitNewVectors waits for the copies that have been given a new vector index.
// The host makes them writable again in the background, and the next entry, such
// as a new property, could come before that.
func awaitNewVectors(index *db.Index) error {
	ctx, cancel := context.WithTimeout(context.Background(), raftWaitLimit)
	defer cancel()
	return index.ForEachLoadedShard(func(_ string, loaded db.ShardLike) error {
		return event.Poll(ctx, func() bool {
			return loaded.GetStatus() != storagestate.StatusReadOnly || !strings.HasPrefix(loaded.GetStatusReason(), "UpdateVectorIndexConfigs")
		})
	})
}

// updatableVectors returns the settings that the host would give to the shards,
// with the legacy vector's under "". It gives none to named vectors while one is
// being dropped.
func updatableVectors(class *models.Class) map[string]schemaconfig.VectorIndexConfig {
	configs := map[string]schemaconfig.VectorIndexConfig{}
	for name, vector := range class.VectorConfig {
		if modelsext.IsVectorIndexDropped(vector) {
			clear(configs)
			break
		}
		if config, ok := vector.VectorIndexConfig.(schemaconfig.VectorIndexConfig); ok {
			configs[name] = config
		}
	}
	if config, ok := class.VectorIndexConfig.(schemaconfig.VectorIndexConfig); ok {
		configs[""] = config
	}
	return configs
}

// setVectorConfig gives new settings to the shards that are loaded, and to those
// that will be.
func (i indexer) setVectorConfig(index *db.Index, name string, config schemaconfig.VectorIndexConfig) error {
	locks := *migratorClassLocks.in(i.host.migrator)
	locks.Lock(index.ID())
	defer locks.Unlock(index.ID())

	lock := indexVectorLock.in(index)
	lock.Lock()
	if name == "" {
		*indexVectorConfig.in(index) = config
	} else {
		(*indexVectorConfigs.in(index))[name] = config
	}
	lock.Unlock()

	return index.ForEachLoadedShard(func(_ string, loaded db.ShardLike) error {
		vectors, ok := loaded.GetVectorIndex(name)
		if !ok {
			return nil
		}
		graph, isGraph := config.(hnsw.UserConfig)
		if !isGraph || index.AsyncIndexingEnabled || vectors.Compressed() {
			return vectors.UpdateUserConfig(config, func() {})
		}
		// With a quantizer on, this index would start to compress. Plain RQ in an
		// empty shard only waits for the first vector, and needs its settings then.
		graph.PQ.Enabled, graph.SQ.Enabled, graph.BQ.Enabled = false, false, false
		graph.RQ.Enabled = graph.RQ.Enabled && !graph.RQ.Centering && loaded.Counter().Get() == 0
		return vectors.UpdateUserConfig(graph, func() {})
	})
}
