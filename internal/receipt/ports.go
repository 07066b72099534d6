package receipt

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/index"
	"github.com/droverdb/drover/internal/snapshot"
)

// Ports are what one node's part works with.
type Ports struct {
	Self fleet.Place
	// Clusters names those in the settings now, this node's own first.
	Clusters func() []string
	Host     Host
	Journal  Journal
	// Snapshots is nil on a node without a peer listener, and Offload without the host's module.
	Snapshots Snapshots
	Offload   Offload
	// Stores leaves out the local one.
	Stores map[string]Vault
	// Require fails unless every node of a cluster knows erasures.
	Require func(ctx context.Context, cluster string) error
	// Retention is how long the journal keeps an erasure that has ended, and KeepFor how long a store keeps a receipt.
	Retention, KeepFor time.Duration
	Logger             logrus.FieldLogger
}

// Host is this node's Weaviate.
type Host interface {
	// Barrier returns once this node's view, the journal's too, is as new as its leader's.
	Barrier(ctx context.Context) error
	// Nodes lists the members, up or not.
	Nodes() []string
	// Lookup reports whether there is a namespace of a name, and whether it is being removed.
	Lookup(namespace string) (present, deleting bool)
	NamespaceNames() []string
	// Backends lists the backups in every backend that is enabled.
	Backends(ctx context.Context) []Backend
}

// Backend is one of the host's backup backends.
type Backend struct {
	Name    string
	Backups []HostBackup
	Err     error
}

// HostBackup is one backup, with the namespaces that have a collection or a user in it.
type HostBackup struct {
	ID         string
	StartedAt  time.Time
	Namespaces []string
}

// Journal is this cluster's replicated records.
type Journal struct {
	Receipts   Table[Record]
	Namespaces interface {
		index.Table[custody.Record]
		Get(namespace string) (custody.Record, bool)
	}
	// Moves has the migrations that are no longer their namespace's latest.
	Moves         index.Table[migration.Migration]
	Pages         index.Table[deletion.Page]
	Confirmations index.Table[deletion.Confirmation]
	// Changed returns a channel that is closed at the next change.
	Changed func() <-chan struct{}
}

// Table is one kind of record. Update and Delete compare and set.
type Table[T any] interface {
	index.Table[T]
	Update(ctx context.Context, key string, change func(*T) error) (T, error)
	Delete(ctx context.Context, key string, when func(T) bool) error
}

// Snapshots is this node's part in snapshots and restores.
type Snapshots interface {
	// Readers returns this cluster's snapshots and restores that may still write a
	// copy of an incarnation, or have yet to remove one. With cancel it first cancels those that it can.
	Readers(ctx context.Context, incarnation string, cancel bool) ([]snapshot.Snapshot, []snapshot.Restore, error)
	// LocalSnapshots lists all that this node's disk has, also those that wait for their upload.
	LocalSnapshots(ctx context.Context) ([]snapshot.Entry, error)
	// EraseLocal durably removes an incarnation's.
	EraseLocal(ctx context.Context, incarnation string) error
}

// Offload is the bucket that the host offloads tenants to.
type Offload interface {
	// Count says how many objects lie under a namespace's name, and where.
	Count(ctx context.Context, namespace string) (objects int, where string, err error)
}

// Vault is a store other than the local one.
type Vault interface {
	// Identify and List are snapshot.Store's.
	Identify(ctx context.Context, create bool) (string, error)
	List(ctx context.Context, name string) ([]snapshot.Entry, error)
	// Holds reports whether the store has any object of an incarnation, in a snapshot or not.
	Holds(ctx context.Context, namespace, incarnation string) (bool, error)
	// Erase durably removes them all, and needs no key. It fails while an upload may add one.
	Erase(ctx context.Context, namespace, incarnation string) error

	// PutReceipt durably stores one, in place of any other with its namespace and name.
	PutReceipt(ctx context.Context, namespace string, label Label, content []byte) error
	// Receipts returns those of a name that have not expired, and says why any could not be read.
	Receipts(ctx context.Context, namespace string) (found []Stored, unreadable, err error)
	// ExpireReceipts removes those whose time is over, and returns the labels of the rest.
	ExpireReceipts(ctx context.Context) ([]Label, error)
}

// Label is what a store knows of a receipt without reading it.
type Label struct {
	// Name tells it from all others, and Stage says how far its work had come.
	Name, Stage string
	Until       time.Time
}

// Stored is a receipt in a store.
type Stored struct {
	Label
	Content []byte
}

// Call reaches a place's handler. A node that is too old for it gives errors.ErrUnsupported.
type Call[Request, Answer any] = func(context.Context, fleet.Place, Request) (Answer, error)

// Calls is every call between nodes. Their requests and answers are the wire format: add to them, never change them.
type Calls struct {
	// These go to any node of a cluster.
	Known    Call[string, Known]
	Cluster  Call[Question, ClusterAnswer]
	Mentions Call[Mentions, []string]
	Begin    Call[Deletion, struct{}]
	// These go to one node.
	Node  Call[Question, NodeAnswer]
	Store Call[Question, Findings]
}
