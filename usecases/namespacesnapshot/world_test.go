package namespacesnapshot_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

const (
	acme = "acme"

	// callTime is the longest that a port call takes, and lag the longest that a follower is behind.
	callTime   = 200 * time.Microsecond
	lag        = 3 * time.Millisecond
	election   = 20 * time.Millisecond
	deposedFor = 150 * time.Millisecond
	downFor    = 60 * time.Millisecond
)

var (
	errInjected = errors.New("injected fault")

	// The first lies on e1, which leads at the start, and the second on e2, the home node.
	shards = [...]shard.ID{{Collection: "acme:Books", Name: "s"}, {Collection: "acme:Films", Name: "s"}}
)

// world is two clusters and a folder store. It fakes the host and the network, and nothing else.
type world struct {
	seed       uint64
	folder     string
	ctx        context.Context
	running    sync.WaitGroup
	east, west *cluster
	nodes      []*node
	// plant, if set, changes each process before it starts.
	plant func(*process)

	// mu guards the rest, and all of the clusters and nodes that is not atomic.
	mu     sync.Mutex
	counts map[call]int
	// faults is nil outside the story.
	faults func(point) *mishap
	passed []point
	struck int
	// troubles counts the faults and the operator's actions that are not over.
	troubles int
	truth
}

// cluster is one Raft group. It never loses its quorum.
type cluster struct {
	nodes  []*node
	head   *state
	term   uint64
	leader *node
}

// state is what Raft holds after one entry. It is never changed.
type state struct {
	index    uint64
	entries  []journal.Entry
	catalogs map[string]catalog.Catalog
}

// node is what outlasts a process.
type node struct {
	fleet.Place
	cluster *cluster
	view    atomic.Pointer[state]
	applied event.Signal

	// process is nil while the node is down.
	process *process
	// cutOff keeps Raft from the node. Its peer listener still works.
	cutOff bool
	disk   map[shard.ID]*held
}

func newWorld(ctx context.Context, seed uint64, folder string) *world {
	w := &world{seed: seed, ctx: ctx, folder: folder, counts: map[call]int{}}
	w.asked, w.completed = map[string]int{}, map[string]bool{}
	customer := catalog.Catalog{Namespace: acme, State: catalog.Active, Home: "e2", Users: []catalog.User{{ID: "acme:owner", Hash: "hash"}}}
	for i, holder := range []string{"e1", "e2"} {
		customer.Collections = append(customer.Collections, catalog.Collection{
			Name: shards[i].Collection, Definition: []byte("{}"), Shards: []catalog.Shard{{Name: "s", Node: holder, Activity: catalog.Open}},
		})
	}
	w.east = w.newCluster("east", map[string]catalog.Catalog{acme: customer}, "e1", "e2")
	w.west = w.newCluster("west", map[string]catalog.Catalog{}, "w1", "w2")
	for i, id := range shards {
		w.east.nodes[i].disk[id] = &held{content: contentOf(i, 0), verified: true, synced: true}
	}
	return w
}

func (w *world) newCluster(name string, catalogs map[string]catalog.Catalog, members ...string) *cluster {
	c := &cluster{head: &state{catalogs: catalogs}}
	for _, member := range members {
		n := &node{Place: fleet.Place{Cluster: name, Node: member}, cluster: c, disk: map[shard.ID]*held{}}
		n.view.Store(c.head)
		c.nodes, w.nodes = append(c.nodes, n), append(w.nodes, n)
	}
	return c
}

