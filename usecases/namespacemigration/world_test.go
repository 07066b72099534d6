package namespacemigration_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
)

const (
	acme = "acme"
	// neighbour is a namespace that does not move.
	neighbour = "acme2"

	// A follower applies an entry within quickLag. The last node of each cluster
	// takes up to slowLag, which is longer than a round.
	quickLag = 500 * time.Microsecond
	slowLag  = 6 * time.Millisecond
	election = 20 * time.Millisecond
)

// The first two shards start on two nodes, and are switched in two Raft writes.
// The third exists only once a client has added its collection.
var shards = [...]shard.ID{{Collection: "acme:Books", Name: "s"}, {Collection: "acme:Films", Name: "s"}, {Collection: "acme:Notes", Name: "s"}}

const firstShards = 2

// world is two clusters, or three. It fakes the host and the network, and nothing else.
type world struct {
	seed       uint64
	ctx        context.Context
	running    sync.WaitGroup
	east, west *cluster
	clusters   []*cluster
	nodes      []*node
	// plant, if set, changes each process before it starts.
	plant func(*process)
	// stepped fires after each port call and each applied entry.
	stepped event.Signal

	// mu guards the rest, and all of the clusters and nodes that is not atomic.
	mu sync.Mutex
	script
	truth
	violations []string
	latest     *migration.Migration
}

// cluster is one Raft group. It never loses its quorum.
type cluster struct {
	name   string
	nodes  []*node
	log    []*state
	term   uint64
	leader *node
	// records is the journal as it is committed, for the checks.
	journal *journal.Journal
	records *journal.Table[custody.Record]
}

// state is what Raft holds after one entry. It is never changed.
type state struct {
	index   uint64
	entries []journal.Entry
	catalog catalog.Catalog
	// record is what the entries say of the namespace.
	record custody.Record
}

// node is what outlasts a process.
type node struct {
	fleet.Place
	cluster *cluster
	lag     time.Duration
	view    atomic.Pointer[state]
	applied event.Signal

	// process is nil while the node is down.
	process *process
	// hostVersion is the Weaviate that it runs.
	hostVersion string
	// cutOff keeps Raft from the node. Its peer listener still works.
	cutOff     bool
	folders    map[shard.ID]*folder
	staged     map[staging]*staged
	unfinished []string
}

func newWorld(ctx context.Context, seed uint64) *world {
	w := &world{seed: seed, ctx: ctx}
	w.counts = map[call]int{}
	first := &state{catalog: catalog.Catalog{Namespace: acme, State: catalog.Active, Home: "e2"}}
	w.east = w.newCluster("east", first, "e1", "e2", "e3")
	w.west = w.newCluster("west", &state{catalog: catalog.Catalog{Namespace: acme}}, "w1", "w2")
	for i, id := range shards[:firstShards] {
		holder := w.east.nodes[i]
		first.catalog.Collections = append(first.catalog.Collections, newCollection(id, holder.Node, 0))
		w.objects[i] = objects{1, 2, 3, 4, 5, 6}
		holder.folders[id] = &folder{objects: w.objects[i]}
	}
	w.owner, w.collections, w.accepted = w.east, first.catalog.Collections, map[string]bool{}
	return w
}

func (w *world) newCluster(name string, first *state, nodes ...string) *cluster {
	c := &cluster{name: name, log: []*state{first}}
	c.journal = journal.New(committed{cluster: c})
	c.records = journal.NewTable[custody.Record](c.journal, "namespace")
	w.clusters = append(w.clusters, c)
	for _, member := range nodes {
		n := &node{Place: fleet.Place{Cluster: name, Node: member}, cluster: c, lag: quickLag, folders: map[shard.ID]*folder{}, staged: map[staging]*staged{}}
		n.view.Store(first)
		c.nodes, w.nodes = append(c.nodes, n), append(w.nodes, n)
	}
	c.nodes[len(nodes)-1].lag = slowLag
	return c
}

