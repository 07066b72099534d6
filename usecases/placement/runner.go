package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

const (
	// passEvery is the longest rest between passes.
	passEvery = time.Second
	// replanEvery is the shortest time between two surveys for one operation, unless
	// a move has ended and the last plan has no next one. A survey walks every node's disk.
	replanEvery = 3 * time.Second
	// callLimit bounds one call to Migrations, which runs a preflight.
	callLimit = time.Minute
	// rememberEvery is how often the leader looks for moves of drains that it has not seen end.
	rememberEvery = 30 * time.Second
)

// Runner drives this cluster's operations. Run it on the leader only.
type Runner struct {
	Ledger     *LocalCluster
	Surveyor   Surveyor
	Migrations Migrations
	Custody    Custody
	// Changed returns a channel that is closed at the journal's next change.
	Changed func() <-chan struct{}
	// Retention is how long an ended operation is kept.
	Retention time.Duration
	Logger    logrus.FieldLogger
	// Returns may be nil. Nothing is then kept for a return, and none is run.
	Returns *Returns
	// Home returns the home node of a namespace of this cluster that is not being
	// deleted. Without it, every move starts from a survey of its own.
	Home func(namespace string) (node string, live bool)

	// planning is by the operations' tags.
	planning     map[string]*planning
	nextRemember time.Time
}

// planning is what the leader remembers of an operation between passes.
type planning struct {
	// next is when it may be surveyed again.
	next time.Time
	kept keptPlan
}

// Run returns when the context ends.
func (r *Runner) Run(ctx context.Context) error {
	r.planning, r.nextRemember = nil, time.Time{}
	for {
		changed := r.Changed()
		if err := r.pass(ctx, time.Now().UTC()); err != nil && ctx.Err() == nil {
			r.Logger.WithError(err).Warn("a pass over drains and rebalances failed, and will be repeated")
			changed = nil
		}
		if err := event.Wait(ctx, changed, passEvery); err != nil {
			return err
		}
	}
}

