package gate

import (
	"slices"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// Action is what a handler does with a request.
type Action uint8

// The actions.
const (
	// Serve hands it to the host.
	Serve Action = iota
	// Forward sends it to Decision.To.
	Forward
	// RejectKey answers as the host answers an unknown key. A router chooses it in
	// place of Absent for a namespace's own user.
	RejectKey
	// Absent says that Decision.Missing is not here.
	Absent
)

// Decision is the answer to a request, from the gate through a router to the handler.
type Decision struct {
	Action Action
	// Ticket must be released when the host has finished. It may be nil.
	Ticket *Permit
	// Missing lists the namespaces that Serve leaves out, or that are not here.
	Missing []string
	// To and Claims are set for Forward.
	To     fleet.Place
	Claims Claims

	// Verdict and Elsewhere are what this node's records said. Only Gate.Admit sets
	// them, and never to Hold. A handler goes by the fields above.
	Verdict   custody.Verdict
	Elsewhere []Detour
}

// Detour is a namespace that is not served here, and why.
type Detour struct {
	Namespace string
	Route     custody.Route
}

// Misdirected reports whether a peer that sent the request here should look again.
func (d Decision) Misdirected() bool { return d.Action != Serve || len(d.Missing) > 0 }

// decision makes one answer of the routes of the namespaces that are not served here.
func (r Request) decision(elsewhere []Detour) (Decision, error) {
	d := Decision{Elsewhere: elsewhere}
	barred := slices.IndexFunc(elsewhere, func(e Detour) bool { return e.Route.Verdict != custody.Forward })
	switch {
	case r.Rule == Partial:
	case barred >= 0:
		d.Action, d.Verdict = Absent, elsewhere[barred].Route.Verdict
	default:
		return r.forward(elsewhere)
	}
	for _, detour := range elsewhere {
		if d.Action == Serve || detour.Route.Verdict == d.Verdict {
			d.Missing = append(d.Missing, detour.Namespace)
		}
	}
	return d, nil
}

// forward refuses a request whose namespaces have not all gone to one cluster.
func (r Request) forward(elsewhere []Detour) (Decision, error) {
	d := Decision{Action: Forward, To: elsewhere[0].Route.To.Owner, Claims: Claims{}, Verdict: custody.Forward, Elsewhere: elsewhere}
	for _, detour := range elsewhere {
		if len(elsewhere) < len(r.Namespaces) || detour.Route.To.Owner.Cluster != d.To.Cluster {
			return Decision{}, fault.Conflict.Errorf("namespace %s has moved, and is not in one cluster with the others that this request names: send one request for each namespace", elsewhere[0].Namespace)
		}
		d.Claims[detour.Namespace] = detour.Route.To
	}
	return d, nil
}
