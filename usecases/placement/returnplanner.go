package placement

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

// trip is what drains did to one namespace: it was at home, and last took it to where it should be now.
type trip struct {
	namespace string
	home      fleet.Place
	last      departure
}

// tripOf is false for a namespace whose shards were only gathered at its home.
func tripOf(d *Departures) (trip, bool) {
	last := d.Moves[len(d.Moves)-1]
	// An earlier move may be that of another namespace of the name.
	first := len(d.Moves) - 1
	for first > 0 && d.Moves[first-1].leadsTo(d.Moves[first]) {
		first--
	}
	home := d.Moves[first].From
	return trip{namespace: d.Namespace, home: home, last: last}, home != last.To
}

// leadsTo reports whether the next move is known to be the same namespace's.
func (d *departure) leadsTo(next departure) bool {
	return d.To == next.From && (!d.removed() || d.RemovedAt.After(next.At))
}

// find returns the namespace where the drain put it. Otherwise it says why the
// namespace is left behind, or nothing if it is back already.
func (t trip) find(clusters []survey.Cluster) (found survey.Namespace, ok bool, reason string) {
	serving := func(cluster string) (survey.Namespace, bool) {
		all := named(clusters, cluster).Namespaces
		i, ok := slices.BinarySearchFunc(all, t.namespace, func(n survey.Namespace, name string) int { return strings.Compare(n.Name, name) })
		if !ok || all[i].Shadow || all[i].Deleting() {
			return survey.Namespace{}, false
		}
		return all[i], true
	}
	abroad := t.last.To.Cluster != t.home.Cluster
	if back, ok := serving(t.home.Cluster); ok && abroad && back.Incarnation == t.last.Incarnation {
		if back.Home == t.home.Node {
			return found, false, ""
		}
		return found, false, fmt.Sprintf("it has been moved to %s since", fleet.Place{Cluster: t.home.Cluster, Node: back.Home})
	}
	found, present := serving(t.last.To.Cluster)
	switch now := (fleet.Place{Cluster: t.last.To.Cluster, Node: found.Home}); {
	case !present:
		return found, false, fmt.Sprintf("it has been deleted, or has left cluster %s", now.Cluster)
	case t.last.removed():
		return found, false, fmt.Sprintf("it was deleted or left cluster %s since the drain, so the one on %s may be another of its name", now.Cluster, now)
	case abroad && found.Incarnation != t.last.Incarnation:
		return found, false, fmt.Sprintf("the namespace on %s is another of its name", now)
	case now == t.home:
		return found, false, ""
	case now != t.last.To:
		return found, false, fmt.Sprintf("it has been moved to %s since", now)
	}
	return found, true, ""
}

// planReturn plans the rest of a return. The clusters are the subject's, and those that its drains led to.
func planReturn(o *Operation, trips []trip, clusters []survey.Cluster, now time.Time) (rest remainingPlan) {
	l := newLayout(clusters...)
	l.loads = nil
	var homes []int
	for _, t := range trips {
		found, ok, reason := t.find(clusters)
		home := l.index(t.home)
		moving := slices.ContainsFunc(o.Moving, func(m Move) bool { return m.Namespace == t.namespace })
		stays := whyItStays(found, t.last.To.Cluster, t.home.Cluster)
		switch {
		case moving && ok && home >= 0:
			l.loads, homes = append(l.loads, l.loadOf(t.last.To.Cluster, found)), append(homes, -1)
			l.expect(len(l.loads)-1, home)
		case moving:
		case ok && stays != "":
			rest.plan.LeftBehind = append(rest.plan.LeftBehind, Stuck{Namespace: t.namespace, Reason: stays})
		case ok && home < 0:
			rest.plan.LeftBehind = append(rest.plan.LeftBehind, Stuck{Namespace: t.namespace, Reason: fmt.Sprintf("node %s is no longer a member", t.home)})
		case ok && !l.nodes[home].open && !covers(o.Subject, t.home):
			rest.plan.LeftBehind = append(rest.plan.LeftBehind, Stuck{Namespace: t.namespace, Reason: fmt.Sprintf("its former home, %s, is drained", t.home)})
		case ok:
			l.loads, homes = append(l.loads, l.loadOf(t.last.To.Cluster, found)), append(homes, home)
		case reason != "":
			rest.plan.LeftBehind = append(rest.plan.LeftBehind, Stuck{Namespace: t.namespace, Reason: reason})
		}
	}
	after := l.clone()
	for i, home := range homes {
		switch d := l.loads[i]; {
		case home < 0 || !rest.mayStart(o, d, now):
		case after.fits(d, home):
			rest.plan.Moves = append(rest.plan.Moves, after.move(i, home))
		default:
			rest.plan.Stuck = append(rest.plan.Stuck, after.stuck(d, []int{home}))
		}
	}
	rest.plan = rest.plan.withLoads(l, after)
	rest.ready = concurrentMoves(l, rest.plan.Moves[:min(len(rest.plan.Moves), keptMoves)])
	return rest
}
