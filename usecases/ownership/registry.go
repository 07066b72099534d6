package ownership

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	iradix "github.com/hashicorp/go-immutable-radix"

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

// registryState is never changed once it is published. The next one shares with
// it all the records that have not changed.
type registryState struct {
	// Both trees hold a *custody.Record under its namespace.
	records, unfinished *iradix.Tree
	// pointers counts the records' pointers by the cluster that they name.
	pointers map[string]int
	started  bool
	// doubted namespaces were between two clusters when this node started, and an
	// operator may have given them to the other one since.
	doubted map[string]bool
}

// NewRegistry returns an empty registry, for a Follower to fill.
func NewRegistry() *Registry {
	r := &Registry{}
	r.lease.Store(&time.Time{})
	r.state.Store(&registryState{records: iradix.New(), unfinished: iradix.New(), pointers: map[string]int{}, doubted: map[string]bool{}})
	return r
}

// Get returns a namespace's record, the zero Record if it has none.
func (r *Registry) Get(namespace string) custody.Record { return r.state.Load().get(namespace) }

// IsMigrating reports whether the namespace is moving from or to this cluster.
func (r *Registry) IsMigrating(namespace string) bool { return r.Get(namespace).Moving() }

// Records returns every record. There is one for each namespace that has ever
// moved, so use Unfinished for whatever is done often.
func (r *Registry) Records() []custody.Record { return recordsOf(r.state.Load().records) }

// Unfinished returns the records that are custody.Record.Unfinished.
func (r *Registry) Unfinished() []custody.Record { return recordsOf(r.state.Load().unfinished) }

// PointedTo names the clusters that any record points to, sorted.
func (r *Registry) PointedTo() []string { return slices.Sorted(maps.Keys(r.state.Load().pointers)) }

// Trusted reports whether the namespace's record may be acted on. For "" it
// reports whether the node has read the journal since it started.
func (r *Registry) Trusted(namespace string) bool {
	s := r.state.Load()
	return s.started && !r.isPaused(namespace) && !s.doubted[namespace] && (!s.get(namespace).Migration.Active() || r.leased())
}

func (r *Registry) leased() bool { return time.Now().Before(*r.lease.Load()) }

// Changed returns a channel that is closed at the next change.
func (r *Registry) Changed() <-chan struct{} { return r.changed.Next() }

// Set adds or replaces records, all at one moment.
func (r *Registry) Set(records ...custody.Record) {
	r.edit(func(s *registryState) {
		for _, record := range records {
			s.set(&record)
		}
	})
}

// Remove drops the records of namespaces.
func (r *Registry) Remove(namespaces ...string) {
	r.edit(func(s *registryState) {
		for _, namespace := range namespaces {
			s.remove(namespace)
		}
	})
}

func (r *Registry) edit(change func(*registryState)) {
	r.writing.Lock()
	defer r.writing.Unlock()
	next := *r.state.Load()
	next.pointers, next.doubted = maps.Clone(next.pointers), maps.Clone(next.doubted)
	change(&next)
	r.state.Store(&next)
	r.changed.Fire()
}

func (s *registryState) get(namespace string) custody.Record {
	if record, ok := s.records.Get([]byte(namespace)); ok {
		return *record.(*custody.Record)
	}
	return custody.Record{}
}

func (s *registryState) set(record *custody.Record) {
	s.remove(record.Namespace)
	s.records, _, _ = s.records.Insert([]byte(record.Namespace), record)
	if record.Unfinished() {
		s.unfinished, _, _ = s.unfinished.Insert([]byte(record.Namespace), record)
	}
	for _, pointer := range record.Pointers {
		s.pointers[pointer.Owner.Cluster]++
	}
}

func (s *registryState) remove(namespace string) {
	for _, pointer := range s.get(namespace).Pointers {
		if s.pointers[pointer.Owner.Cluster]--; s.pointers[pointer.Owner.Cluster] == 0 {
			delete(s.pointers, pointer.Owner.Cluster)
		}
	}
	s.records, _, _ = s.records.Delete([]byte(namespace))
	s.unfinished, _, _ = s.unfinished.Delete([]byte(namespace))
}

func (s *registryState) clear() {
	s.records, s.unfinished, s.pointers = iradix.New(), iradix.New(), map[string]int{}
}

func recordsOf(tree *iradix.Tree) []custody.Record {
	records := make([]custody.Record, 0, tree.Len())
	tree.Root().Walk(func(_ []byte, record any) (stop bool) {
		records = append(records, *record.(*custody.Record))
		return false
	})
	return records
}
