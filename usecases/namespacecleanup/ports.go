package namespacecleanup

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/deletion"
)

// Namespaces is this node's applied view of the namespaces.
type Namespaces interface {
	// Deleting lists the marked namespaces. It is called many times a second.
	Deleting() []deletion.Mark
	// Lookup finds a namespace in any state.
	Lookup(name string) (Namespace, bool)
}

// Namespace is a namespace's entry.
type Namespace struct {
	Home string
	// Mark is zero unless the namespace is being deleted.
	Mark deletion.Mark
}

// Schema is this node's applied view of the schema. Names are qualified.
type Schema interface {
	Aliases(namespace string) []string
	Collections(namespace string) ([]Collection, error)
}

// Collection is a collection and its tenants.
type Collection struct {
	Name      string
	Tenants   int
	Offloaded int
	// Active names the tenants that a drop would have to shut down one by one.
	// The others cost a drop nothing.
	Active []string
}

// Users is this node's applied view of the DB users.
type Users interface {
	CountUsers(namespace string) int
}

// RBAC is this node's applied view of roles.
type RBAC interface {
	// Grants returns every namespace's at once, since one costs as much as all.
	Grants() (map[string]Grants, error)
}

// Grants is what a namespace has in RBAC.
type Grants struct {
	// Assignments holds, by subject, every role that it has, global ones included.
	Assignments map[string][]string
	// Roles are the namespace's own.
	Roles []string
}

// Raft writes one replicated command a call, and returns once this node has
// applied it. Every command is safe to repeat. None is passed on to another
// node: fault.NotLeader says that this one no longer leads. After any other
// error the command may or may not have taken effect.
type Raft interface {
	DeleteUsers(ctx context.Context, namespace string) error
	DeleteAlias(ctx context.Context, alias string) error
	// DeleteTenants also waits, for a bounded time, for the nodes that hold the
	// tenants, so that its duration is what the command cost the cluster.
	DeleteTenants(ctx context.Context, collection string, tenants []string) error
	DeleteCollection(ctx context.Context, collection string) error
	RevokeRoles(ctx context.Context, subject string, roles []string) error
	DeleteRoles(ctx context.Context, roles []string) error
	// RemoveNamespace fails with fault.Conflict if the namespace is not empty.
	RemoveNamespace(ctx context.Context, namespace string) error
}

// Cluster is this node's place in its cluster.
type Cluster interface {
	Node() string
	// Nodes lists the members, whether they are up or not. It is empty while
	// this node starts.
	Nodes() []string
	// Barrier returns once this node has applied everything that a leader with
	// its quorum had committed when it was called.
	Barrier(ctx context.Context) error
}

// Table is one kind of replicated record.
type Table[T any] interface {
	// List returns this node's applied view, sorted by key. That of the pages
	// is no older than what Namespaces has returned before.
	List() []T
	// Update is a compare-and-set that may call change more than once, and
	// writes nothing if nothing changed. An absent record starts as the zero T.
	Update(ctx context.Context, key string, change func(*T) error) (T, error)
	// Delete removes a record if when holds for its latest value.
	Delete(ctx context.Context, key string, when func(T) bool) error
}

// Disk is this node's storage.
type Disk interface {
	// Sweep unloads and durably removes all that the node holds of a namespace's
	// collections, and reports how many folders that was. It is safe to repeat,
	// and succeeds only if nothing is left.
	Sweep(ctx context.Context, namespace string) (folders int, err error)
}

// Backups is the backup backends that the cluster is set up with.
type Backups interface {
	// Holding lists the backups with a collection of this namespace.
	Holding(ctx context.Context, namespace string) deletion.Backups
}

// Observer is told what happens, for metrics. It must not block.
type Observer interface {
	Deleting(namespaces int)
	Finished(took time.Duration)
	Failed(step deletion.Step)
	Owed(sweeps int)
	Swept(folders int)
}

type unobserved struct{}

func (unobserved) Deleting(int)           {}
func (unobserved) Finished(time.Duration) {}
func (unobserved) Failed(deletion.Step)   {}
func (unobserved) Owed(int)               {}
func (unobserved) Swept(int)              {}
