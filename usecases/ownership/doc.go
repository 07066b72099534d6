// Package ownership answers "what is this name here?" on one node.
//
// The Registry is the node's copy of its cluster's custody.Record for each name.
// A record's Role says what the host's namespace of that name is: one that
// serves, a copy that is still arriving, or one that a move has superseded.
//
// The Follower keeps the registry in sync with the journal, and decides when it
// may be trusted: not before the node has read the journal from a leader with a
// quorum, and for a moving namespace only while it stays in touch with one.
package ownership
