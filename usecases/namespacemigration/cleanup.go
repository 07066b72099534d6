package namespacemigration

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// cascadeWait is how long a step waits for the deletion cascade before it says so.
const cascadeWait = 5 * time.Second

// enterCleanup records that the origin will never serve this copy again.
func (d *driver) enterCleanup(ctx context.Context, opened time.Time) error {
	var fenced bool
	m, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
		if m.Settled == migration.OriginSide {
			return errRedirected
		}
		fenced = m.Fenced()
		if m.PauseMillis = millis(d.pausedUntil(m, opened)); m.KeepOrigin == 0 {
			m.Handover.Before = migration.Placement{}
		}
		return m.Enter(migration.OriginCleanup, time.Now())
	})
	if err != nil {
		return err
	}
	if fenced {
		// That write has lifted the fence, so only the next one can tell all of the pause.
		opened = time.Now()
	}
	d.pause = d.pausedUntil(m, opened)
	d.observer.Paused(d.pause, true)
	return nil
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (d *driver) cleanUp(ctx context.Context, m *migration.Migration) error {
	if err := d.ending.cleanUp(ctx, d, m); err != nil {
		return err
	}
	_, err := d.record(ctx, func(r *custody.Record, m *migration.Migration) error {
		m.Handover, m.PauseMillis = migration.Handover{}, max(m.PauseMillis, millis(d.pause))
		return end(r, m, migration.Completed)
	})
	return err
}

func (d *driver) sourcesUp(m *migration.Migration) []fleet.Place {
	return slices.DeleteFunc(d.nodesUp(m), func(p fleet.Place) bool { return !slices.Contains(m.Handover.Sources, p.Node) })
}

func (d *driver) releaseSources(ctx context.Context, m *migration.Migration) error {
	if err := tellAll(ctx, d.Peers.Release, d.sourcesUp(m), ticketOf(m)); err != nil {
		return waitFor(migration.Waiting, "the destination serves; the origin's copy waits for a node, which must come back or be declared down: %v", err)
	}
	return nil
}

// mayPurge has the destination confirm that it has the namespace for good, and
// checks that the origin's copy has no write that the other lacks.
func (d *driver) mayPurge(ctx context.Context, m *migration.Migration, confirm func(context.Context) (None, error)) error {
	settled := m.Settled == migration.DestinationSide
	asking := ctx
	if settled {
		var cancel context.CancelFunc
		asking, cancel = context.WithTimeout(ctx, askLimit)
		defer cancel()
	}
	_, err := confirm(asking)
	if settled {
		return nil
	}
	if err != nil {
		return fmt.Errorf("the origin's copy is kept until %s confirms that it has the namespace; to remove the copy without that, run drover settle %s --keep destination: %w", m.Destination, m.Name, err)
	}
	const remedy = "the destination serves, and the origin's copy is closed and kept; to remove it, run: drover settle %s --keep destination"
	if m.Handover.Diverged {
		return waitFor(migration.OriginKept, "an operator opened the destination without the origin, so it may lack the last writes; "+remedy, m.Name)
	}
	if m.Handover.Strayed != "" {
		return waitFor(migration.OriginKept, "%s took writes after the fence; "+remedy, m.Handover.Strayed, m.Name)
	}
	for _, r := range d.Peers.Strayed.all(ctx, d.sourcesUp(m), 0, ticketOf(m)) {
		if r.Err != nil {
			return waitFor(migration.Waiting, "the destination serves; the origin's copy waits for node %s, which must come back or be declared down: %v", r.From.Node, r.Err)
		}
		if len(r.Value) > 0 {
			// The node knows this only until it restarts.
			_, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
				m.Handover.Strayed = fmt.Sprintf("%.1000s on node %s", strings.Join(r.Value, ", "), r.From.Node)
				return nil
			})
			return cmp.Or(err, errRedirected)
		}
	}
	return nil
}

// purge hands a namespace to the deletion cascade, and waits until it is gone.
// The gate refuses to create the name while its record says that it is moving,
// so a namespace found here cannot be somebody else's.
func (c *Cluster) purge(ctx context.Context, namespace string) error {
	if c.Catalogs.State(namespace).Live() {
		if err := c.Catalogs.MarkDeleting(ctx, namespace); err != nil {
			return fmt.Errorf("mark %s for deletion on %s: %w", namespace, c.Self.Cluster, err)
		}
	}
	limited, cancel := context.WithTimeout(ctx, cascadeWait)
	defer cancel()
	if event.Poll(limited, func() bool { return c.Catalogs.State(namespace) == catalog.Absent }) != nil {
		return waitFor(migration.Waiting, "the copy of %s on %s is being deleted; drover status %s shows how far", namespace, c.Self.Cluster, namespace)
	}
	return nil
}
