package locator

import (
	"context"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// Question asks about a namespace or a key. With neither, it asks only whether
// the cluster answers.
type Question struct {
	Namespace string `json:"namespace,omitempty"`
	// Key is an API key's public identifier.
	Key string `json:"key,omitempty"`
	// Fresh makes the node catch up with its leader first.
	Fresh bool `json:"fresh,omitempty"`
	// Asked lists, with commas, the clusters that the asker reaches itself. For a
	// key, it has a Responder ask the others that it knows.
	Asked string `json:"asked,omitempty"`
	// Proxy names the asker, if it is a proxy that reports its list.
	Proxy string `json:"proxy,omitempty"`
	// Default is that proxy's default cluster, if it was given one.
	Default string `json:"default,omitempty"`
	// PeersFileProblem is why that proxy cannot use its file of peers.
	PeersFileProblem string `json:"peers_file_problem,omitempty"`
}

// Answer is what one cluster knows.
type Answer struct {
	// Namespace is empty for a key that belongs to none.
	Namespace string `json:"namespace,omitempty"`
	// Resident is the owner of what the host has under the name or key, if any.
	Resident *custody.Claim `json:"resident,omitempty"`
	// Pointers are given for a name only.
	Pointers []custody.Claim `json:"pointers,omitempty"`
	// NamespaceClaim is the OIDC claim that names a token's namespace, if any.
	NamespaceClaim string `json:"namespace_claim,omitempty"`
	// Elsewhere is the key's owner, by the word of a cluster that was not Asked.
	Elsewhere *custody.Claim `json:"elsewhere,omitempty"`
	// Incomplete says that a cluster which was not Asked may know the key, and
	// could not be asked from here either.
	Incomplete bool `json:"incomplete,omitempty"`
	// HeedsCluster says that the node never passes on a request that names its cluster.
	HeedsCluster bool `json:"heeds_cluster,omitempty"`
}

// Registry is this node's view of its cluster's journal.
type Registry interface {
	// Get returns the zero record if there is none.
	Get(namespace string) custody.Record
	// Trusted("") says whether the node has read the journal since it started.
	Trusted(namespace string) bool
}

// Host is what this node has applied of the host's own state.
type Host interface {
	Home(namespace string) (node string, present bool)
	NamespaceOfKey(identifier string) (namespace string, known bool)
	// NamespaceClaim is empty if OIDC is off.
	NamespaceClaim() string
	// Barrier returns once this node has applied all that was committed before.
	Barrier(ctx context.Context) error
}

// LocalNode answers for this cluster, from what this node has applied.
type LocalNode struct {
	cluster  string
	registry Registry
	host     Host
	barrier  sharedBarrier
}

// NewLocalNode takes the name of this cluster.
func NewLocalNode(cluster string, registry Registry, host Host) *LocalNode {
	return &LocalNode{cluster: cluster, registry: registry, host: host, barrier: newSharedBarrier(host.Barrier)}
}

// CatchUp returns once this node has applied all that was committed before the
// call. Callers share the work, so made-up keys cannot flood Raft.
func (n *LocalNode) CatchUp(ctx context.Context) error { return n.barrier.pass(ctx) }

// Answer fails with fault.Unavailable if this node cannot know.
func (n *LocalNode) Answer(ctx context.Context, question Question) (Answer, error) {
	if !n.registry.Trusted("") {
		return Answer{}, fault.Unavailable.Errorf("a node of cluster %s is still starting", n.cluster)
	}
	if question.Fresh {
		if err := n.CatchUp(ctx); err != nil {
			return Answer{}, fault.Unavailable.Errorf("catch up with the leader of cluster %s: %w", n.cluster, err)
		}
	}
	answer := Answer{Namespace: question.Namespace, NamespaceClaim: n.host.NamespaceClaim(), HeedsCluster: true}
	var known bool
	if question.Key != "" {
		if answer.Namespace, known = n.host.NamespaceOfKey(question.Key); !known {
			return answer, nil
		}
	}
	home, present := n.host.Home(answer.Namespace)
	record := n.registry.Get(answer.Namespace)
	if known || present {
		resident := record.Resident(fleet.Place{Cluster: n.cluster, Node: home})
		if resident.Incarnation == "" && record.Migration.Active() {
			resident.Incarnation = record.Migration.Incarnation
		}
		answer.Resident = &resident
	}
	if question.Key == "" {
		answer.Pointers = record.Pointers
	}
	return answer, nil
}
