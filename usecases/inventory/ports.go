package inventory

import (
	"context"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
)

// Fleet reaches any node, this one included.
type Fleet interface {
	// Clusters names every cluster, this node's own first.
	Clusters() []string
	// At returns the node at a place. If the place names only a cluster, any of its nodes answers.
	At(fleet.Place) Node
}

// Node is one node. It fails with fault.Unavailable if it cannot be reached.
type Node interface {
	// Census describes the node's cluster, without what each node says of itself.
	Census(ctx context.Context) (survey.Cluster, error)
	// Stock returns the node's own versions, free room and shard sizes.
	Stock(ctx context.Context) (survey.Stock, error)
	// CatchUp returns once the node has applied all that its cluster has committed.
	CatchUp(ctx context.Context) error
	// Links tries every peer listener in the node's settings.
	Links(ctx context.Context) ([]survey.Link, error)
	Deletions
}

// Deletions answers for one cluster. What does not exist is fault.NotFound.
type Deletions interface {
	List(ctx context.Context) ([]deletion.Status, error)
	Get(ctx context.Context, namespace string) (deletion.Status, error)
	Preview(ctx context.Context, namespace string) (deletion.Preview, error)
}

// Host is this node's Weaviate.
type Host interface {
	// Nodes returns every member, up or not, and StorageNodes those that hold shards.
	Nodes() []string
	StorageNodes() []string
	Leader() string
	Version() string
	// Namespaces returns each one's name, home and state.
	Namespaces() []survey.Namespace
	Room() (fleet.Room, error)
	Holdings() ([]fleet.Holding, error)
}

// Custody says which namespaces are moving.
type Custody interface {
	Get(namespace string) custody.Record
	Records() []custody.Record
}

// Cordons says what has been drained, and so takes no new namespace.
type Cordons interface {
	Drained(node string) bool
	ClusterDrained() bool
}

// Migrations lists the migrations of every cluster that answers.
type Migrations interface {
	List(ctx context.Context) (statuses []migration.Status, unreachableClusters []string, err error)
}

// Operations reports the drains and rebalances that make no progress.
type Operations interface {
	Problems(ctx context.Context) []survey.Problem
}
