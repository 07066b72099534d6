package namespacemigration

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/migration"
)

// defaultHeld bounds held migrations, each of which runs several rounds a second.
const defaultHeld = 32

// takeSlot lets migrations start in the order in which they were asked for.
func (d *driver) takeSlot(ctx context.Context, m *migration.Migration) error {
	if ahead := d.ahead(m); ahead >= d.Limits.Running {
		return waitFor(migration.Queued, "%d migrations from %s are copying or ahead in the queue, and DROVER_MAX_MIGRATIONS is %d", ahead, d.Self.Cluster, d.Limits.Running)
	}
	d.checked = time.Time{} // Those ahead of it have taken room since.
	return d.enter(ctx, migration.Preparing)
}

func (c *Controller) ahead(m *migration.Migration) int {
	ahead := 0
	for _, r := range c.unfinished() {
		other := r.Migration
		if !other.Copying() || other.UID == m.UID || other.Hold && other.Phase == migration.Ready {
			continue
		}
		if other.Phase != migration.Pending || cmp.Or(other.CreatedAt().Compare(m.CreatedAt()), cmp.Compare(other.UID, m.UID)) < 0 {
			ahead++
		}
	}
	return ahead
}

// heldSlots counts a held migration from its admission, so that every one that
// is admitted can become Ready.
func (c *Controller) heldSlots() (limit, free int) {
	limit = cmp.Or(c.Limits.Held, max(defaultHeld, c.Limits.Running))
	free = limit
	for _, r := range c.unfinished() {
		if m := r.Migration; m.Copying() && m.Hold {
			free--
		}
	}
	return limit, max(free, 0)
}

func (c *Controller) heldBlockers(request migration.Request) migration.Blockers {
	limit, free := c.heldSlots()
	if !holds(request) || free > 0 {
		return nil
	}
	return migration.Blockers{{
		Code: "held_limit", Message: fmt.Sprintf("cluster %s admits %d held moves at once, and has no room for another", c.Self.Cluster, limit),
		Remedy: "cut one over or cancel it, or raise DROVER_MAX_HELD_MIGRATIONS",
	}}
}
