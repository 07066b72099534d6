package leadership

import (
	"context"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/droverdb/drover/entities/fault"
)

// Verify is Check with a quorum's word for it. A leader applies each write before
// it acknowledges it, so what it reads afterwards is current.
func (t *Tracker) Verify(ctx context.Context) error {
	ctx, err := t.Bind(ctx)
	if err != nil {
		return err
	}
	t.mu.Lock()
	r := t.raft
	t.mu.Unlock()
	verify := r.VerifyLeader
	if slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.Suffrage != raft.Voter }) {
		// VerifyLeader counts the heartbeats of members that have no vote, so it takes a write.
		verify = func() raft.Future { return r.Barrier(0) }
	}
	// Raft ends the wait: a leader that hears from no quorum steps down.
	if err := verify().Error(); err != nil {
		return fault.NotLeader.Errorf("this node no longer leads its cluster: %w", err)
	}
	return t.Check(ctx)
}
