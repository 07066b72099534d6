package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weaviate/weaviate/usecases/schema/namespacing"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/internal/receipt"
)

// DeletionBackups implements namespacecleanup.Backups.
type DeletionBackups struct{ host *Host }

// DeletionBackups returns the backups that this node can list.
func (h *Host) DeletionBackups() DeletionBackups { return DeletionBackups{h} }

// Holding lists, oldest first, the backups with a collection or a user of the namespace.
func (b DeletionBackups) Holding(ctx context.Context, namespace string) deletion.Backups {
	backups := deletion.Backups{Holding: []deletion.Backup{}}
	for _, backend := range b.Backends(ctx) {
		if backend.Err != nil {
			backups.Unlisted = append(backups.Unlisted, fmt.Sprintf("%s: %v", backend.Name, backend.Err))
		}
		for _, backup := range backend.Backups {
			if slices.Contains(backup.Namespaces, namespace) {
				backups.Holding = append(backups.Holding, deletion.Backup{Backend: backend.Name, ID: backup.ID, StartedAt: backup.StartedAt})
			}
		}
	}
	slices.SortFunc(backups.Holding, func(a, b deletion.Backup) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID))
	})
	return backups
}

// Backends lists every backup. Failed ones count too, since they may have uploaded a part.
func (b DeletionBackups) Backends(ctx context.Context) (backends []receipt.Backend) {
	for _, backend := range b.host.state.Modules.EnabledBackupBackends() {
		all, err := backend.AllBackups(ctx)
		listed := receipt.Backend{Name: backend.Name(), Err: err}
		if err != nil {
			all = nil
		}
		for _, backup := range all {
			names := slices.Concat(backup.Classes(), backup.UserList())
			for i, name := range names {
				names[i] = namespacing.NamespaceFromQualified(name)
			}
			slices.Sort(names)
			listed.Backups = append(listed.Backups, receipt.HostBackup{ID: backup.ID, StartedAt: backup.StartedAt.UTC(), Namespaces: slices.Compact(names)})
		}
		backends = append(backends, listed)
	}
	return backends
}
