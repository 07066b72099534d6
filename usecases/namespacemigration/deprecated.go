package namespacemigration

import "github.com/droverdb/drover/usecases/ownership"

type (
	// Deprecated: Use ownership.Registry.
	Registry = ownership.Registry
	// Deprecated: Use ownership.Follower.
	Follower = ownership.Follower
	// Deprecated: Use CatalogSync.
	Levelling = CatalogSync
	// Deprecated: Use Service.
	Desk = Service
	// Deprecated: Use Authorizer.
	Mandate = Authorizer
)

// Deprecated: Use ownership.NewRegistry.
func NewRegistry() *ownership.Registry { return ownership.NewRegistry() }

// Deprecated: Use NewService.
func NewDesk(cluster string, peers *Peers) *Service { return NewService(cluster, peers) }
