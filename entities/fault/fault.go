// Package fault gives errors a kind that survives the trip between nodes, so
// that a caller can tell "wrong request" from "try again" without reading text.
package fault

import (
	"errors"
	"fmt"
)

// Kind says what a caller can do about an error.
type Kind string

// An error with no kind has an unknown outcome: look again before acting.
const (
	// Invalid means that the request can never succeed as written.
	Invalid Kind = "invalid"
	// NotFound means that the thing named does not exist.
	NotFound Kind = "not_found"
	// Conflict means that the present state forbids the request.
	Conflict Kind = "conflict"
	// NotLeader means that nothing was done, because this node does not lead.
	NotLeader Kind = "not_leader"
	// Unavailable means that something needed cannot be reached for now.
	Unavailable Kind = "unavailable"
	// Permanent means that trying again will not help, such as a full disk.
	Permanent Kind = "permanent"
)

// Error is an error with a kind.
type Error struct {
	Kind Kind
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf formats an error of this kind, as fmt.Errorf does.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{Kind: k, Err: fmt.Errorf(format, args...)}
}

// KindOf returns the outermost kind in err's chain, or "" if it has none.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return ""
}
