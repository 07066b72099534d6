package namespacemigration

import (
	"cmp"
	"context"

	"github.com/droverdb/drover/entities/migration"
)

// takeSlot lets migrations start in the order in which they were asked for.
func (d *driver) takeSlot(ctx context.Context, m *migration.Migration) error {
	if ahead := d.ahead(m); ahead >= d.Limits.Running {
		return waitFor(migration.Queued, "%d migrations from %s are running or ahead in the queue, and DROVER_MAX_MIGRATIONS is %d", ahead, d.Self.Cluster, d.Limits.Running)
	}
	return d.enter(ctx, migration.Preparing)
}

func (d *driver) ahead(m *migration.Migration) int {
	ahead := 0
	for _, r := range d.Journal.Records.List() {
		other := r.Migration
		if !other.Copying() || other.UID == m.UID {
			continue
		}
		if other.Phase != migration.Pending || cmp.Or(other.CreatedAt().Compare(m.CreatedAt()), cmp.Compare(other.UID, m.UID)) < 0 {
			ahead++
		}
	}
	return ahead
}
