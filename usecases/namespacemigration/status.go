package namespacemigration

import (
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// progressLimit bounds the wait for nodes' progress. After it the last known is shown.
const progressLimit = time.Second

// progress asks the nodes that ship. Until they have begun it is the plan's.
func (d *driver) progress(ctx context.Context, m *migration.Migration) migration.Progress {
	var sources []string
	d.live.edit(func() { sources = d.live.sources })
	var sum migration.Progress
	answered := true
	for _, r := range d.Peers.Progress.all(ctx, nodesOf(d.Self.Cluster, sources), progressLimit, ticketOf(m)) {
		sum, answered = sum.Add(r.Value), answered && r.Err == nil
	}
	if answered && sum.ShardsTotal > 0 {
		d.live.edit(func() { d.live.progress = sum })
	}
	if last := d.live.lastProgress(); last.ShardsTotal > 0 {
		return last
	}
	return m.Progress
}

func (c *Controller) status(ctx context.Context, m *migration.Migration) migration.Status {
	status := migration.Status{Migration: *m}
	if !m.Active() {
		return status
	}
	if m.Undo != nil {
		status.Conditions = append(status.Conditions, migration.Condition{
			Type: migration.Undoing, Message: fmt.Sprintf("the origin serves; the move ends as %s when the destination is clean", m.Undo.Outcome),
		})
	} else {
		status.Conditions = holdConditions(m)
	}
	if d := c.driverOf(m.UID); d != nil {
		status.Conditions = append(status.Conditions, d.live.conditions()...)
		if m.Copying() {
			status.Progress = d.progress(ctx, m)
		}
	}
	return status
}

// Migrations lists what this cluster knows: its own migrations, and those that
// are arriving.
func (c *Controller) Migrations(ctx context.Context, _ fleet.Place, query Query) ([]Listing, error) {
	ctx, err := c.Raft.Lead(ctx)
	if err != nil {
		return nil, err
	}
	var listings []Listing
	for _, m := range c.known(query) {
		listings = append(listings, Listing{Status: c.status(ctx, m)})
	}
	for _, r := range c.unfinished() {
		if m := r.Arriving(); m != nil && query.matches(m) {
			listings = append(listings, Listing{Status: arrivingStatus(r), Arriving: true})
		}
	}
	return listings, nil
}

// Unfinished returns the migrations that this node drives: none unless it leads.
func (c *Controller) Unfinished(ctx context.Context) (statuses []migration.Status) {
	for _, r := range c.unfinished() {
		if m := r.Migration; m.Active() && c.driverOf(m.UID) != nil {
			statuses = append(statuses, c.status(ctx, m))
		}
	}
	return statuses
}

func (q Query) matches(m *migration.Migration) bool {
	return (q.Name == "" || q.Name == m.Name) && (q.Namespace == "" || q.Namespace == m.Namespace) && (q.List == "" || q.List == m.List())
}

// known returns the migrations that started here and are still kept.
func (c *Controller) known(query Query) []*migration.Migration {
	var migrations []*migration.Migration
	seen := map[string]bool{}
	add := func(m *migration.Migration) {
		if m != nil && query.matches(m) && !seen[m.UID] {
			migrations, seen[m.UID] = append(migrations, m), true
		}
	}
	records, archived := c.candidates(query)
	for _, r := range records {
		add(r.Migration)
	}
	for _, m := range archived {
		add(&m)
	}
	return migrations
}

// candidates reads in the order in which a migration passes from one place to the
// next, so that it misses none: it ends, is archived, and is then replaced.
func (c *Controller) candidates(q Query) ([]custody.Record, []migration.Migration) {
	x := c.indexes()
	switch {
	case q.Name != "":
		return x.byName.Find(q.Name), x.archive.byName.Find(q.Name)
	case q.List != "":
		return x.byList.Find(q.List), x.archive.byList.Find(q.List)
	case q.Namespace != "":
		record, _ := c.Journal.Records.Get(q.Namespace)
		return []custody.Record{record}, x.archive.byNamespace.Find(q.Namespace)
	}
	return append(c.unfinished(), x.newest.After(q.After, q.Ended)...), x.archive.newest.After(q.After, q.Ended)
}

// Standing reports what this cluster has and has journalled under a name.
func (c *Controller) Standing(ctx context.Context, _ fleet.Place, namespace string) (Standing, error) {
	ctx, err := c.Raft.Lead(ctx)
	if err != nil {
		return Standing{}, err
	}
	// Doubts are resolved on this answer, so a deposed leader must not give it.
	verify := c.Raft.Barrier
	if v, ok := c.Raft.(LeaderVerifier); ok {
		verify = v.VerifyLeader
	}
	if err := verify(ctx); err != nil {
		return Standing{}, err
	}
	record, _ := c.Journal.Records.Get(namespace)
	return Standing{Record: record, State: c.Catalogs.State(namespace)}, nil
}
