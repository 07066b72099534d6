package gate

import (
	"github.com/droverdb/drover/entities/custody"
)

// Rule is how a kind of request departs from the record's own verdict.
type Rule uint8

// The rules.
const (
	// Ordinary requests follow the record.
	Ordinary Rule = iota
	// NeverHeld requests touch no data, so they pass a fence.
	NeverHeld
	// Lifecycle requests delete, suspend or resume the namespace. A destination
	// that bars it sends them to the origin.
	Lifecycle
	// Pinned requests name this cluster, and are never forwarded. They are barred
	// from a copy that is arriving or superseded.
	Pinned
	// NotWhileMoving requests are refused while the namespace moves.
	NotWhileMoving
	// Creating requests make something new in this cluster under the name. They
	// are refused while it moves, and never forwarded.
	Creating
	// Inquiry requests ask whether this cluster has the namespace. They are never
	// forwarded, and pass a fence.
	Inquiry
	// Partial requests are served without the namespaces that are not served here.
	Partial
)

// Claims say, by namespace, why a peer sent a request here.
type Claims map[string]custody.Claim

// Request is what the gate needs to know of a client's request.
type Request struct {
	// Namespaces has no duplicates. With none, the request waits only for the
	// node to have started.
	Namespaces []string
	// Claims is nil for a client's own request.
	Claims Claims
	Rule   Rule
	// Entry says that the request is about the namespace itself, not what is in it. So it
	// reaches one that is closed for its grace period, and ownership.Admission judges it.
	Entry bool
	// Lasting says that the request does not end by itself: see Permit.Context.
	Lasting bool
	// Batch says that the request writes many objects: see Gate.QueueBatches.
	Batch bool
	// Bytes gives the memory that the request pins while it is held. It may be nil.
	Bytes func() int64
	// Describe names the request for an operator, with no secret and none of its
	// content. It may be nil, and is called while the request runs.
	Describe func() string
}

// apply changes a record's route as the rule demands.
func (r Rule) apply(record custody.Record, route custody.Route) custody.Route {
	switch {
	case r == NeverHeld && route.Verdict == custody.Hold:
		return custody.Route{Verdict: custody.Serve}
	case r == Pinned && route.Verdict == custody.Forward && !record.Moving():
		return custody.Route{Verdict: custody.Serve}
	case r == Pinned && route.Verdict == custody.Forward:
		return custody.Route{Verdict: custody.Bar, To: route.To}
	case r == Lifecycle && route.Verdict == custody.Bar:
		return custody.Route{Verdict: custody.Forward, To: route.To}
	case r == Inquiry && (record.Role() == custody.RoleIncoming || record.Role() == custody.RoleRestoring):
		return custody.Route{Verdict: custody.Bar}
	case r == Inquiry || r == Creating:
		return custody.Route{Verdict: custody.Serve}
	}
	return route
}
