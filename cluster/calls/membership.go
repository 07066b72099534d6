package calls

import (
	"context"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/membership"
)

// Membership has the server answer with the leader and the member, and gives the
// service and the leader their ways to other nodes.
func (w Wire) Membership(service *membership.Service, leader *membership.Leader, member *membership.Member) {
	service.AskLeader = declare(w, toLeader, "membership.remove", defaultBytes, anyCaller(leader.Remove))
	state := declare(w, toNode, "membership.state", listBytes, noRequest(member.State))
	leave := declare(w, toNode, "membership.leave", questionBytes, noRequest(func(ctx context.Context) (none, error) { return none{}, member.Leave(ctx) }))
	leader.AskMember = func(ctx context.Context, node fleet.Place) (membership.State, error) { return state(ctx, node, none{}) }
	leader.TellToLeave = func(ctx context.Context, node fleet.Place) error {
		_, err := leave(ctx, node, none{})
		return err
	}
}
