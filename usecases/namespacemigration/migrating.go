package namespacemigration

import (
	"context"
	"fmt"
	"time"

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
		if !last.whole {
			return nil
		}
		if !d.arming.covers(last) {
			// So that an operator can open the copy if the origin is lost meanwhile.
			if err := d.arm(ctx, m, last); err != nil {
				return err
			}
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
