package namespacecleanup

import (
	"time"

	"github.com/droverdb/drover/entities/deletion"
)

type (
	// Deprecated: Use Service.
	Desk = Service
	// Deprecated: Use Store.
	Ledger = Store
)

// Deprecated: Use NewService.
func NewDesk(sources Sources, store *Store, backups Backups) *Service {
	return NewService(sources, store, backups)
}

// Deprecated: Use NewStore.
func NewLedger(journal Journal, cluster Cluster, retention time.Duration, reason func(namespace string) deletion.Reason) *Store {
	return NewStore(journal, cluster, retention, reason)
}

// Deprecated: Use WithStore.
func WithLedger(store *Store) Option { return WithStore(store) }
