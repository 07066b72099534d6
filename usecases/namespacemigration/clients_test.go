package namespacemigration_test

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/gate"
)

const (
	// requestTime is the longest that the host works on a request: longer than a
	// round, so that a fence which does not drain is found out.
	requestTime = 5 * time.Millisecond
	maxHops     = 4
	moveName    = "the-move"
	// operatorsRest is the wait before an operator sends a request again.
	operatorsRest = 30 * time.Millisecond
)

var errNotFound = errors.New("no such namespace")

// truth is all that clients have been told.
type truth struct {
	// owner is the cluster that the last decision gave the namespace to.
	owner *cluster
	// accepted has the UIDs of the migrations whose destination has opened.
	accepted    map[string]bool
	collections []catalog.Collection
	// indexes counts, for each shard, the changes to its index's settings.
	indexes [len(shards)]uint32
	objects [len(shards)]objects
	users   int
	writes  uint32
	// writesWhileDown counts those acknowledged while the destination node was down.
	writesWhileDown int
	deleted         bool
	cancelled       bool
	// taken is the cluster, if any, where another customer has a namespace of this name.
	taken *cluster
	// wiped says that east has lost its disks.
	wiped bool
	// full says that the destination's disk has no room for a shard.
	full bool
	// givenUp is the side that an operator takes for lost.
	givenUp    migration.Side
	keptOrigin bool
	// statusLied is a status that called a cluster silent while it answered.
	statusLied string
	// oldOrigin says that the origin acts as a release that never withdraws a copy.
	oldOrigin bool
}

// request sends a request to a node, and follows the gates' forwards. The work
// runs under the lock, on the node that serves, while that holds a ticket.
func (w *world) request(n *node, rule gate.Rule, work func(*node) error) error {
	request := gate.Request{Namespaces: []string{acme}, Rule: rule}
	from := call{node: n.Node, port: "request", kind: kind(rule)}
	for range maxHops {
		var p *process
		var at point
		if w.locked(func() { p, at = n.process, w.next(from) }); p == nil {
			return errUnreachable
		}
		decision, err := p.gate.Admit(p.ctx, request)
		switch {
		case err != nil:
			return err
		case decision.Verdict == custody.Serve:
			return w.serve(p, decision.Ticket, at, work)
		case decision.Verdict != custody.Forward:
			return errNotFound
		}
		to := decision.Elsewhere[0].Route.To
		nodes := w.cluster(to.Owner.Cluster).nodes
		n, request.Claims = nodes[w.roll(at)%uint64(len(nodes))], gate.Claims{acme: to}
		time.Sleep(w.upTo(callTime, at))
	}
	w.locked(func() { w.violated("a request was forwarded %d times", maxHops) })
	return errUnreachable
}

func (w *world) serve(p *process, ticket *gate.Permit, at point, work func(*node) error) (err error) {
	defer ticket.Release()
	// The host finds the namespace, or not, when it authenticates.
	if !p.view.Load().catalog.State.Live() {
		return errNotFound
	}
	_ = event.Wait(p.ctx, nil, w.upTo(requestTime, at))
	w.locked(func() {
		if err = p.ctx.Err(); err == nil {
			err = work(p.node)
			w.checkInvariants()
		}
	})
	return err
}

// client uses the namespace through one node, whenever anything has happened.
func (w *world) client(key int, n *node) {
	for turn := 0; w.ctx.Err() == nil; turn++ {
		time.Sleep(w.upTo(callTime, point{call{node: n.Node, port: "client"}, turn}))
		next := w.stepped.Next()
		work := func(n *node) error { return w.readAndWrite(n, turn%len(shards), key) }
		if key == 0 && turn%4 == 3 {
			work = w.addUser
		}
		err := w.request(n, gate.Ordinary, func(n *node) error {
			if n.cluster == w.taken {
				return errNotFound // The client's key is not one of that namespace.
			}
			return work(n)
		})
		w.locked(func() {
			if errors.Is(err, errNotFound) && n.cluster == w.east && !w.deleted && !w.wiped && w.taken != w.east {
				w.violated("node %s told a client that its namespace does not exist", n.Node)
			}
			w.checkNeighbour(n)
		})
		select {
		case <-next:
		case <-w.ctx.Done():
		}
	}
}

