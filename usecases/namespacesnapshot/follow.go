package namespacesnapshot

import (
	"context"
	"errors"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

// follow returns a node's local snapshot once that has ended, or one with no UID
// if there is none. Until then it shows look how it goes.
func (n *node) follow(ctx context.Context, at fleet.Place, name string, look func(located) error) (s located, err error) {
	pollErr := event.Poll(ctx, func() bool {
		reply := askAll(ctx, n.listAt, []fleet.Place{at}, askLimit, name)[0]
		found := merge([]listed{{at, reply.Value}}, nil)
		if s, err = (located{}), reply.Err; len(found) == 0 {
			return true
		}
		if s = found[0]; err == nil && !s.Phase.Ended() {
			err = look(s)
		}
		return err != nil || s.Phase.Ended()
	})
	return s, errors.Join(pollErr, err)
}

// takeAndWait returns a local snapshot that has ended. The request has a name, so this is safe to repeat.
func (n *node) takeAndWait(ctx context.Context, at fleet.Place, taking snapshot.Taking, look func(located) error) (located, error) {
	if s, err := n.follow(ctx, at, taking.Request.Name, look); err != nil || s.UID != "" {
		return s, err
	}
	taken, err := n.calls.Take(ctx, at, taking)
	if err == nil {
		err = blocked(taken.Plan.Blockers)
	}
	if err != nil {
		return located{}, err
	}
	return n.follow(ctx, at, taking.Request.Name, look)
}
