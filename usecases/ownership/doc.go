// Package ownership answers "what is this name here?" on one node.
//
// The Registry is the node's copy of its cluster's custody.Record for each name.
// A record's Role says what the host's namespace of that name is: one that
// serves, a copy that is still arriving, or one that a move has superseded.
//
// The Follower keeps the registry in sync with the journal, and decides when it
// may be trusted: not before the node has read the journal from a leader with a
// quorum, and for a moving namespace only while it stays in touch with one.
//
// Admission decides whether a namespace may be created, given another home,
// suspended, resumed or deleted here. A client's request has passed the gate by then, which sends it to
// the right cluster and asks CheckNotMoving. A new rule on names goes into
// Admission.Admit, and what it needs to know into Request.
package ownership
