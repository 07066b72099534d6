package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weaviate/weaviate/usecases/schema/namespacing"

	"github.com/droverdb/drover/entities/deletion"
)

// DeletionBackups implements namespacecleanup.Backups.
type DeletionBackups struct{ host *Host }

// DeletionBackups returns the backups that this node can list.
func (h *Host) DeletionBackups() DeletionBackups { return DeletionBackups{h} }

// Holding lists, oldest first, the backups with a collection or a user of the
// namespace. Failed ones count too, since they may have uploaded some of it.
func (b DeletionBackups) Holding(ctx context.Context, namespace string) deletion.Backups {
	backups := deletion.Backups{Holding: []deletion.Backup{}}
	ours := func(name string) bool { return namespacing.NamespaceFromQualified(name) == namespace }
	for _, backend := range b.host.state.Modules.EnabledBackupBackends() {
		all, err := backend.AllBackups(ctx)
		if err != nil {
			backups.Unlisted = append(backups.Unlisted, fmt.Sprintf("%s: %v", backend.Name(), err))
			continue
		}
		for _, backup := range all {
			if slices.ContainsFunc(backup.Classes(), ours) || slices.ContainsFunc(backup.UserList(), ours) {
				backups.Holding = append(backups.Holding, deletion.Backup{Backend: backend.Name(), ID: backup.ID, StartedAt: backup.StartedAt.UTC()})
			}
		}
	}
	slices.SortFunc(backups.Holding, func(a, b deletion.Backup) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID))
	})
	return backups
}
