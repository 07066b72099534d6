package namespacemigration

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/shardmover"
)

// heldRoundEvery is how often a held migration catches up.
const heldRoundEvery = 200 * time.Millisecond

// migrate copies until the rest is small, and then stays in sync or cuts over.
func (d *driver) migrate(ctx context.Context) error {
	last, err := d.engine.Converge(ctx)
	if err != nil {
		return err
	}
	next := d.Journal.Changed()
	m := d.current()
	if m == nil {
		return errRedirected
	}
	if m.Hold && due(m) {
		return d.endHold(ctx)
	}
	if m.Hold {
		d.engine.ResetProgress()
		if !last.Whole {
			return nil
		}
		if !d.armedWith(last, m) {
			// So that an operator can open the copy if the origin is lost meanwhile.
			if err := d.arm(ctx, m, last); err != nil {
				return err
			}
		}
		if m.Phase != migration.Ready {
			return d.enter(ctx, migration.Ready)
		}
		d.live.setCondition(nil)
		return event.Wait(ctx, next, heldRoundEvery)
	}
	if err := d.checkAgain(ctx, m, beforeCutover); err != nil {
		return err
	}
	if err := d.arm(ctx, m, last); err != nil {
		return err
	}
	if ready, err := d.engine.Approach(ctx, clients{d, m}); !ready {
		return err
	}
	if ready, err := d.takeTurn(ctx, m); !ready {
		return err
	}
	return d.cutOver(ctx, m)
}

// source is the moving namespace, as the engine reads it.
type source struct {
	*Cluster
	m *migration.Migration
}

func (s source) Catalog() (catalog.Catalog, error) {
	c, err := s.Catalogs.Read(s.m.Namespace)
	if err != nil {
		return c, err
	}
	if !c.State.Live() {
		return c, errDeleted
	}
	if blockers := unmovable(c, s.m); len(blockers) > 0 {
		return c, fault.Permanent.Errorf("%w", blockers)
	}
	return c, nil
}

// Ship waits, if the node has refused because it was upgraded before the destination.
func (s source) Ship(ctx context.Context, node string, order shardmover.Order) (shardmover.Report, error) {
	origin := fleet.Place{Cluster: s.Self.Cluster, Node: node}
	report, err := s.Peers.Ship(ctx, origin, order)
	if fault.KindOf(err) != fault.Conflict {
		return report, err
	}
	if from, to, ok := s.Peers.versionsOf(ctx, s.m.Namespace, origin, s.m.Destination); ok {
		if blockers := versionBlockers(from, to); len(blockers) > 0 {
			return report, waitFor(migration.Waiting, "%s", blockers)
		}
	}
	return report, err
}
