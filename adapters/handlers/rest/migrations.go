package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-openapi/runtime/middleware"
	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

func (a *API) routeMigrations(api *routes.DroverAPI) {
	api.CreateMigrationHandler = routes.CreateMigrationHandlerFunc(a.createMigration)
	api.ListMigrationsHandler = routes.ListMigrationsHandlerFunc(a.listMigrations)
	api.GetMigrationListHandler = routes.GetMigrationListHandlerFunc(a.getMigrationList)
	api.GetMigrationHandler = routes.GetMigrationHandlerFunc(func(p routes.GetMigrationParams, who *models.Principal) middleware.Responder {
		status, err := a.findMigration(caller{p.HTTPRequest, who}, verbRead, p.Name)
		if err != nil {
			return a.refuse(err)
		}
		return answer(http.StatusOK, a.migrationsNow(p.HTTPRequest.Context(), status)[0])
	})
	api.LimitMigrationHandler = routes.LimitMigrationHandlerFunc(func(p routes.LimitMigrationParams, who *models.Principal) middleware.Responder {
		if p.Body.MaxBytesPerSecond == nil {
			return a.refuse(fault.Invalid.Errorf("max_bytes_per_second is required: use 0 for no limit"))
		}
		return a.amend(caller{p.HTTPRequest, who}, p.Name, migration.Amendment{Action: migration.Limit, MaxBytesPerSecond: *p.Body.MaxBytesPerSecond})
	})
	api.CutOverMigrationHandler = routes.CutOverMigrationHandlerFunc(func(p routes.CutOverMigrationParams, who *models.Principal) middleware.Responder {
		return a.amend(caller{p.HTTPRequest, who}, p.Name, migration.Amendment{Action: migration.Release})
	})
	api.CancelMigrationHandler = routes.CancelMigrationHandlerFunc(func(p routes.CancelMigrationParams, who *models.Principal) middleware.Responder {
		return a.amend(caller{p.HTTPRequest, who}, p.Name, migration.Amendment{Action: migration.Cancel})
	})
	api.DeclareNodeDownHandler = routes.DeclareNodeDownHandlerFunc(func(p routes.DeclareNodeDownParams, who *models.Principal) middleware.Responder {
		return a.amend(caller{p.HTTPRequest, who}, p.Name, migration.Amendment{Action: migration.DeclareDown, Node: p.Body.Node})
	})
	api.SettleMigrationHandler = routes.SettleMigrationHandlerFunc(func(p routes.SettleMigrationParams, who *models.Principal) middleware.Responder {
		return a.amend(caller{p.HTTPRequest, who}, p.Name, migration.Amendment{Action: migration.Settle, Keep: migration.Side(p.Body.Keep)})
	})
}

func (a *API) createMigration(p routes.CreateMigrationParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	request := migration.Request{
		Name: p.Body.Name, Namespace: p.Body.Namespace, Destination: fleet.Place(p.Body.Destination),
		Hold: p.Body.Hold, MaxBytesPerSecond: p.Body.MaxBytesPerSecond, OriginCluster: p.Body.OriginCluster, By: c.name(),
	}
	var timeErr error
	request.CutoverAt, timeErr = cutoverTime(p.Body.CutoverAt)
	keep, keepErr := optionalDuration("keep_origin", p.Body.KeepOrigin)
	if request.KeepOrigin = keep; keep == 0 && p.Body.KeepOrigin != "" {
		request.KeepOrigin = migration.KeepNothing
	}
	err := cmp.Or(c.mayNamed(a.Access, verbUpdate, request.Namespace), keepErr, timeErr, request.Check(), a.canMove())
	if c.dryRun(p.Body.DryRun) {
		if err != nil {
			return a.refuse(err)
		}
		plan, err := a.Migrations.Plan(c.Context(), request)
		if err != nil {
			return a.refuse(err)
		}
		return answer(http.StatusOK, planPayload(plan))
	}

	var status migration.Status
	if err == nil {
		status, err = a.Migrations.Create(c.Context(), request)
	}
	c.audit(a.Logger, "move", logrus.Fields{
		"namespace": request.Namespace, "destination": request.Destination.String(), "migration": cmp.Or(status.Name, request.Name),
		"cutover_at": fmt.Sprintf("%.40s", p.Body.CutoverAt),
	}, statusAfter(err, http.StatusAccepted))
	if err != nil {
		return a.refuse(err)
	}
	return answer(http.StatusAccepted, a.migrationsNow(c.Context(), status)[0])
}

