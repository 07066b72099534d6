package harness

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Patience bounds every wait whose context has no deadline of its own.
const Patience = 3 * time.Minute

// Await calls check until it returns nil, or an error wrapped by GiveUp. If time
// runs out, the error says what was waited for and what was last seen.
func Await(ctx context.Context, what string, check func() error) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, Patience)
		defer cancel()
	}
	var last error
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return fmt.Errorf("waiting for %s: %w", what, final.error)
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last seen: %w", what, ctx.Err(), last)
		case <-time.After(pause):
		}
	}
}

type finalError struct{ error }

// GiveUp marks an error after which Await need not look again.
func GiveUp(err error) error { return finalError{err} }
