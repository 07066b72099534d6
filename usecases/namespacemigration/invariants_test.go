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
		// A node that lags may not know a collection yet; checkInvariants asks the owner.
		if f, at := w.folderOf(s, i); w.exists(i) && at != nil && (f == nil || f.objects != w.objects[i] || f.index != w.indexes[i]) {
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
	for _, c := range w.clusters {
		w.checkArmed(c)
	}
	if w.wiped && w.owner == w.east {
		return
	}
	if w.owner == w.east && w.west.head().record.Tenure != nil && len(w.accepted) == 1 && w.givenUp == "" {
		w.violated("the destination opened before the decision")
	}
	for _, n := range w.nodes {
		switch m := n.cluster.head().record.Migration; {
		case n.cluster == w.taken || !n.serves():
		case n.cluster != w.owner:
			w.violated("node %s serves a namespace that %s owns", n.Node, w.owner.name)
		case m != nil && m.BetweenNodes() && m.Phase == migration.DestinationFinalize:
			w.violated("node %s serves while the shards are switched", n.Node)
		case !w.deleted && !w.whole(n.view.Load()):
			w.violated("node %s serves a copy that lacks an acknowledged write", n.Node)
		}
	}
	head := w.owner.head()
	if !w.deleted && (!head.catalog.State.Live() || !w.whole(head) || len(head.catalog.Users) != w.users || !sameDefinitions(head.catalog.Collections, w.collections)) {
		w.violated("the owner, %s, lacks an acknowledged write", w.owner.name)
	}
}

// checkArmed holds a copy that an operator could open to what the status says of it.
func (w *world) checkArmed(c *cluster) {
	head := c.head()
	if in := head.record.Incoming; in == nil || !in.Armed || in.Discarding {
		return
	}
	for i, id := range shards {
		if f, at := w.folderOf(head, i); at != nil && (f == nil || !f.delivered) {
			w.violated("the copy is called complete, and %s has not arrived", id)
		}
	}
}

// checkReplacement runs when a cluster drops or replaces a shard.
func (w *world) checkReplacement(c *cluster, id shard.ID) {
	in := c.head().record.Incoming
	if in != nil && in.Armed && !in.Discarding {
		w.violated("the copy is called complete while %s is dropped or replaced", id)
	}
	if m := w.migration(); m.Copying() && m.Phase == migration.Ready && m.Destination.Cluster == c.name && !w.oldOrigin {
		w.violated("the move is Ready while %s is dropped or replaced", id)
	}
}

// checkEntry sees each Raft entry before any node does, and follows who owns.
func (w *world) checkEntry(c *cluster, before, next *state) {
	for _, answer := range next.record.Answers {
		if answer.Accepted {
			w.accepted[answer.UID] = true
		}
	}
	if in := before.record.Incoming; in != nil && w.givenUp == migration.OriginSide && c == w.west {
		if tenure := next.record.Tenure; tenure != nil && tenure.Unconfirmed == nil {
			w.settleFor(c)
		} else if now := next.record.Incoming; now != nil && now.Discarding && w.owner == c {
			w.owner = w.east // The operator gave up a copy that never opened.
		}
	}
	was, is := before.record.Migration, next.record.Migration
	if was == nil || is == nil || was.UID != is.UID || was.Phase == is.Phase {
		return
	}
	// An origin that finds the destination open passes through Cutover in the same write.
	yields := w.owner != c && is.Handover.Diverged && is.Phase == migration.DestinationFinalize
	switch {
	case !was.Phase.CanBecome(is.Phase) && !yields:
		w.violated("the migration went from %s to %s", was.Phase, is.Phase)
	case is.Phase == migration.DestinationFinalize && !yields:
		w.owner = w.cluster(is.Destination.Cluster)
	case was.Phase.Committed() && !is.Phase.Committed() && !is.BetweenNodes():
		w.settleFor(c)
	}
	if stood := time.Since(was.Entered(migration.Cutover)); was.Phase == migration.Cutover && stood > limits.PauseBudget*3/2 && !w.away {
		w.violated("an undecided fence stood for %s", stood)
	}
	if (is.Phase == migration.Cancelled || is.Phase == migration.Failed) && is.Settled == "" && !is.BetweenNodes() {
		to := w.cluster(is.Destination.Cluster)
		if there := to.head(); there.catalog.State != catalog.Absent && to != w.taken || there.record.Incoming != nil {
			w.violated("the migration is %s, and the destination is not clean", is.Phase)
		}
	}
}

// settleFor gives up the writes that only the lost side has.
func (w *world) settleFor(c *cluster) {
	if w.givenUp == "" {
		w.violated("%s took the namespace without an operator's word", c.name)
	}
	kept := c.head()
	w.owner, w.users, w.collections = c, len(kept.catalog.Users), kept.catalog.Collections
	for i := range shards {
		if f, _ := w.folderOf(kept, i); f != nil {
			w.objects[i], w.indexes[i] = f.objects, f.index
		}
	}
}

// checkPurge runs when the product hands a cluster's copy to the deletion cascade.
func (w *world) checkPurge(c *cluster) {
	if c == w.owner || c == w.taken {
		w.violated("a namespace that %s serves was purged", c.name)
	}
	if w.wiped && w.owner == w.east {
		w.violated("the only copy was purged")
	}
	record := c.head().record
	if record.Incoming != nil {
		return
	}
	if m := record.Migration; m == nil || !w.accepted[m.UID] {
		w.violated("the origin was purged before the destination had recorded that it owns")
	} else {
		w.checkSynced(m)
	}
}

// checkDrop runs when a node removes a shard that its schema gives to another.
func (w *world) checkDrop(n *node, id shard.ID) {
	if m := n.cluster.head().record.Migration; m != nil && n.Place != m.Destination {
		if m.Phase != migration.OriginCleanup && m.Phase != migration.Completed {
			w.violated("node %s dropped %s in %s", n.Node, id, m.Phase)
		}
		w.checkSynced(m)
	}
}

func (w *world) checkSynced(m *migration.Migration) {
	for id, f := range w.node(m.Destination.Node).folders {
		if f.unsynced && !w.deleted && m.Settled == "" {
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
	for _, c := range w.clusters {
		switch record := c.head().record; {
		case record.Migration.Active():
			return "the migration is " + string(record.Migration.Phase)
		case record.Arriving() != nil:
			return "the destination still waits for the origin"
		}
	}
	if w.troubles > 0 {
		return "an operator has no answer, or a fault is not over"
	}
	for _, n := range w.nodes {
		head, kept := n.cluster.head(), n.cluster == w.owner && !w.deleted || n.cluster == w.taken
		switch {
		case n.view.Load() != head:
			return n.Node + " is behind"
		case !kept && (head.catalog.State != catalog.Absent || head.record.Tenure != nil):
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
	case w.taken != nil || w.full || w.keptOrigin:
		want = migration.Failed
	}
	if m.Phase != want {
		w.violated("the migration ended as %s and not as %s: %s", m.Phase, want, m.Error)
	}
	if w.deleted {
		return
	}
	place := &w.owner.head().catalog
	for i, id := range shards[:firstShards] {
		at, home := m.Destination.Node, m.Destination.Node
		if want != migration.Completed {
			at, home = w.east.nodes[i].Node, m.Origin.Node
		}
		if holder(place, id) != at || place.Home != home {
			w.violated("the migration is %s, with %s on %s and the home on %s", m.Phase, id, holder(place, id), place.Home)
		}
	}
}
