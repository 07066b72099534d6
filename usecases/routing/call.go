package routing

import (
	"context"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/locator"
)

// Call is a client's request, as far as routing goes.
type Call struct {
	// Caller is the key or the namespace in the credential. It is zero for a
	// global principal.
	Caller locator.Subject
	// Request has Namespaces only for a global principal. Its Claims are not nil
	// if a peer relayed the call.
	gate.Request
	// Sweeping says that the call may touch namespaces that it does not name.
	Sweeping bool
	// Cluster is set if the call names one. It then goes there, and no further.
	Cluster string
}

// Global reports whether the caller is confined to no namespace.
func (c Call) Global() bool { return c.Caller == locator.Subject{} }

// Action is what to do with a call.
type Action uint8

// The actions.
const (
	// Serve hands it to the host.
	Serve Action = iota
	// Forward sends it to Outcome.To.
	Forward
	// Disown answers as the host answers an unknown key.
	Disown
	// Absent tells a global principal that Outcome.Missing is not here.
	Absent
)

// Outcome is an action with what it needs.
type Outcome struct {
	Action Action
	// Ticket is released when the host has finished. It may be nil.
	Ticket *gate.Ticket
	// Missing lists the call's namespaces that are not served here.
	Missing []string
	To      fleet.Place
	Claims  gate.Claims
}

// Misdirected reports whether a peer that sent the call here should look again.
func (o Outcome) Misdirected() bool { return o.Action != Serve || len(o.Missing) > 0 }

// Locator finds owners: see locator.Locator.
type Locator interface {
	// Locate fails with fault.NotFound, fault.Conflict or fault.Unavailable.
	Locate(ctx context.Context, subject locator.Subject) (locator.Location, error)
	// Forget makes the next Locate ask the clusters.
	Forget(subject locator.Subject)
	// Follow and Newest return the claim or a later one. Only Follow asks.
	Follow(ctx context.Context, namespace string, claim custody.Claim) custody.Claim
	Newest(namespace string, claim custody.Claim) custody.Claim
}

// forwardTo returns the outcome that sends a call to a cluster, on no claim.
func forwardTo(cluster string) Outcome {
	return Outcome{Action: Forward, To: fleet.Place{Cluster: cluster}, Claims: gate.Claims{}}
}

// forwardAll returns the outcome that sends a call to the owner of all the
// claims, if they have one.
func forwardAll(claims gate.Claims) (Outcome, bool) {
	outcome := Outcome{Action: Forward, Claims: claims}
	for _, claim := range claims {
		if outcome.To.Cluster != "" && outcome.To.Cluster != claim.Owner.Cluster {
			return Outcome{}, false
		}
		outcome.To = claim.Owner
	}
	return outcome, true
}
