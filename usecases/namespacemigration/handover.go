package namespacemigration

import (
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/internal/copyengine"
)

// handover is the ending of a move to another cluster, as its origin runs it.
// The destination's side is in destination.go.
type handover struct{}

func (handover) blockers(c catalog.Catalog, _ *migration.Migration) migration.Blockers {
	return blockerFor(c.Outsiders, "outside_assignment", "these subjects from outside the namespace hold one of its roles: %s", "revoke those roles first")
}

// needsRoute holds for every node, because each will forward its clients' requests.
func (handover) needsRoute(nodeFacts, fleet.Place) bool { return true }

func (handover) admit(m *migration.Migration, r *custody.Record) {
	m.Policy = r.Policy()
	// A namespace's first move between clusters gives it its identity.
	if m.Incarnation, m.Epoch = m.UID, 1; r.Tenure != nil {
		m.Incarnation, m.Epoch, m.Schedule = r.Tenure.Incarnation, r.Tenure.Epoch+1, r.Tenure.Schedule
		m.History = r.Tenure.History
	}
	m.History = m.History.Left(m.Epoch-1, m.Epoch, m.Origin.Cluster)
}

func (handover) prepare(ctx context.Context, d *driver, m *migration.Migration) error {
	if _, err := d.Peers.Prepare(ctx, m.Destination, *m); err != nil {
		return fmt.Errorf("prepare %s: %w", m.Destination.Cluster, err)
	}
	return nil
}

func (handover) sink(d *driver, m *migration.Migration) sink {
	return &clusterSink{driver: d, m: m, mayBeArmed: !m.Entered(migration.Migrating).IsZero(), serial: m.Run << 32}
}

func (handover) commit(r *custody.Record, m *migration.Migration, last copyengine.Round) {
	m.Handover = handoverOf(last)
	pointToDestination(r, m)
}

func handoverOf(last copyengine.Round) migration.Handover {
	h := migration.Handover{Sources: last.Sources, Suspended: last.Catalog.State == catalog.Suspended}
	for _, collection := range last.Catalog.Collections {
		if collection.Expiring {
			h.Expiring = append(h.Expiring, collection.Name)
		}
	}
	return h
}

func pointToDestination(r *custody.Record, m *migration.Migration) {
	r.HandOver(custody.Claim{Incarnation: m.Incarnation, Epoch: m.Epoch, Owner: m.Destination})
}

func (h handover) finalize(ctx context.Context, d *driver, m *migration.Migration) error {
	if m.Settled == migration.OriginSide {
		return h.reopen(ctx, d, m)
	}
	if _, err := d.Peers.Accept(ctx, m.Destination, *m); fault.KindOf(err) == fault.Permanent {
		return h.refused(ctx, d, m, err)
	} else if err != nil {
		return fmt.Errorf("the move has committed, and it is not known whether %s has opened; if it is gone for good, use drover settle: %w", m.Destination.Cluster, err)
	}
	if d.opened.IsZero() {
		d.opened = time.Now()
	}
	if _, err := d.Peers.Sync(ctx, m.Destination, m.Namespace); err != nil && !h.divergeIfSettled(ctx, d, m) {
		return fmt.Errorf("%s has opened, and node %s has not synced its disk; if it is gone for good, use drover settle: %w", m.Destination.Cluster, m.Destination.Node, err)
	}
	return d.enterCleanup(ctx, d.opened)
}

func (handover) cleanUp(ctx context.Context, d *driver, m *migration.Migration) error {
	// Once the purge has begun, what allowed it has been checked.
	if d.Catalogs.State(m.Namespace).Live() {
		if err := d.mayPurge(ctx, m, func(ctx context.Context) (None, error) { return d.Peers.Confirm(ctx, m.Destination, ticketOf(m)) }); err != nil {
			return err
		}
		if err := d.keepOrigin(ctx, m); err != nil {
			return err
		}
	}
	if err := d.releaseSources(ctx, m); err != nil {
		return err
	}
	if err := d.purge(ctx, m.Namespace); err != nil {
		return err
	}
	// So that Completed finds the disks empty; a node that is late sweeps itself.
	d.awaitApplied(ctx, askLimit, d.nodesUp(m))
	return nil
}

func (handover) discard(ctx context.Context, d *driver, m *migration.Migration) error {
	_, err := inspected(d.Peers.Discard(ctx, m.Destination, *m))
	return err
}

// release has nothing to add: either copy goes with its namespace's deletion.
func (handover) release(context.Context, *Node, Ticket) error { return nil }

func (handover) missed(m *migration.Migration) bool { return m.Settled != "" }

func (handover) announce(ctx context.Context, c *Cluster, _ custody.Record, m *migration.Migration) bool {
	if m.Phase == migration.Completed {
		_, err := c.Peers.Confirm(ctx, m.Destination, ticketOf(m))
		return err == nil || fault.KindOf(err) == fault.Conflict // It may have nothing to confirm.
	}
	_, err := c.Peers.Discard(ctx, m.Destination, *m)
	return err == nil
}
