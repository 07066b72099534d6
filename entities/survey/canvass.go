package survey

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fault"
)

// askedAtOnce bounds the calls that one canvass has in flight.
const askedAtOnce = 32

// Reply is what one cluster or node said, or why it said nothing.
type Reply[K, T any] struct {
	From  K
	Value T
	Err   error
}

// Canvass asks everybody side by side, gives each the same time, and returns
// the replies in the order asked.
func Canvass[K, T any](ctx context.Context, whom []K, limit time.Duration, ask func(context.Context, K) (T, error)) []Reply[K, T] {
	replies := make([]Reply[K, T], len(whom))
	var group errgroup.Group
	group.SetLimit(askedAtOnce)
	for i, from := range whom {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, limit)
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
