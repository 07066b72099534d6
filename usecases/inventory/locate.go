package inventory

import (
	"context"
	"slices"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

// LastSeen is where some finished work left a namespace.
type LastSeen struct {
	Namespace, Cluster string
	// Incarnation tells it from others of its name. It may be empty.
	Incarnation string
}

// Location is where a namespace is now. With neither field set, it is not known.
type Location struct {
	Home fleet.Place
	// Deleted says that every cluster answered, and none has the name.
	Deleted bool
}

// Locate says where each namespace is now. If it is gone, another of its name
// stands for it. Other clusters are asked only if one is not where it was left.
func (i *Inventory) Locate(ctx context.Context, wanted []LastSeen) []Location {
	var first []string
	for _, w := range wanted {
		if !slices.Contains(first, w.Cluster) {
			first = append(first, w.Cluster)
		}
	}
	seen := censuses{copies: map[string][]copyIn{}}
	seen.add(fanout.Ask(ctx, first, askLimit, i.census))
	if slices.ContainsFunc(wanted, func(w LastSeen) bool { _, sure := seen.locate(w); return !sure }) {
		seen.add(fanout.Ask(ctx, without(i.Clusters(), first), askLimit, i.census))
	}
	locations := make([]Location, len(wanted))
	for n, w := range wanted {
		locations[n], _ = seen.locate(w)
	}
	return locations
}

// censuses is what some clusters have said, by namespace.
type censuses struct {
	copies map[string][]copyIn
	silent []string
}

type copyIn struct {
	cluster string
	survey.Namespace
}

func (c *censuses) add(replies []fanout.Reply[string, survey.Cluster]) {
	for _, reply := range replies {
		if reply.Err != nil {
			c.silent = append(c.silent, reply.From)
			continue
		}
		for _, namespace := range reply.Value.Namespaces {
			if !namespace.Deleting() {
				c.copies[namespace.Name] = append(c.copies[namespace.Name], copyIn{reply.From, namespace})
			}
		}
	}
}

// locate is sure if no further cluster's answer could change its own.
func (c *censuses) locate(w LastSeen) (_ Location, sure bool) {
	var others []Location
	for _, found := range c.copies[w.Namespace] {
		location := Location{Home: fleet.Place{Cluster: found.cluster, Node: found.Home}}
		switch {
		case found.Shadow:
		case w.Incarnation != "" && found.Incarnation == w.Incarnation, w.Incarnation == "" && found.cluster == w.Cluster:
			return location, true
		default:
			others = append(others, location)
		}
	}
	switch left := slices.IndexFunc(others, func(l Location) bool { return l.Home.Cluster == w.Cluster }); {
	case left >= 0:
		return others[left], false
	case len(c.silent) > 0:
		return Location{}, false
	case len(others) == 1:
		return others[0], false
	}
	return Location{Deleted: len(c.copies[w.Namespace]) == 0}, false
}

// Occupancy is the state of a node or a whole cluster.
type Occupancy struct {
	Drained bool
	// Namespaces counts those that have their home there.
	Namespaces int
}

// Occupancies leaves out the places whose cluster does not answer or lacks the node.
func (i *Inventory) Occupancies(ctx context.Context, places []fleet.Place) map[fleet.Place]Occupancy {
	var clusters []string
	for _, place := range places {
		if !slices.Contains(clusters, place.Cluster) {
			clusters = append(clusters, place.Cluster)
		}
	}
	all := map[fleet.Place]Occupancy{}
	for _, reply := range fanout.Ask(ctx, clusters, askLimit, i.census) {
		if reply.Err != nil {
			continue
		}
		homes, total := map[string]int{}, 0
		for _, namespace := range reply.Value.Namespaces {
			if !namespace.Shadow && !namespace.Deleting() {
				homes[namespace.Home]++
				total++
			}
		}
		all[fleet.Place{Cluster: reply.From}] = Occupancy{Drained: reply.Value.Drained, Namespaces: total}
		for _, node := range reply.Value.Nodes {
			all[fleet.Place{Cluster: reply.From, Node: node.Name}] = Occupancy{Drained: node.Drained, Namespaces: homes[node.Name]}
		}
	}
	return all
}
