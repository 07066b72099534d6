package namespacemigration

import (
	"context"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/internal/copyengine"
)

// ending is what one kind of move does with the copy that the engine makes.
// The driver, preflight and the nodes know the phases, and ask the ending for
// all that differs. The methods stand in the order of a move.
type ending interface {
	// blockers names what keeps this namespace from this kind of move.
	blockers(c catalog.Catalog, m *migration.Migration) migration.Blockers
	// assess is the destination's half of preflight.
	assess(ctx context.Context, d *Destination, p Proposal) Assessment
	// needsRoute reports whether an origin node must be able to reach the destination's.
	needsRoute(origin nodeFacts, to fleet.Place) bool
	// admit completes a new migration, from the record that is about to hold it.
	admit(m *migration.Migration, r *custody.Record)

	// prepare makes the place for the copy.
	prepare(ctx context.Context, d *driver, m *migration.Migration) error
	// sink returns that place, for a driver that has just taken over.
	sink(d *driver, m *migration.Migration) sink
	// commit adds what the ending needs to the write that decides the move.
	commit(r *custody.Record, m *migration.Migration, last copyengine.Round)
	// finalize makes the copy the one that serves.
	finalize(ctx context.Context, d *driver, m *migration.Migration) error
	// cleanUp removes the origin's copy.
	cleanUp(ctx context.Context, d *driver, m *migration.Migration) error

	// discard removes the copy of a move that is taken back.
	discard(ctx context.Context, d *driver, m *migration.Migration) error
	// release is a node's own part of cleanUp and discard.
	release(ctx context.Context, n *Node, t Ticket) error
	// missed reports whether somebody who must hear of the move's end was left out of it.
	missed(m *migration.Migration) bool
	// announce tells them, and reports whether they have heard.
	announce(ctx context.Context, c *Cluster, r custody.Record, m *migration.Migration) bool
}

// endingOf is the one place that asks what kind a move is.
func endingOf(m *migration.Migration) ending {
	if m.BetweenNodes() {
		return nodeSwitch{}
	}
	return handover{}
}

// sink is the engine's sink, which can also be readied to serve.
type sink interface {
	copyengine.Sink
	// arm does before the fence all that would make the first request slow.
	arm(ctx context.Context, m *migration.Migration, last copyengine.Round) error
}
