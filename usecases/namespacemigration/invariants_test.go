package namespacemigration_test

import (
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/gate"
)

// Everything here runs with the world's lock held.

// owner is the cluster that the origin's committed record gives the namespace
// to, or the one that an operator has opened without it.
func (w *world) owner() *cluster {
	if m := w.migration(); m != nil && m.Phase.Committed() {
		return w.cluster(m.Destination.Cluster)
	}
	if w.givenUp == migration.OriginSide && w.west.head().record.value.Tenure != nil {
		return w.west
	}
	return w.east
}

// folderOf returns a shard's folder on the node that a state gives it to, or nil.
func (w *world) folderOf(s *state, i int) (*folder, *node) {
	name := holder(&s.catalog, shards[i])
	if name == "" {
		return nil, nil
	}
	n := w.node(name)
	return n.folders[shards[i]], n
}

// whole reports whether the shards, where a state has them, hold exactly what was acknowledged.
func (w *world) whole(s *state) bool {
	for i := range shards {
		if f, _ := w.folderOf(s, i); f == nil || f.objects != w.objects[i] {
			return false
		}
	}
	return true
}

// serves reports whether a node would hand a request for the namespace to its host now.
func (n *node) serves() bool {
	p := n.process
	return p != nil && n.view.Load().catalog.State.Live() && p.registry.Trusted(acme) &&
		p.registry.Get(acme).Route(custody.Visit{Present: true}).Verdict == custody.Serve
}

// checkInvariants runs after every port call, applied entry and client's request.
func (w *world) checkInvariants() {
	owner, m := w.owner(), w.migration()
	if owner != w.west && w.west.head().record.value.Tenure != nil && w.givenUp == "" {
		w.violated("the destination opened before the decision")
	}
	for _, n := range w.nodes {
		switch {
		case !n.serves() || w.taken && n.cluster == w.west:
		case n.cluster != owner:
			w.violated("node %s serves a namespace that %s owns", n.Node, owner.name)
		case m != nil && m.BetweenNodes() && m.Phase == migration.DestinationFinalize:
			w.violated("node %s serves while the shards are switched", n.Node)
		case !w.deleted && !w.whole(n.view.Load()):
			w.violated("node %s serves a copy that lacks an acknowledged write", n.Node)
		}
	}
	if head := owner.head(); !w.deleted && (!head.catalog.State.Live() || !w.whole(head) || len(head.catalog.Users) != w.users) {
		w.violated("the owner, %s, lacks an acknowledged write", owner.name)
	}
}

// checkEntry sees each Raft entry before any node does.
func (w *world) checkEntry(before, next *state) {
	if tenure := next.record.value.Tenure; w.givenUp != "" && before.record.value.Tenure == nil && tenure != nil && tenure.Unconfirmed == nil {
		w.settleFor(next)
	}
	was, is := before.record.value.Migration, next.record.value.Migration
	if was == nil || is == nil || was.Phase == is.Phase {
		return
	}
	// An origin that finds the destination open passes through Cutover in the same write.
	yields := w.owner() == w.west && is.Handover.Diverged && is.Phase == migration.DestinationFinalize
	if !was.Phase.CanBecome(is.Phase) && !yields {
		w.violated("the migration went from %s to %s", was.Phase, is.Phase)
	}
	if stood := time.Since(was.Entered(migration.Cutover)); was.Phase == migration.Cutover && stood > limits.PauseBudget*3/2 {
		w.violated("an undecided fence stood for %s", stood)
	}
	if (is.Phase == migration.Cancelled || is.Phase == migration.Failed) && is.Settled == "" {
		if there := w.west.head(); there.catalog.State != catalog.Absent && !w.taken || there.record.value.Incoming != nil {
			w.violated("the migration is %s, and the destination is not clean", is.Phase)
		}
	}
}

// settleFor gives up the writes that only the lost side has.
func (w *world) settleFor(kept *state) {
	w.users = len(kept.catalog.Users)
	for i := range shards {
		if f, _ := w.folderOf(kept, i); f != nil {
			w.objects[i] = f.objects
		}
	}
}

