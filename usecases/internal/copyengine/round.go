package copyengine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/internal/contained"
	"github.com/droverdb/drover/usecases/shardmover"
)

// Round is the outcome of one pass over a namespace.
type Round struct {
	shardmover.Report
	Catalog catalog.Catalog
	Digest  string
	// Sources are the nodes that shipped.
	Sources []string
	// Whole says that the sink has this catalog, and a copy of every shard.
	Whole bool

	took time.Duration
}

// round only replays while the copy is called complete. If that is not enough,
// it stops being called so, and then its shards are delivered.
func (e *Engine) round(ctx context.Context, common shardmover.Order) (Round, error) {
	r, err := e.tryRound(ctx, common)
	if err != nil || r.Complete || !e.Sink.CalledComplete() {
		return r, err
	}
	if err := e.Sink.MarkIncomplete(ctx); err != nil {
		return Round{}, err
	}
	return e.tryRound(ctx, common)
}

func (e *Engine) tryRound(ctx context.Context, common shardmover.Order) (Round, error) {
	began := time.Now()
	c, err := e.Source.Catalog()
	if err != nil {
		return Round{}, err
	}
	r := Round{Report: shardmover.Report{Level: true, Complete: true}, Catalog: c, Digest: c.Digest()}
	if common.DestinationIndex, err = e.Sink.SyncCatalog(ctx, c, r.Digest); err != nil {
		return Round{}, err
	}
	common.Job, common.Run, common.ReplayOnly = e.Job, e.Run, e.Sink.CalledComplete()
	common.Index = c.Version()
	orders := e.orders(c, common)
	r.Sources = slices.Sorted(maps.Keys(orders))
	e.Observer.Shipping(r.Sources)

	// The first failure ends the round, so that a fence is lifted at once.
	group, ctx := errgroup.WithContext(ctx)
	reports := make([]shardmover.Report, len(r.Sources))
	for i, node := range r.Sources {
		contained.Go(group, func() (err error) {
			if reports[i], err = e.Source.Ship(ctx, node, orders[node]); err != nil {
				return fmt.Errorf("node %s: %w", node, err)
			}
			return nil
		})
	}
	var inSync bool
	contained.Go(group, func() (err error) {
		inSync, err = e.Sink.HasCatalog(ctx, r.Digest)
		return err
	})
	if err := group.Wait(); err != nil {
		return Round{}, err
	}
	for _, report := range reports {
		r.Report = r.Plus(report)
	}
	r.Level, r.Whole = r.Level && inSync, r.Complete && inSync
	e.Observer.Shipped(r.Progress)
	r.took = time.Since(began)
	return r, nil
}

// orders deals the shards out to the nodes that hold them. Each order starts as common.
func (e *Engine) orders(c catalog.Catalog, common shardmover.Order) map[string]shardmover.Order {
	orders := map[string]shardmover.Order{}
	for _, collection := range c.Collections {
		for _, s := range collection.Shards {
			if e.Sink.Holds(s) {
				continue
			}
			order, ok := orders[s.Node]
			if !ok {
				order = common
			}
			if n := len(order.Collections); n == 0 || order.Collections[n-1].Name != collection.Name {
				order.Collections = append(order.Collections, shardmover.Assignment{
					Name: collection.Name, Version: collection.Version, Layout: collection.Layout, Expiring: collection.Expiring,
				})
			}
			if a := &order.Collections[len(order.Collections)-1]; s.Activity == catalog.Open {
				a.Active = append(a.Active, s.Name)
			} else {
				a.Inactive = append(a.Inactive, s.Name)
			}
			orders[s.Node] = order
		}
	}
	return orders
}
