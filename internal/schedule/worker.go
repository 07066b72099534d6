package schedule

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/index"
	"github.com/droverdb/drover/internal/snapshot"
)

// shortestRest bounds how often a busy journal wakes a worker, and idleRest is its
// rest while no namespace has a schedule.
const shortestRest, idleRest = 250 * time.Millisecond, time.Hour

// Table is one kind of record in this cluster's journal.
type Table[T any] interface {
	Get(key string) (T, bool)
	List() []T
	Since(version uint64) index.Delta[T]
}

// Snapshots is the part of snapshot.Service that the worker uses.
type Snapshots interface {
	Create(ctx context.Context, request snapshot.Request) (snapshot.Snapshot, error)
	List(ctx context.Context, filter snapshot.Filter) (found []snapshot.Snapshot, unreachable []string, err error)
	Delete(ctx context.Context, name string) (snapshot.Snapshot, error)
}

// Host is this node's view of its cluster's namespaces.
type Host interface {
	Namespaces() []survey.Namespace
	Namespace(name string) (survey.Namespace, bool)
}

// Worker is a leader's part. List and Take run side by side, each for one term.
type Worker struct {
	Cluster   string
	Default   fleet.Schedule
	Snapshots Snapshots
	Host      Host
	Records   Table[custody.Record]
	// Work has this cluster's snapshots that have not completed.
	Work Table[snapshot.Snapshot]
	// Changed returns a channel that is closed at the journal's next change.
	Changed func() <-chan struct{}
	Logger  logrus.FieldLogger

	// news tells Take of a listing, or of a request that has been answered. looked tells List of a look.
	news, looked event.Signal

	mu sync.Mutex
	// latest is from the listing that began at listedAt.
	latest   Latest
	listedAt time.Time
	// tracked is nil until the term's first look. The last namespace came at addedAt.
	tracked map[string]*tracked
	addedAt time.Time
}
