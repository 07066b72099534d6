package routing

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/gate"
)

// Registry is this node's view of its cluster's journal.
type Registry interface {
	// Get returns the zero record if there is none.
	Get(namespace string) custody.Record
	Records() []custody.Record
	// Changed returns the same channel until the records change.
	Changed() <-chan struct{}
}

// indexedRegistry is a Registry that can answer without reading every record.
type indexedRegistry interface {
	Unfinished() []custody.Record
	PointedTo() []string
}

// Keys is the host's table of API keys, as this node has applied it.
type Keys interface {
	// NamespaceOfKey returns "" for a key that belongs to no namespace.
	NamespaceOfKey(identifier string) (namespace string, known bool)
}

// NodePorts are what a Node works with.
type NodePorts struct {
	Cluster  string
	Gate     *gate.Gate
	Registry Registry
	Keys     Keys
	Locator  Locator
	// CatchUp returns once this node has applied all that was committed before.
	CatchUp func(context.Context) error
	// OldAddressUsed hears that a client came here for a namespace that has left.
	OldAddressUsed func(namespace string)
	// Used hears of each request that is served here for a namespace, by its own users
	// or on its data. The name may be made up. It does not block, and may be nil.
	Used func(namespace string, at time.Time)
}

// Node routes the calls that reach one node. It is safe for concurrent use.
type Node struct {
	ports     NodePorts
	leftCache atomic.Pointer[leftCache]
}

// leftCache says whether any namespace has left, as of one state of the registry.
type leftCache struct {
	asOf <-chan struct{}
	any  bool
}

// NewNode returns a node's router.
func NewNode(ports NodePorts) *Node { return &Node{ports: ports} }

// Route decides a call, and waits while it is held. Its errors are the gate's
// and the locator's, and mean that nothing was done.
func (n *Node) Route(ctx context.Context, call Call) (gate.Decision, error) {
	onData := call.Rule == gate.Ordinary
	if call.Cluster != "" {
		if call.Cluster != n.ports.Cluster {
			return forwardToNamed(ctx, n.ports.Locator, call)
		}
		call.Request = pinned(call.Request)
	}
	switch {
	case call.Caller.Key != "":
		if namespace, known := n.ports.Keys.NamespaceOfKey(call.Caller.Key); known {
			return n.admitUser(ctx, call, namespace)
		}
		return n.routeUnknownKey(ctx, call)
	case call.Caller.Namespace != "":
		return n.admitUser(ctx, call, call.Caller.Namespace)
	case call.Sweeping:
		// A node that is starting does not know yet what moves.
		started, err := n.admit(ctx, Call{})
		if err != nil {
			return gate.Decision{}, err
		}
		started.Ticket.Release()
		return n.admit(ctx, n.withMoving(call))
	case len(call.Namespaces) == 0 && !call.Lasting:
		return gate.Decision{Action: gate.Serve}, nil
	}
	decision, err := n.admit(ctx, call)
	if onData {
		n.noteUse(call.Namespaces, decision)
	}
	return decision, err
}

// pinned makes a request mean what this cluster has under its names, whatever a
// peer believes, and gives it the nearest rule that never forwards.
func pinned(request gate.Request) gate.Request {
	request.Claims = nil
	switch request.Rule {
	case gate.Ordinary, gate.NeverHeld, gate.Lifecycle:
		request.Rule = gate.Pinned
	case gate.NotWhileMoving:
		request.Rule = gate.Creating
	case gate.Pinned, gate.Creating, gate.Inquiry, gate.Partial:
	}
	return request
}

// Reroute looks for a later owner, after the one in failed could not be dialled.
func (n *Node) Reroute(ctx context.Context, call Call, failed gate.Decision) (gate.Decision, bool) {
	if call.Cluster != "" {
		return gate.Decision{}, false
	}
	claims := gate.Claims{}
	for namespace, claim := range failed.Claims {
		claims[namespace] = n.ports.Locator.Follow(ctx, namespace, claim)
	}
	decision, ok := forwardAll(claims)
	return decision, ok && decision.To.Cluster != failed.To.Cluster
}

// Forget drops what was cached for a call that turned out misdirected.
func (n *Node) Forget(call Call) {
	if call.Caller.Key != "" {
		n.ports.Locator.Forget(call.Caller)
	}
}

func (n *Node) withMoving(call Call) Call {
	call.Namespaces = slices.Clone(call.Namespaces)
	records := n.ports.Registry.Records
	if registry, ok := n.ports.Registry.(indexedRegistry); ok {
		records = registry.Unfinished
	}
	for _, record := range records() {
		// A closed namespace is left out where that can be done, and refuses nothing that does not name it.
		if (record.Moving() || record.Closed() && call.Rule == gate.Partial) && !slices.Contains(call.Namespaces, record.Namespace) {
			call.Namespaces = append(call.Namespaces, record.Namespace)
		}
	}
	return call
}

