package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/hostversion"
)

// Plan is what an operation would do, in order.
type Plan struct {
	Moves []Move     `json:"moves,omitempty"`
	Stuck []Stuck    `json:"stuck,omitempty"`
	Nodes []NodeLoad `json:"nodes,omitempty"`
	// LeftBehind has what stays where it is, and does not fail the operation.
	LeftBehind []Stuck `json:"left_behind,omitempty"`
}

// Move is one namespace's move.
type Move struct {
	Namespace   string      `json:"namespace" journal:"id"`
	Origin      fleet.Place `json:"origin"`
	Destination fleet.Place `json:"destination"`
	Bytes       int64       `json:"bytes"`
	// Migration is set once the move has been journalled.
	Migration string `json:"migration,omitempty"`
}

// Stuck is a namespace that cannot be moved.
type Stuck struct {
	Namespace string `json:"namespace" journal:"id"`
	Reason    string `json:"reason"`
}

// NodeLoad is what a plan does to one node.
type NodeLoad struct {
	Place  fleet.Place `json:"place"`
	Before int64       `json:"before"`
	After  int64       `json:"after"`
}

func (p Plan) withLoads(before, after layout) Plan {
	for i, n := range before.nodes {
		p.Nodes = append(p.Nodes, NodeLoad{Place: n.place, Before: n.bytes, After: after.nodes[i].bytes})
	}
	return p
}

// planDrain moves the given namespaces to open nodes: the largest first, each to
// the emptiest node that has room. One that is at home on an open node, and only
// has shards elsewhere, is gathered there.
func planDrain(start layout, leaving []int) Plan {
	l := start.clone()
	leaving = slices.Clone(leaving)
	slices.SortStableFunc(leaving, func(a, b int) int { return cmp.Compare(l.loads[b].bytes(), l.loads[a].bytes()) })
	var plan Plan
	for _, namespace := range leaving {
		d := l.loads[namespace]
		candidates := l.upgradesFirst(d, l.emptiestFirst())
		if d.home >= 0 && l.nodes[d.home].open {
			candidates = slices.Insert(candidates, 0, d.home)
		}
		if i := slices.IndexFunc(candidates, func(node int) bool { return l.fits(d, node) }); i >= 0 {
			plan.Moves = append(plan.Moves, l.move(namespace, candidates[i]))
			continue
		}
		plan.Stuck = append(plan.Stuck, l.stuck(d, candidates))
	}
	return plan.withLoads(start, l)
}

// upgradesFirst puts the nodes with a newer Weaviate than the namespace's first. It has
// to go to one anyway, and they check what they receive better.
func (l *layout) upgradesFirst(d load, nodes []int) []int {
	var newer, others []int
	for _, node := range nodes {
		if d.home >= 0 && hostversion.IsUpgrade(l.nodes[d.home].hostVersion, l.nodes[node].hostVersion) {
			newer = append(newer, node)
		} else {
			others = append(others, node)
		}
	}
	return append(newer, others...)
}

// stuck says why a namespace fits none of the candidates.
func (l *layout) stuck(d load, candidates []int) Stuck {
	if len(candidates) > 0 && !slices.ContainsFunc(candidates, func(node int) bool { return l.unreadable(d, node) < 0 }) {
		from, to := l.nodes[l.unreadable(d, candidates[0])], l.nodes[candidates[0]]
		return Stuck{Namespace: d.name, Reason: fmt.Sprintf("%s runs Weaviate %s, and no node that may take it can read that: upgrade one, such as %s, which runs %s", from.place, from.hostVersion, to.place, to.hostVersion)}
	}
	need := humanize.IBytes(uint64(max(d.needs(-1), 0)))
	return Stuck{Namespace: d.name, Reason: fmt.Sprintf("no node that may take it has %s of free disk", need)}
}

// planRebalance does nothing while the fullest open node exceeds their mean by
// no more than the tolerance, a fraction.
func planRebalance(start layout, tolerance float64) Plan {
	if len(start.above(tolerance)) == 0 {
		return Plan{}.withLoads(start, start)
	}
	return evenOut(start, tolerance)
}

// evenOut relieves nodes until nothing helps, or all are within half the
// tolerance, so that a little growth does not call for the next rebalance.
// Every step lowers the sum of the squares of the nodes' bytes, so it ends.
func evenOut(start layout, tolerance float64) Plan {
	l := start.clone()
	var plan Plan
	for {
		steps := firstRelief(l.above(tolerance/2), l.bestMove)
		if steps == nil {
			// An exchange costs two moves, which only the stated tolerance is worth.
			steps = firstRelief(l.above(tolerance), l.bestExchange)
		}
		if steps == nil {
			return plan.withLoads(start, l)
		}
		for _, s := range steps {
			plan.Moves = append(plan.Moves, l.move(s.namespace, s.to))
		}
	}
}

type step struct{ namespace, to int }

// above returns the open nodes that exceed their mean by more than a fraction,
// the fullest first.
func (l *layout) above(fraction float64) []int {
	open := l.emptiestFirst()
	var total float64
	for _, node := range open {
		total += float64(l.nodes[node].bytes)
	}
	limit := total / float64(len(open)) * (1 + fraction)
	slices.Reverse(open)
	return slices.DeleteFunc(open, func(node int) bool { return float64(l.nodes[node].bytes) <= limit })
}

func firstRelief(nodes []int, best func(from int) []step) []step {
	for _, from := range nodes {
		if steps := best(from); steps != nil {
			return steps
		}
	}
	return nil
}

// movable returns the namespaces that lie whole on a node and may leave it. One
// that is spread over nodes stays, since gathering it could unbalance others.
func (l *layout) movable(node int) []int {
	var found []int
	for i, d := range l.loads {
		if !d.pinned && len(d.parts) == 1 && d.parts[0].node == node && d.parts[0].bytes > 0 {
			found = append(found, i)
		}
	}
	return found
}

// gain is half of what shifting bytes takes off the sum of squares. It is
// positive only if the receiver ends up emptier than the giver was.
func (l *layout) gain(from, to int, bytes int64) float64 {
	if bytes <= 0 {
		return 0
	}
	return float64(bytes) * float64(l.nodes[from].bytes-l.nodes[to].bytes-bytes)
}

func (l *layout) bestMove(from int) (best []step) {
	var most float64
	targets := l.emptiestFirst()
	for _, namespace := range l.movable(from) {
		d := l.loads[namespace]
		i := slices.IndexFunc(targets, func(to int) bool { return l.fits(d, to) })
		if i < 0 {
			continue
		}
		if gain := l.gain(from, targets[i], d.bytes()); gain > most {
			most, best = gain, []step{{namespace, targets[i]}}
		}
	}
	return best
}

// bestExchange gives a large namespace for a smaller one.
func (l *layout) bestExchange(from int) (best []step) {
	var most float64
	given := l.movable(from)
	for _, to := range l.emptiestFirst() {
		taken := l.movable(to)
		for _, out := range given {
			large := l.loads[out].bytes()
			if !l.fits(l.loads[out], to) {
				continue
			}
			for _, in := range taken {
				small := l.loads[in].bytes()
				if gain := l.gain(from, to, large-small); gain > most && l.loads[in].needs(from) <= l.nodes[from].free+large && l.unreadable(l.loads[in], from) < 0 {
					most, best = gain, []step{{out, to}, {in, from}}
				}
			}
		}
	}
	return best
}