// readAndWrite reads a whole shard where a node's schema has it, and then
// writes or deletes one object. The read must show every acknowledged write.
func (w *world) readAndWrite(n *node, i, key int) error {
	if w.deleted {
		return errNotFound
	}
	if !w.exists(i) || holder(&n.view.Load().catalog, shards[i]) == "" {
		return nil
	}
	f, at := w.folderOf(n.view.Load(), i)
	if f == nil || f.objects != w.objects[i] {
		w.violated("a client read a superseded copy of %s through %s", shards[i], n.Node)
		return errNotFound
	}
	if at.process == nil {
		return errUnreachable
	}
	if w.writes++; w.writes%5 == 0 {
		f.objects[key] = 0
	} else {
		f.objects[key] = 100 + w.writes
	}
	f.log, w.objects[i] = append(f.log, logged{key, f.objects}), f.objects
	if m := w.migration(); m != nil && w.node(m.Destination.Node).process == nil {
		w.writesWhileDown++
	}
	return nil
}

// throughRaft is a client's change to the namespace's catalog.
func (w *world) throughRaft(n *node, change func(*catalog.Catalog)) error {
	if n.cutOff || n.cluster.leader == nil {
		return errNoQuorum
	}
	if !n.cluster.head().catalog.State.Live() {
		return errNotFound
	}
	w.commit(n.cluster, func(s *state) { change(&s.catalog) })
	return nil
}

func (w *world) addUser(n *node) error {
	const enough = 8
	if w.users == enough {
		return nil
	}
	return w.throughRaft(n, func(c *catalog.Catalog) {
		w.users++
		c.Users = append(slices.Clip(c.Users), catalog.User{ID: strconv.Itoa(w.users)})
	})
}

// persist sends an operator's request to one node after another of the origin,
// until it has an answer. The lock is held.
func (w *world) persist(send func(*process) (answered bool)) {
	w.trouble(func() {
		for try := 2; w.ctx.Err() == nil; try++ {
			if p := w.listener(w.east.nodes[try%len(w.east.nodes)].Place); p != nil && send(p) {
				return
			}
			time.Sleep(operatorsRest)
		}
	})
}

func (w *world) move(request migration.Request) {
	request.Name, request.Namespace = moveName, acme
	w.persist(func(p *process) (answered bool) {
		_, err := p.service.Create(p.ctx, request)
		w.locked(func() { answered = err == nil || w.deleted || w.taken != nil })
		return answered
	})
}

func (w *world) cancel() {
	w.persist(func(p *process) (answered bool) {
		_, err := p.service.Amend(p.ctx, moveName, migration.Amendment{Action: migration.Cancel})
		w.locked(func() {
			w.cancelled = w.cancelled || err == nil
			answered = err == nil || fault.KindOf(err) == fault.Conflict || w.deleted
		})
		return answered
	})
}

func (w *world) delete() {
	w.persist(func(p *process) (answered bool) {
		time.Sleep(time.Microsecond)
		_ = w.request(p.node, gate.Lifecycle, func(n *node) error {
			return w.throughRaft(n, func(c *catalog.Catalog) { c.State, w.deleted = catalog.Deleting, true })
		})
		w.locked(func() { answered = w.deleted })
		return answered
	})
}

// deleteOn sends a DELETE that names a cluster, to one of its nodes.
func (w *world) deleteOn(named *cluster) {
	p := w.listener(named.nodes[0].Place)
	if p == nil {
		return
	}
	_ = w.request(p.node, p.pinned, func(n *node) error {
		return w.throughRaft(n, func(c *catalog.Catalog) {
			if n.cluster != named {
				w.violated("a DELETE that names %s deleted the namespace on %s", named.name, n.Cluster)
			}
			c.State, w.deleted = catalog.Deleting, w.deleted || n.cluster == w.owner
		})
	})
}

// takeName creates a namespace of the same name in the west, if the gate lets it.
func (w *world) takeName() {
	n := w.west.nodes[1]
	p := n.process
	w.trouble(func() {
		time.Sleep(time.Microsecond)
		decision, err := p.gate.Admit(p.ctx, gate.Request{Namespaces: []string{acme}, Rule: gate.Creating})
		if err != nil {
			return
		}
		defer decision.Ticket.Release()
		time.Sleep(requestTime)
		w.locked(func() {
			if w.west.head().catalog.State == catalog.Absent {
				w.taken = w.west
				w.commit(w.west, func(s *state) { s.catalog.State, s.catalog.Home = catalog.Active, n.Node })
			}
		})
	})
}
