package namespacemigration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/internal/copyengine"
)

// cutOver is one attempt: it ends with the commit, or with the fence lifted.
func (d *driver) cutOver(ctx context.Context, m *migration.Migration) error {
	m, err := d.record(ctx, func(_ *custody.Record, now *migration.Migration) error {
		if now.Undo != nil || now.Attempts != m.Attempts {
			return errRedirected
		}
		now.Attempts++
		return now.Enter(migration.Cutover, time.Now())
	})
	// Nobody was held while that write waited for its turn in the log.
	d.fenced = time.Now()
	if err == nil {
		var last copyengine.Round
		if last, err = d.underFence(ctx, m); err == nil {
			err = d.commit(ctx, m, last)
		}
	}
	if err == nil {
		return nil
	}
	// If the commit's outcome was unknown, this write decides it: one of them wins.
	liftErr := d.liftFence(context.WithoutCancel(ctx))
	if now := d.current(); now != nil && now.Phase.Committed() {
		return nil
	}
	d.observer.Paused(time.Since(d.fenced), false)
	return errors.Join(fmt.Errorf("the cutover was aborted, and the origin serves: %w", err), liftErr)
}

func (d *driver) underFence(ctx context.Context, m *migration.Migration) (copyengine.Round, error) {
	ctx, cancel := d.withinBudget(ctx, d.fenced)
	defer cancel()
	// The members are read after the record: a node that joins later starts fenced.
	if err := tellAll(ctx, d.Peers.Cue, d.nodesUp(m), Cue{Ticket: ticketOf(m), Attempts: m.Attempts, Drain: true}); err != nil {
		return copyengine.Round{}, fmt.Errorf("drain the namespace's requests: %w", err)
	}
	return d.engine.Finish(ctx)
}

// pausedUntil is how long requests were held. After a takeover only the record knows since when.
func (d *driver) pausedUntil(m *migration.Migration, end time.Time) time.Duration {
	return max(end.Sub(cmp.Or(d.fenced, m.Entered(migration.Cutover))), time.Microsecond)
}

func (d *driver) withinBudget(ctx context.Context, began time.Time) (context.Context, context.CancelFunc) {
	return context.WithDeadlineCause(ctx, began.Add(d.Limits.PauseBudget), fmt.Errorf("the pause budget of %s ran out", d.Limits.PauseBudget))
}

// commit is the decision. It wins only if the fence of this attempt still stands.
func (d *driver) commit(ctx context.Context, attempt *migration.Migration, last copyengine.Round) error {
	_, err := d.record(ctx, func(r *custody.Record, m *migration.Migration) error {
		if m.Phase != migration.Cutover || m.Attempts != attempt.Attempts {
			return errRedirected
		}
		if r.Deletion.IsFinal() {
			return errDeleted // Its mark is on its way.
		}
		if err := checkAllowed(*r, m); err != nil {
			return err
		}
		m.Progress = last.Progress
		m.Receipt = migration.Receipt{
			Shards: last.Progress.ShardsDone, Objects: last.Tally.Objects, ObjectDigest: last.Tally.Digest(),
			InactiveShards: last.InactiveShards, Changes: last.Changes, Questions: last.Questions, Mismatches: last.Mismatches,
			MetadataDigest: last.Digest,
		}
		d.ending.commit(r, m, last)
		return m.Enter(migration.DestinationFinalize, time.Now())
	})
	return err
}

// liftFence aborts an undecided cutover.
func (d *driver) liftFence(ctx context.Context) error {
	_, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
		if m.Phase != migration.Cutover {
			return nil
		}
		return m.Enter(migration.Migrating, time.Now())
	})
	return err
}

// uncommit takes a commit back, which only an ending that knows the copy to be unused may do.
func uncommit(m *migration.Migration) error {
	m.Handover, m.Receipt = migration.Handover{}, migration.Receipt{}
	if err := m.Enter(migration.Migrating, time.Now()); err != nil || m.Settled != migration.OriginSide {
		return err
	}
	return m.TakeBack(migration.Failed, cmp.Or(m.Error, migration.DestinationLost), time.Now())
}
