package grace

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/internal/index"
)

// Entry is a namespace's state, and the index of the Raft entry that set it.
type Entry struct {
	State catalog.State
	Index uint64
}

// Host is the host's namespaces, from any node.
type Host interface {
	// Entry is what this node has applied.
	Entry(namespace string) Entry
	// SetState returns once this node has applied the change. It fails with
	// fault.Conflict if the state is another by now, and was not set at that index.
	SetState(ctx context.Context, namespace string, state catalog.State, index uint64) error
}

// Records is the journal's table of namespaces. Update and Delete are compare-and-set.
type Records interface {
	index.Table[custody.Record]
	Get(namespace string) (custody.Record, bool)
	Update(ctx context.Context, namespace string, change func(*custody.Record) error) (custody.Record, error)
	Delete(ctx context.Context, namespace string, when func(custody.Record) bool) error
}

// Ports are what a Service works with.
type Ports struct {
	Cluster string
	// Default is the grace period of a request that names none.
	Default time.Duration
	Host    Host
	Records Records
	// Refresh makes Records no older than what Host has returned before.
	Refresh func()
	// Changed returns a channel that is closed at the journal's next change.
	Changed func() <-chan struct{}
	// CatchUp returns once this node has applied all that was committed before.
	CatchUp  func(context.Context) error
	IsLeader func() bool
	// Now is the time of day.
	Now func() time.Time

	// Everywhere reports whether every node keeps a deletion's record. Require fails
	// unless every node heeds grace and erase, and keeps out any that would not.
	Everywhere func() bool
	Require    func(context.Context) error

	// Contents counts what a namespace has.
	Contents func(namespace string) (deletion.Contents, error)
	// Removed reports whether the receipt of a deletion of that name is kept.
	Removed func(ctx context.Context, namespace string) (bool, error)
	// Enforce waits for this node's gate to agree with the record, and ends the
	// streams of a closed namespace. Announce has every node that answers do so.
	Enforce, Announce func(ctx context.Context, namespace string)

	Logger logrus.FieldLogger
}

// Service is one node's part. It is safe for concurrent use.
type Service struct {
	Ports
	// EraseDeleted erases what is left of a namespace that was deleted without
	// erasure. It may be nil, and is set before the first request.
	EraseDeleted func(ctx context.Context, namespace, by string) error

	pending *index.Index[custody.Record]
}

// New returns a service. Run must be started on every node.
func New(ports Ports) *Service {
	return &Service{Ports: ports, pending: index.New(ports.Records, func(r *custody.Record) string {
		if r.Deletion == nil {
			return ""
		}
		return r.Namespace
	})}
}

// Record returns a namespace's record, no older than what Host has returned before.
func (s *Service) Record(namespace string) custody.Record {
	s.Refresh()
	record, _ := s.Records.Get(namespace)
	return record
}

// Pending returns the records that have a deletion, by namespace.
func (s *Service) Pending() []custody.Record { return s.pending.All() }

// Terms says what a request to delete a namespace would meet on this node.
func (s *Service) Terms(namespace string) deletion.Terms {
	record := s.Record(namespace)
	terms := deletion.Terms{Protected: record.Policy().Protected, DefaultGrace: s.Default, TakesOptions: s.Everywhere()}
	if record.Deletion.InGrace() {
		terms.DueAt = record.Deletion.DueAt
	}
	return terms
}

// Due returns the deadline of each deletion that is in its grace period.
func (s *Service) Due() (due []time.Time) {
	for _, r := range s.Pending() {
		if r.Deletion.InGrace() {
			due = append(due, r.Deletion.DueAt)
		}
	}
	return due
}
