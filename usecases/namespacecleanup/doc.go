// Package namespacecleanup finishes what DELETE /v1/namespaces/{name} starts.
// Package grace takes the request as far as the host's mark, past protection and any
// grace period. Everything after the mark happens here.
//
// # The cascade
//
// The [Coordinator] runs on the leader. For each marked namespace it writes a
// record in the [Store], and then removes, in this order: DB users, aliases,
// collections, role assignments, roles, and the namespace's entry. Each removal
// is a Raft command of its own and safe to repeat, and each attempt starts by
// looking at what is left, so a new leader simply carries on. Before every write
// it checks its context, its leadership, and that the namespace still bears the
// same mark. Raft checks the entry's removal once more as it applies it, and a
// refusal there means "look again".
//
// Raft applies one entry at a time, so whatever a deletion has in flight is what
// everybody else's writes wait behind. Deletions therefore take turns (see
// limits.go), and active tenants go in chunks sized by how long the last one
// took. No removal runs while a move's fence stands: see package turns.
//
// # The sweep
//
// The host leaves files behind on a node that dies in a drop or catches up by
// snapshot, and would serve them to the next owner of the name. So the [Sweeper]
// on every node removes what its own disk holds of a deleted namespace, and then
// confirms that in the store. It acts on two facts together, both read after
// catching up with a leader that has its quorum: the store has a record for the
// name which this node has not confirmed, and no namespace bears the name.
//
// A name is held from its mark until every node has confirmed: ownership.Admission
// asks [Service.Owing]. That is why a new owner never meets old files, and why a
// sweep never meets a new owner's.
//
// # The status
//
// The [Service] answers on any node from replicated state alone. What remains, and
// so the step, is read from the host. Failures, receipts and confirmations are
// read from the store. A deletion that is not marked yet is read from [Requests].
package namespacecleanup
