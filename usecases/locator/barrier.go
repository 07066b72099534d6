package locator

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// barrierSpacing bounds the Raft entries that lookups cost a cluster.
const barrierSpacing = 50 * time.Millisecond

// sharedBarrier lets one barrier stand for all who asked before it began.
type sharedBarrier struct {
	barrier func(context.Context) error
	pace    *rate.Limiter
	// turn holds the start of the last barrier that succeeded. Whoever has taken
	// it out may run the next.
	turn chan time.Time
}

func newSharedBarrier(barrier func(context.Context) error) sharedBarrier {
	b := sharedBarrier{barrier: barrier, pace: rate.NewLimiter(rate.Every(barrierSpacing), 1), turn: make(chan time.Time, 1)}
	b.turn <- time.Time{}
	return b
}

func (b sharedBarrier) pass(ctx context.Context) error {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var last time.Time
	select {
	case last = <-b.turn:
		defer func() { b.turn <- last }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if last.After(asked) {
		return nil
	}
	if err := b.pace.Wait(ctx); err != nil {
		return err
	}
	began := time.Now()
	if err := b.barrier(ctx); err != nil {
		return err
	}
	last = began
	return nil
}
