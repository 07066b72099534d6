package gate

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/event"
)

// Running is a request that the host is working on. The zero value is none.
type Running struct {
	// Request is what Request.Describe said.
	Request string        `json:"request,omitempty"`
	Age     time.Duration `json:"age,omitempty"`
}

// Oldest returns the namespace's request that a drain would have to wait longest
// for, as far as age tells. It holds nobody. Only requests admitted before the
// call count, and each is watched until it has ended or is as old as watch.
// Lasting requests are left out, because a drain ends them.
func (g *Gate) Oldest(ctx context.Context, namespace string, watch time.Duration) (Running, error) {
	for called := time.Now(); ; {
		permit, released := g.permits.oldest(namespace, called)
		if permit == nil {
			return Running{}, nil
		}
		age := time.Since(permit.issued)
		if age >= watch {
			return Running{Request: permit.description(), Age: age}, nil
		}
		if err := event.Wait(ctx, released, watch-age); err != nil {
			return Running{}, err
		}
	}
}

func (all *permits) oldest(namespace string, by time.Time) (oldest *Permit, released <-chan struct{}) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for permit := range all.out {
		if permit.evict == nil && !permit.issued.After(by) && slices.Contains(permit.namespaces, namespace) {
			oldest, by = permit, permit.issued
		}
	}
	if oldest == nil {
		return nil, nil
	}
	return oldest, oldest.whenReleased()
}

func (t *Permit) description() string {
	if t.describe == nil {
		return "a request"
	}
	return t.describe()
}