func (r *Runner) pass(ctx context.Context, now time.Time) error {
	state := r.Ledger.state()
	var errs []error
	running := map[string]*planning{}
	for _, o := range state.Operations {
		if !o.Phase.Ended() {
			running[o.Tag] = cmp.Or(r.planning[o.Tag], &planning{})
			errs = append(errs, r.advance(ctx, o, running[o.Tag], now))
		}
	}
	r.planning = running
	expired := state.expired(now.Add(-r.Retention))
	if len(expired) > 0 || !now.Before(r.nextRemember) {
		if err := r.remember(ctx); err != nil {
			return errors.Join(append(errs, err)...)
		}
		r.nextRemember = now.Add(rememberEvery)
	}
	if len(expired) > 0 {
		_, err := r.Ledger.journal.Update(ctx, stateKey, func(s *State) error {
			s.Operations = slices.DeleteFunc(s.Operations, func(o Operation) bool { return o.Phase.Ended() && slices.Contains(expired, o.Name) })
			s.dropHistories()
			return nil
		})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *Runner) remember(ctx context.Context) error {
	if r.Returns == nil {
		return nil
	}
	return r.Returns.remember(ctx)
}

// rememberMove is remember for one move that has just ended, so it costs the same
// however many have gone before.
func (r *Runner) rememberMove(ctx context.Context, move Move) error {
	m := r.Custody.Get(move.Namespace).Migration
	if r.Returns == nil || m == nil || m.Name != move.Migration || m.Phase != migration.Completed {
		return r.remember(ctx)
	}
	return r.Returns.journal(ctx, m.Namespace, departureOf(m))
}

// advance takes one operation a step on.
func (r *Runner) advance(ctx context.Context, o Operation, p *planning, now time.Time) error {
	var trouble error
	results := map[Move]outcome{}
	for _, move := range o.Moving {
		result, ended, err := r.follow(ctx, &o, move)
		if trouble = errors.Join(trouble, err); !ended {
			continue
		}
		if result.moved && o.Kind == Drain {
			if err := r.rememberMove(ctx, move); err != nil {
				return err
			}
		}
		if results[move], p.next = result, now; !result.moved {
			p.kept = keptPlan{}
		}
	}
	finish := func(current *Operation) {
		for _, move := range o.Moving {
			if result, ended := results[move]; ended {
				current.finishMove(move, result, now)
			}
		}
	}
	if len(results) > 0 {
		if trouble == nil && o.Phase == Running && r.serves(&o, p.kept, o.Concurrency-len(o.Moving)+len(results), now) {
			return r.launch(ctx, o, p, p.kept, finish, len(o.Moving)-len(results), now)
		}
		changed, err := r.change(ctx, o, finish)
		if err != nil {
			p.kept = keptPlan{}
			return err
		}
		o = changed
	}
	switch {
	case trouble != nil:
		_, err := r.change(ctx, o, func(o *Operation) { o.Waiting = brief(trouble.Error()) })
		return errors.Join(trouble, err)
	case o.Phase == Cancelling && len(o.Moving) == 0:
		_, err := r.change(ctx, o, func(o *Operation) {
			if len(o.Moving) == 0 {
				o.end(Cancelled, "", now)
			}
		})
		return err
	case o.Phase != Running || len(o.Moving) >= o.Concurrency || now.Before(p.next):
		return nil
	}
	p.next = now.Add(replanEvery)
	return r.launch(ctx, o, p, r.replan(ctx, o, now), func(*Operation) {}, len(o.Moving), now)
}

func (r *Runner) replan(ctx context.Context, o Operation, now time.Time) keptPlan {
	began := time.Now()
	rest, err := r.remaining(ctx, &o, now)
	if err != nil {
		return keptPlan{remainingPlan: remainingPlan{waiting: err.Error(), deferred: o.Planned}}
	}
	return keep(rest, now, time.Since(began))
}

// launch journals a plan's next moves, and keeps the rest. The same write first
// runs finish, after which the plan expects that many moves to be in flight.
func (r *Runner) launch(ctx context.Context, o Operation, p *planning, plan keptPlan, finish func(*Operation), moving int, now time.Time) error {
	p.kept = keptPlan{}
	started := 0
	_, err := r.change(ctx, o, func(current *Operation) {
		finish(current)
		// The plan holds only for the state that it was made from.
		if started = 0; current.Phase == Running && current.Launched == o.Launched && len(current.Moving) == moving {
			current.adopt(plan.remainingPlan, now)
			started = current.Launched - o.Launched
		}
	})
	if err == nil && started > 0 {
		p.kept = plan.after(started)
	}
	return err
}

// remaining fails with what the operation has to wait for.
func (r *Runner) remaining(ctx context.Context, o *Operation, now time.Time) (remainingPlan, error) {
	switch {
	case o.Kind == Return && r.Returns != nil:
		return r.Returns.remaining(ctx, o, now)
	case o.Kind != Drain && o.Kind != Rebalance:
		return remainingPlan{}, fmt.Errorf("the leader's Drover cannot run a %.40s", o.Kind)
	}
	clusters, err := surveyClusters(ctx, r.Surveyor, o.Request)
	if err != nil {
		return remainingPlan{}, err
	}
	return planRemaining(o, clusters, now), nil
}

// follow makes sure that a journalled move runs, or is cancelled, and says how it ended.
func (r *Runner) follow(ctx context.Context, o *Operation, move Move) (result outcome, ended bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	m := r.Custody.Get(move.Namespace).Migration
	known := m != nil && m.Name == move.Migration
	var status migration.Status
	switch {
	case o.Phase == Cancelling && (!known || m.Copying()):
		status, err = r.Migrations.Amend(ctx, move.Migration, migration.Amendment{Action: migration.Cancel})
		if fault.KindOf(err) == fault.Conflict {
			// It has committed. If it started here and is not the namespace's latest, it has ended too.
			if move.Origin.Cluster == o.Subject.Cluster {
				return outcome{moved: true}, !known, nil
			}
			status, err = r.create(ctx, o, move)
		}
	case known:
		status.Migration = *m
	default:
		status, err = r.create(ctx, o, move)
	}
	if err != nil {
		return refused(err)
	}
	result = outcome{moved: status.Phase == migration.Completed, reason: status.Error, attempts: 1}
	if status.Phase == migration.Cancelled {
		result.attempts = maxAttempts // Somebody wanted this namespace left alone.
	}
	return result, status.Phase.Ended(), nil
}

// create returns the move's migration if that exists, also in another cluster.
func (r *Runner) create(ctx context.Context, o *Operation, move Move) (migration.Status, error) {
	return r.Migrations.Create(ctx, migration.Request{
		Name: move.Migration, Namespace: move.Namespace, OriginCluster: move.Origin.Cluster,
		Destination: move.Destination, MaxBytesPerSecond: o.MaxBytesPerSecond, By: o.By,
	})
}

// refused tells a migration that will not start from one whose fate is unknown.
func refused(err error) (result outcome, ended bool, unknown error) {
	result = outcome{reason: err.Error(), attempts: 1}
	if blockers, ok := errors.AsType[migration.Blockers](err); ok {
		if !slices.ContainsFunc(blockers, func(s migration.Blocker) bool { return !s.Passing }) {
			result.attempts = 0
		}
		return result, true, nil
	}
	if slices.Contains([]fault.Kind{fault.Invalid, fault.NotFound, fault.Conflict, fault.Permanent}, fault.KindOf(err)) {
		return result, true, nil
	}
	return result, false, err
}

func (r *Runner) change(ctx context.Context, o Operation, change func(*Operation)) (Operation, error) {
	changed, err := r.Ledger.update(ctx, o.Name, func(s *State) error {
		if current := s.operation(o.Name); current != nil && current.Tag == o.Tag && !current.Phase.Ended() {
			change(current)
		}
		return nil
	})
	if err == nil && changed.Phase.Ended() {
		r.Logger.WithFields(logrus.Fields{"operation": changed.Name, "phase": changed.Phase, "moved": changed.Moved}).Infof("a %s has ended", changed.Kind)
	}
	return changed, err
}
