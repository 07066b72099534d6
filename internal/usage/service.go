package usage

import (
	"context"
	"errors"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

const (
	// askLimit is how long a node has to answer from memory.
	askLimit = 5 * time.Second
	// catchUpLimit is how long a node waits to be current. Without a quorum it
	// goes on with what it has.
	catchUpLimit = 2 * time.Second
)

// Registry is this node's view of its cluster's journal.
type Registry interface {
	// Get returns the zero record if there is none.
	Get(namespace string) custody.Record
	// Trusted("") says whether the node has read the journal since it started.
	Trusted(namespace string) bool
	Unfinished() []custody.Record
	// PointedTo names the clusters that namespaces have gone to from this one.
	PointedTo() []string
}

// Node answers for this node.
type Node struct {
	Self     fleet.Place
	Counter  *Counter
	Registry Registry
	// Nodes returns the members of this cluster, up or not, and Clusters those that this node lists.
	Nodes, Clusters func() []string
	// Barrier returns once this node has applied all that is committed.
	Barrier func(context.Context) error
	Share   func(ctx context.Context, namespace string) (Share, error)
}

// Calls reach the methods of another Node. For a place without a node, any of
// the cluster's answers. One that is too old gives errors.ErrUnsupported.
type Calls struct {
	Members    func(context.Context, fleet.Place) ([]string, error)
	Count      func(context.Context, fleet.Place, string) (Share, error)
	Uses       func(context.Context, fleet.Place, string) ([]Entry, error)
	Dependence func(context.Context, fleet.Place, Question) (Dependence, error)
}

// Service answers for every cluster.
type Service struct {
	Node  *Node
	Calls Calls
}

// Members answers Calls.Members.
func (n *Node) Members(context.Context) ([]string, error) { return n.Nodes(), n.checkReady() }

func (n *Node) checkReady() error {
	if !n.Registry.Trusted("") || len(n.Nodes()) == 0 {
		return fault.Unavailable.Errorf("node %s is still starting", n.Self)
	}
	return nil
}

func (n *Node) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	_ = n.Barrier(ctx) // See catchUpLimit.
}

// askCluster asks every node of a cluster. If they cannot be named, the one
// reply is the cluster's, and has the error.
func askCluster[Q, A any](ctx context.Context, s *Service, cluster string, question Q,
	local func(context.Context, Q) (A, error), remote func(context.Context, fleet.Place, Q) (A, error),
) []fanout.Reply[fleet.Place, A] {
	members, err := s.members(ctx, cluster)
	if err != nil {
		return []fanout.Reply[fleet.Place, A]{{From: fleet.Place{Cluster: cluster}, Err: err}}
	}
	var places []fleet.Place
	for _, node := range members {
		places = append(places, fleet.Place{Cluster: cluster, Node: node})
	}
	return askNodes(ctx, s, places, question, local, remote)
}

func askNodes[Q, A any](ctx context.Context, s *Service, places []fleet.Place, question Q,
	local func(context.Context, Q) (A, error), remote func(context.Context, fleet.Place, Q) (A, error),
) []fanout.Reply[fleet.Place, A] {
	return fanout.Ask(ctx, places, 0, func(ctx context.Context, place fleet.Place) (A, error) {
		if place == s.Node.Self {
			return local(ctx, question)
		}
		return remote(ctx, place, question)
	})
}

func (s *Service) members(ctx context.Context, cluster string) ([]string, error) {
	if cluster == s.Node.Self.Cluster {
		return s.Node.Members(ctx)
	}
	return s.Calls.Members(ctx, fleet.Place{Cluster: cluster})
}

// silence says in a few words why a place has not told.
func silence(place fleet.Place, err error) string {
	if errors.Is(err, errors.ErrUnsupported) {
		return place.String() + " runs an older Drover"
	}
	return place.String() + " did not answer"
}
