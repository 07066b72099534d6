package namespacemigration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
)

// finalize opens the destination.
func (d *driver) finalize(ctx context.Context, m *migration.Migration) error {
	if m.BetweenNodes() {
		return d.switchNodes(ctx, m)
	}
	if m.Settled == migration.OriginSide {
		return d.reopen(ctx, m)
	}
	if _, err := d.Peers.Accept(ctx, m.Destination, *m); fault.KindOf(err) == fault.Permanent {
		return d.refused(ctx, m, err)
	} else if err != nil {
		return fmt.Errorf("the move has committed, and it is not known whether %s has opened; if it is gone for good, use drover settle: %w", m.Destination.Cluster, err)
	}
	if d.opened.IsZero() {
		d.opened = time.Now()
	}
	if _, err := d.Peers.Sync(ctx, m.Destination, m.Namespace); err != nil && !d.divergeIfSettled(ctx, m) {
		return fmt.Errorf("%s has opened, and node %s has not synced its disk; if it is gone for good, use drover settle: %w", m.Destination.Cluster, m.Destination.Node, err)
	}
	return d.passTheLastTurn(ctx, d.opened)
}

// refused handles a destination that will not open. If it has recorded that it
// discarded its copy, which only an operator can have asked for, the origin is kept.
func (d *driver) refused(ctx context.Context, m *migration.Migration, cause error) error {
	there, err := d.standing(ctx, m.Destination, m.Namespace)
	if answer, answered := there.Record.Answer(m.UID); err != nil || !answered || answer.Accepted {
		return fmt.Errorf("the move has committed, and %s refuses to open; to serve from the origin again, run drover settle %s --keep origin: %w", m.Destination.Cluster, m.Name, cause)
	}
	_, err = d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
		m.Settled, m.Error = migration.OriginSide, originLost
		return nil
	})
	return err
}

// divergeIfSettled lets a move go on without the sync if the destination is past
// waiting for this origin: the node may have left long ago. The origin's copy is
// then kept until an operator lets it go.
func (d *driver) divergeIfSettled(ctx context.Context, m *migration.Migration) bool {
	there, err := d.standing(ctx, m.Destination, m.Namespace)
	answer, _ := there.Record.Answer(m.UID)
	if err != nil || !answer.Settled && !m.Handover.Diverged {
		return false
	}
	_, err = d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
		m.Handover.Diverged = true
		return nil
	})
	return err == nil
}

// passTheLastTurn records that the origin will never serve this copy again.
func (d *driver) passTheLastTurn(ctx context.Context, opened time.Time) error {
	var pause time.Duration
	_, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
		if m.Settled == migration.OriginSide {
			return errRedirected
		}
		pause = max(opened.Sub(m.Entered(migration.Cutover)), time.Microsecond)
		m.PauseMillis, m.Handover.Before = float64(pause.Microseconds())/1000, migration.Placement{}
		return m.Enter(migration.OriginCleanup, time.Now())
	})
	if err == nil {
		d.observer.Paused(pause, true)
	}
	return err
}

// switchNodes gives the shards to the new node while the fence still stands, so
// there is never a moment with two replicas. The record that lifts the fence
// follows the switch in the Raft log, so no node can serve without it. Nothing
// has been written since the last round, so it is always safe to switch back.
func (d *driver) switchNodes(ctx context.Context, m *migration.Migration) error {
	cause := errors.New(migration.DestinationLost)
	if m.Settled != migration.OriginSide {
		if cause = d.switchOver(ctx, m); cause == nil {
			return d.passTheLastTurn(ctx, time.Now())
		}
	}
	if err := d.Catalogs.Place(ctx, m.Namespace, m.Handover.Before); err != nil {
		return fmt.Errorf("switch the shards back: %w", err)
	}
	// So that the old nodes have applied that when the fence lifts.
	d.spread(ctx, d.Limits.PauseBudget/4, nodesOf(d.Self.Cluster, m.Handover.Sources))

	_, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error { return uncommit(m) })
	d.observer.Paused(time.Since(m.Entered(migration.Cutover)), false)
	return errors.Join(fmt.Errorf("node %s did not open, so the old one serves: %w", m.Destination.Node, cause), err)
}

func (d *driver) switchOver(ctx context.Context, m *migration.Migration) error {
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

// reopen takes a committed move back, on an operator's word that the
// destination is lost. If that cluster does answer, it is closed first.
func (d *driver) reopen(ctx context.Context, m *migration.Migration) error {
	if _, err := d.standing(ctx, m.Destination, m.Namespace); err == nil {
		there, err := d.Peers.Discard(ctx, m.Destination, *m)
		if err != nil {
			return fmt.Errorf("%s answers, and must close before the origin reopens: %w", m.Destination.Cluster, err)
		}
		if there.Opened {
			// It was settled the other way first, or has been deleted or moved on.
			_, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
				m.Settled, m.Handover.Diverged = "", true
				return nil
			})
			return err
		}
	}
	_, err := d.record(ctx, func(r *custody.Record, m *migration.Migration) error {
		r.Own(custody.Tenure{Incarnation: m.Incarnation, Epoch: m.Epoch + 1})
		return uncommit(m)
	})
	return err
}

func uncommit(m *migration.Migration) error {
	m.Handover, m.Receipt = migration.Handover{}, migration.Receipt{}
	if err := m.Enter(migration.Migrating, time.Now()); err != nil || m.Settled != migration.OriginSide {
		return err
	}
	return m.TakeBack(migration.Failed, cmp.Or(m.Error, migration.DestinationLost), time.Now())
}
