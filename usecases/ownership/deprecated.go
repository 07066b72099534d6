package ownership

import "context"

// Vouch is RenewLease.
//
// Deprecated: Use RenewLease.
func (f *Follower) Vouch(ctx context.Context) error { return f.RenewLease(ctx) }
