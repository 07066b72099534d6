package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
)

// TakeLeadership has this node stand for election now, and returns once it leads.
// It is for work that the present leader's Drover cannot do.
//
// A leader that stops hands over by sending Raft's TimeoutNow to a follower. This
// node sends that to itself. The vote is an ordinary one, so a node whose log is
// behind loses it, and the call may be repeated.
func (h *Host) TakeLeadership(ctx context.Context) error {
	r := h.raft.Load()
	if r == nil {
		return fault.Unavailable.Errorf("node %s is still starting", h.Node())
	}
	servers := r.GetConfiguration().Configuration().Servers
	i := slices.IndexFunc(servers, func(s raft.Server) bool { return string(s.ID) == h.Node() && s.Suffrage == raft.Voter })
	if i < 0 {
		return fault.Conflict.Errorf("node %s does not vote in Raft, so it cannot lead", h.Node())
	}
	if r.State() == raft.Follower {
		// This proves that there is a quorum, and brings the log up to date.
		if err := h.Barrier(ctx); err != nil {
			return fmt.Errorf("catch up before an election: %w", err)
		}
		request := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(servers[i].ID)}}
		if err := (*storeTransport.in(h.store)).TimeoutNow(servers[i].ID, servers[i].Address, &request, &raft.TimeoutNowResponse{}); err != nil {
			return fault.Unavailable.Errorf("start an election on node %s: %w", h.Node(), err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, raftWaitLimit)
	defer cancel()
	decided := func() bool { return h.IsLeader() || r.State() == raft.Follower && h.Leader() != "" }
	if event.Poll(ctx, decided) != nil || !h.IsLeader() {
		return fault.Unavailable.Errorf("node %s stood for election, and did not win", h.Node())
	}
	return nil
}
