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

// keepFor is how long a request's move keeps the origin. Between nodes there is
// no copy of the whole namespace to keep: its schema goes on changing.
func (c *Controller) keepFor(request migration.Request) time.Duration {
	if cmp.Or(request.Destination.Cluster, c.Self.Cluster) == c.Self.Cluster {
		return 0
	}
	return max(cmp.Or(request.KeepOrigin, c.Limits.KeepOrigin), 0)
}

func (c *Controller) checkKeeping(ctx context.Context, request migration.Request) error {
	keep := c.keepFor(request)
	if keep == 0 && request.KeepOrigin > 0 {
		return fault.Invalid.Errorf("keep_origin is for a move to another cluster: before a move between nodes, run drover snapshot create %s", request.Namespace)
	}
	return c.Peers.mayKeep(ctx, c.Self.Cluster, keep)
}

// keepOrigin returns once the origin's copy is a snapshot, if that was asked for.
// Only an operator's word lets the purge go on without one.
func (d *driver) keepOrigin(ctx context.Context, m *migration.Migration) error {
	if m.KeepOrigin == 0 || m.KeptSnapshot != "" {
		return nil
	}
	name, err := d.Peers.Keeper.Keep(ctx, *m)
	if err != nil && m.Settled == migration.DestinationSide && ctx.Err() == nil {
		d.logger.WithError(err).Warn("the move was settled, and its origin's copy could not be kept")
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
