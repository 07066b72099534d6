package namespacemigration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
)

// heldRoundEvery is how often a held migration catches up.
const heldRoundEvery = 200 * time.Millisecond

// migrate copies until the rest is small, and then stays level or cuts over.
func (d *driver) migrate(ctx context.Context, m *migration.Migration) error {
	last, err := d.converge(ctx, m)
	if err != nil {
		return err
	}
	next := d.Journal.Changed()
	if m = d.current(); m == nil {
		return errRedirected
	}
	if m.Hold {
		d.advanced, d.best = time.Now(), mark{}
		if last.Complete && d.armed != last.digest {
			// So that an operator can open the copy if the origin is lost meanwhile.
			if err := d.arm(ctx, m, last); err != nil {
				return err
			}
			d.armed = last.digest
		}
		if m.Phase != migration.Ready {
			return d.enter(ctx, migration.Ready)
		}
		d.live.setCondition(nil)
		return event.Wait(ctx, next, heldRoundEvery)
	}
	if err := d.checkAgain(ctx, m, true); err != nil {
		return err
	}
	if err := d.arm(ctx, m, last); err != nil {
		return err
	}
	if _, err := d.converge(ctx, m); err != nil {
		return err
	}
	return d.cutOver(ctx, m)
}

// converge runs rounds until one more would be short.
func (d *driver) converge(ctx context.Context, m *migration.Migration) (round, error) {
	defer d.live.setBrake(0)
	pace := pace{budget: d.Limits.PauseBudget}
	for {
		r, err := d.runRound(ctx, m, pace.brake)
		if err != nil {
			return r, err
		}
		d.live.setCondition(nil)
		ready := pace.judge(r)
		if d.best.raise(r, pace.brake) {
			d.advanced = time.Now()
		}
		if ready {
			return r, nil
		}
		if r.took > d.Limits.PauseBudget/2 && time.Since(d.advanced) > d.Limits.Stall {
			return r, fmt.Errorf("the namespace changes faster than it can be copied: a round takes %s, and DROVER_PAUSE_BUDGET is %s", r.took.Round(time.Millisecond), d.Limits.PauseBudget)
		}
		d.live.setBrake(pace.brake)
		if !r.Complete {
			// The catalog changed under the round; let this node apply the change.
			if err := event.Wait(ctx, nil, time.Millisecond); err != nil {
				return r, err
			}
		}
	}
}

// arm does before the fence all that would make the first request slow.
func (d *driver) arm(ctx context.Context, m *migration.Migration, last round) error {
	if m.BetweenNodes() {
		if _, err := d.Peers.Warm(ctx, m.Destination, Warming{Ticket: ticketOf(m)}); err != nil {
			return fmt.Errorf("ready node %s: %w", m.Destination.Node, err)
		}
		return nil
	}
	// A node that does not answer only makes the first use of a key slower.
	verifiers := map[string]catalog.Verifier{}
	for _, r := range askAll(ctx, d.Peers.Verifiers, d.nodesUp(m), ticketOf(m)) {
		for _, verifier := range r.answer {
			verifiers[verifier.User+" "+verifier.Hash] = verifier
		}
	}
	arming := Arming{Migration: *m, Verifiers: slices.Collect(maps.Values(verifiers))}
	arming.Migration.Handover, arming.Migration.Progress = handoverOf(m, last), last.Progress
	if _, err := d.Peers.Arm(ctx, m.Destination, arming); err != nil {
		return fmt.Errorf("ready %s: %w", m.Destination.Cluster, err)
	}
	return nil
}
