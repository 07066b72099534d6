package namespacesnapshot

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 3 * time.Second
	// maxReasonBytes bounds an error that is journalled or shown.
	maxReasonBytes = 4096
)

// errOvertaken ends a step whose record has gone on to another phase.
var errOvertaken = errors.New("the phase has changed")

// runner has the work of one kind that runs on this node, by UID.
type runner struct {
	mu      sync.Mutex
	running map[string]*activity
	ended   event.Signal
}

// steps is one kind of work.
type steps struct {
	// due lists the work that falls to this node, and phase returns "" for any other.
	due   func() []string
	phase func(uid string) snapshot.Phase
	// step does a phase, and records the next.
	step func(ctx context.Context, uid string, phase snapshot.Phase, a *activity) error
	// fail starts to undo the work, if it is still in that phase.
	fail func(ctx context.Context, uid string, phase snapshot.Phase, reason string, a *activity) error
}

func (r *runner) get(uid string) *activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running[uid]
}

func (r *runner) set(uid string, a *activity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running == nil {
		r.running = map[string]*activity{}
	}
	if r.running[uid] = a; a == nil {
		delete(r.running, uid)
		r.ended.Fire()
	}
}

// run keeps a goroutine on each piece of work until the context ends, and then waits for them.
func (n *node) run(ctx context.Context, r *runner, s steps) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		changed, ended := n.Journal.Changed(), r.ended.Next()
		for _, uid := range s.due() {
			if r.get(uid) != nil {
				continue
			}
			a := &activity{nodeRate: n.rate}
			r.set(uid, a)
			running.Go(func() {
				defer r.set(uid, nil)
				for phase := s.phase(uid); phase != "" && ctx.Err() == nil; phase = s.phase(uid) {
					n.pursue(ctx, s, uid, phase, a)
				}
			})
		}
		select {
		case <-changed:
		case <-ended:
		case <-ctx.Done():
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
}

// pursue repeats a step until the record has left its phase.
func (n *node) pursue(ctx context.Context, s steps, uid string, phase snapshot.Phase, a *activity) {
	ctx, leave := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer leave(nil)
	watching.Go(func() {
		for next := n.Journal.Changed(); s.phase(uid) == phase; next = n.Journal.Changed() {
			if event.Wait(ctx, next, maxBackoff) != nil {
				return
			}
		}
		leave(errOvertaken)
	})
	a.begin()
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := fault.Contain(func() error { return s.step(ctx, uid, phase, a) })
		if ctx.Err() != nil || s.phase(uid) != phase {
			return
		}
		if reason := n.reasonToFail(phase, err, a); reason != "" {
			if err = s.fail(ctx, uid, phase, reason, a); s.phase(uid) != phase {
				return
			}
		}
		if err != nil && a.note(migration.Retrying, bounded(err)) {
			entry := n.Logger.WithField("uid", uid).WithField("phase", phase).WithError(err)
			if contained, ok := errors.AsType[*fault.Panic](err); ok {
				entry = entry.WithField("stack", contained.Stack)
			}
			entry.Warn("a step of a snapshot or a restore did not finish")
		}
		if event.Wait(ctx, nil, backoff) != nil {
			return
		}
	}
}

// reasonToFail returns "" if the step is to be tried again. The last steps are never given up.
func (n *node) reasonToFail(phase snapshot.Phase, err error, a *activity) string {
	switch kind := fault.KindOf(err); {
	case err == nil || phase == snapshot.Opening || phase == snapshot.Undoing:
		return ""
	case kind == fault.Permanent || kind == fault.Invalid || kind == fault.NotFound:
		return bounded(err)
	case a.idle() > n.Limits.Stall:
		return bounded(fmt.Errorf("no progress for %s, last because: %w", n.Limits.Stall, err))
	}
	return ""
}

func bounded(err error) string { return fmt.Sprintf("%.*s", maxReasonBytes, err) }

// takeSlot waits until few enough others are in the phase on this node.
func (n *node) takeSlot(ctx context.Context, phase snapshot.Phase, a *activity) (release func(), err error) {
	slots := n.slots[phase]
	if !slots.TryAcquire(1) {
		a.note(migration.Queued, fmt.Sprintf("node %s is busy with %d others, which is DROVER_MAX_MIGRATIONS", n.Self, n.Limits.Running))
		queued := time.Now()
		if err := slots.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		a.excuse(time.Since(queued))
	}
	return func() { slots.Release(1) }, nil
}

// undo starts to take work back. Without a reason, it is a cancel.
func undo(w *snapshot.Work, reason string) { w.Phase, w.Error = snapshot.Undoing, reason }

// undone ends work that has been taken back.
func undone(w *snapshot.Work) {
	if w.Phase, w.EndedAt = snapshot.Failed, time.Now(); w.Error == "" {
		w.Phase = snapshot.Cancelled
	}
}
