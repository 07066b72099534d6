package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/internal/copyengine"
	"github.com/droverdb/drover/usecases/shardmover"
)

const (
	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 3 * time.Second
	// lookEvery is how soon a step notices that its namespace is being deleted.
	lookEvery = 100 * time.Millisecond
	// maxReasonBytes bounds an error that is journalled or shown.
	maxReasonBytes = 4096
)

var (
	errSuperseded = fault.Conflict.Errorf("a later controller drives this migration")
	// errRedirected ends a step because the record now asks for another one.
	errRedirected = errors.New("the migration was changed")
	errDeleted    = errors.New("the namespace was deleted during the move")
	// errOpened means that an operator has opened the destination.
	errOpened = errors.New("the destination has opened")
)

// waiting is a step that cannot go on yet, through no fault of the move. It
// does not count towards the stall limit.
type waiting struct {
	migration.Condition
}

func (w *waiting) Error() string { return w.Message }

func waitFor(kind migration.ConditionType, format string, args ...any) error {
	return &waiting{migration.Condition{Type: kind, Message: fmt.Sprintf(format, args...)}}
}

// driver takes one migration from wherever it is to its end.
type driver struct {
	*Controller
	namespace, uid string
	logger         logrus.FieldLogger
	// run is 0 until this driver has taken over.
	run uint64

	ending ending
	engine copyengine.Engine
	sink   sink
	// armed is the whole round after which the copy was armed, or nil.
	armed         *copyengine.Round
	armedPolicy   fleet.Policy
	armedSchedule fleet.Schedule
	turn          turn

	backoff time.Duration
	// furthest is the most that the move had copied.
	furthest int64
	// checked is when the request passed preflight, if that was on this node.
	checked time.Time
	// fenced is when this driver's last fence took effect, and opened when it saw
	// the destination open.
	fenced, opened time.Time
	// pause is the time between them, once it is known.
	pause time.Duration

	live liveStatus
}

func newDriver(c *Controller, m *migration.Migration) *driver {
	d := &driver{
		Controller: c, namespace: m.Namespace, uid: m.UID, ending: endingOf(m),
		logger: c.Logger.WithFields(logrus.Fields{"migration": m.Name, "namespace": m.Namespace}),
	}
	d.engine = copyengine.Engine{
		Source: source{c.Cluster, m}, Observer: &d.live, Job: shardmover.Job{UID: m.UID, Namespace: m.Namespace},
		PauseBudget: c.Limits.PauseBudget, StallLimit: c.Limits.Stall, Advanced: time.Now(),
	}
	return d
}

// beginRun starts on a migration whose run number is this driver's.
func (d *driver) beginRun(m *migration.Migration) {
	d.run, d.armed, d.sink = m.Run, nil, d.ending.sink(d, m)
	d.engine.Run, d.engine.Sink = d.run, d.sink
}

// current returns the migration as journalled, or nil once it has been replaced.
func (d *driver) current() *migration.Migration {
	if r, _ := d.Journal.Records.Get(d.namespace); r.Migration != nil && r.Migration.UID == d.uid {
		return r.Migration
	}
	return nil
}

func (d *driver) drive(ctx context.Context) {
	defer d.Turns.EndFence(d.uid)
	for m := d.current(); m.Active() && ctx.Err() == nil; m = d.current() {
		err := fault.Contain(func() error { return d.interruptibly(ctx, m) })
		d.endTurn(ctx, err)
		if err != nil {
			d.live.stopped()
		}
		if err == nil || errors.Is(err, errRedirected) {
			d.backoff = 0
			d.live.setCondition(nil)
			continue
		}
		if ctx.Err() == nil {
			d.checked = time.Time{} // Whatever went wrong, it is worth looking again.
			d.recover(ctx, m, err)
		}
	}
}

// interruptibly runs one step, and ends it early if an operator changes what
// the migration is to do or where it may go, or the namespace is deleted under it.
func (d *driver) interruptibly(ctx context.Context, m *migration.Migration) error {
	// Nothing interrupts the takeover: without it, no interruption can be recorded.
	if d.run == 0 || m.Run != d.run {
		return d.takeOver(ctx)
	}
	stepCtx, interrupt := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer interrupt(nil)
	watching.Go(func() {
		for next := d.Journal.Changed(); ; next = d.Journal.Changed() {
			if cause := d.interruption(m); cause != nil {
				interrupt(cause)
			}
			if event.Wait(stepCtx, next, lookEvery) != nil {
				return
			}
		}
	})
	err := d.step(stepCtx, m)
	if cause := d.interruption(m); err != nil && cause != nil {
		return cause
	}
	return err
}

func (d *driver) interruption(began *migration.Migration) error {
	now := d.current()
	switch {
	case now == nil || (now.Undo == nil) != (began.Undo == nil) || now.Settled != began.Settled || len(now.DownNodes) != len(began.DownNodes):
		return errRedirected
	case now.Copying() && !d.Catalogs.State(d.namespace).Live():
		return errDeleted
	}
	// One read, since a commit takes the policy out of the record.
	if r, _ := d.Journal.Records.Get(d.namespace); r.Migration.Copying() && r.Migration.UID == d.uid {
		return checkAllowed(r, r.Migration)
	}
	return nil
}

