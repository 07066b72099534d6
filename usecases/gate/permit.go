package gate

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/custody"
)

// maxExtent bounds the namespaces that Extend gathers on one permit.
const maxExtent = 1024

// permits are those that have been issued and not released.
type permits struct {
	mu  sync.Mutex
	out map[*Permit]struct{}
}

// Permit says that the host may be working on a request.
type Permit struct {
	gate  *Gate
	ctx   context.Context // The permit's lifetime is this context's.
	evict context.CancelFunc

	issued   time.Time
	describe func() string
	// endTurn is set for a batch that has queued.
	endTurn func()

	// Guarded by permits.mu. Only one who waits makes released, so that a
	// request that meets nobody pays for no channel.
	namespaces []string
	released   chan struct{}
}

func (g *Gate) issue(ctx context.Context, request Request) *Permit {
	permit := &Permit{gate: g, ctx: ctx, issued: time.Now(), describe: request.Describe, namespaces: slices.Clip(request.Namespaces)}
	if request.Lasting {
		permit.ctx, permit.evict = context.WithCancel(ctx)
	}
	g.permits.mu.Lock()
	defer g.permits.mu.Unlock()
	g.permits.out[permit] = struct{}{}
	return permit
}

// Context ends with the request. For a lasting one it also ends when a drain
// wants the permit back: the holder must then finish what it has taken on.
func (t *Permit) Context() context.Context { return t.ctx }

// Issued returns when the request was let through.
func (t *Permit) Issued() time.Time { return t.issued }

// Release gives the permit back. It may be called again, and on nil.
func (t *Permit) Release() {
	if t == nil {
		return
	}
	if t.evict != nil {
		t.evict()
	}
	if t.endTurn != nil {
		t.endTurn()
	}
	all := &t.gate.permits
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.out, t)
	if t.released != nil {
		close(t.released)
		t.released = nil
	}
}

// Extend makes the permit cover more namespaces, if all are served here right
// now. If not, the holder must release it before asking to be admitted for them.
func (t *Permit) Extend(namespaces []string, claims Claims) bool {
	all := &t.gate.permits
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
	return !full && err == nil && decision.Verdict == custody.Serve && !t.gate.raced(request, changed)
}

// Drain evicts the namespace's lasting requests, and returns once every permit
// issued for it before the call has been released. Call it after the registry
// shows the record that keeps new requests out.
func (g *Gate) Drain(ctx context.Context, namespace string) error {
	pending := g.permits.recall(namespace)
	for i, p := range pending {
		select {
		case <-p.released:
		case <-ctx.Done():
			return fmt.Errorf("drain namespace %s: up to %d requests are still running, among them %s: %w", namespace, len(pending)-i, p.permit.description(), context.Cause(ctx))
		}
	}
	return nil
}

type recalled struct {
	permit   *Permit
	released <-chan struct{}
}

func (all *permits) recall(namespace string) []recalled {
	all.mu.Lock()
	defer all.mu.Unlock()
	var pending []recalled
	for permit := range all.out {
		if !slices.Contains(permit.namespaces, namespace) {
			continue
		}
		pending = append(pending, recalled{permit, permit.whenReleased()})
		if permit.evict != nil {
			permit.evict()
		}
	}
	return pending
}

// whenReleased is called with permits.mu held.
func (t *Permit) whenReleased() <-chan struct{} {
	if t.released == nil {
		t.released = make(chan struct{})
	}
	return t.released
}
