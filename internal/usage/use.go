package usage

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

// formerLimit is how long other clusters have to say when a namespace that has
// left them was last used.
const formerLimit = 2 * time.Second

// Use is how much a namespace is used, over all nodes.
type Use struct {
	// Told is false if no node of its cluster has told.
	Told bool
	// Rate is in requests a second, over the last minute.
	Rate float64
	// Last is the latest request on record, also from a cluster that it has left.
	Last time.Time
	// Since is the time from which no request has been missed. It is zero if a
	// node has not told, and Gaps then name it.
	Since time.Time
	Gaps  []string
}

// Uses is what some nodes have told.
type Uses struct {
	// nodes has each cluster's, and why each has not told, if it has not.
	nodes   map[string][]fanout.Reply[fleet.Place, []Entry]
	entries map[string][]entryAt
}

type entryAt struct {
	Entry
	place fleet.Place
}

// Uses answers Calls.Uses, for one namespace or for all.
func (n *Node) Uses(_ context.Context, only string) ([]Entry, error) {
	if err := n.checkReady(); err != nil {
		return nil, err
	}
	c := n.Counter
	c.refresh()
	c.mu.RLock()
	defer c.mu.RUnlock()
	return append(c.entries(c.served, only), c.entries(c.left, only)...), nil
}

// Uses asks about one namespace, or all. It does not wait again for a node that
// did not answer the survey.
func (s *Service) Uses(ctx context.Context, clusters []survey.Cluster, only string) Uses {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	up, down := nodesOf(clusters)
	replies := askNodes(ctx, s, up, only, s.Node.Uses, s.Calls.Uses)
	for _, place := range down {
		replies = append(replies, fanout.Reply[fleet.Place, []Entry]{From: place, Err: context.DeadlineExceeded})
	}
	return usesOf(replies)
}

// nodesOf gives a cluster that did not answer as one place that is down.
func nodesOf(clusters []survey.Cluster) (up, down []fleet.Place) {
	for _, cluster := range clusters {
		if cluster.Error != "" {
			down = append(down, fleet.Place{Cluster: cluster.Name})
		}
		for _, node := range cluster.Nodes {
			if place := (fleet.Place{Cluster: cluster.Name, Node: node.Name}); node.Error == "" {
				up = append(up, place)
			} else {
				down = append(down, place)
			}
		}
	}
	return up, down
}

// Use asks about a namespace of a cluster. Other clusters are asked only if it
// may have come from one, and has not been used since.
func (s *Service) Use(ctx context.Context, cluster string, namespace survey.Namespace) Use {
	ctx, cancel := context.WithTimeout(ctx, askLimit+formerLimit)
	defer cancel()
	ask := func(ctx context.Context, cluster string) ([]fanout.Reply[fleet.Place, []Entry], error) {
		return askCluster(ctx, s, cluster, namespace.Name, s.Node.Uses, s.Calls.Uses), nil
	}
	replies := fanout.Ask(ctx, []string{cluster}, askLimit, ask)[0].Value
	use := usesOf(replies).Of(cluster, namespace)
	if namespace.Incarnation == "" || use.Last.After(use.Since) {
		return use
	}
	others := slices.DeleteFunc(slices.Clone(s.Node.Clusters()), func(other string) bool { return other == cluster })
	for _, other := range fanout.Ask(ctx, others, formerLimit, ask) {
		replies = append(replies, other.Value...)
	}
	return usesOf(replies).Of(cluster, namespace)
}

func usesOf(replies []fanout.Reply[fleet.Place, []Entry]) Uses {
	u := Uses{nodes: map[string][]fanout.Reply[fleet.Place, []Entry]{}, entries: map[string][]entryAt{}}
	for _, reply := range replies {
		u.nodes[reply.From.Cluster] = append(u.nodes[reply.From.Cluster], reply)
		for _, entry := range reply.Value {
			u.entries[entry.Namespace] = append(u.entries[entry.Namespace], entryAt{entry, reply.From})
		}
	}
	return u
}

// Of adds up what was told of a cluster's namespace. Another of the same name does not count.
func (u Uses) Of(cluster string, namespace survey.Namespace) (use Use) {
	var told []fleet.Place
	for _, entry := range u.entries[namespace.Name] {
		if entry.Left == "" && entry.place.Cluster == cluster {
			told, use.Since = append(told, entry.place), later(use.Since, entry.Since)
		} else if entry.Left == "" || entry.Left != namespace.Incarnation {
			continue
		}
		use.Rate, use.Last = use.Rate+entry.Rate, later(use.Last, entry.Last)
	}
	for _, node := range u.nodes[cluster] {
		if node.Err != nil {
			use.Gaps = append(use.Gaps, silence(node.From, node.Err))
		} else if !slices.Contains(told, node.From) {
			use.Gaps = append(use.Gaps, node.From.String()+" does not serve it yet")
		}
	}
	if use.Told = len(told) > 0; len(use.Gaps) > 0 {
		use.Since = time.Time{}
	}
	return use
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
