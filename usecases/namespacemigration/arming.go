package namespacemigration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
)

// arming is what a driver knows of whether the copy is called complete. An
// armed copy is one that an operator may open without the origin.
type arming struct {
	// last is the whole round after which the copy was armed, or nil.
	last *round
	// possible says that the copy is armed, or that a call which arms it may still arrive.
	possible bool
	// sent says that this driver has made such a call since it last disarmed.
	sent bool
	// mustDisarm holds until the destination has recorded that the copy is not whole.
	mustDisarm bool
	// unarmed is what the destination said in the last round.
	unarmed bool
	// serial has the run in its upper half, so that it rises across leaders.
	serial uint64
}

func armingAfterTakeover(m *migration.Migration) arming {
	return arming{possible: !m.BetweenNodes() && !m.Entered(migration.Migrating).IsZero(), serial: m.Run << 32}
}

func (a *arming) nextSerial() uint64 {
	a.serial++
	return a.serial
}

// covers reports whether the copy was armed with all that a round found.
func (a *arming) covers(r round) bool {
	return a.last != nil && a.last.digest == r.digest && a.last.catalog.State == r.catalog.State &&
		slices.EqualFunc(a.last.catalog.Collections, r.catalog.Collections, func(x, y catalog.Collection) bool { return x.Expiring == y.Expiring })
}

func (a *arming) fallBehind() { a.last, a.mustDisarm = nil, a.possible }

// levelled notes the destination's answer to Level. That call has shut out
// earlier drivers, so only this one's calls can still arm the copy.
func (a *arming) levelled(there Inspection) {
	if a.mustDisarm || there.Unarmed && !a.sent {
		a.possible, a.sent, a.mustDisarm = false, false, false
	}
}

func (a *arming) saw(there Inspection) {
	if a.unarmed = there.Unarmed; there.Unarmed {
		a.last = nil
	}
}

// calledComplete reports whether a status may say that the copy is complete.
func (d *driver) calledComplete() bool {
	return d.arming.possible && !d.arming.mustDisarm || d.ready()
}

// beforeLevelling withdraws what a change of the catalog is about to make untrue.
// A definition that is amended in place keeps its shards, so that alone does not
// end Ready.
func (d *driver) beforeLevelling(ctx context.Context, m *migration.Migration, r round) error {
	last := d.arming.last
	if r.digest == d.levelled.Digest || last != nil && collectionsDigest(last.catalog) == collectionsDigest(r.catalog) {
		return nil
	}
	behind := last != nil && !keepsShards(last.catalog, r.catalog)
	if last == nil && !m.BetweenNodes() && d.ready() {
		// As after a takeover: only the destination knows what it has.
		there, err := inspected(d.Peers.Inspect(ctx, m.Destination, ticketOf(m)))
		if err != nil {
			return err
		}
		behind = there.Digest != r.digest
	}
	if behind {
		if err := d.leaveReady(ctx); err != nil {
			return err
		}
	}
	if d.arming.sent || last != nil {
		d.arming.fallBehind()
	}
	return nil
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

// arm does before the fence all that would make the first request slow. After a
// whole round it also has the destination record that its copy is complete.
func (d *driver) arm(ctx context.Context, m *migration.Migration, last round) error {
	if m.BetweenNodes() {
		if _, err := d.Peers.Warm(ctx, m.Destination, Warming{Ticket: ticketOf(m)}); err != nil {
			return fmt.Errorf("ready node %s: %w", m.Destination.Node, err)
		}
	} else if err := d.armCluster(ctx, m, last); err != nil {
		return fmt.Errorf("ready %s: %w", m.Destination.Cluster, err)
	}
	if last.whole {
		d.arming.last = &last
	}
	return nil
}

func (d *driver) armCluster(ctx context.Context, m *migration.Migration, last round) error {
	if !last.whole && !d.arming.unarmed {
		return nil // An earlier release would arm the copy, whatever the call says.
	}
	// A node that does not answer only makes the first use of a key slower.
	verifiers := map[string]catalog.Verifier{}
	for _, r := range d.Peers.Verifiers.all(ctx, d.nodesUp(m), 0, ticketOf(m)) {
		for _, verifier := range r.Value {
			verifiers[verifier.User+" "+verifier.Hash] = verifier
		}
	}
	call := Arming{Migration: *m, Verifiers: slices.Collect(maps.Values(verifiers)), Serial: d.arming.nextSerial(), WarmOnly: !last.whole}
	call.Migration.Handover, call.Migration.Progress = handoverOf(m, last), last.Progress
	if last.whole {
		d.arming.possible, d.arming.sent = true, true
	}
	_, err := d.Peers.Arm(ctx, m.Destination, call)
	return err
}
