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
	// Destructive says that the call removes something, or takes access away.
	Destructive bool
	// Cluster is set if the call names one. It then goes there, and no further.
	Cluster string
}

// Global reports whether the caller is confined to no namespace.
func (c Call) Global() bool { return c.Caller == locator.Subject{} }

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

// forwardTo returns the decision that sends a call to a cluster, on no claim.
func forwardTo(cluster string) gate.Decision {
	return gate.Decision{Action: gate.Forward, To: fleet.Place{Cluster: cluster}, Claims: gate.Claims{}}
}

// forwardAll returns the decision that sends a call to the owner of all the
// claims, if they have one.
func forwardAll(claims gate.Claims) (gate.Decision, bool) {
	decision := gate.Decision{Action: gate.Forward, Claims: claims}
	for _, claim := range claims {
		if decision.To.Cluster != "" && decision.To.Cluster != claim.Owner.Cluster {
			return gate.Decision{}, false
		}
		decision.To = claim.Owner
	}
	return decision, true
}
