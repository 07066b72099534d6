package gate

// Deprecated: Use Permit.
type Ticket = Permit

const (
	// Deprecated: Use NotWhileMoving.
	Settled = NotWhileMoving
	// Deprecated: Use Creating.
	Founding = Creating
)
