package stores

import (
	"context"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
)

const (
	// leaseTime is how long a marker counts after it was last written.
	leaseTime = 3 * time.Minute
	// renewEvery leaves room for several renewals to fail.
	renewEvery = 15 * time.Second
)

// lease is a marker that is written again and again while some work lasts.
type lease struct {
	store  *remote
	marker marker

	mu      sync.Mutex
	renewed time.Time
}

// leased writes a marker and runs work. It leaves the marker in place.
func (r *remote) leased(ctx context.Context, m marker, work func(*lease) error) error {
	l := &lease{store: r, marker: m, renewed: r.now()}
	if err := r.bucket.put(ctx, m.key(), nil, replace); err != nil {
		return err
	}
	// A renewal under way is waited for, so that it does not bring back a marker that was removed.
	working, stop := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop()
	renewing.Go(func() {
		for event.Wait(working, nil, renewEvery) == nil && l.check() == nil {
			began := r.now()
			if fault.Contain(func() error { return r.bucket.put(ctx, m.key(), nil, replace) }) == nil && l.check() == nil {
				l.mu.Lock()
				l.renewed = began
				l.mu.Unlock()
			}
		}
	})
	return work(l)
}

// check fails once others might soon take the marker for abandoned.
func (l *lease) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The monotonic clock may stand still while a machine is suspended.
	now := l.store.now()
	if max(now.Sub(l.renewed), now.Round(0).Sub(l.renewed)) > leaseTime/2 {
		return fault.Unavailable.Errorf("marker %s could not be renewed for %s", l.marker.key(), leaseTime/2)
	}
	return nil
}

// others sorts the owner's other markers by the store's own clock, which the
// lease's marker shows. A marker of a removal is never live.
func (l *lease) others(ctx context.Context) (live, left []marker, _ error) {
	objects, err := l.store.bucket.list(ctx, workPrefix)
	if err != nil {
		return nil, nil, err
	}
	written := map[marker]time.Time{}
	for _, o := range objects {
		if m, ok := parseMarker(o.key); ok && m.owner == l.marker.owner {
			written[m] = o.written
		}
	}
	now, listed := written[l.marker]
	if !listed {
		return nil, nil, fault.Unavailable.Errorf("marker %s was written, and is not listed", l.marker.key())
	}
	delete(written, l.marker)
	for m, at := range written {
		if m.kind == removed || now.Sub(at) > leaseTime {
			left = append(left, m)
		} else {
			live = append(live, m)
		}
	}
	return live, left, nil
}
