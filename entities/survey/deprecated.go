package survey

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/fanout"
)

// Deprecated: Use fanout.Reply.
type Reply[K, T any] = fanout.Reply[K, T]

// Deprecated: Use fanout.Ask.
func Canvass[K, T any](ctx context.Context, whom []K, limit time.Duration, ask func(context.Context, K) (T, error)) []fanout.Reply[K, T] {
	return fanout.Ask(ctx, whom, limit, ask)
}
