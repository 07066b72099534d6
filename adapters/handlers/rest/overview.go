package rest

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-openapi/runtime/middleware"
	"github.com/weaviate/weaviate/entities/models"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/contained"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/inventory"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/placement"
)

// recent is how much finished work of each kind the overview shows.
const recent = 5

type foundDeletion = inventory.Found[deletion.Status]

func (a *API) getOverview(p routes.GetOverviewParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := c.may(a.Access, verbRead, allNamespaces); err != nil {
		return a.refuse(err)
	}
	ctx := c.Context()
	var copies snapshotWork
	var asking errgroup.Group
	defer asking.Wait() //nolint:errcheck // Only after another error is this the first wait.
	contained.Go(&asking, func() (err error) {
		copies, err = a.snapshotWork(ctx)
		return err
	})
	var moves []migration.Status
	var operations []placement.Operation
	deletions, unreachable := a.inventoryWithin(inventory.Scope{Recent: recent}).Deletions(ctx)
	if a.canMove() == nil {
		var noMoves, noOperations []string
		var err error
		if moves, noMoves, err = a.selectMigrations(ctx, namespacemigration.Query{Ended: recent}); err != nil {
			return a.refuse(err)
		}
		operations, noOperations = a.Operations.List(ctx)
		unreachable = slices.Compact(slices.Sorted(slices.Values(slices.Concat(unreachable, noMoves, noOperations))))
	}

	if err := asking.Wait(); err != nil {
		return a.refuse(err)
	}
	unreachable = slices.Compact(slices.Sorted(slices.Values(slices.Concat(unreachable, copies.unreachable))))

	// A move's finished purge is not news: the move is shown.
	deletions = slices.DeleteFunc(deletions, func(d foundDeletion) bool { return d.Value.Step == deletion.Done && d.Value.Reason != deletion.Deleted })
	deletions = current(deletions, deletionOrder, func(d foundDeletion) bool { return d.Value.Step == deletion.Done })
	moves = current(moves, migrationOrder, func(s migration.Status) bool { return s.Phase.Ended() })
	operations = current(operations, func(o placement.Operation) string { return newestFirst(o.CreatedAt, o.Tag) }, func(o placement.Operation) bool { return o.Phase.Ended() })
	return answer(http.StatusOK, payload.Overview{
		Migrations: a.migrationsNow(ctx, moves...), Operations: a.operationsNow(ctx, operations...), Deletions: a.deletionsNow(ctx, deletions...),
		Snapshots: each(copies.snapshots, snapshotPayload), Restores: a.restoresNow(ctx, copies.restores...), UnreachableClusters: list(unreachable),
	})
}

// snapshotWork is the overview's share of snapshots and restores.
type snapshotWork struct {
	snapshots   []snapshot.Snapshot
	restores    []snapshot.Restore
	unreachable []string
}

func (a *API) snapshotWork(ctx context.Context) (w snapshotWork, err error) {
	if a.Snapshots == nil {
		return w, nil
	}
	if w.snapshots, w.unreachable, err = a.Snapshots.List(ctx, snapshot.Filter{Running: true}); err != nil {
		return w, err
	}
	restores, unreachable, err := a.Snapshots.ListRestores(ctx)
	w.restores = current(restores, func(r snapshot.Restore) string { return newestFirst(r.CreatedAt, r.UID) }, func(r snapshot.Restore) bool { return r.Phase.Ended() })
	w.unreachable = append(w.unreachable, unreachable...)
	return w, err
}

// current returns all that runs, and then the first few that have finished, each in the order of its key.
func current[T any](items []T, key func(T) string, finished func(T) bool) []T {
	var running, over []T
	for _, item := range slices.SortedStableFunc(slices.Values(items), func(a, b T) int { return strings.Compare(key(a), key(b)) }) {
		if !finished(item) {
			running = append(running, item)
		} else if len(over) < recent {
			over = append(over, item)
		}
	}
	return append(running, over...)
}

func deletionOrder(d foundDeletion) string {
	var finished time.Time
	if receipt := d.Value.Receipt; receipt != nil {
		finished = receipt.FinishedAt
	}
	return newestFirst(finished, d.Value.Namespace+" "+d.Cluster)
}

func migrationOrder(s migration.Status) string { return newestFirst(s.CreatedAt(), s.UID) }

// selectMigrations returns at least those that the query asks for.
func (a *API) selectMigrations(ctx context.Context, query namespacemigration.Query) ([]migration.Status, []string, error) {
	if m, ok := a.Migrations.(migrationSelector); ok {
		return m.Select(ctx, query)
	}
	return a.Migrations.List(ctx)
}

// inventoryWithin returns an inventory that answers at least for the scope.
func (a *API) inventoryWithin(scope inventory.Scope) Inventory {
	if i, ok := a.Inventory.(*inventory.Inventory); ok {
		return i.Within(scope)
	}
	return a.Inventory
}

type migrationSelector interface {
	Select(ctx context.Context, query namespacemigration.Query) (statuses []migration.Status, unreachableClusters []string, err error)
}
