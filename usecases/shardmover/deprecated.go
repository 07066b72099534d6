package shardmover

import "context"

// Deprecated: Use [Sink].
type Depot = Sink

// Deprecated: Use [Authorizer].
type Mandate = Authorizer

// Deprecated: Use [JobConfig].
type Terms = JobConfig

// Deprecated: Use [CopyPosition].
type Mark = CopyPosition

// Deprecated: Use [LogRange].
type Stretch = LogRange

// Deprecated: Use [Sender.WritesAfterFence].
func (s *Sender) Strayed(ctx context.Context, uid string) ([]string, error) {
	return s.WritesAfterFence(ctx, uid)
}
