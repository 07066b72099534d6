package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
)

// cutOver is one attempt: it ends with the commit, or with the fence lifted.
func (d *driver) cutOver(ctx context.Context, m *migration.Migration) error {
	began := time.Now()
	m, err := d.record(ctx, func(_ *custody.Record, now *migration.Migration) error {
		if now.Undo != nil || now.Attempts != m.Attempts {
			return errRedirected
		}
		now.Attempts++
		return now.Enter(migration.Cutover, began)
	})
	if err == nil {
		var last round
		if last, err = d.underFence(ctx, m, began); err == nil {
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
	d.observer.Paused(time.Since(began), false)
	return errors.Join(fmt.Errorf("the cutover was aborted, and the origin serves: %w", err), liftErr)
}

func (d *driver) underFence(ctx context.Context, m *migration.Migration, began time.Time) (round, error) {
	ctx, cancel := d.withinBudget(ctx, began)
	defer cancel()
	// The members are read after the record: a node that joins later starts fenced.
	if err := tellAll(ctx, d.Peers.Cue, d.nodesUp(m), Cue{Ticket: ticketOf(m), Attempts: m.Attempts, Drain: true}); err != nil {
		return round{}, fmt.Errorf("drain the namespace's requests: %w", err)
	}
	for {
		// Only expiry by TTL can call for a second round here.
		r, err := d.runRound(ctx, m, 0)
		if err != nil || r.Level {
			return r, err
		}
		if err := context.Cause(ctx); err != nil {
			return r, err
		}
	}
}

func (d *driver) withinBudget(ctx context.Context, began time.Time) (context.Context, context.CancelFunc) {
	return context.WithDeadlineCause(ctx, began.Add(d.Limits.PauseBudget), fmt.Errorf("the pause budget of %s ran out", d.Limits.PauseBudget))
}

// commit is the decision. It wins only if the fence of this attempt still stands.
func (d *driver) commit(ctx context.Context, attempt *migration.Migration, last round) error {
	_, err := d.record(ctx, func(r *custody.Record, m *migration.Migration) error {
		if m.Phase != migration.Cutover || m.Attempts != attempt.Attempts {
			return errRedirected
		}
		m.Handover, m.Progress = handoverOf(m, last), last.Progress
		m.Receipt = migration.Receipt{
			Shards: last.Progress.ShardsDone, Objects: last.Tally.Objects, ObjectDigest: last.Tally.Digest(),
			InactiveShards: last.InactiveShards, Changes: last.Changes, Questions: last.Questions, Mismatches: last.Mismatches,
			MetadataDigest: last.digest,
		}
		return handOver(r, m)
	})
	return err
}

func handOver(r *custody.Record, m *migration.Migration) error {
	if !m.BetweenNodes() {
		r.HandOver(custody.Claim{Incarnation: m.Incarnation, Epoch: m.Epoch, Owner: m.Destination})
	}
	return m.Enter(migration.DestinationFinalize, time.Now())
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
		return handOver(r, m)
	})
	return err
}

func handoverOf(m *migration.Migration, last round) migration.Handover {
	handover := migration.Handover{Sources: last.sources}
	if m.BetweenNodes() {
		handover.Before = placementOf(last.catalog)
		return handover
	}
	handover.Suspended = last.catalog.State == catalog.Suspended
	for _, collection := range last.catalog.Collections {
		if collection.Expiring {
			handover.Expiring = append(handover.Expiring, collection.Name)
		}
	}
	return handover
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
