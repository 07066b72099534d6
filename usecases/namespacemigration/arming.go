package namespacemigration

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/internal/copyengine"
)

// arm readies the copy to serve. After a whole round it also counts as complete.
func (d *driver) arm(ctx context.Context, m *migration.Migration, last copyengine.Round) error {
	err := d.sink.arm(ctx, m, last)
	if err == nil && last.Whole {
		d.armed, d.armedPolicy, d.armedSchedule = &last, m.Policy, m.Schedule
	}
	return err
}

// armedWith reports whether the copy was armed with all that a round found, and with the present policy.
func (d *driver) armedWith(r copyengine.Round, m *migration.Migration) bool {
	return d.armed != nil && d.armedPolicy == m.Policy && d.armedSchedule == m.Schedule &&
		d.armed.Digest == r.Digest && d.armed.Catalog.State == r.Catalog.State &&
		slices.EqualFunc(d.armed.Catalog.Collections, r.Catalog.Collections, func(x, y catalog.Collection) bool { return x.Expiring == y.Expiring })
}

// outdateArmed forgets the arming if the collections have changed since. A
// definition that is amended in place keeps its shards, so that does not end Ready.
func (d *driver) outdateArmed(ctx context.Context, c catalog.Catalog) (outdated bool, err error) {
	if d.armed == nil || collectionsDigest(d.armed.Catalog) == collectionsDigest(c) {
		return false, nil
	}
	if !keepsShards(d.armed.Catalog, c) {
		if err := d.leaveReady(ctx); err != nil {
			return false, err
		}
	}
	d.armed = nil
	return true, nil
}

func (d *driver) ready() bool {
	m := d.current()
	return m != nil && m.Phase == migration.Ready
}

func (d *driver) leaveReady(ctx context.Context) error {
	if !d.ready() {
		return nil
	}
	_, err := d.record(ctx, func(_ *custody.Record, m *migration.Migration) error {
		if m.Phase != migration.Ready {
			return nil
		}
		return m.Enter(migration.Migrating, time.Now())
	})
	return err
}

// collectionsDigest leaves out aliases, users and roles, which hold no shards.
func collectionsDigest(c catalog.Catalog) string {
	return catalog.Catalog{Collections: c.Collections}.Digest()
}

// keepsShards reports whether the copies of one catalog's shards serve the next.
func keepsShards(before, after catalog.Catalog) bool {
	return slices.EqualFunc(before.Collections, after.Collections, func(a, b catalog.Collection) bool {
		return a.Name == b.Name && b.Layout.Extends(a.Layout) &&
			slices.EqualFunc(a.Shards, b.Shards, func(x, y catalog.Shard) bool { return x.Name == y.Name && x.Activity == y.Activity })
	})
}
