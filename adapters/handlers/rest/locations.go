package rest

import (
	"cmp"
	"context"
	"fmt"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/inventory"
	"github.com/droverdb/drover/usecases/placement"
)

// A record of finished work says what was true when it ended. The functions here
// make its payload, and add what is true now.

func (a *API) migrationsNow(ctx context.Context, statuses ...migration.Status) []payload.Migration {
	migrations := each(statuses, migrationPayload)
	var wanted []inventory.LastSeen
	var into []**payload.Location
	for i, s := range statuses {
		if s.Phase.Ended() {
			wanted, into = append(wanted, lastSeen(&s.Migration)), append(into, &migrations[i].Location)
		}
	}
	a.locate(ctx, wanted, into)
	return migrations
}

func lastSeen(m *migration.Migration) inventory.LastSeen {
	seen := inventory.LastSeen{Namespace: m.Namespace, Cluster: m.Origin.Cluster, Since: m.CreatedAt()}
	if m.Phase == migration.Completed {
		seen.Cluster = m.Destination.Cluster
	}
	// The incarnation that a first move makes up exists only if that move completes.
	// A move inside a cluster has none.
	if m.Phase == migration.Completed || m.Epoch > 1 {
		seen.Incarnation = m.Incarnation
	}
	return seen
}

func (a *API) deletionsNow(ctx context.Context, found ...inventory.Found[deletion.Status]) []payload.Deletion {
	deletions := each(found, deletionPayload)
	var wanted []inventory.LastSeen
	var into []**payload.Location
	for i, f := range found {
		if f.Value.Step == deletion.Done {
			wanted, into = append(wanted, inventory.LastSeen{Namespace: f.Value.Namespace, Cluster: f.Cluster}), append(into, &deletions[i].Location)
		}
	}
	a.locate(ctx, wanted, into)
	return deletions
}

func (a *API) restoresNow(ctx context.Context, all ...snapshot.Restore) []payload.Restore {
	restores := each(all, restorePayload)
	var wanted []inventory.LastSeen
	var into []**payload.Location
	for i, r := range all {
		if r.Phase == snapshot.Completed {
			seen := inventory.LastSeen{Namespace: r.Namespace, Cluster: r.Destination.Cluster, Incarnation: r.Incarnation, Since: r.CreatedAt}
			wanted, into = append(wanted, seen), append(into, &restores[i].Location)
		}
	}
	a.locate(ctx, wanted, into)
	return restores
}

func (a *API) locate(ctx context.Context, wanted []inventory.LastSeen, into []**payload.Location) {
	if len(wanted) == 0 || a.Locator == nil {
		return
	}
	for i, location := range a.Locator.Locate(ctx, wanted) {
		state := "unknown"
		if location.Deleted {
			state = "deleted"
		} else if location.Home != (fleet.Place{}) {
			state = "present"
		}
		*into[i] = &payload.Location{State: state, Cluster: cmp.Or(location.Home.Cluster, location.ReusedOn), Node: location.Home.Node}
	}
}

func (a *API) operationsNow(ctx context.Context, all ...placement.Operation) []payload.Operation {
	operations := each(all, operationPayload)
	endedDrain := func(o placement.Operation) bool { return o.Kind == placement.Drain && o.Phase.Ended() }
	var subjects []fleet.Place
	for _, o := range all {
		if endedDrain(o) {
			subjects = append(subjects, o.Subject)
		}
	}
	if len(subjects) == 0 || a.Locator == nil {
		return operations
	}
	occupancies := a.Locator.Occupancies(ctx, subjects)
	for i, o := range all {
		if now, known := occupancies[o.Subject]; known && endedDrain(o) {
			operations[i].SubjectNow = &payload.SubjectState{Drained: now.Drained, Namespaces: int64(now.Namespaces)}
		}
	}
	return operations
}

// tooLate words the refusal of an action on a migration that has ended. The
// migration's own words say where it left the namespace, which may be long ago.
func (a *API) tooLate(ctx context.Context, name string, action migration.Action, refused error) error {
	if fault.KindOf(refused) != fault.Conflict || a.Locator == nil {
		return refused
	}
	s, err := a.Migrations.Get(ctx, name)
	if err != nil || !s.Phase.Ended() {
		return refused
	}
	now := a.Locator.Locate(ctx, []inventory.LastSeen{lastSeen(&s.Migration)})[0]
	where := fmt.Sprintf("%s is on %s now", s.Namespace, now.Home)
	switch {
	case now.ReusedOn != "":
		where = s.Namespace + " has been deleted, and another namespace of that name is on " + now.ReusedOn
	case now.Deleted:
		where = s.Namespace + " has been deleted"
	case now.Home == fleet.Place{}:
		where = "it is not known where " + s.Namespace + " is now: see drover list namespaces"
	case action == migration.Cancel && s.Phase == migration.Completed && now.Home == s.Destination:
		return refused
	}
	return fault.Conflict.Errorf("migration %s has ended as %s, and %s", s.Name, s.Phase, where)
}
