package membership

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
)

// A cluster has electionLimit to find a leader, and is asked again every electionRetry.
const electionLimit, electionRetry = 15 * time.Second, 100 * time.Millisecond

// Request asks to remove a node.
type Request struct {
	// Node may leave out its cluster if no other has a node of that name.
	Node fleet.Place `json:"node"`
	// Down is the operator's word that a node which does not answer is stopped for good.
	Down   bool `json:"down,omitempty"`
	DryRun bool `json:"dry_run,omitempty"`
}

// Removal is what was done, or what would be.
type Removal struct {
	Node fleet.Place `json:"node"`
	// Removed says that the node is no longer a member.
	Removed bool `json:"removed,omitempty"`
	// Members are the nodes that stay, sorted.
	Members  []string           `json:"members,omitempty"`
	Blockers migration.Blockers `json:"blockers,omitempty"`
	Warnings []string           `json:"warnings,omitempty"`
}

// Service takes operators' requests on any node, for any cluster.
type Service struct {
	Clusters func() []string
	Survey   func(context.Context) []survey.Cluster
	// AskLeader reaches Leader.Remove. A leader that is too old gives errors.ErrUnsupported.
	AskLeader func(ctx context.Context, cluster fleet.Place, request Request) (Removal, error)
}

// Remove is safe to repeat. Unless it is a dry run, it fails with migration.Blockers if there are any.
func (s *Service) Remove(ctx context.Context, request Request) (removal Removal, err error) {
	if request.Node, err = s.locate(ctx, request.Node); err != nil {
		return removal, err
	}
	cluster := fleet.Place{Cluster: request.Node.Cluster}
	for began := time.Now(); ; {
		removal, err = s.AskLeader(ctx, cluster, request)
		switch kind := fault.KindOf(err); {
		case errors.Is(err, errors.ErrUnsupported):
			return removal, fault.Conflict.Errorf("the leader of %s runs an older Drover, which cannot remove a node: upgrade the cluster first", cluster)
		case err == nil && len(removal.Blockers) > 0 && !request.DryRun:
			return removal, removal.Blockers
		case kind != fault.NotLeader && kind != fault.Unavailable:
			return removal, err
		case time.Since(began) >= electionLimit || event.Wait(ctx, nil, electionRetry) != nil:
			return removal, fault.Unavailable.Errorf("removing a node needs a leader of %s, and so a majority of its voters: %w", cluster, err)
		}
	}
}

// locate fills in the cluster.
func (s *Service) locate(ctx context.Context, node fleet.Place) (fleet.Place, error) {
	if node.Node == "" {
		return node, fault.Invalid.Errorf("node is required: a whole cluster is retired by taking it out of the list of peers")
	}
	if err := fleet.CheckName("node", node.Node); err != nil {
		return node, err
	}
	if node.Cluster != "" {
		return node, fleet.CheckCluster(node.Cluster, s.Clusters())
	}
	var having, silent, members []string
	for _, cluster := range s.Survey(ctx) {
		if cluster.Error != "" {
			silent = append(silent, cluster.Name)
		}
		for _, member := range cluster.Nodes {
			members = append(members, cluster.Name+"/"+member.Name)
		}
		if slices.ContainsFunc(cluster.Nodes, func(n survey.Node) bool { return n.Name == node.Node }) {
			having = append(having, cluster.Name)
		}
	}
	switch {
	case len(having) > 1:
		return node, fault.Invalid.Errorf("clusters %s each have a node %s: name the cluster", strings.Join(having, " and "), node.Node)
	case len(silent) > 0:
		return node, fault.Unavailable.Errorf("it is not known which clusters have a node %s, because %s did not answer: name the cluster", node.Node, strings.Join(silent, " and "))
	case len(having) == 0:
		return node, fault.NotFound.Errorf("no cluster has a member %s: the members are %s", node.Node, named(members))
	}
	node.Cluster = having[0]
	return node, nil
}
