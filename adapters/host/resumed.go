package host

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"
	"github.com/weaviate/weaviate/usecases/sharding"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/shard"
)

const (
	// resumedEvery is how soon a resume is noticed, which nothing announces.
	resumedEvery = 200 * time.Millisecond
	// resumedRetry is the rest after a shard could not be opened.
	resumedRetry = 5 * time.Second
)

// Resumed opens the shards that the host left out when it started, because their
// namespace was suspended for a grace period. The host does not do so when that is
// active again, and answers a search that comes from another node with "shard not found".
type Resumed struct {
	host *Host
	// waiting has the names of the namespaces with such shards, once listed is set.
	waiting sync.Map
	listed  atomic.Bool
}

// Resumed returns an opener that has yet to be run.
func (h *Host) Resumed() *Resumed { return &Resumed{host: h} }

// Owes reports whether a namespace is active, and may have shards that are still to be opened.
func (r *Resumed) Owes(namespace string) bool {
	_, waits := r.waiting.Load(namespace)
	return (waits || !r.listed.Load()) && r.host.States().Entry(namespace).State == catalog.Active
}

// Run opens each such namespace once it is active and settled, which it is not while
// a move or a restore decides what is open. Call it once the node has caught up.
//
// One that is still suspended then, and not deleted, is left to the host, which promises
// that a resume alone opens nothing. One that is active may have had its undo meanwhile.
func (r *Resumed) Run(ctx context.Context, deleted, settled func(namespace string) bool, logger logrus.FieldLogger) error {
	var left []string
	for _, class := range r.host.classNames() {
		namespace := namespacing.NamespaceFromQualified(class)
		// The record is read first, because an undo clears it last.
		if namespace != "" && (deleted(namespace) || r.host.States().Entry(namespace).State == catalog.Active) && len(r.host.unopenedShards(class)) > 0 {
			r.waiting.Store(namespace, true)
			left = append(left, namespace)
		}
	}
	r.listed.Store(true)
	left = slices.Compact(left) // The names are sorted.
	for len(left) > 0 {
		rest := resumedEvery
		left = slices.DeleteFunc(left, func(namespace string) bool {
			switch state := r.host.States().Entry(namespace).State; {
			case !state.Live():
			case state != catalog.Active || !settled(namespace):
				return false
			default:
				if err := r.host.openShards(ctx, namespace); err != nil {
					logger.WithField("namespace", namespace).WithError(err).Warn("a shard of a namespace that was suspended could not be opened, and will be tried again")
					rest = resumedRetry
					return false
				}
			}
			r.waiting.Delete(namespace)
			return true
		})
		if err := event.Wait(ctx, nil, rest); err != nil {
			return err
		}
	}
	return nil
}

// unopenedShards are a collection's active shards on this node that its index does not have, loaded or not.
func (h *Host) unopenedShards(class string) (names []string) {
	_ = h.state.ClusterService.SchemaReader().Read(class, false, func(_ *models.Class, state *sharding.State) error {
		for name, physical := range state.Physical {
			if slices.Contains(physical.BelongsToNodes, h.Node()) && activityOf(physical) == catalog.Open {
				names = append(names, name)
			}
		}
		return nil
	}) // A collection that is gone has none.
	if len(names) == 0 {
		return nil
	}
	known := map[string]bool{}
	if index := h.index(class); index != nil {
		_ = index.ForEachShard(func(name string, _ db.ShardLike) error {
			known[name] = true
			return nil
		})
	}
	return slices.DeleteFunc(names, func(name string) bool { return known[name] })
}

// openShards loads lazily where the host is set to.
func (h *Host) openShards(ctx context.Context, namespace string) (err error) {
	for _, class := range h.classesOf(namespace) {
		for _, name := range h.unopenedShards(class) {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			local, failed := h.localShard(shard.ID{Collection: class, Name: name})
			if failed == nil {
				failed = local.withTenantsLocked(func(e entry) error {
					if !e.mine || !e.active {
						return nil
					}
					return local.index.LoadLocalShardForTenantAdd(ctx, name)
				})
			}
			if failed != nil && err == nil {
				err = fmt.Errorf("open shard %s of %s: %w", name, class, failed)
			}
		}
	}
	return err
}
