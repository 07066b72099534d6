package host

import (
	"context"
	"path/filepath"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/helpers"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/usage"
)

// Share counts this node's part of a namespace. It loads no shard: one that is
// not in memory is counted from its files.
func (h *Host) Share(ctx context.Context, namespace string) (share usage.Share, err error) {
	classes := h.classesOf(namespace)
	holding, err := h.holding(namespace, classes)
	if err != nil {
		return share, err
	}
	share.Bytes = holding.Size()
	for _, class := range classes {
		var mine []string
		_ = h.state.ClusterService.SchemaReader().Read(class, false, func(_ *models.Class, state *sharding.State) error {
			share.Shards += len(state.Physical)
			for name, physical := range state.Physical {
				if activityOf(physical) == catalog.Offloaded {
					share.Offloaded++
				} else if len(physical.BelongsToNodes) > 0 && physical.BelongsToNodes[0] == h.Node() {
					mine = append(mine, name)
				}
			}
			return nil
		}) // A collection that has just been dropped has no shards.
		if err := h.countShards(ctx, class, mine, &share); err != nil {
			return share, err
		}
	}
	return share, nil
}

func (h *Host) countShards(ctx context.Context, class string, names []string, share *usage.Share) error {
	index, loaded := h.index(class), map[string]bool{}
	if index != nil {
		_ = index.ForEachLoadedShard(func(name string, _ db.ShardLike) error {
			loaded[name] = true
			return nil
		})
	}
	for _, name := range names {
		local := localShard{host: h, id: shard.ID{Collection: class, Name: name}, index: index, path: h.shardPath(class, name)}
		objects, err := local.count(ctx, loaded[name])
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			share.Unreadable++
			h.Logger().WithField("shard", local.id.String()).WithError(err).Warn("a shard's objects could not be counted")
		default:
			share.Objects, share.Counted = share.Objects+objects, share.Counted+1
		}
	}
	return nil
}

func (s localShard) count(ctx context.Context, loaded bool) (int64, error) {
	var objects int
	if loaded && s.use(ctx, func(open db.ShardLike) (err error) {
		objects, err = open.ObjectCount(ctx)
		return err
	}) == nil {
		return int64(objects), nil
	}
	return countClosed(ctx, filepath.Join(s.path, "lsm", helpers.ObjectsBucketLSM))
}
