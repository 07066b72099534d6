package namespacemigration

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
)

const (
	// leaseFor is how long a node may stand still, as when it is paused, before
	// it must read the journal anew to serve a namespace that is moving.
	leaseFor   = 2 * time.Second
	renewEvery = leaseFor / 8
	// askLimit bounds a question whose answer the asker can do without.
	askLimit = 3 * time.Second
)

// Follower keeps a node's registry level with the journal, and decides when it
// may be trusted. Each of its three methods is a worker of its own.
type Follower struct {
	cluster  *Cluster
	registry *Registry
	copying  sync.Mutex
}

// NewFollower returns the follower of a registry.
func NewFollower(cluster *Cluster, registry *Registry) *Follower {
	return &Follower{cluster: cluster, registry: registry}
}

// Mirror copies every change of the journal into the registry.
func (f *Follower) Mirror(ctx context.Context) error {
	for {
		next := f.cluster.Journal.Changed()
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
	if err := f.cluster.Journal.Records.Err(); err != nil {
		// The record that cannot be read may be the one that bars a namespace.
		f.registry.edit(func(s *registryState) { s.started = false })
		return err
	}
	f.registry.Set(f.cluster.Journal.Records.List()...)
	var gone []string
	for namespace := range f.registry.state.Load().records {
		if _, ok := f.cluster.Journal.Records.Get(namespace); !ok {
			gone = append(gone, namespace)
		}
	}
	if len(gone) > 0 {
		f.registry.Remove(gone...)
	}
	return nil
}

// Vouch opens the gate once the journal has been read from a leader with a
// quorum, and renews the lease while the node stays in touch with one. After a
// gap, a heartbeat is not enough: the entries behind it may not be applied yet.
func (f *Follower) Vouch(ctx context.Context) error {
	for {
		renewed := time.Now().Add(leaseFor)
		if f.registry.Trusted("") && f.registry.leased() && f.cluster.Raft.InTouch() {
			f.registry.lease.Store(&renewed)
		} else if f.cluster.Raft.Barrier(ctx) == nil {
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
	for namespace, record := range s.records {
		if contested(record) != nil {
			s.doubted[namespace] = true
		}
	}
}

// contested returns the migration through which this cluster serves a namespace
// that an operator could have given to the other side, or nil.
func contested(r custody.Record) *migration.Migration {
	if r.Tenure != nil && r.Tenure.Unconfirmed != nil {
		return r.Tenure.Unconfirmed
	}
	if m := r.Migration; m.Active() && !m.BetweenNodes() && !m.Phase.Committed() && !m.Entered(migration.Migrating).IsZero() {
		return m
	}
	return nil
}

// ResolveDoubts asks the other side about each namespace that was between two
// clusters when this node started. An operator who thought this cluster lost
// may have settled the move, and then this side must stay shut.
func (f *Follower) ResolveDoubts(ctx context.Context) error {
	for {
		next := f.registry.Changed()
		var asking sync.WaitGroup
		for namespace := range maps.Keys(f.registry.state.Load().doubted) {
			asking.Go(func() {
				if f.stillOurs(ctx, f.registry.Get(namespace)) {
					f.registry.edit(func(s *registryState) { delete(s.doubted, namespace) })
				}
			})
		}
		asking.Wait()
		if err := event.Wait(ctx, next, renewEvery); err != nil {
			return err
		}
	}
}

func (f *Follower) stillOurs(ctx context.Context, r custody.Record) bool {
	m := contested(r)
	if m == nil {
		return true
	}
	if m.Origin.Cluster == f.cluster.Self.Cluster {
		// The origin owns until it is told otherwise, so silence opens it.
		there, err := f.cluster.standing(ctx, m.Destination, m.Namespace)
		answer, _ := there.Record.Answer(m.UID)
		return err != nil || !answer.Accepted || m.Settled == migration.OriginSide
	}
	there, err := f.cluster.standing(ctx, m.Origin, m.Namespace)
	if err != nil {
		return false
	}
	if theirs := there.Record.Started(m.UID); theirs != nil {
		return theirs.Phase.Committed() && theirs.Settled != migration.OriginSide
	}
	return r.Incoming == nil && fateOf(r, there) == handedOver
}