// cutoverTime takes no time without a zone, since the server cannot know the caller's.
func cutoverTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil || at.Unix() <= 0 {
		return time.Time{}, fault.Invalid.Errorf("cutover_at is %.40q: give a time that is to come, with its zone, such as 2027-01-16T02:00:00Z", text)
	}
	return at.UTC(), nil
}

func (a *API) listMigrations(p routes.ListMigrationsParams, who *models.Principal) middleware.Responder {
	c, only := caller{p.HTTPRequest, who}, value(p.Namespace)
	if err := cmp.Or(c.may(a.Access, verbRead, only), a.canMove()); err != nil {
		return a.refuse(err)
	}
	after, err := keyOf(p.Cursor)
	if err != nil {
		return a.refuse(err)
	}
	// One more than the page holds shows whether another follows.
	statuses, unreachable, err := a.selectMigrations(c.Context(), namespacemigration.Query{Namespace: only, Ended: int(*p.Limit) + 1, After: after})
	if err != nil {
		return a.refuse(err)
	}
	statuses = slices.DeleteFunc(slices.Clone(statuses), func(s migration.Status) bool { return only != "" && s.Namespace != only })
	statuses, next, err := page(statuses, migrationOrder, p.Limit, p.Cursor)
	if err != nil {
		return a.refuse(err)
	}
	return answer(http.StatusOK, payload.MigrationPage{Migrations: a.migrationsNow(c.Context(), statuses...), NextCursor: next, UnreachableClusters: list(unreachable)})
}

// findMigration returns a migration whose namespace the caller manages.
func (a *API) findMigration(c caller, verb, name string) (migration.Status, error) {
	if err := cmp.Or(c.isOperator(), fleet.CheckName("migration", name), a.canMove()); err != nil {
		return migration.Status{}, err
	}
	status, err := a.Migrations.Get(c.Context(), name)
	if fault.KindOf(err) == fault.NotFound {
		// Only whoever manages every namespace may learn which names are free.
		return status, cmp.Or(c.may(a.Access, verb, allNamespaces), err)
	} else if err != nil {
		return status, err
	}
	return status, c.may(a.Access, verb, status.Namespace)
}

func (a *API) amend(c caller, name string, amendment migration.Amendment) middleware.Responder {
	success := http.StatusAccepted
	amendment.By = c.name()
	fields := logrus.Fields{"migration": name, "node": amendment.Node, "keep": string(amendment.Keep)}
	if amendment.Action == migration.Limit {
		success, fields["max_bytes_per_second"] = http.StatusOK, amendment.MaxBytesPerSecond
	}
	// Whoever manages every namespace needs no look-up, which could only add a way to fail.
	var status migration.Status
	err := cmp.Or(c.isOperator(), fleet.CheckName("migration", name), amendment.Check(), a.canMove())
	if err == nil && c.may(a.Access, verbUpdate, allNamespaces) != nil {
		_, err = a.findMigration(c, verbUpdate, name)
	}
	if err == nil {
		status, err = a.Migrations.Amend(c.Context(), name, amendment)
		err = a.tooLate(c.Context(), name, amendment.Action, err)
	}
	fields["namespace"] = status.Namespace
	c.audit(a.Logger, string(amendment.Action), fields, statusAfter(err, success))
	if err != nil {
		return a.refuse(err)
	}
	return answer(success, a.migrationsNow(c.Context(), status)[0])
}