// checkPurge runs when the product hands a cluster's copy to the deletion cascade.
func (w *world) checkPurge(c *cluster) {
	if c == w.owner() || c == w.west && w.taken {
		w.violated("a namespace that %s serves was purged", c.name)
	}
	if c != w.east {
		return
	}
	if answer, _ := w.west.head().record.value.Answer(w.migration().UID); !answer.Accepted {
		w.violated("the origin was purged before the destination had recorded that it owns")
	}
	w.checkSynced()
}

// checkDrop runs when a node removes a shard that its schema gives to another.
func (w *world) checkDrop(n *node, id shard.ID) {
	if m := w.migration(); n.Place != m.Destination {
		if m.Phase != migration.OriginCleanup && m.Phase != migration.Completed {
			w.violated("node %s dropped %s in %s", n.Node, id, m.Phase)
		}
		w.checkSynced()
	}
}

func (w *world) checkSynced() {
	for id, f := range w.node(w.migration().Destination.Node).folders {
		if f.unsynced && !w.deleted && w.migration().Settled == "" {
			w.violated("the origin was purged before the destination had synced %s", id)
		}
	}
}

// checkNeighbour asks the gate with a context that has ended, so a hold is an error.
func (w *world) checkNeighbour(n *node) {
	p := n.process
	if p == nil || !p.registry.Trusted("") {
		return
	}
	decision, err := p.gate.Admit(ended, gate.Request{Namespaces: []string{neighbour}})
	if decision.Ticket.Release(); err != nil || decision.Verdict != custody.Serve {
		w.violated("node %s held another namespace", n.Node)
	}
}

var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// unfinished says what keeps the story from its end, or "".
func (w *world) unfinished() string {
	m, owner := w.migration(), w.owner()
	switch {
	case m.Active():
		return "the migration is " + string(m.Phase)
	case w.troubles > 0:
		return "an operator has no answer, or a fault is not over"
	case w.west.head().record.value.Arriving() != nil:
		return "the destination still waits for the origin"
	}
	for _, n := range w.nodes {
		head, kept := n.cluster.head(), n.cluster == owner && !w.deleted || n.cluster == w.west && w.taken
		switch {
		case n.view.Load() != head:
			return n.Node + " is behind"
		case !kept && (head.catalog.State != catalog.Absent || head.record.value.Tenure != nil):
			return n.Cluster + " still has the namespace"
		case kept && !n.serves():
			return n.Node + " does not serve"
		case len(n.staged) > 0 || n.process.watches > 0 || len(n.unfinished) > 0:
			return fmt.Sprintf("%s has %d staged shards, %d open logs, and marks for %v", n.Node, len(n.staged), n.process.watches, n.unfinished)
		}
		for id := range n.folders {
			if holder(&head.catalog, id) != n.Node {
				return fmt.Sprintf("%s has a stray copy of %s", n.Node, id)
			}
		}
	}
	return ""
}

// checkOutcome compares the end with what the operator was told. No fault that
// passes may fail a move.
func (w *world) checkOutcome() {
	m, want := w.migration(), migration.Completed
	switch {
	case m == nil || w.deleted && m.Phase == migration.Completed:
		return // It was refused, or the deletion came after it.
	case w.cancelled || w.deleted:
		want = migration.Cancelled
	case w.taken || w.full || w.keptOrigin:
		want = migration.Failed
	}
	if m.Phase != want {
		w.violated("the migration ended as %s and not as %s: %s", m.Phase, want, m.Error)
	}
	if w.deleted {
		return
	}
	place := &w.owner().head().catalog
	for i, id := range shards {
		at, home := m.Destination.Node, m.Destination.Node
		if want != migration.Completed {
			at, home = w.east.nodes[i].Node, m.Origin.Node
		}
		if holder(place, id) != at || place.Home != home {
			w.violated("the migration is %s, with %s on %s and the home on %s", m.Phase, id, holder(place, id), place.Home)
		}
	}
}
