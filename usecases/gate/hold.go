package gate

import (
	"context"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

// lookAgain is how soon a hold notices trust that came back unannounced.
const lookAgain = 250 * time.Millisecond

// Limits bound holds. Requests and Bytes count for each namespace on each node.
type Limits struct {
	Time     time.Duration
	Requests int
	Bytes    int64
}

// Bound names one of the limits.
type Bound string

// The bounds.
const (
	BoundTime     Bound = "time"
	BoundRequests Bound = "requests"
	BoundBytes    Bound = "bytes"
)

// holds has a queue for each namespace that has requests waiting.
type holds struct {
	limits Limits
	mu     sync.Mutex
	queues map[string]queue
}

type queue struct {
	requests int
	bytes    int64
}

// hold is one request's place in a queue.
type hold struct {
	queue  string
	bytes  int64
	began  time.Time
	expiry *time.Timer
}

func (g *Gate) beginHold(namespace string, request Request) (*hold, error) {
	// Names that nobody knows share a queue, so that making them up gains none.
	if _, present := g.catalog.Home(namespace); !present && g.registry.Get(namespace).Empty() {
		namespace = ""
	}
	held := &hold{queue: namespace, began: time.Now()}
	if request.Bytes != nil {
		held.bytes = request.Bytes()
	}
	if bound, ok := g.holds.enter(held); !ok {
		return nil, g.refuse(bound)
	}
	held.expiry = time.NewTimer(g.holds.limits.Time)
	g.observer.HoldBegan()
	return held, nil
}

func (g *Gate) wait(ctx context.Context, held *hold, changed <-chan struct{}) error {
	select {
	case <-changed:
		return nil
	case <-time.After(lookAgain):
		return nil
	case <-held.expiry.C:
		return g.refuse(BoundTime)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *Gate) endHold(held *hold) {
	held.expiry.Stop()
	g.holds.leave(held)
	g.observer.HoldEnded(time.Since(held.began))
}

// refuse names no namespace and no move: the caller is not authenticated yet.
func (g *Gate) refuse(bound Bound) error {
	g.observer.Refused(bound)
	return fault.Unavailable.Errorf("the request could not be held any longer (limit on %s); nothing was applied, so send it again", bound)
}

func (h *holds) enter(held *hold) (Bound, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	q := h.queues[held.queue]
	switch {
	case q.requests >= h.limits.Requests:
		return BoundRequests, false
	case q.bytes+held.bytes > h.limits.Bytes:
		return BoundBytes, false
	}
	h.queues[held.queue] = queue{requests: q.requests + 1, bytes: q.bytes + held.bytes}
	return "", true
}

func (h *holds) leave(held *hold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if q := h.queues[held.queue]; q.requests > 1 {
		h.queues[held.queue] = queue{requests: q.requests - 1, bytes: q.bytes - held.bytes}
	} else {
		delete(h.queues, held.queue)
	}
}
