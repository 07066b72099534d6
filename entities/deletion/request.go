package deletion

import "time"

// MaxGrace is the longest grace period.
const MaxGrace = 30 * 24 * time.Hour

// Request is how a deletion was asked for. It is zero for a copy that a move or a
// restore removes, and on a cluster that has a node of the first release.
type Request struct {
	// By is the user who asked.
	By string    `json:"by,omitempty"`
	At time.Time `json:"at,omitzero"`
	// DueAt is when the grace period ends, or was cut short. It is zero if there was none.
	DueAt time.Time `json:"due_at,omitzero"`
	// Erase says that the namespace's snapshots go too, in every store.
	Erase bool `json:"erase,omitempty"`
}

// Outcome is how a pending deletion was decided.
type Outcome string

// The outcomes. A deletion in its grace period has none.
const (
	// Final: it can no longer be undone.
	Final Outcome = "final"
	// Undone: the namespace is being given back.
	Undone Outcome = "undone"
)

// Pending is a deletion from its request until the namespace is gone, or is back.
// It lies in the namespace's own record, so of a protection, a move's commit, an
// undo and the deadline, only those that come first take effect.
type Pending struct {
	// ID is never used twice. A new deadline has a new one.
	ID string `json:"id" journal:"id"`
	Request
	Outcome Outcome `json:"outcome,omitempty"`
	// Index is that of the Raft entry which had last changed the namespace's state
	// when it was asked for, and Suspended is that state.
	Index     uint64 `json:"index"`
	Suspended bool   `json:"suspended,omitempty"`
	// Contents is what the namespace has during a grace period.
	Contents Contents `json:"has,omitzero"`
}

// InGrace reports whether there is a deletion, and it can be undone.
func (p *Pending) InGrace() bool { return p != nil && p.Outcome == "" }

// IsFinal reports whether there is a deletion, and it cannot be undone.
func (p *Pending) IsFinal() bool { return p != nil && p.Outcome == Final }

// Size is how much data a namespace had when its removal began.
type Size struct {
	Objects int64 `json:"objects,omitempty"`
	Bytes   int64 `json:"bytes,omitempty"`
	// Known is false if nothing could be counted, and Exact if a part could not.
	Known bool `json:"known,omitempty"`
	Exact bool `json:"exact,omitempty"`
}

// Terms say what a request to delete a namespace would meet.
type Terms struct {
	Protected bool `json:"protected,omitempty"`
	// DefaultGrace is the grace period of a request that names none.
	DefaultGrace time.Duration `json:"default_grace,omitempty"`
	// DueAt is set if the namespace is in a grace period already.
	DueAt time.Time `json:"due_at,omitzero"`
	// TakesOptions says that every node of its cluster heeds grace and erase.
	TakesOptions bool `json:"takes_options,omitempty"`
}
