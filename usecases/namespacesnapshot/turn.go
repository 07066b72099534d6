package namespacesnapshot

import (
	"context"
	"errors"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/internal/copyengine"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

const (
	// turnWaitLimit bounds the wait for a turn, which may come after another fence and a removal.
	turnWaitLimit = 30 * time.Second
	// staleAfter is how long a wait for a turn may take before its writes get a round of their own.
	staleAfter = 50 * time.Millisecond
)

// errPauseRanOut means that requests were held for the whole budget, and no moment was fixed.
var errPauseRanOut = errors.New("the pause budget ran out")

// turn keeps the leader's removals out of a snapshot's pause, or with 0 lets them go on: see package turns.
func (n *node) turn(ctx context.Context, from fleet.Place, p snapshot.Pause) (none, error) {
	ctx, err := n.Raft.Lead(ctx)
	if err != nil {
		return none{}, err
	}
	if from.Cluster != n.Self.Cluster || fleet.CheckName("uid", p.UID) != nil {
		return none{}, fault.Invalid.Errorf("node %s gives turns only to its own cluster's snapshots", n.Self)
	}
	if p.For <= 0 {
		n.Turns.EndFence(p.UID)
		return none{}, nil
	}
	recent, err := n.Turns.BeginFence(ctx, p.UID, p.For)
	if recent {
		askAll(ctx, n.Peers.Reach, n.members(), greetLimit, n.Raft.Announce())
	}
	return none{}, err
}

// takeTurn returns once the cluster applies no removal, and the images are fresh.
// A turn only saves time, so the pause goes ahead without one that is refused.
func (n *node) takeTurn(ctx context.Context, engine *copyengine.Engine) (end func(), err error) {
	leader, began := leadersOf([]string{n.Self.Cluster}), time.Now()
	// Followers catch up, the images do, and then the pause stands.
	askAll(ctx, n.calls.Turn, leader, turnWaitLimit, snapshot.Pause{UID: engine.Job.UID, For: greetLimit + 2*n.Limits.PauseBudget})
	if time.Since(began) >= staleAfter {
		_, err = engine.Converge(ctx)
	}
	return func() {
		askAll(context.WithoutCancel(ctx), n.calls.Turn, leader, greetLimit, snapshot.Pause{UID: engine.Job.UID}) // Otherwise it runs out.
	}, err
}

// clients are those of a namespace, on the nodes that would hold their requests.
type clients struct {
	node      *node
	namespace string
	up        []fleet.Place
}

// Oldest passes over a node that is silent, as the pause does.
func (c clients) Oldest(ctx context.Context, watch, turn time.Duration) (node string, oldest gate.Running, _ error) {
	query := namespacemigration.RunningQuery{Namespace: c.namespace, Watch: watch, Turn: turn}
	for _, r := range askAll(ctx, c.node.Peers.Running, c.up, greetLimit+watch, query) {
		if r.Value.Age > oldest.Age {
			node, oldest = r.From.Node, r.Value
		}
	}
	return node, oldest, context.Cause(ctx)
}

func (clients) Awaiting(string) {}
