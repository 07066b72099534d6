package placement

import (
	"context"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/hostversion"
)

// takeoverTurn is how long each newer node leaves to those before it by name,
// which may have no vote. It is also the rest between two looks at the cluster.
const takeoverTurn = 5 * time.Second

// Takeover has an upgraded node lead a cluster in which an operation needs it.
//
// The release on Weaviate v1.39.0 refuses, as the leader, every move between
// versions. The last node to be upgraded could then never be drained if it led,
// and stopping it is the only way that the host has to make it step down.
type Takeover struct {
	Self     fleet.Place
	Ledger   *LocalCluster
	Surveyor Surveyor
	// Upgraded reports, without asking anybody, whether every node runs this Drover.
	Upgraded func() bool
	IsLeader func() bool
	// Lead has this node stand for election.
	Lead func(context.Context) error
	// Changed returns a channel that is closed at the journal's next change.
	Changed func() <-chan struct{}
	Logger  logrus.FieldLogger

	nextLook time.Time
	// turns counts the looks in a row that found a need.
	turns int
}

// Run returns when the context ends. Run it on every node.
func (t *Takeover) Run(ctx context.Context) error {
	for {
		changed := t.Changed()
		if err := t.pass(ctx, time.Now()); err != nil && ctx.Err() == nil {
			t.Logger.WithError(err).Warn("could not take over from a leader that cannot move namespaces to upgraded nodes")
		}
		if err := event.Wait(ctx, changed, passEvery); err != nil {
			return err
		}
	}
}

func (t *Takeover) pass(ctx context.Context, now time.Time) error {
	running := slices.DeleteFunc(slices.Clone(t.Ledger.state().Operations), func(o Operation) bool { return o.Phase != Running })
	if len(running) == 0 || t.IsLeader() || t.Upgraded() {
		t.nextLook, t.turns = time.Time{}, 0
		return nil
	}
	if now.Before(t.nextLook) {
		return nil
	}
	t.nextLook = now.Add(takeoverTurn)
	cluster, err := t.Surveyor.Survey(ctx, t.Self.Cluster)
	if err != nil {
		return err
	}
	rank := slices.Index(successors(cluster, running), t.Self.Node)
	if rank < 0 {
		t.turns = 0
		return nil
	}
	if t.turns++; t.turns <= rank {
		return nil
	}
	t.Logger.WithField("leader", cluster.Leader).Info("the leader cannot move namespaces to upgraded nodes, so this node stands for election")
	return t.Lead(ctx)
}

// successors names the nodes with a newer Weaviate than the leader's, if an operation may move namespaces to one.
func successors(cluster survey.Cluster, running []Operation) (newer []string) {
	leader := slices.IndexFunc(cluster.Nodes, func(n survey.Node) bool { return n.Name == cluster.Leader })
	needed := false
	for _, node := range cluster.Nodes {
		if leader < 0 || !hostversion.IsUpgrade(cluster.Nodes[leader].HostVersion, node.HostVersion) {
			continue
		}
		newer = append(newer, node.Name)
		needed = needed || node.Open() && slices.ContainsFunc(running, func(o Operation) bool {
			return covers(o.target(), fleet.Place{Cluster: cluster.Name, Node: node.Name})
		})
	}
	if !needed {
		return nil
	}
	return newer
}
