package placement

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

// movesPerNamespace ends a rebalance that chases sizes which keep changing.
const movesPerNamespace = 2

// remainingPlan is what an operation has still to do, given the world as it is.
type remainingPlan struct {
	plan Plan
	// ready counts the plan's first moves that can run side by side now.
	ready int
	// waiting is why the operation cannot end even if the plan is empty, and
	// deferred counts the namespaces that are left out of the plan until then.
	waiting  string
	deferred int
}

// surveyClusters surveys what an operation touches.
func surveyClusters(ctx context.Context, surveyor Surveyor, r Request) ([]survey.Cluster, error) {
	var clusters []survey.Cluster
	for _, name := range slices.Compact([]string{r.Subject.Cluster, r.target().Cluster}) {
		cluster, err := surveyor.Survey(ctx, name)
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, cluster)
	}
	return clusters, nil
}

// target is where the operation's moves may lead.
func (r Request) target() fleet.Place {
	if r.Destination == (fleet.Place{}) {
		return fleet.Place{Cluster: r.Subject.Cluster}
	}
	return r.Destination
}

// planRemaining plans the rest of an operation. The subject's cluster comes first.
func planRemaining(o *Operation, clusters []survey.Cluster, now time.Time) remainingPlan {
	var rest remainingPlan
	l := newLayout(clusters...)
	for i := range l.nodes {
		n := &l.nodes[i]
		n.open = n.open && covers(o.target(), n.place) && (o.Kind != Drain || !covers(o.Subject, n.place))
	}
	// A silent node's shards are unknown, and it would block every cutover.
	if silent := firstSilent(clusters[0]); silent != "" {
		return remainingPlan{waiting: silent, deferred: o.Planned}
	}
	concerned := o.concerned(&l, clusters[0])
	for i, namespace := range clusters[0].Namespaces {
		heading := namespace.Heading
		if m := slices.IndexFunc(o.Moving, func(m Move) bool { return m.Namespace == namespace.Name }); m >= 0 {
			heading, concerned[i] = o.Moving[m].Destination, false
		}
		if to := l.index(heading); to >= 0 {
			l.expect(i, to)
		}
	}

	var free []int
	for i, d := range l.loads {
		switch {
		case !concerned[i]:
		case rest.keepsBack(o, d, clusters[0].Namespaces[i]):
			l.loads[i].pinned = true
		case rest.mayStart(o, d, now):
			free = append(free, i)
		default:
			l.loads[i].pinned = true
		}
	}

	stuck, left := rest.plan.Stuck, rest.plan.LeftBehind
	rest.plan = o.plan(l, free)
	if silent := firstSilent(clusters[len(clusters)-1]); silent != "" && len(rest.plan.Stuck) > 0 {
		rest.waiting, rest.deferred, rest.plan.Stuck = silent, rest.deferred+len(rest.plan.Stuck), nil
	}
	rest.plan.Stuck, rest.plan.LeftBehind = append(stuck, rest.plan.Stuck...), left
	rest.ready = concurrentMoves(l, rest.plan.Moves[:min(len(rest.plan.Moves), keptMoves)])
	return rest
}

// mayStart reports whether a namespace can be moved now. If not, it notes the namespace as waited for, or as stuck.
func (rest *remainingPlan) mayStart(o *Operation, d load, now time.Time) bool {
	s := slices.IndexFunc(o.Setbacks, func(s LastFailure) bool { return s.Namespace == d.name })
	switch {
	case d.pinned && o.Kind == Rebalance:
	case d.pinned:
		rest.waiting = fmt.Sprintf("namespace %s is being moved or deleted", d.name)
		rest.deferred++
	case s >= 0 && o.Setbacks[s].Attempts >= maxAttempts:
		rest.plan.Stuck = append(rest.plan.Stuck, Stuck{Namespace: d.name, Reason: o.Setbacks[s].Reason})
	case s >= 0 && now.Before(o.Setbacks[s].RetryAt):
		rest.waiting = fmt.Sprintf("namespace %s will be tried again: %s", d.name, o.Setbacks[s].Reason)
		rest.deferred++
	default:
		return true
	}
	return false
}

// concerned marks the namespaces that the operation may have to move.
func (o *Operation) concerned(l *layout, cluster survey.Cluster) []bool {
	marks := make([]bool, len(l.loads))
	node := l.index(o.Subject)
	for i, d := range l.loads {
		marks[i] = o.Subject.Node == "" || node >= 0 && d.touches(node) ||
			cluster.Namespaces[i].Home == o.Subject.Node || cluster.Namespaces[i].Heading == o.Subject
	}
	return marks
}

func (o *Operation) plan(l layout, free []int) Plan {
	if o.Kind == Drain {
		return planDrain(l, free)
	}
	if o.Launched > movesPerNamespace*len(l.loads) {
		return Plan{}
	}
	tolerance := o.TolerancePercent / 100
	if o.Launched > 0 {
		return evenOut(l, tolerance)
	}
	return planRebalance(l, tolerance)
}

// concurrentMoves counts the first moves that need neither the disk that an earlier
// one frees, nor its namespace.
func concurrentMoves(start layout, moves []Move) int {
	l := start.clone()
	for i, move := range moves {
		namespace, to := l.find(move.Namespace), l.index(move.Destination)
		if l.loads[namespace].pinned || !l.fits(l.loads[namespace], to) {
			return i
		}
		l.expect(namespace, to)
	}
	return len(moves)
}

func firstSilent(cluster survey.Cluster) string {
	for _, node := range cluster.Nodes {
		if node.Error != "" {
			return fmt.Sprintf("node %s does not answer: %s", fleet.Place{Cluster: cluster.Name, Node: node.Name}, node.Error)
		}
	}
	return ""
}
