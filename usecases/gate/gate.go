package gate

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/usecases/ownership"
)

// Registry is this node's view of its cluster's journal.
type Registry interface {
	// Get returns the zero record if there is none. It does not block.
	Get(namespace string) custody.Record
	// Trusted is false while the record may be out of date in a way that matters.
	// For "" it says whether the node has started.
	Trusted(namespace string) bool
	// Changed is closed once Get may answer otherwise.
	Changed() <-chan struct{}
}

// Catalog is the host's list of namespaces.
type Catalog interface {
	// Home reports whether the host has the namespace, in whatever state.
	Home(namespace string) (node string, present bool)
}

// Observer hears of holds. Its methods do not block.
type Observer interface {
	// HoldBegan is followed by one HoldEnded.
	HoldBegan()
	HoldEnded(waited time.Duration)
	// Refused says that a request was turned away at a bound.
	Refused(bound Bound)
}

// Gate admits requests. It is safe for concurrent use.
type Gate struct {
	registry Registry
	catalog  Catalog
	observer Observer
	permits  permits
	holds    holds
	queues   batchQueues
}

// New returns a gate that holds requests within limits.
func New(registry Registry, catalog Catalog, limits Limits, observer Observer) *Gate {
	return &Gate{
		registry: registry,
		catalog:  catalog,
		observer: observer,
		permits:  permits{out: map[*Permit]struct{}{}},
		holds:    holds{limits: limits, queues: map[string]queue{}},
	}
}

// Admit decides a request, and waits while it must be held. It fails with
// fault.Unavailable at a bound, with fault.Conflict if the request cannot be
// served as it is, and with ctx's error. After an error nothing has been done.
func (g *Gate) Admit(ctx context.Context, request Request) (Decision, error) {
	var held *hold
	defer func() {
		if held != nil {
			g.endHold(held)
		}
	}()
	for {
		var endTurn func()
		if held == nil {
			endTurn = g.awaitTurn(ctx, request)
		}
		changed := g.registry.Changed()
		permit := g.issue(ctx, request)
		permit.endTurn = endTurn
		decision, err := g.decide(request)
		if err == nil && decision.Verdict == custody.Serve && !g.raced(request, changed) {
			decision.Ticket = permit
			return decision, nil
		}
		permit.Release()
		switch {
		case err != nil:
			return Decision{}, err
		case decision.Verdict == custody.Serve:
			continue
		case decision.Verdict != custody.Hold:
			return decision, nil
		case held == nil:
			if held, err = g.beginHold(decision.Elsewhere[0].Namespace, request); err != nil {
				return Decision{}, err
			}
		}
		if err := g.wait(ctx, held, changed); err != nil {
			return Decision{}, err
		}
	}
}

// raced reports whether a verdict that rests on both the record and the
// host's catalog may have read them at different moments.
func (g *Gate) raced(request Request, changed <-chan struct{}) bool {
	select {
	case <-changed:
	default:
		return false
	}
	for _, namespace := range request.Namespaces {
		if len(g.registry.Get(namespace).Pointers) > 0 {
			return true
		}
	}
	return false
}

// decide does not wait. For Hold, the one detour names what is waited for.
func (g *Gate) decide(request Request) (Decision, error) {
	if request.Rule != NeverHeld && !g.registry.Trusted("") {
		if len(request.Namespaces) == 0 {
			return holdFor(""), nil
		}
		return holdFor(request.Namespaces[0]), nil
	}
	var elsewhere []Detour
	for _, namespace := range request.Namespaces {
		trusted := g.registry.Trusted(namespace)
		record := g.registry.Get(namespace)
		if request.Rule == NotWhileMoving || request.Rule == Creating {
			if err := ownership.CheckNotMoving(namespace, record); err != nil {
				return Decision{}, err
			}
		}
		route := custody.Route{Verdict: custody.Hold}
		if trusted {
			route = record.Route(g.visit(record, namespace, request.Claims))
		}
		route = request.Rule.apply(record, route)
		if route.Verdict == custody.Serve && record.Closed() && !request.Entry {
			route = custody.Route{Verdict: custody.Gone}
		}
		switch route.Verdict {
		case custody.Serve:
		case custody.Hold:
			return holdFor(namespace), nil
		case custody.Forward, custody.Bar, custody.Gone:
			elsewhere = append(elsewhere, Detour{Namespace: namespace, Route: route})
		}
	}
	if len(elsewhere) == 0 {
		return Decision{}, nil
	}
	return request.decision(elsewhere)
}

func (g *Gate) visit(record custody.Record, namespace string, claims Claims) custody.Visit {
	visit := custody.Visit{Claim: claims[namespace], Present: true}
	// Presence matters only beside a pointer, and asking takes the host's lock.
	if len(record.Pointers) > 0 {
		_, visit.Present = g.catalog.Home(namespace)
	}
	return visit
}

func holdFor(namespace string) Decision {
	return Decision{Verdict: custody.Hold, Elsewhere: []Detour{{Namespace: namespace}}}
}
