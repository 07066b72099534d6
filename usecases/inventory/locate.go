package inventory

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

// LastSeen is where some finished work left a namespace.
type LastSeen struct {
	Namespace, Cluster string
	// Incarnation tells it from others of its name. It may be empty.
	Incarnation string
	// Since is when the work began. With neither it nor an incarnation, any
	// namespace of the name is meant.
	Since time.Time
}

// Location is where a namespace is now. With no field set, it is not known.
type Location struct {
	Home fleet.Place
	// Deleted says that every cluster answered, and none has the namespace.
	Deleted bool
	// ReusedOn is a cluster that has another namespace of the deleted one's name.
	ReusedOn string
}

// Locate says where each namespace is now. Other clusters are asked only if one
// is not where it was left.
func (i *Inventory) Locate(ctx context.Context, wanted []LastSeen) []Location {
	var names, first, unidentified []string
	for _, w := range wanted {
		names = append(names, w.Namespace)
		if w.Incarnation == "" && !w.Since.IsZero() && !slices.Contains(unidentified, w.Cluster) {
			unidentified = append(unidentified, w.Cluster)
		}
		if !slices.Contains(first, w.Cluster) {
			first = append(first, w.Cluster)
		}
	}
	i = i.Within(Scope{Namespaces: names})
	seen := censuses{copies: map[string][]copyIn{}, removals: map[[2]string]deletion.Status{}}
	seen.add(fanout.Ask(ctx, first, askLimit, i.census))
	// A namespace that has never changed cluster is told from a later one only by
	// the receipt of its removal, which is kept as long as the work's own record.
	for _, reply := range fanout.Ask(ctx, without(unidentified, seen.silent), catchUpLimit, i.deletionsOf) {
		for _, status := range reply.Value {
			seen.removals[[2]string{reply.From, status.Namespace}] = status
		}
	}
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
	// removals has the latest deletion, by cluster and namespace.
	removals map[[2]string]deletion.Status
}

type copyIn struct {
	cluster string
	survey.Namespace
	// neverLeft says that it is known never to have changed cluster.
	neverLeft bool
}

func (c *censuses) add(replies []fanout.Reply[string, survey.Cluster]) {
	for _, reply := range replies {
		if reply.Err != nil {
			c.silent = append(c.silent, reply.From)
			continue
		}
		for _, namespace := range reply.Value.Namespaces {
			if !namespace.Deleting() {
				c.copies[namespace.Name] = append(c.copies[namespace.Name], copyIn{reply.From, namespace, reply.Value.TellsIncarnations && namespace.Incarnation == ""})
			}
		}
	}
}

// locate is sure if no further cluster's answer could change its own.
func (c *censuses) locate(w LastSeen) (_ Location, sure bool) {
	var others []Location
	gone := Location{Deleted: true}
	for _, found := range c.copies[w.Namespace] {
		location := Location{Home: fleet.Place{Cluster: found.cluster, Node: found.Home}}
		switch {
		case found.Shadow:
			gone.Deleted = false
		case c.isAnother(w, found):
			gone.ReusedOn = cmp.Or(gone.ReusedOn, found.cluster)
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
	case len(others) == 1 && c.removedSince(w) != deletion.Deleted:
		return others[0], false
	case len(others) == 0 && gone.Deleted:
		return gone, false
	}
	return Location{}, false
}

// isAnother reports whether a copy is known to share only its name with the one wanted.
func (c *censuses) isAnother(w LastSeen, found copyIn) bool {
	switch {
	case w.Incarnation != "":
		return found.neverLeft || found.Incarnation != "" && found.Incarnation != w.Incarnation
	case w.Since.IsZero():
		return false
	case found.cluster != w.Cluster:
		return found.neverLeft
	}
	reason := c.removedSince(w)
	return reason == deletion.Deleted || reason == deletion.Moved && found.neverLeft
}

// removedSince says why the name was removed from its cluster after the work began, if it was.
func (c *censuses) removedSince(w LastSeen) deletion.Reason {
	removal := c.removals[[2]string{w.Cluster, w.Namespace}]
	if w.Incarnation != "" || w.Since.IsZero() || removal.Step == deletion.Grace || removal.Receipt != nil && removal.Receipt.StartedAt.Before(w.Since) {
		return ""
	}
	return removal.Reason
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
	for _, reply := range fanout.Ask(ctx, clusters, askLimit, i.Within(Scope{Counts: true}).census) {
		if reply.Err != nil {
			continue
		}
		homes, total := homesIn(reply.Value), 0
		for _, count := range homes {
			total += count
		}
		all[fleet.Place{Cluster: reply.From}] = Occupancy{Drained: reply.Value.Drained, Namespaces: total}
		for _, node := range reply.Value.Nodes {
			all[fleet.Place{Cluster: reply.From, Node: node.Name}] = Occupancy{Drained: node.Drained, Namespaces: homes[node.Name]}
		}
	}
	return all
}