func (w *world) locked(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

// await reports whether the condition came true in time. It is asked under the lock.
func (w *world) await(limit time.Duration, condition func() bool) (met bool) {
	ctx, cancel := context.WithTimeout(w.ctx, limit)
	defer cancel()
	for {
		time.Sleep(time.Nanosecond) // So that all else at this instant has happened.
		next := w.stepped.Next()
		if w.locked(func() { met = condition() }); met {
			return true
		}
		select {
		case <-next:
		case <-ctx.Done():
			return false
		}
	}
}

// after runs work under the lock, unless the world ends first.
func (w *world) after(wait time.Duration, work func()) {
	time.AfterFunc(wait, func() {
		w.locked(func() {
			if w.ctx.Err() == nil {
				work()
			}
		})
	})
}

func (w *world) node(name string) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.Node == name })]
}

func (w *world) cluster(name string) *cluster {
	return w.clusters[slices.IndexFunc(w.clusters, func(c *cluster) bool { return c.name == name })]
}

func (c *cluster) head() *state { return c.log[len(c.log)-1] }

// migration is the last that east committed of its latest move, or nil.
func (w *world) migration() *migration.Migration { return w.latest }

// The methods below are called with the lock held.

func (w *world) violated(format string, args ...any) {
	if len(w.violations) == 0 {
		w.violations = append(w.violations, fmt.Sprintf(format, args...))
	}
}

// commit appends an entry. The leader applies it now, and each follower later.
func (w *world) commit(c *cluster, change func(*state)) {
	before := c.head()
	next := *before
	next.index++
	change(&next)
	c.log = append(c.log, &next)
	c.journal.Refresh()
	if next.record, _ = c.records.Get(acme); c == w.east && next.record.Migration != nil {
		w.latest = next.record.Migration
	}
	w.followSchema(c, before, &next)
	w.checkEntry(c, before, &next)
	for _, n := range c.nodes {
		if n == c.leader {
			w.apply(n, next.index)
		} else {
			w.after(w.upTo(n.lag, point{call{node: n.Node, port: "apply"}, int(next.index)}), func() { w.apply(n, next.index) })
		}
	}
}

func (w *world) apply(n *node, index uint64) {
	before, next := n.view.Load(), n.cluster.log[index]
	if n.process == nil || n.cutOff || before.index >= index {
		return
	}
	n.view.Store(next)
	if next.catalog.State == catalog.Absent && before.catalog.State != catalog.Absent {
		clear(n.folders)
	}
	n.process.journal.Refresh()
	n.applied.Fire()
	w.step()
}

func (w *world) step() {
	w.checkInvariants()
	w.stepped.Fire()
}

func (w *world) catchUpSoon(n *node) {
	w.after(n.lag, func() { w.apply(n, n.cluster.head().index) })
}

// elect gives the next term to the next node that can take it.
func (w *world) elect(c *cluster) {
	old := slices.Index(c.nodes, c.leader)
	c.leader = nil
	c.term++
	for i := range c.nodes {
		if n := c.nodes[(old+1+i)%len(c.nodes)]; n.process != nil && !n.cutOff {
			c.leader = n
			w.apply(n, c.head().index)
			n.process.lead(c.term)
			return
		}
	}
	if slices.ContainsFunc(c.nodes, func(n *node) bool { return n.process != nil }) {
		w.electSoon(c)
	}
}

func (w *world) electSoon(c *cluster) {
	w.after(election, func() {
		if c.leader == nil {
			w.elect(c)
		}
	})
}

// depose elects another leader, and tells the old one only after a while. Until
// then its controller runs, and it answers as a leader.
func (w *world) depose(c *cluster, cutOff bool) {
	old := c.leader
	if old == nil {
		return
	}
	p, term := old.process, c.term
	old.cutOff = cutOff
	w.elect(c)
	w.troubles++
	w.after(deposedFor, func() {
		w.troubles--
		old.cutOff = false
		p.resign(term)
		w.catchUpSoon(old)
		w.step()
	})
}

// kill is kill -9, and a start after a while.
func (w *world) kill(n *node, downFor time.Duration) {
	if n.process == nil {
		return
	}
	n.process.stop()
	n.process = nil
	if c := n.cluster; c.leader == n {
		c.leader = nil
		w.electSoon(c)
	}
	w.troubles++
	w.after(downFor, func() {
		w.troubles--
		w.boot(n)
		w.catchUpSoon(n)
		w.electSoon(n.cluster)
		w.step()
	})
}
