package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/shardmover"
)

// round is the outcome of one pass over a namespace.
type round struct {
	shardmover.Report
	catalog catalog.Catalog
	digest  string
	sources []string
	// whole says that the destination has this catalog, and a copy of every shard.
	whole bool
	took  time.Duration
}

// runRound levels the destination's catalog, and then its shards. If nothing in
// the catalog has changed, it costs one round trip to the destination.
//
// While the copy is called complete, a round only replays. If that is not enough,
// it stops being called so, and then its shards are delivered.
func (d *driver) runRound(ctx context.Context, m *migration.Migration, brake time.Duration) (round, error) {
	r, err := d.tryRound(ctx, m, brake)
	if err != nil || r.Complete || !d.calledComplete() {
		return r, err
	}
	d.arming.fallBehind()
	if err := d.leaveReady(ctx); err != nil {
		return round{}, err
	}
	return d.tryRound(ctx, m, brake)
}

func (d *driver) tryRound(ctx context.Context, m *migration.Migration, brake time.Duration) (round, error) {
	began := time.Now()
	c, err := d.Catalogs.Read(m.Namespace)
	if err != nil {
		return round{}, err
	}
	if !c.State.Live() {
		return round{}, errDeleted
	}
	if blockers := unmovable(c, m.BetweenNodes()); len(blockers) > 0 {
		return round{}, fault.Permanent.Errorf("%w", blockers)
	}
	r := round{Report: shardmover.Report{Level: true, Complete: true}, catalog: c, digest: c.Digest()}
	if err := d.beforeLevelling(ctx, m, r); err != nil {
		return round{}, err
	}
	if err := d.level(ctx, m, r); err != nil {
		if d.arming.mustDisarm {
			// The destination may have dropped a collection before it failed.
			err = errors.Join(err, d.leaveReady(ctx))
		}
		return round{}, err
	}
	orders := d.orders(m, c, shardmover.Order{Brake: brake, ReplayOnly: d.calledComplete(), Unfenced: !m.Fenced()})
	r.sources = slices.Sorted(maps.Keys(orders))
	d.live.setSources(r.sources)

	reports := make([]shardmover.Report, len(r.sources))
	there := d.levelled
	group, ctx := errgroup.WithContext(ctx)
	for i, node := range r.sources {
		goContained(group, func() (err error) {
			if reports[i], err = d.Peers.Ship(ctx, fleet.Place{Cluster: d.Self.Cluster, Node: node}, orders[node]); err != nil {
				return fmt.Errorf("node %s: %w", node, err)
			}
			return nil
		})
	}
	if !m.BetweenNodes() {
		goContained(group, func() (err error) {
			there, err = inspected(d.Peers.Inspect(ctx, m.Destination, ticketOf(m)))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return round{}, err
	}
	for _, report := range reports {
		r.Report = r.Plus(report)
	}
	if there.Digest != r.digest {
		r.Level, d.levelled = false, Inspection{}
	}
	r.whole = r.Complete && there.Digest == r.digest
	d.arming.saw(there)
	d.live.setProgress(r.Progress)
	r.took = time.Since(began)
	return r, nil
}

func goContained(group *errgroup.Group, work func() error) {
	group.Go(func() error { return fault.Contain(work) })
}

func inspected(there Inspection, err error) (Inspection, error) {
	if err != nil {
		return there, fmt.Errorf("the destination: %w", err)
	}
	if there.Opened {
		return there, errOpened
	}
	return there, nil
}

func (d *driver) level(ctx context.Context, m *migration.Migration, r round) error {
	if m.BetweenNodes() {
		if d.levelled.Digest != r.digest {
			d.Raft.Announce()
			if collections := collectionsDigest(r.catalog); collections != d.validated {
				if err := d.validate(ctx, r.catalog, m.Destination.Node, r.catalog.Nodes(), true); err != nil {
					return err
				}
				d.validated = collections
			}
		}
		d.levelled = Inspection{Digest: r.digest, Index: r.catalog.Version()}
		return nil
	}
	if d.levelled.Digest == r.digest && !d.arming.mustDisarm {
		return nil
	}
	d.Raft.Announce()
	d.levelled = Inspection{}
	levelling := Levelling{Ticket: ticketOf(m), Catalog: r.catalog}
	if d.arming.mustDisarm {
		levelling.Disarm = d.arming.nextSerial()
	}
	there, err := inspected(d.Peers.Level(ctx, m.Destination, levelling))
	if err != nil {
		return err
	}
	d.arming.levelled(there)
	if there.Digest != r.digest {
		return fmt.Errorf("the destination's schema, users or roles differ from the origin's after they were copied")
	}
	d.levelled = there
	return nil
}

// orders deals the shards out to the nodes that hold them. Each order starts as common.
func (d *driver) orders(m *migration.Migration, c catalog.Catalog, common shardmover.Order) map[string]shardmover.Order {
	orders := map[string]shardmover.Order{}
	common.Job = shardmover.Job{UID: m.UID, Namespace: m.Namespace, Index: c.Version()}
	common.Run, common.DestinationIndex = m.Run, d.levelled.Index
	for _, collection := range c.Collections {
		for _, s := range collection.Shards {
			if (fleet.Place{Cluster: d.Self.Cluster, Node: s.Node}) == m.Destination {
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
