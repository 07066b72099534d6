// Package fanout asks several clusters or nodes the same thing at once.
package fanout

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fault"
)

// maxInFlight bounds the calls that one fan-out has running.
const maxInFlight = 128

// Reply is what one cluster or node said, or why it said nothing.
type Reply[K, T any] struct {
	From  K
	Value T
	Err   error
}

// Ask waits for everybody, and returns the replies in the order asked. Each gets
// the same time, or with a limit of 0 as long as ctx allows. A panic is an error.
func Ask[K, T any](ctx context.Context, whom []K, limit time.Duration, ask func(context.Context, K) (T, error)) []Reply[K, T] {
	replies := make([]Reply[K, T], len(whom))
	var group errgroup.Group
	group.SetLimit(maxInFlight)
	for i, from := range whom {
		group.Go(func() error {
			ctx, cancel := ctx, func() {}
			if limit != 0 {
				ctx, cancel = context.WithTimeout(ctx, limit)
			}
			defer cancel()
			reply := &replies[i]
			reply.From = from
			reply.Err = fault.Contain(func() (err error) {
				reply.Value, err = ask(ctx, from)
				return err
			})
			return nil
		})
	}
	_ = group.Wait() // Errors are in the replies.
	return replies
}
