package event

import (
	"context"
	"time"
)

// Wait returns when the channel is closed or the limit has passed. Its error is
// the cause of the context's end. A nil channel waits for the limit alone.
func Wait(ctx context.Context, next <-chan struct{}, limit time.Duration) error {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-next:
	case <-timer.C:
	}
	return context.Cause(ctx)
}

// Poll waits for a condition that nothing announces. It looks again after a
// tenth of the time waited so far, so it is late by at most that much.
func Poll(ctx context.Context, done func() bool) error {
	const soonest, latest = 200 * time.Microsecond, 100 * time.Millisecond
	for start := time.Now(); !done(); {
		if err := Wait(ctx, nil, min(max(time.Since(start)/10, soonest), latest)); err != nil {
			return err
		}
	}
	return nil
}
