package custody

import "github.com/droverdb/drover/entities/fleet"

// Verdict is what a node does with a request.
type Verdict int

// The verdicts.
const (
	// Serve hands the request to the host.
	Serve Verdict = iota
	// Hold keeps it until the record changes.
	Hold
	// Forward sends it to Route.To.
	Forward
	// Bar answers as if the namespace were not here: its copy is still arriving.
	Bar
	// Gone answers likewise: the incarnation asked for has been deleted, or is not restored yet.
	Gone
)

// Route is a verdict, with the owner for Forward. For Bar, To is the origin.
type Route struct {
	Verdict Verdict
	To      Claim
}

// Visit is what a node knows of a request.
type Visit struct {
	// Claim is why a peer sent the request here. It is zero for a client's own.
	Claim Claim
	// Present says that the host has a namespace of this name.
	Present bool
}

// Route decides a request. Along any chain of forwards the epoch never falls
// and rises at least at every second hop, so a request cannot circle.
func (r Record) Route(v Visit) Route {
	if r.Role() == RoleRestoring {
		return Route{Verdict: Gone}
	}
	if v.Claim.Epoch > 0 {
		return r.routeClaimed(v.Claim)
	}
	if in := r.Incoming; r.Role() == RoleIncoming {
		if pointer, ok := r.Pointer(in.Migration.Incarnation); ok {
			return Route{Verdict: Forward, To: pointer}
		}
		return Route{Verdict: Bar, To: in.atOrigin()}
	}
	if pointer, ok := r.Superseded(); ok {
		return Route{Verdict: Forward, To: pointer}
	}
	if !v.Present && !r.Reused && len(r.Pointers) > 0 {
		return Route{Verdict: Forward, To: r.Pointers[len(r.Pointers)-1]}
	}
	return r.routeOwned()
}

func (r Record) routeClaimed(claim Claim) Route {
	if t := r.Tenure; t != nil && t.Incarnation == claim.Incarnation {
		if t.Epoch < claim.Epoch {
			return Route{Verdict: Hold}
		}
		return r.routeOwned()
	}
	if in := r.Incoming; in != nil && in.Migration.Incarnation == claim.Incarnation {
		if claim.Epoch >= in.Migration.Epoch {
			return Route{Verdict: Hold}
		}
		return Route{Verdict: Forward, To: in.atOrigin()}
	}
	if pointer, ok := r.Pointer(claim.Incarnation); ok && pointer.Epoch > claim.Epoch {
		return Route{Verdict: Forward, To: pointer}
	}
	return Route{Verdict: Gone}
}

func (r Record) routeOwned() Route {
	if r.Migration.Fenced() {
		return Route{Verdict: Hold}
	}
	return Route{Verdict: Serve}
}

// Resident returns who owns the namespace that the host has under this name.
// here is this cluster and the namespace's home node.
func (r Record) Resident(here fleet.Place) Claim {
	if r.Role() == RoleIncoming {
		return r.Incoming.atOrigin()
	}
	if pointer, ok := r.Superseded(); ok {
		return pointer
	}
	if t := r.Tenure; t != nil {
		return Claim{Incarnation: t.Incarnation, Epoch: t.Epoch, Owner: here}
	}
	return Claim{Owner: here}
}

func (in *Incoming) atOrigin() Claim {
	m := &in.Migration
	return Claim{Incarnation: m.Incarnation, Epoch: m.Epoch - 1, Owner: m.Origin}
}