func (n *Node) admitUser(ctx context.Context, call Call, namespace string) (gate.Decision, error) {
	if namespace == "" {
		// With namespaces on, the host refuses a DB user that has none.
		return gate.Decision{Action: gate.Serve}, nil
	}
	call.Namespaces = []string{namespace}
	decision, err := n.admit(ctx, call)
	n.noteUse(call.Namespaces, decision)
	return decision, err
}

func (n *Node) admit(ctx context.Context, call Call) (gate.Decision, error) {
	decision, err := n.ports.Gate.Admit(ctx, call.Request)
	if err != nil {
		return gate.Decision{}, err
	}
	if decision.Action == gate.Forward {
		return n.forward(call, decision), nil
	}
	if decision.Action == gate.Absent && !call.Global() {
		decision.Action = gate.RejectKey
	}
	return decision, nil
}

// forward sends a call straight to a later owner than the recorded one, if the
// locator knows of one that has all its namespaces.
func (n *Node) forward(call Call, recorded gate.Decision) gate.Decision {
	newest := gate.Claims{}
	for namespace, claim := range recorded.Claims {
		newest[namespace] = n.ports.Locator.Newest(namespace, claim)
	}
	n.noteOldAddress(call, recorded.Claims)
	if decision, ok := forwardAll(newest); ok {
		return decision
	}
	return recorded
}

// routeUnknownKey decides a call whose key this node does not know.
func (n *Node) routeUnknownKey(ctx context.Context, call Call) (gate.Decision, error) {
	// Wait for the start, before which no key is known. A peer's claim to an
	// epoch is waited for too, since the keys arrive before the ownership does.
	wait := call
	for namespace, claim := range call.Claims {
		if claim.Epoch > 0 {
			wait.Namespaces = []string{namespace}
		}
	}
	decision, err := n.admit(ctx, wait)
	if err != nil || decision.Action != gate.Serve {
		return decision, err
	}
	decision.Ticket.Release()

	// A peer that relays with no claim has asked the locator already.
	expected, noClaim := len(call.Claims) > 0, call.Claims != nil && len(call.Claims) == 0
	if len(wait.Namespaces) > 0 || noClaim || !n.anyHasLeft() {
		return n.lookAgain(ctx, call, expected)
	}
	location, err := n.ports.Locator.Locate(ctx, call.Caller)
	if fault.KindOf(err) == fault.Unavailable {
		return gate.Decision{}, err
	} else if err != nil {
		return n.lookAgain(ctx, call, false)
	}
	if pointer, left := n.ports.Registry.Get(location.Namespace).Pointer(location.Claim.Incarnation); left {
		if location.Claim.Epoch >= pointer.Epoch {
			pointer = location.Claim
		}
		return n.forward(call, gate.Decision{Action: gate.Forward, To: pointer.Owner, Claims: gate.Claims{location.Namespace: pointer}}), nil
	}
	n.ports.Locator.Forget(call.Caller)
	return n.lookAgain(ctx, call, location.Claim.Owner.Cluster == n.ports.Cluster)
}

// lookAgain looks a key up once more before it is rejected. If a node of this
// cluster has been seen to know the key, this one may only be behind.
func (n *Node) lookAgain(ctx context.Context, call Call, expected bool) (gate.Decision, error) {
	namespace, known := n.ports.Keys.NamespaceOfKey(call.Caller.Key)
	if !known && expected {
		if n.ports.CatchUp(ctx) != nil {
			return gate.Decision{}, fault.Unavailable.Errorf("the node is out of touch with its cluster; nothing was applied, so send the request again")
		}
		namespace, known = n.ports.Keys.NamespaceOfKey(call.Caller.Key)
	}
	if !known {
		return gate.Decision{Action: gate.RejectKey}, nil
	}
	return n.admitUser(ctx, call, namespace)
}

func (n *Node) anyHasLeft() bool {
	asOf := n.ports.Registry.Changed()
	if last := n.leftCache.Load(); last != nil && last.asOf == asOf {
		return last.any
	}
	var left bool
	if registry, ok := n.ports.Registry.(indexedRegistry); ok {
		left = len(registry.PointedTo()) > 0
	} else {
		left = slices.ContainsFunc(n.ports.Registry.Records(), func(r custody.Record) bool { return len(r.Pointers) > 0 })
	}
	n.leftCache.Store(&leftCache{asOf: asOf, any: left})
	return left
}
