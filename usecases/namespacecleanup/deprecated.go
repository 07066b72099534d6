package namespacecleanup

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/usecases/ownership"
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

// Deprecated: Use ownership.Admission.
func (s *Service) Admit(ctx context.Context, namespace string, patience time.Duration) error {
	admission := ownership.Admission{Deletions: s, SweepWait: patience}
	_, err := admission.Admit(ctx, ownership.Request{Action: ownership.Create, Namespace: namespace})
	return err
}
