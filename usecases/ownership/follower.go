package ownership

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/internal/index"
)

const (
	// leaseFor is how long a node may stand still, as when it is paused, before
	// it must read the journal anew to serve a namespace that is moving.
	leaseFor   = 2 * time.Second
	renewEvery = leaseFor / 8
)

// FollowerPorts are what a Follower works with.
type FollowerPorts struct {
	// Records is this node's applied view of the journal. Err reports a record that cannot be read.
	Records interface {
		Get(namespace string) (custody.Record, bool)
		List() []custody.Record
		Err() error
	}
	// Changed returns a channel that is closed at the journal's next change.
	Changed func() <-chan struct{}
	// Barrier returns once the journal shows everything committed before the call.
	Barrier func(context.Context) error
	// InTouch reports whether this node has heard from a leader lately.
	InTouch func() bool
	// StillOurs asks the other side of a contested record whether this one may serve.
	StillOurs func(context.Context, custody.Record) bool
}

// Follower keeps a node's registry in sync with the journal, and decides when it
// may be trusted. Mirror, RenewLease and ResolveDoubts are each a worker.
type Follower struct {
	ports    *FollowerPorts
	registry *Registry
	copying  sync.Mutex
	// copied is the version of the records that the registry has.
	copied uint64
}

// NewFollower returns the follower of a registry.
func NewFollower(ports FollowerPorts, registry *Registry) *Follower {
	return &Follower{ports: &ports, registry: registry}
}

// Mirror copies every change of the journal into the registry.
func (f *Follower) Mirror(ctx context.Context) error {
	for {
		next := f.ports.Changed()
		if err := f.copy(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-next:
		}
	}
}

func (f *Follower) copy() error {
	f.copying.Lock()
	defer f.copying.Unlock()
	delta := index.Since[custody.Record](f.ports.Records, f.copied)
	if err := f.ports.Records.Err(); err != nil {
		// The record that cannot be read may be the one that bars a namespace.
		f.registry.edit(func(s *registryState) { s.started = false })
		return err
	}
	f.registry.edit(func(s *registryState) {
		if delta.Whole {
			s.clear()
		}
		for _, namespace := range delta.Removed {
			s.remove(namespace)
		}
		for _, record := range delta.Set {
			s.set(record)
		}
	})
	f.copied = delta.Version
	return nil
}

// RenewLease opens the gate once the journal has been read from a leader with a
// quorum, and renews the lease while the node stays in touch with one. After a
// gap, a heartbeat is not enough: the entries behind it may not be applied yet.
func (f *Follower) RenewLease(ctx context.Context) error {
	for {
		renewed := time.Now().Add(leaseFor)
		if f.registry.Trusted("") && f.registry.leased() && f.ports.InTouch() {
			f.registry.lease.Store(&renewed)
		} else if f.ports.Barrier(ctx) == nil {
			if err := f.copy(); err != nil {
				return err
			}
			f.registry.lease.Store(&renewed)
			f.registry.edit(start)
		}
		wait := renewEvery
		if !f.registry.leased() {
			wait /= 10
		}
		if err := event.Wait(ctx, nil, wait); err != nil {
			return err
		}
	}
}

func start(s *registryState) {
	if s.started {
		return
	}
	s.started = true
	for _, record := range recordsOf(s.unfinished) {
		if record.Contested() != nil {
			s.doubted[record.Namespace] = true
		}
	}
}

// ResolveDoubts asks the other side about each namespace that was between two
// clusters when this node started. An operator who thought this cluster lost
// may have settled the move, and then this side must stay shut.
func (f *Follower) ResolveDoubts(ctx context.Context) error {
	for {
		next := f.registry.Changed()
		fanout.Ask(ctx, slices.Collect(maps.Keys(f.registry.state.Load().doubted)), 0, func(ctx context.Context, namespace string) (bool, error) {
			ours := f.ports.StillOurs(ctx, f.registry.Get(namespace))
			if ours {
				f.registry.edit(func(s *registryState) { delete(s.doubted, namespace) })
			}
			return ours, nil
		})
		if err := event.Wait(ctx, next, renewEvery); err != nil {
			return err
		}
	}
}
