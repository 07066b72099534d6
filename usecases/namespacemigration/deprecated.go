package namespacemigration

import "github.com/droverdb/drover/usecases/ownership"

type (
	// Deprecated: Use ownership.Registry.
	Registry = ownership.Registry
	// Deprecated: Use ownership.Follower.
	Follower = ownership.Follower
	// Deprecated: Use CatalogSync.
	Levelling = CatalogSync
)

// Deprecated: Use ownership.NewRegistry.
func NewRegistry() *ownership.Registry { return ownership.NewRegistry() }
