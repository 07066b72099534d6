package shardmover

import (
	"context"
	"errors"
	"sync"

	"github.com/droverdb/drover/entities/fault"
)

var errPreempted = errors.New("a later call has taken over")

// latestLock lets one call at a time work on something, and the latest call wins:
// it cancels the one before, whose caller may be cut off without either side
// knowing, and waits for it to leave.
type latestLock struct {
	working sync.Mutex

	mu     sync.Mutex
	cancel context.CancelCauseFunc
	closed bool
}

func (l *latestLock) acquire(ctx context.Context) (_ context.Context, done func(), err error) {
	// A call that its own caller has abandoned must not stop a live one.
	if err := context.Cause(ctx); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	l.mu.Lock()
	if l.closed {
		cancel(fault.Conflict.Errorf("the migration has ended on this node"))
	} else {
		l.preempt(cancel)
	}
	l.mu.Unlock()

	l.working.Lock()
	if err := context.Cause(ctx); err != nil {
		l.working.Unlock()
		cancel(nil)
		return nil, nil, err
	}
	return ctx, func() {
		cancel(nil)
		l.working.Unlock()
	}, nil
}

// close stops the present call, runs last, and refuses every later call.
func (l *latestLock) close(last func()) {
	l.mu.Lock()
	l.closed = true
	l.preempt(nil)
	l.mu.Unlock()

	l.working.Lock()
	defer l.working.Unlock()
	last()
}

func (l *latestLock) preempt(next context.CancelCauseFunc) {
	if l.cancel != nil {
		l.cancel(errPreempted)
	}
	l.cancel = next
}
