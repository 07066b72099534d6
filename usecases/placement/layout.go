package placement

import (
	"cmp"
	"slices"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/hostversion"
)

// layout is what the planner knows. Nodes are referred to by index.
type layout struct {
	nodes []nodeUsage
	loads []load
}

// nodeUsage is what a node holds, and its free disk.
type nodeUsage struct {
	place       fleet.Place
	bytes, free int64
	hostVersion string
	// homes counts namespaces, so that empty ones spread out too.
	homes int
	// open says that it may take namespaces.
	open bool
}

// load is a namespace.
type load struct {
	name string
	// home is -1 if the home node is no longer a member.
	home  int
	parts []part
	// overhead needs disk where it goes, but does not count towards the balance.
	overhead int64
	// pinned says that it cannot be moved now.
	pinned bool
}

type part struct {
	node  int
	bytes int64
}

func (d load) bytes() (total int64) {
	for _, p := range d.parts {
		total += p.bytes
	}
	return total
}

func (d load) bytesOn(node int) int64 {
	if i := slices.IndexFunc(d.parts, func(p part) bool { return p.node == node }); i >= 0 {
		return d.parts[i].bytes
	}
	return 0
}

func (d load) touches(node int) bool {
	return d.home == node || slices.ContainsFunc(d.parts, func(p part) bool { return p.node == node })
}

// needs is the free disk that a copy takes on a node, with a quarter more for
// what is written and compacted meanwhile.
func (d load) needs(node int) int64 {
	copied := d.bytes() - d.bytesOn(node)
	return copied + copied/4 + d.overhead
}

// newLayout lays out the namespaces of the first cluster, and the nodes of all.
func newLayout(clusters ...survey.Cluster) layout {
	var l layout
	for _, cluster := range clusters {
		for _, node := range cluster.Nodes {
			_, bytes := survey.Total(node.Holdings)
			l.nodes = append(l.nodes, nodeUsage{place: fleet.Place{Cluster: cluster.Name, Node: node.Name}, bytes: bytes, free: node.Room.FreeDiskBytes, hostVersion: node.HostVersion, open: node.Open()})
		}
	}
	for c, cluster := range clusters {
		for _, namespace := range cluster.Namespaces {
			d := l.loadOf(cluster.Name, namespace)
			if d.home >= 0 {
				l.nodes[d.home].homes++
			}
			if c == 0 {
				l.loads = append(l.loads, d)
			}
		}
	}
	return l
}

func (l *layout) loadOf(cluster string, namespace survey.Namespace) load {
	d := load{name: namespace.Name, home: l.index(fleet.Place{Cluster: cluster, Node: namespace.Home})}
	d.pinned = namespace.Migration != "" || namespace.Shadow || namespace.Deleting()
	for _, holding := range namespace.Holdings {
		d.parts = append(d.parts, part{node: l.index(fleet.Place{Cluster: cluster, Node: holding.Node}), bytes: holding.Size()})
		d.overhead += holding.Slack
	}
	return d
}

func (l *layout) index(place fleet.Place) int {
	return slices.IndexFunc(l.nodes, func(n nodeUsage) bool { return n.place == place })
}

func (l *layout) find(namespace string) int {
	return slices.IndexFunc(l.loads, func(d load) bool { return d.name == namespace })
}

// clone shares parts, which are replaced and never changed.
func (l *layout) clone() layout {
	return layout{nodes: slices.Clone(l.nodes), loads: slices.Clone(l.loads)}
}

func (l *layout) fits(d load, node int) bool {
	return d.needs(node) <= l.nodes[node].free && l.unreadable(d, node) < 0
}

// unreadable returns a node from whose Weaviate the namespace may not move to
// that of another, or -1. Its home counts, since a shard can appear there at any time.
func (l *layout) unreadable(d load, to int) int {
	refused := func(from int) bool {
		return from >= 0 && !hostversion.Allowed(l.nodes[from].hostVersion, l.nodes[to].hostVersion)
	}
	if i := slices.IndexFunc(d.parts, func(p part) bool { return refused(p.node) }); i >= 0 {
		return d.parts[i].node
	}
	if refused(d.home) {
		return d.home
	}
	return -1
}

// emptiestFirst returns the open nodes.
func (l *layout) emptiestFirst() []int {
	var open []int
	for i, n := range l.nodes {
		if n.open {
			open = append(open, i)
		}
	}
	slices.SortStableFunc(open, func(a, b int) int {
		return cmp.Or(cmp.Compare(l.nodes[a].bytes, l.nodes[b].bytes), cmp.Compare(l.nodes[a].homes, l.nodes[b].homes))
	})
	return open
}

// move gathers a namespace on a node, as a finished migration does.
func (l *layout) move(namespace, to int) Move {
	d := &l.loads[namespace]
	move := Move{Namespace: d.name, Origin: fleet.Place{Cluster: l.nodes[0].place.Cluster}, Destination: l.nodes[to].place, Bytes: d.bytes() - d.bytesOn(to)}
	if d.home >= 0 {
		move.Origin = l.nodes[d.home].place
		l.nodes[d.home].homes--
	}
	for _, p := range d.parts {
		if p.node != to {
			l.nodes[p.node].bytes -= p.bytes
			l.nodes[p.node].free += p.bytes
			if d.home == to {
				move.Origin = l.nodes[p.node].place
			}
		}
	}
	l.nodes[to].bytes += move.Bytes
	l.nodes[to].free -= move.Bytes + d.overhead
	l.nodes[to].homes++
	d.home, d.parts = to, []part{{node: to, bytes: d.bytes()}}
	return move
}

// expect counts a move that is under way. Its bytes count as arrived, but the
// disk that it will free is not free yet.
func (l *layout) expect(namespace, to int) {
	before := slices.Clone(l.nodes)
	l.move(namespace, to)
	for i := range l.nodes {
		l.nodes[i].free = min(l.nodes[i].free, before[i].free)
	}
	l.loads[namespace].pinned = true
}