func (w *world) locked(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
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

// The methods from here to call are called with the lock held.

// commit appends an entry. The leader applies it now, and the follower later.
func (w *world) commit(c *cluster, change func(*state)) {
	next := &state{index: c.head.index + 1, entries: slices.Clip(c.head.entries), catalogs: maps.Clone(c.head.catalogs)}
	change(next)
	c.head = next
	for _, n := range c.nodes {
		if n == c.leader {
			w.apply(n, next)
		} else {
			w.after(w.upTo(lag, point{call{node: n.Node, port: "apply"}, int(next.index)}), func() { w.apply(n, next) })
		}
	}
}

func (w *world) apply(n *node, next *state) {
	before := n.view.Load()
	if n.process == nil || n.cutOff || before.index >= next.index {
		return
	}
	n.view.Store(next)
	maps.DeleteFunc(n.disk, func(id shard.ID, _ *held) bool {
		return before.catalogs[namespaceOf(id)].State != catalog.Absent && next.catalogs[namespaceOf(id)].State == catalog.Absent
	})
	n.process.journal.Refresh()
	n.applied.Fire()
}

// elect gives the next term to the next node that can take it.
func (w *world) elect(c *cluster) {
	old := slices.Index(c.nodes, c.leader)
	c.leader = nil
	c.term++
	for i := range c.nodes {
		if n := c.nodes[(old+1+i)%len(c.nodes)]; n.process != nil && !n.cutOff {
			c.leader = n
			w.apply(n, c.head)
			n.process.lead(c.term)
			return
		}
	}
}

func (w *world) electSoon(c *cluster) {
	w.after(election, func() {
		if c.leader == nil {
			w.elect(c)
		}
	})
}

// depose elects another leader, and tells the old one only after a while.
func (w *world) depose(c *cluster) {
	old := c.leader
	p := old.process
	old.cutOff = true
	w.elect(c)
	w.troubles++
	w.after(deposedFor, func() {
		w.troubles--
		old.cutOff = false
		p.resign()
		w.apply(old, c.head)
	})
}

// kill is a power cut, and a start after a while.
func (w *world) kill(n *node, downFor time.Duration) {
	n.process.stop()
	n.process = nil
	maps.DeleteFunc(n.disk, func(_ shard.ID, h *held) bool { return !h.synced })
	if c := n.cluster; c.leader == n {
		c.leader = nil
		w.electSoon(c)
	}
	w.troubles++
	w.after(downFor, func() {
		w.troubles--
		w.boot(n)
		w.after(lag, func() { w.apply(n, n.cluster.head) })
		w.electSoon(n.cluster)
	})
}

// trouble starts work that the story's end waits for.
func (w *world) trouble(work func()) {
	w.troubles++
	w.running.Go(func() {
		work()
		w.locked(func() { w.troubles-- })
	})
}

// call is a node's use of a port.
type call struct {
	node, port, to string
	kind           kind
}

// kind is a set of kinds of call.
type kind uint8

const (
	// reads have no effect, so "before" and "after" are one fault point.
	reads kind = 1 << iota
	writes
	sends
)

// point is the nth time that a call is made.
type point struct {
	call
	nth int
}

func (p point) String() string { return fmt.Sprintf("%s.%s(%s)#%d", p.node, p.port, p.to, p.nth) }

// mishap is what happens at a point.
type mishap struct {
	name string
	at   kind
	// before and after run under the lock, on either side of the call's effect.
	before, after func(*world, *process)
	// hang is how long the call waits before its effect, unless its caller gives up.
	hang time.Duration
	// lost keeps the call from its effect, and unanswered only fails it.
	lost, unanswered bool
	// late is how long after its caller gave up a lost call arrives after all.
	late time.Duration
}

// upTo depends on the seed and the point, and not on the order in which goroutines
// ask. That gives each call an instant of its own, which makes a run repeatable.
func (w *world) upTo(limit time.Duration, at point) time.Duration {
	hash := fnv.New64a()
	fmt.Fprint(hash, at.nth, at.node, at.port, at.to, w.seed)
	return 1 + time.Duration(hash.Sum64()%uint64(limit))
}

// unseen marks the calls of a check, which take no time and meet no fault.
type unseen struct{}

// settle returns once all else at this instant has happened.
func settle() { time.Sleep(time.Nanosecond) }

// do is on the way of every port call that can fail. A call under a mutex must not
// use it, because the fake clock stands still while a mutex is waited for.
func (p *process) do(ctx context.Context, c call, effect func(context.Context) error) (err error) {
	w := p.w
	if err := cmp.Or(p.ctx.Err(), context.Cause(ctx)); err != nil {
		return err
	} else if ctx.Value(unseen{}) != nil {
		return effect(ctx)
	}
	c.node = p.Node
	at, m := point{call: c}, &mishap{}
	w.locked(func() {
		w.counts[c]++
		at.nth = w.counts[c]
	})
	if err := cmp.Or(event.Wait(ctx, nil, w.upTo(callTime, at)), p.ctx.Err()); err != nil {
		return err
	}
	w.locked(func() {
		if w.write(); w.faults == nil {
			return
		}
		if w.passed = append(w.passed, at); w.faults(at) != nil {
			m = w.faults(at)
			w.strike(m, p, effect)
		}
	})
	if m.hang > 0 {
		if err := event.Wait(ctx, nil, m.hang); err != nil {
			return err
		}
	}
	if !m.lost {
		err = effect(ctx)
	}
	w.locked(func() {
		if m.after != nil && p.ctx.Err() == nil {
			m.after(w, p)
		}
	})
	settle()
	w.locked(w.checkWhatIsServed)
	if m.lost || m.unanswered || p.ctx.Err() != nil {
		return errInjected
	}
	return err
}

// strike begins a mishap, and has an operator look at the list in the middle of it. The lock is held.
func (w *world) strike(m *mishap, p *process, effect func(context.Context) error) {
	if w.struck++; m.before != nil {
		m.before(w, p)
	}
	w.trouble(func() {
		time.Sleep(downFor * 2 / 3)
		w.list()
	})
	if m.late > 0 {
		w.trouble(func() {
			time.Sleep(m.late)
			ctx, cancel := context.WithTimeout(w.ctx, m.late)
			defer cancel()
			_ = effect(ctx) // Nobody waits for the answer.
		})
	}
}
