package gate

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/droverdb/drover/entities/custody"
)

// maxExtent bounds the namespaces that Extend gathers on one ticket.
const maxExtent = 1024

// tickets are those that have been issued and not released.
type tickets struct {
	mu  sync.Mutex
	out map[*Ticket]struct{}
}

// Ticket says that the host may be working on a request.
type Ticket struct {
	gate  *Gate
	ctx   context.Context // The ticket's lifetime is this context's.
	evict context.CancelFunc

	// Guarded by tickets.mu. Only a drain makes released, so that a request that
	// meets none pays for no channel.
	namespaces []string
	released   chan struct{}
}

func (g *Gate) issue(ctx context.Context, request Request) *Ticket {
	ticket := &Ticket{gate: g, ctx: ctx, namespaces: slices.Clip(request.Namespaces)}
	if request.Lasting {
		ticket.ctx, ticket.evict = context.WithCancel(ctx)
	}
	g.tickets.mu.Lock()
	defer g.tickets.mu.Unlock()
	g.tickets.out[ticket] = struct{}{}
	return ticket
}

// Context ends with the request. For a lasting one it also ends when a drain
// wants the ticket back: the holder must then finish what it has taken on.
func (t *Ticket) Context() context.Context { return t.ctx }

// Release gives the ticket back. It may be called again, and on nil.
func (t *Ticket) Release() {
	if t == nil {
		return
	}
	if t.evict != nil {
		t.evict()
	}
	all := &t.gate.tickets
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.out, t)
	if t.released != nil {
		close(t.released)
		t.released = nil
	}
}

// Extend makes the ticket cover more namespaces, if all are served here right
// now. If not, the holder must release it before asking to be admitted for them.
func (t *Ticket) Extend(namespaces []string, claims Claims) bool {
	all := &t.gate.tickets
	all.mu.Lock()
	for _, namespace := range namespaces {
		if len(t.namespaces) <= maxExtent && !slices.Contains(t.namespaces, namespace) {
			t.namespaces = append(t.namespaces, namespace)
		}
	}
	full := len(t.namespaces) > maxExtent
	all.mu.Unlock()

	request, changed := Request{Namespaces: namespaces, Claims: claims}, t.gate.registry.Changed()
	decision, err := t.gate.decide(request)
	return !full && err == nil && decision.Verdict == custody.Serve && !t.gate.overtaken(request, changed)
}

// Drain evicts the namespace's lasting requests, and returns once every ticket
// issued for it before the call has been released. Call it after the registry
// shows the record that keeps new requests out.
func (g *Gate) Drain(ctx context.Context, namespace string) error {
	pending := g.tickets.recall(namespace)
	for i, released := range pending {
		select {
		case <-released:
		case <-ctx.Done():
			return fmt.Errorf("drain namespace %s: up to %d requests are still running: %w", namespace, len(pending)-i, context.Cause(ctx))
		}
	}
	return nil
}

func (all *tickets) recall(namespace string) []<-chan struct{} {
	all.mu.Lock()
	defer all.mu.Unlock()
	var pending []<-chan struct{}
	for ticket := range all.out {
		if !slices.Contains(ticket.namespaces, namespace) {
			continue
		}
		if ticket.released == nil {
			ticket.released = make(chan struct{})
		}
		pending = append(pending, ticket.released)
		if ticket.evict != nil {
			ticket.evict()
		}
	}
	return pending
}
