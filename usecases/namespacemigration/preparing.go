package namespacemigration

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

const (
	// preflightLasts is how long after its request a move may start without
	// another preflight. There is always one more before the cutover.
	preflightLasts = time.Second
	// probeLasts is how long after its request a move may cut over without another
	// try of the way to the destination, which every node needs from then on.
	probeLasts = 5 * time.Second
)

// prepare makes sure that every node on both sides knows of the move.
func (d *driver) prepare(ctx context.Context, m *migration.Migration) error {
	if time.Since(d.checked) > preflightLasts {
		if err := d.checkAgain(ctx, m, atStart); err != nil {
			return err
		}
	}
	if err := tellAll(ctx, d.Peers.Cue, d.nodesUp(m), Cue{Ticket: ticketOf(m)}); err != nil {
		return fmt.Errorf("tell the origin's nodes of the move: %w", err)
	}
	if err := d.ending.prepare(ctx, d, m); err != nil {
		return err
	}
	d.engine.Advanced = time.Now()
	return d.enter(ctx, migration.Migrating)
}

// checkAgain runs preflight for a migration that has been accepted. It fails
// the move for a lasting blocker, and waits out a passing one. Versions that
// suited at the request differ now because an upgrade is under way, which passes too.
func (d *driver) checkAgain(ctx context.Context, m *migration.Migration, at stage) error {
	if at == beforeCutover && time.Since(d.checked) <= probeLasts {
		at = beforePromptCutover
	}
	plan, err := d.preflight(ctx, m, at)
	switch blockers := plan.Blockers; {
	case err != nil || len(blockers) == 0:
		return err
	case slices.ContainsFunc(blockers, func(b migration.Blocker) bool { return !b.Passing && b.Code != versionMismatch }):
		return fault.Permanent.Errorf("%w", blockers)
	case slices.ContainsFunc(blockers, func(b migration.Blocker) bool { return b.Code == destinationUnreachable }):
		return blockers // A destination that stays away fails the move in the end.
	default:
		return waitFor(migration.Waiting, "%s", blockers)
	}
}
