package inventory

import (
	"context"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

// Scope says how little of an answer is needed. A node may give more: one of
// the first release always gives everything.
type Scope struct {
	// Namespaces, if any, are the only ones whose entries, holdings and deletions matter.
	Namespaces []string `json:"namespaces,omitempty"`
	// Counts asks a census for its Homes in place of its Namespaces.
	Counts bool `json:"counts,omitempty"`
	// Recent, if not 0, asks for the deletions that are not done, and for so many of
	// the last that were asked for and are.
	Recent int `json:"recent,omitempty"`
}

// Narrow returns the node as one that answers within the scope, if it can.
func (s Scope) Narrow(node Node) Node {
	if node, ok := node.(interface{ Within(Scope) Node }); ok {
		return node.Within(s)
	}
	return node
}

// Within returns an inventory whose nodes answer within a scope.
func (i *Inventory) Within(scope Scope) *Inventory { return New(scopedFleet{i.fleet, scope}) }

type scopedFleet struct {
	Fleet
	scope Scope
}

func (f scopedFleet) At(place fleet.Place) Node { return f.scope.Narrow(f.Fleet.At(place)) }

// Within returns this node as one that answers within a scope.
func (n *LocalNode) Within(scope Scope) Node { return scopedNode{n, scope} }

type scopedNode struct {
	*LocalNode
	scope Scope
}

// hostByName is a Host that can answer for one namespace.
type hostByName interface {
	Namespace(name string) (survey.Namespace, bool)
	Holding(namespace string) (fleet.Holding, error)
}

// deletionsInPart is Deletions that can list some.
type deletionsInPart interface {
	ListOf(ctx context.Context, namespaces []string) ([]deletion.Status, error)
	ListRecent(ctx context.Context, done int) ([]deletion.Status, error)
}

func (n scopedNode) Census(ctx context.Context) (survey.Cluster, error) {
	host, byName := n.Host.(hostByName)
	list := n.Host.Namespaces
	if byName && len(n.scope.Namespaces) > 0 {
		list = func() (present []survey.Namespace) {
			for _, name := range n.scope.Namespaces {
				if namespace, ok := host.Namespace(name); ok {
					present = append(present, namespace)
				}
			}
			return present
		}
	}
	census, err := n.census(ctx, list, n.scope.Namespaces)
	if n.scope.Counts {
		census.Homes, census.Namespaces = homesIn(census), nil
	}
	return census, err
}

func (n scopedNode) Stock(ctx context.Context) (survey.Stock, error) {
	host, byName := n.Host.(hostByName)
	if !byName || len(n.scope.Namespaces) == 0 {
		return n.LocalNode.Stock(ctx)
	}
	return n.stock(func() (holdings []fleet.Holding, _ error) {
		for _, name := range n.scope.Namespaces {
			if holding, err := host.Holding(name); err != nil {
				return nil, err
			} else if holding.Shards > 0 {
				holdings = append(holdings, holding)
			}
		}
		return holdings, nil
	})
}

func (n scopedNode) List(ctx context.Context) ([]deletion.Status, error) {
	switch deletions, inPart := n.Deletions.(deletionsInPart); {
	case inPart && len(n.scope.Namespaces) > 0:
		return deletions.ListOf(ctx, n.scope.Namespaces)
	case inPart && n.scope.Recent > 0:
		return deletions.ListRecent(ctx, n.scope.Recent)
	}
	return n.Deletions.List(ctx)
}

// homesIn counts a cluster's own namespaces by their home node.
func homesIn(census survey.Cluster) map[string]int {
	if census.Homes != nil {
		return census.Homes
	}
	homes := map[string]int{}
	for _, namespace := range census.Namespaces {
		if !namespace.Shadow && !namespace.Deleting() {
			homes[namespace.Home]++
		}
	}
	return homes
}
