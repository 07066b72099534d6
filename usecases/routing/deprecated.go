package routing

import "github.com/droverdb/drover/usecases/gate"

type (
	// Deprecated: Use gate.Decision.
	Outcome = gate.Decision
	// Deprecated: Use gate.Action.
	Action = gate.Action
)

// Deprecated: Use gate.Serve, gate.Forward, gate.RejectKey and gate.Absent.
const (
	Serve   = gate.Serve
	Forward = gate.Forward
	Disown  = gate.RejectKey
	Absent  = gate.Absent
)
