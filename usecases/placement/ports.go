package placement

import (
	"context"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
)

// Journal keeps this cluster's State.
type Journal interface {
	// Get returns the record as this node has applied it. It is shared: do not change it.
	Get(key string) (State, bool)
	// Update changes a private copy by compare-and-set, and runs change again if it lost.
	Update(ctx context.Context, key string, change func(*State) error) (State, error)
}

// DepartureJournal keeps a record for each namespace that a drain has moved. What Get and List return is shared.
type DepartureJournal interface {
	Get(namespace string) (Departures, bool)
	List() []Departures
	Update(ctx context.Context, namespace string, change func(*Departures) error) (Departures, error)
	Delete(ctx context.Context, namespace string, when func(Departures) bool) error
}

// ReturnClient takes the returns of one cluster, here or over the network.
type ReturnClient interface {
	// Start is safe to repeat for a request that has a name.
	Start(ctx context.Context, request Request) (Operation, error)
	Plan(ctx context.Context, request Request) (Plan, error)
}

// Surveyor looks at the fleet.
type Surveyor interface {
	// Clusters names every cluster, this node's own first.
	Clusters() []string
	// Survey fails if there is no such cluster, or if none of its nodes answers.
	Survey(ctx context.Context, cluster string) (survey.Cluster, error)
	// SurveyAll never fails: a cluster that does not answer says so.
	SurveyAll(ctx context.Context) []survey.Cluster
	// Announce returns once every node that answers has its cluster's journal.
	Announce(ctx context.Context, cluster string)
}

// Migrations moves one namespace at a time.
type Migrations interface {
	// Create returns the same migration for the same name and request.
	Create(ctx context.Context, request migration.Request) (migration.Status, error)
	Amend(ctx context.Context, name string, amendment migration.Amendment) (migration.Status, error)
}

// Custody holds the latest migration of each of this cluster's namespaces. It may lag.
type Custody interface {
	Get(namespace string) custody.Record
}

// ClusterClient runs the drains and rebalances of one cluster, here or over the network.
type ClusterClient interface {
	// Start is safe to repeat for a request that has a name.
	Start(ctx context.Context, request Request) (Operation, error)
	Operations(ctx context.Context) ([]Operation, error)
	Cancel(ctx context.Context, name string) (Operation, error)
	// Undo lifts a node's cordon, or with no node all of them, and cancels their drains.
	Undo(ctx context.Context, node string) error
}
