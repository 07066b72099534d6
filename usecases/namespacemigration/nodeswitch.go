package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/internal/copyengine"
)

// nodeSwitch is the ending of a move between two nodes of one cluster. The copy
// is made under the same schema, and the shards are then given to it in Raft.
type nodeSwitch struct{}

func (nodeSwitch) blockers(c catalog.Catalog, m *migration.Migration) migration.Blockers {
	to := m.Destination
	if m.UID != "" || to.Node != "" && slices.ContainsFunc(append(c.Nodes(), c.Home), func(node string) bool { return node != to.Node }) {
		return nil
	}
	return migration.Blockers{{Code: "already_there", Message: fmt.Sprintf("namespace %s is on %s already", c.Namespace, to), Remedy: "name another cluster or node"}}
}

// assess asks the new node alone: preflight has asked the others as origin nodes.
func (nodeSwitch) assess(ctx context.Context, d *Destination, p Proposal) Assessment {
	asked := slices.DeleteFunc(d.members(), func(node fleet.Place) bool { return node != p.Destination })
	return d.choose(ctx, p, d.gatherFacts(ctx, asked, p.Catalog.Namespace), nil, slices.Collect(maps.Keys(p.Sources)), validations.objectionsAsNewNode)
}

// objectionsAsNewNode leaves out a rule that the present nodes have too, which
// is no reason to stay on them.
func (v validations) objectionsAsNewNode(holder validation) (all []objection) {
	for _, b := range holder.Value.AsHolder {
		if slices.ContainsFunc(v, func(r validation) bool { return !slices.Contains(r.Value.AsHolder, b) }) {
			all = append(all, objection{holder.From.Node, b})
		}
	}
	return all
}

// needsRoute holds only for a node that ships, because nothing is forwarded.
func (nodeSwitch) needsRoute(origin nodeFacts, to fleet.Place) bool {
	return origin.Holding.Shards > 0 && origin.node != to.Node
}

func (nodeSwitch) admit(*migration.Migration, *custody.Record) {}

func (nodeSwitch) prepare(context.Context, *driver, *migration.Migration) error { return nil }

func (nodeSwitch) sink(d *driver, m *migration.Migration) sink {
	return &nodeSink{driver: d, node: m.Destination.Node}
}

func (nodeSwitch) commit(_ *custody.Record, m *migration.Migration, last copyengine.Round) {
	m.Handover = migration.Handover{Sources: last.Sources, Before: placementOf(last.Catalog)}
}

func placementOf(c catalog.Catalog) migration.Placement {
	placement := migration.Placement{Home: c.Home, Usual: c.Home, Others: map[string]string{}}
	shards := map[string]int{}
	for _, collection := range c.Collections {
		for _, s := range collection.Shards {
			if shards[s.Node]++; shards[s.Node] > shards[placement.Usual] {
				placement.Usual = s.Node
			}
		}
	}
	for _, collection := range c.Collections {
		for _, s := range collection.Shards {
			if s.Node != placement.Usual {
				placement.Others[collection.Name+"/"+s.Name] = s.Node
			}
		}
	}
	return placement
}

// finalize gives the shards to the new node while the fence still stands, so
// there is never a moment with two replicas. The record that lifts the fence
// follows the switch in the Raft log, so no node can serve without it. Nothing
// has been written since the last round, so it is always safe to switch back.
func (s nodeSwitch) finalize(ctx context.Context, d *driver, m *migration.Migration) error {
	cause := errors.New(migration.DestinationLost)
	if m.Settled != migration.OriginSide {
		if cause = s.switchOver(ctx, d, m); cause == nil {
			return d.enterCleanup(ctx, time.Now())
		}
	}
	if err := d.Catalogs.Place(ctx, m.Namespace, m.Handover.Before); err != nil {
		return fmt.Errorf("switch the shards back: %w", err)
	}
	// So that the old nodes have applied that when the fence lifts.
	d.awaitApplied(ctx, d.Limits.PauseBudget/4, nodesOf(d.Self.Cluster, m.Handover.Sources))

	_, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error { return uncommit(m) })
	d.observer.Paused(d.pausedUntil(m, time.Now()), false)
	return errors.Join(fmt.Errorf("node %s did not open, so the old one serves: %w", m.Destination.Node, cause), err)
}

func (nodeSwitch) switchOver(ctx context.Context, d *driver, m *migration.Migration) error {
	ctx, cancel := d.withinBudget(ctx, time.Now())
	defer cancel()
	c, err := d.Catalogs.Read(m.Namespace)
	if err != nil {
		return err
	}
	var copies []shard.ID
	for _, collection := range c.Collections {
		for _, s := range collection.Shards {
			if m.Handover.Before.Node(collection.Name, s.Name) != m.Destination.Node {
				copies = append(copies, shard.ID{Collection: collection.Name, Name: s.Name})
			}
		}
	}
	if err := d.Catalogs.Place(ctx, m.Namespace, migration.Placement{Home: m.Destination.Node, Usual: m.Destination.Node}); err != nil {
		return err
	}
	opening := Opening{Ticket: ticketOf(m), Shards: copies}
	opening.Index = d.Raft.Announce()
	_, err = d.Peers.Open(ctx, m.Destination, opening)
	return err
}

func (nodeSwitch) cleanUp(ctx context.Context, d *driver, m *migration.Migration) error {
	if err := d.mayPurge(ctx, m, func(ctx context.Context) (None, error) { return d.Peers.Sync(ctx, m.Destination, m.Namespace) }); err != nil {
		return err
	}
	if err := d.keepOrigin(ctx, m); err != nil {
		return err
	}
	return d.releaseSources(ctx, m)
}

func (nodeSwitch) discard(ctx context.Context, d *driver, m *migration.Migration) error {
	_, err := d.Peers.Release(ctx, m.Destination, ticketOf(m))
	return err
}

var errMovingAgain = fault.Conflict.Errorf("a later migration of the namespace has begun")

// release drops the shards that the schema gives to another node. It stops if a
// later migration begins, whose copies look the same.
func (nodeSwitch) release(ctx context.Context, n *Node, t Ticket) error {
	allowed := func() bool {
		r, _ := n.cluster.Journal.Records.Get(t.Namespace)
		m := r.Started(t.UID)
		return m.Active() || m != nil && !r.Moving()
	}
	if err := n.storage.DropStrays(ctx, t.Namespace, allowed); err != nil || allowed() {
		return err
	}
	return errMovingAgain
}

func (nodeSwitch) missed(m *migration.Migration) bool { return m.Settled != "" || len(m.DownNodes) > 0 }

// announce waits for a later move to end, as release would.
func (nodeSwitch) announce(ctx context.Context, c *Cluster, r custody.Record, m *migration.Migration) bool {
	return !r.Moving() && tellAll(ctx, c.Peers.Release, c.members(), ticketOf(m)) == nil
}
