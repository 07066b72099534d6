package migration

import "slices"

// Phase is how far a migration has come.
type Phase string

// The phases, in the order of a move that meets no trouble.
const (
	Pending             Phase = "Pending"
	Preparing           Phase = "Preparing"
	Migrating           Phase = "Migrating"
	Ready               Phase = "Ready"
	Cutover             Phase = "Cutover"
	DestinationFinalize Phase = "DestinationFinalize"
	OriginCleanup       Phase = "OriginCleanup"
	Completed           Phase = "Completed"
	Cancelled           Phase = "Cancelled"
	Failed              Phase = "Failed"
)

// Phases lists every phase.
func Phases() []Phase {
	return []Phase{Pending, Preparing, Migrating, Ready, Cutover, DestinationFinalize, OriginCleanup, Completed, Cancelled, Failed}
}

// CanBecome reports whether next may follow p. Cutover to DestinationFinalize
// is the commit. The way back from DestinationFinalize is taken when a move
// between nodes cannot open under its fence, or when an operator settles a move
// whose destination is lost.
func (p Phase) CanBecome(next Phase) bool {
	var allowed []Phase
	switch p {
	case Pending:
		allowed = []Phase{Preparing, Cancelled, Failed}
	case Preparing:
		allowed = []Phase{Migrating, Cancelled, Failed}
	case Migrating:
		allowed = []Phase{Ready, Cutover, Cancelled, Failed}
	case Ready:
		allowed = []Phase{Migrating, Cutover, Cancelled, Failed}
	case Cutover:
		allowed = []Phase{Migrating, DestinationFinalize}
	case DestinationFinalize:
		allowed = []Phase{OriginCleanup, Migrating}
	case OriginCleanup:
		allowed = []Phase{Completed}
	case Completed, Cancelled, Failed:
	}
	return slices.Contains(allowed, next)
}

// Ended reports whether nothing more will happen.
func (p Phase) Ended() bool { return p == Completed || p == Cancelled || p == Failed }

// Committed reports whether the decision for the destination has been written.
func (p Phase) Committed() bool {
	return p == DestinationFinalize || p == OriginCleanup || p == Completed
}
