package namespacemigration

import (
	"context"
	"fmt"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
)

// undo cleans the destination, and then ends the migration. The origin has
// served since the moment at which Undo was recorded.
func (d *driver) undo(ctx context.Context, m *migration.Migration) error {
	// An origin node that misses this tidies up when it reads the journal.
	d.Peers.Release.all(ctx, d.nodesUp(m), askLimit, ticketOf(m))

	if m.Phase != migration.Pending && m.Settled != migration.OriginSide {
		if err := d.ending.discard(ctx, d, m); err != nil {
			return fmt.Errorf("remove the copy from %s; if it is gone for good, run drover settle %s --keep origin: %w", m.Destination, m.Name, err)
		}
	}
	_, err := d.record(ctx, func(r *custody.Record, m *migration.Migration) error {
		outcome := m.Undo.Outcome
		m.Undo = nil
		return end(r, m, outcome)
	})
	return err
}
