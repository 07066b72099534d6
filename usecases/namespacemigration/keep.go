package namespacemigration

import (
	"cmp"
	"context"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

// Keeper makes a local snapshot of the copy that a move leaves.
type Keeper interface {
	// MayKeep fails unless every node of a cluster would honour that. A released one would purge the copy.
	MayKeep(ctx context.Context, cluster string) error
	// Keep returns the snapshot's name once it is durable. It is safe to repeat.
	Keep(ctx context.Context, m migration.Migration) (string, error)
}

func (p *Peers) mayKeep(ctx context.Context, cluster string, keep time.Duration) error {
	switch {
	case keep <= 0:
		return nil
	case p.Keeper == nil:
		return fault.Invalid.Errorf("keep_origin needs snapshots, which this node cannot take")
	}
	return p.Keeper.MayKeep(ctx, cluster)
}

// keepFor is how long a request's move keeps the origin. A cluster is upgraded by
// moves between its nodes, so the default does not hold those up until it has been.
func (c *Controller) keepFor(ctx context.Context, request migration.Request) (time.Duration, error) {
	keep := max(cmp.Or(request.KeepOrigin, c.Limits.KeepOrigin), 0)
	err := c.Peers.mayKeep(ctx, c.Self.Cluster, keep)
	if fault.KindOf(err) == fault.Conflict && request.KeepOrigin == 0 && cmp.Or(request.Destination.Cluster, c.Self.Cluster) == c.Self.Cluster {
		return 0, nil
	}
	return keep, err
}

// keepOrigin returns once the origin's copy is a snapshot, if that was asked for.
// Only an operator's word lets the purge go on without one: a settlement, a node
// of the copy that is declared down, or the namespace's deletion.
func (d *driver) keepOrigin(ctx context.Context, m *migration.Migration) error {
	if m.KeepOrigin == 0 || m.KeptSnapshot != "" || !d.Catalogs.State(m.Namespace).Live() {
		return nil
	}
	name, err := d.Peers.Keeper.Keep(ctx, *m)
	givenUp := m.Settled == migration.DestinationSide || len(d.sourcesUp(m)) < len(m.Handover.Sources)
	if err != nil && givenUp && ctx.Err() == nil {
		d.logger.WithError(err).Warn("the origin's copy could not be kept, and an operator has said that the move is to end without it")
		return nil
	} else if err != nil {
		return waitFor(migration.OriginKept, "the destination serves, and the origin's copy is not a snapshot yet (%.1000v); to remove it all the same, run: drover settle %s --keep destination", err, m.Name)
	}
	_, err = d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
		m.KeptSnapshot = name
		return nil
	})
	return err
}