func (d *driver) step(ctx context.Context, m *migration.Migration) error {
	if m.Undo != nil {
		return d.undo(ctx, m)
	}
	switch m.Phase {
	case migration.Pending:
		return d.takeSlot(ctx, m)
	case migration.Preparing:
		return d.prepare(ctx, m)
	case migration.Migrating, migration.Ready:
		return d.migrate(ctx)
	case migration.Cutover:
		return d.liftFence(ctx)
	case migration.DestinationFinalize:
		return d.ending.finalize(ctx, d, m)
	case migration.OriginCleanup:
		return d.cleanUp(ctx, m)
	case migration.Completed, migration.Cancelled, migration.Failed:
	}
	return fmt.Errorf("this version of Drover has no step for phase %q", m.Phase)
}

// takeOver shuts out every earlier controller. An undecided cutover is aborted,
// because only its own controller knew how far it had come.
func (d *driver) takeOver(ctx context.Context) error {
	r, err := d.update(ctx, d.namespace, func(r *custody.Record) error {
		m := r.Migration
		if !m.Active() || m.UID != d.uid {
			return errRedirected
		}
		m.Run++
		if m.Phase == migration.Cutover {
			return m.Enter(migration.Migrating, time.Now())
		}
		return nil
	})
	if err == nil {
		d.beginRun(r.Migration)
	}
	return err
}

// record is the one way in which a driver writes its migration.
func (d *driver) record(ctx context.Context, change func(*custody.Record, *migration.Migration) error) (*migration.Migration, error) {
	var before migration.Phase
	r, err := d.update(ctx, d.namespace, func(r *custody.Record) error {
		if m := r.Migration; m == nil || m.UID != d.uid || m.Run != d.run {
			return errSuperseded
		}
		before = r.Migration.Phase
		return change(r, r.Migration)
	})
	if err != nil {
		return nil, err
	}
	if m := r.Migration; m.Phase != before {
		d.observer.Entered(m.Phase)
		d.logger.WithField("phase", m.Phase).Info("migration entered a phase")
	}
	return r.Migration, nil
}

// enter records the next phase, unless the move is being undone meanwhile.
func (d *driver) enter(ctx context.Context, phase migration.Phase) error {
	_, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
		if m.Undo != nil {
			return errRedirected
		}
		return m.Enter(phase, time.Now())
	})
	return err
}

// end records the last phase, and who has yet to hear of it.
func end(r *custody.Record, m *migration.Migration, outcome migration.Phase) error {
	if err := m.Enter(outcome, time.Now()); err != nil {
		return err
	}
	if endingOf(m).missed(m) {
		r.KeepUnannounced(*m)
	}
	return nil
}

func (d *driver) takeBack(ctx context.Context, outcome migration.Phase, reason string) error {
	progress := d.live.lastProgress()
	_, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
		m.Progress = progress
		return m.TakeBack(outcome, fmt.Sprintf("%.*s", maxReasonBytes, reason), time.Now())
	})
	return err
}

// recover decides what a step's error means: wait, try again, or give up.
func (d *driver) recover(ctx context.Context, m *migration.Migration, err error) {
	if verdict := d.verdict(ctx, m, err); verdict != nil {
		if err = verdict(); err == nil {
			return
		}
	}
	condition := migration.Condition{Type: migration.Retrying, Message: fmt.Sprintf("%.*s", maxReasonBytes, err)}
	if w, ok := errors.AsType[*waiting](err); ok {
		condition, d.engine.Advanced = w.Condition, time.Now()
	} else {
		d.observer.StepFailed(m.Phase, err)
	}
	if d.live.setCondition(&condition) && condition.Type != migration.Queued {
		entry := d.logger.WithField("phase", m.Phase).WithError(err)
		if contained, ok := errors.AsType[*fault.Panic](err); ok {
			entry = entry.WithField("stack", contained.Stack)
		}
		entry.Warn("a step of the migration did not finish")
	}
	d.rest(ctx, condition.Type)
}

// verdict returns the write that an error calls for, or nil to try again.
// After the commit there is no giving up.
func (d *driver) verdict(ctx context.Context, m *migration.Migration, err error) func() error {
	if errors.Is(err, errOpened) {
		return func() error { return d.yield(ctx) }
	}
	if _, isWaiting := errors.AsType[*waiting](err); isWaiting || !d.current().Copying() {
		return nil
	}
	outcome, reason := migration.Failed, err.Error()
	switch kind := fault.KindOf(err); {
	case errors.Is(err, errDeleted):
		outcome = migration.Cancelled
	case kind == fault.Permanent || kind == fault.Invalid:
	case d.stalled(ctx, m):
		reason = fmt.Sprintf("no progress for %s, last because: %v", d.Limits.Stall, err)
	default:
		return nil
	}
	d.observer.StepFailed(m.Phase, err)
	return func() error { return d.takeBack(ctx, outcome, reason) }
}

func (d *driver) stalled(ctx context.Context, m *migration.Migration) bool {
	progress := d.progress(ctx, m)
	if copied := progress.BytesDone + progress.ShardsDone; copied > d.furthest {
		d.furthest, d.engine.Advanced = copied, time.Now()
	}
	return time.Since(d.engine.Advanced) > d.Limits.Stall
}

// rest waits before the next try. An operator's change ends it early, and so
// does any change of the journal for a migration in the queue.
func (d *driver) rest(ctx context.Context, why migration.ConditionType) {
	d.backoff = min(max(2*d.backoff, firstBackoff), maxBackoff)
	began := d.current()
	for until := time.Now().Add(d.backoff); began != nil && time.Now().Before(until); {
		next := d.Journal.Changed()
		if errors.Is(d.interruption(began), errRedirected) || why == migration.Queued && d.ahead(began) < d.Limits.Running {
			return
		}
		if event.Wait(ctx, next, time.Until(until)) != nil {
			return
		}
	}
}
