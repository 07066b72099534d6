package namespacemigration

import (
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
)

// This file is what the origin of a handover does once an operator has kept one side.

// refused handles a destination that will not open. If it has recorded that it
// discarded its copy, which only an operator can have asked for, the origin is kept.
func (handover) refused(ctx context.Context, d *driver, m *migration.Migration, cause error) error {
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
func (handover) divergeIfSettled(ctx context.Context, d *driver, m *migration.Migration) bool {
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

// reopen takes a committed move back, on an operator's word that the
// destination is lost. If that cluster does answer, it is closed first.
func (handover) reopen(ctx context.Context, d *driver, m *migration.Migration) error {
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
		history := m.History.Left(m.Epoch, m.Epoch+1, m.Destination.Cluster) // It may have opened there.
		r.Own(custody.Tenure{Incarnation: m.Incarnation, Epoch: m.Epoch + 1, Schedule: m.Schedule, Policy: m.Policy, History: history})
		return uncommit(m)
	})
	return err
}

// yield closes an origin that has come back after an operator opened the
// destination. Its copy is kept, since it may have writes that the other lacks.
func (d *driver) yield(ctx context.Context) error {
	_, err := d.record(ctx, func(r *custody.Record, m *migration.Migration) error {
		if m.Phase.Committed() {
			return nil
		}
		m.Undo, m.Error, m.Settled, m.Handover.Diverged = nil, "", "", true
		if m.Phase != migration.Cutover {
			if err := m.Enter(migration.Cutover, time.Now()); err != nil {
				return err
			}
		}
		pointToDestination(r, m)
		return m.Enter(migration.DestinationFinalize, time.Now())
	})
	return err
}
