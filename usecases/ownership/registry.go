package ownership

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
)

// Registry is one node's copy of the custody records, which the gate reads on
// each request. Reads take no lock. A new Registry trusts nothing.
type Registry struct {
	state   atomic.Pointer[registryState]
	changed event.Signal
	writing sync.Mutex
	// lease is the time until which this node is known to follow a leader.
	lease atomic.Pointer[time.Time]
	// paused counts the pauses of each namespace. A published map is never changed.
	paused atomic.Pointer[map[string]int]
}

// registryState is never changed once it is published.
type registryState struct {
	records map[string]custody.Record
	started bool
	// doubted namespaces were between two clusters when this node started, and an
	// operator may have given them to the other one since.
	doubted map[string]bool
}

// NewRegistry returns an empty registry, for a Follower to fill.
func NewRegistry() *Registry {
	r := &Registry{}
	r.lease.Store(&time.Time{})
	r.state.Store(&registryState{records: map[string]custody.Record{}, doubted: map[string]bool{}})
	return r
}

// Get returns a namespace's record, the zero Record if it has none.
func (r *Registry) Get(namespace string) custody.Record { return r.state.Load().records[namespace] }

// IsMigrating reports whether the namespace is moving from or to this cluster.
func (r *Registry) IsMigrating(namespace string) bool { return r.Get(namespace).Moving() }

// Records returns every record, in no order.
func (r *Registry) Records() []custody.Record {
	return slices.Collect(maps.Values(r.state.Load().records))
}

// Trusted reports whether the namespace's record may be acted on. For "" it
// reports whether the node has read the journal since it started.
func (r *Registry) Trusted(namespace string) bool {
	s := r.state.Load()
	return s.started && !r.isPaused(namespace) && !s.doubted[namespace] && (!s.records[namespace].Migration.Active() || r.leased())
}

func (r *Registry) leased() bool { return time.Now().Before(*r.lease.Load()) }

// Changed returns a channel that is closed at the next change.
func (r *Registry) Changed() <-chan struct{} { return r.changed.Next() }

// Set adds or replaces records, all at one moment.
func (r *Registry) Set(records ...custody.Record) {
	r.edit(func(s *registryState) {
		for _, record := range records {
			s.records[record.Namespace] = record
		}
	})
}

// Remove drops the records of namespaces.
func (r *Registry) Remove(namespaces ...string) {
	r.edit(func(s *registryState) {
		for _, namespace := range namespaces {
			delete(s.records, namespace)
		}
	})
}

func (r *Registry) edit(change func(*registryState)) {
	r.writing.Lock()
	defer r.writing.Unlock()
	next := *r.state.Load()
	next.records, next.doubted = maps.Clone(next.records), maps.Clone(next.doubted)
	change(&next)
	r.state.Store(&next)
	r.changed.Fire()
}
