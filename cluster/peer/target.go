package peer

import "github.com/droverdb/drover/entities/fleet"

// Target says who should get a request. Targets can be compared.
type Target struct {
	place fleet.Place
	kind  targetKind
}

type targetKind int

const (
	toNode targetKind = iota
	toLeader
	toAny
)

// Node is that node and no other.
func Node(place fleet.Place) Target { return Target{place: place, kind: toNode} }

// Leader is whichever node leads the cluster. A call does not wait for an
// election: with no leader it fails as unavailable.
func Leader(cluster string) Target {
	return Target{place: fleet.Place{Cluster: cluster}, kind: toLeader}
}

// Any is prefer.Node, or another node of prefer.Cluster while no connection
// can be made to it. prefer.Node may be empty.
func Any(prefer fleet.Place) Target { return Target{place: prefer, kind: toAny} }

func (t Target) String() string {
	switch t.kind {
	case toLeader:
		return "the leader of " + t.place.Cluster
	case toAny:
		return "cluster " + t.place.Cluster
	default:
		return "node " + t.place.String()
	}
}
