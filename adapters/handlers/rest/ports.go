package rest

import (
	"context"
	"net/http"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/usecases/inventory"
	"github.com/droverdb/drover/usecases/ownership"
	"github.com/droverdb/drover/usecases/placement"
)

// Access is the host's authentication and authorization.
type Access interface {
	Authenticate(token string) (*models.Principal, error)
	// AuthorizeNamespace takes the empty namespace for all of them.
	AuthorizeNamespace(ctx context.Context, principal *models.Principal, verb, namespace string) error
}

// Migrations answers for every cluster. Its errors are fault kinds, or migration.Blockers.
type Migrations interface {
	Create(ctx context.Context, request migration.Request) (migration.Status, error)
	Plan(ctx context.Context, request migration.Request) (migration.Plan, error)
	Get(ctx context.Context, name string) (migration.Status, error)
	List(ctx context.Context) (statuses []migration.Status, unreachableClusters []string, err error)
	Amend(ctx context.Context, name string, amendment migration.Amendment) (migration.Status, error)
}

// Operations runs drains and rebalances in every cluster.
type Operations interface {
	Plan(ctx context.Context, request placement.Request) (placement.Plan, error)
	Start(ctx context.Context, request placement.Request) (placement.Operation, error)
	Undo(ctx context.Context, drained fleet.Place) (fleet.Place, error)
	List(ctx context.Context) (operations []placement.Operation, unreachableClusters []string)
	Get(ctx context.Context, name string) (placement.Operation, error)
	Cancel(ctx context.Context, name string) (placement.Operation, error)
}

// Inventory describes the fleet. An empty cluster means whichever has the namespace.
type Inventory interface {
	// SurveyAll returns every cluster, this node's own first.
	SurveyAll(ctx context.Context) []survey.Cluster
	Deletions(ctx context.Context) (found []inventory.Found[deletion.Status], unreachableClusters []string)
	Deletion(ctx context.Context, cluster, namespace string) (inventory.Found[deletion.Status], error)
	Preview(ctx context.Context, cluster, namespace string) (inventory.Found[deletion.Preview], error)
}

// Locator says how things stand now, for answers about work that has ended.
type Locator interface {
	// Locate returns a location for each of the wanted, in their order.
	Locate(ctx context.Context, wanted []inventory.LastSeen) []inventory.Location
	Occupancies(ctx context.Context, places []fleet.Place) map[fleet.Place]inventory.Occupancy
}

// Doctor checks the fleet.
type Doctor interface {
	Diagnose(ctx context.Context) []survey.Check
}

// Cordons keeps new namespaces off drained nodes.
type Cordons = ownership.Drains

// Relay carries a client's request, with its credentials, to a node of another cluster.
type Relay func(cluster string) http.RoundTripper
