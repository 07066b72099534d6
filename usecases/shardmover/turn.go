package shardmover

import (
	"context"
	"errors"
	"sync"

	"github.com/droverdb/drover/entities/fault"
)

var errOvertaken = errors.New("a later call has taken over")

// turn lets one call at a time work on something, and the latest call wins: it
// cancels the one before, whose caller may be cut off without either side
// knowing, and waits for it to leave.
type turn struct {
	working sync.Mutex

	mu     sync.Mutex
	cancel context.CancelCauseFunc
	ended  bool
}

func (t *turn) take(ctx context.Context) (_ context.Context, done func(), err error) {
	// A call that its own caller has abandoned must not stop a live one.
	if err := context.Cause(ctx); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	t.mu.Lock()
	if t.ended {
		cancel(fault.Conflict.Errorf("the migration has ended on this node"))
	} else {
		t.overtake(cancel)
	}
	t.mu.Unlock()

	t.working.Lock()
	if err := context.Cause(ctx); err != nil {
		t.working.Unlock()
		cancel(nil)
		return nil, nil, err
	}
	return ctx, func() {
		cancel(nil)
		t.working.Unlock()
	}, nil
}

// end stops the present call, runs last, and refuses every later call.
func (t *turn) end(last func()) {
	t.mu.Lock()
	t.ended = true
	t.overtake(nil)
	t.mu.Unlock()

	t.working.Lock()
	defer t.working.Unlock()
	last()
}

func (t *turn) overtake(next context.CancelCauseFunc) {
	if t.cancel != nil {
		t.cancel(errOvertaken)
	}
	t.cancel = next
}
