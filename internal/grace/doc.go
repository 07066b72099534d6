// Package grace takes a namespace from a request for its deletion to the host's
// mark, or back into service. What follows the mark is namespacecleanup's.
//
// # One record decides
//
// The host's mark is final, and the host knows nothing of protection or grace. So
// a request is first written into the namespace's custody.Record, as a
// deletion.Pending. A protection, a move's commit, an undo and the deadline are
// writes to that same record, and whichever comes second sees the first.
//
//	DELETE ──► in grace ──► undone ──► no deletion
//	   │          │ the deadline, grace=0 or erase
//	   └──────► final ──► marked
//
// # The host follows
//
// A namespace in grace is suspended, which stops its TTL, and every gate closes it.
// Whoever wrote the record then changes the host's state, and the leader does so
// if that node has not. Each change names the Raft index of the state that it
// replaces, so one that arrives late is refused: it cannot suspend a namespace that
// is back, nor mark the next one of the name.
//
// # The deadline
//
// No clock but its own is known to a leader, and that may be wrong. So every node
// times each grace period from when it saw it begin, on the monotonic clock. A
// node that has started since must go by the time of day, and adds ClockTolerance.
package grace
