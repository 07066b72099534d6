// Package namespacemigration moves a live namespace to another cluster, or to
// another node of its own.
//
// Each cluster journals one custody.Record for a namespace. The origin's record
// is the authority: the commit, a cancel and a timeout are all compare-and-set
// writes to it, so exactly one of them wins. Four parts work on the records:
//
//	Service      on any node: takes an operator's request to the right leader
//	Controller   on the origin's leader: one driver for each migration
//	Destination  on the destination's leader: answers the driver
//	Node         on every node: drains, ships shards, tidies up
//
// A driver looks at the record, does the next step, which is safe to repeat,
// and records it. A new leader raises the migration's run number, after which
// nodes and the destination refuse the old one, and carries on.
//
// The copy is made by copyengine. What differs between kinds of move is their
// ending: handover.go for another cluster, and nodeswitch.go for another node.
//
//	Pending              waits for a slot to copy in.
//	Preparing            preflight again, if the move had to wait; every origin
//	                     node learns of it; the ending makes the place for the copy.
//	Migrating            the engine's rounds, until one is short. Then preflight
//	                     again, and the copy is synced to disk and warmed. More rounds,
//	                     until no request is running that would outlast a fence.
//	Ready                the same, for a held move whose copy is whole. It takes
//	                     no slot, and is left while a shard is copied again.
//	                     If the request has a time, the driver ends the hold then.
//	Cutover              the record itself is the fence: a node that has applied
//	                     it holds the namespace's requests, also after a restart.
//	                     Every node drains; a last round; the commit. On any
//	                     error, or when the pause budget ends, back to Migrating.
//	DestinationFinalize  the ending makes the copy serve.
//	OriginCleanup        if no shard has been written to since the fence, the
//	                     ending removes the origin's copy.
//
// Before the commit, a cancel, a failure or the namespace's deletion sets Undo.
// That lifts the fence at once; the migration ends when the destination is clean.
//
// After a whole round the copy is armed: an operator may open it if the origin
// is lost. Rounds then only replay, and the copy is disarmed before a shard is
// added, dropped or replaced. The destination also does that by itself.
//
// An operator can settle a move without one side. The origin then keeps the move
// in its record until it has told the other side, and a destination keeps its
// answer until the origin is done with it. Reconcile works from both ends, and
// discards a copy only on a fact in one of the two journals.
//
// What always holds:
//
//   - The destination opens only on the origin's durable commit, and the origin
//     reopens after it only if an operator has given the destination up.
//   - The commit follows a round that began after every origin node had drained,
//     and that left every copy in sync.
//   - No move commits to a cluster that the namespace's policy does not allow then.
//   - The origin is purged only after the destination has recorded that it owns,
//     and has synced.
//   - The destination removes only a namespace that this migration created.
package namespacemigration
