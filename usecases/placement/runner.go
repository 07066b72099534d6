package placement

import (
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
	// replanEvery is the shortest time between two surveys for one operation,
	// unless a move has just ended. A survey walks every node's disk.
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

	// nextPlan is when each operation may be planned again, by tag.
	nextPlan     map[string]time.Time
	nextRemember time.Time
}

// Run returns when the context ends.
func (r *Runner) Run(ctx context.Context) error {
	r.nextRemember = time.Time{}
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
	nextPlan := map[string]time.Time{}
	for _, o := range state.Operations {
		if !o.Phase.Ended() {
			next, err := r.advance(ctx, o, r.nextPlan[o.Tag], now)
			nextPlan[o.Tag], errs = next, append(errs, err)
		}
	}
	r.nextPlan = nextPlan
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

// advance takes one operation a step on, and returns when to plan it next.
func (r *Runner) advance(ctx context.Context, o Operation, planAt, now time.Time) (time.Time, error) {
	var trouble error
	for _, move := range o.Moving {
		result, ended, err := r.follow(ctx, &o, move)
		if trouble = errors.Join(trouble, err); !ended {
			continue
		}
		if result.moved && o.Kind == Drain {
			if err := r.remember(ctx); err != nil {
				return planAt, err
			}
		}
		if o, err = r.change(ctx, o, func(o *Operation) { o.finishMove(move, result, now) }); err != nil {
			return planAt, err
		}
		planAt = now
	}
	switch {
	case trouble != nil:
		_, err := r.change(ctx, o, func(o *Operation) { o.Waiting = brief(trouble.Error()) })
		return planAt, errors.Join(trouble, err)
	case o.Phase == Cancelling && len(o.Moving) == 0:
		_, err := r.change(ctx, o, func(o *Operation) {
			if len(o.Moving) == 0 {
				o.end(Cancelled, "", now)
			}
		})
		return planAt, err
	case o.Phase != Running || len(o.Moving) >= o.Concurrency || now.Before(planAt):
		return planAt, nil
	}
	return now.Add(replanEvery), r.replan(ctx, o, now)
}

func (r *Runner) replan(ctx context.Context, o Operation, now time.Time) error {
	rest, err := r.remaining(ctx, &o, now)
	if err != nil {
		rest = remainingPlan{waiting: err.Error(), deferred: o.Planned}
	}
	_, err = r.change(ctx, o, func(current *Operation) {
		// The plan holds only for the state that it was made from.
		if current.Phase == Running && current.Launched == o.Launched && len(current.Moving) == len(o.Moving) {
			current.adopt(rest, now)
		}
	})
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
		Destination: move.Destination, MaxBytesPerSecond: o.MaxBytesPerSecond,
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
