package rest

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/go-openapi/runtime/middleware"
	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

func (a *API) routeRestores(api *routes.DroverAPI) {
	api.CreateRestoreHandler = routes.CreateRestoreHandlerFunc(a.createRestore)
	api.ListRestoresHandler = routes.ListRestoresHandlerFunc(a.listRestores)
	api.GetRestoreHandler = routes.GetRestoreHandlerFunc(func(p routes.GetRestoreParams, who *models.Principal) middleware.Responder {
		found, err := a.findRestore(caller{p.HTTPRequest, who}, verbRead, p.Name)
		return a.answerOrRefuse(err, answer(http.StatusOK, a.restoresNow(p.HTTPRequest.Context(), found)[0]))
	})
	api.CancelRestoreHandler = routes.CancelRestoreHandlerFunc(func(p routes.CancelRestoreParams, who *models.Principal) middleware.Responder {
		c := caller{p.HTTPRequest, who}
		found, err := a.findRestore(c, verbUpdate, p.Name)
		fields := logrus.Fields{"restore": p.Name, "namespace": found.Namespace}
		if err == nil {
			found, err = a.Snapshots.CancelRestore(c.Context(), p.Name)
		}
		c.audit(a.Logger, "cancel-restore", fields, statusAfter(err, http.StatusAccepted))
		return a.answerOrRefuse(err, answer(http.StatusAccepted, restorePayload(found)))
	})
}

// mayRestore checks that the caller manages both the namespace that is read and the one that is made.
func (a *API) mayRestore(c caller, request snapshot.RestoreRequest) error {
	if err := cmp.Or(c.isOperator(), request.Check(), a.canSnapshot()); err != nil || c.may(a.Access, verbCreate, allNamespaces) == nil {
		return err
	}
	if request.From.Backup.ID != "" {
		// A backup may be anybody's.
		return c.may(a.Access, verbCreate, allNamespaces)
	}
	source := request.From.Namespace
	if source == "" {
		found, err := a.findSnapshot(c, verbRead, request.From.Snapshot)
		if err != nil {
			return err
		}
		source = found.Namespace
	}
	return cmp.Or(c.may(a.Access, verbUpdate, source), c.may(a.Access, verbCreate, cmp.Or(request.Namespace, source)))
}

func (a *API) createRestore(p routes.CreateRestoreParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	request := snapshot.RestoreRequest{
		Name: p.Body.Name, From: restoreSource(p.Body.From), Namespace: p.Body.Namespace, Destination: fleet.Place(p.Body.Destination),
		MaxBytesPerSecond: p.Body.MaxBytesPerSecond, LostClusters: p.Body.LostClusters,
	}
	var invalid error
	request.AllowedClusters, invalid = fleet.NewClusterSet(p.Body.AllowedClusters)
	err := cmp.Or(a.mayRestore(c, request), invalid)
	if c.dryRun(p.Body.DryRun) {
		var plan snapshot.Plan
		if err == nil {
			plan, err = a.Snapshots.PlanRestore(c.Context(), request)
		}
		return a.answerOrRefuse(err, answer(http.StatusOK, snapshotPlanPayload(plan)))
	}
	var begun snapshot.Restore
	if err == nil {
		begun, err = a.Snapshots.Restore(c.Context(), request)
	}
	fields := logrus.Fields{
		"namespace": cmp.Or(begun.Namespace, request.Namespace), "snapshot": request.From.Snapshot, "clone_of": request.From.Namespace, "allowed_clusters": string(request.AllowedClusters),
		"destination": cmp.Or(begun.Destination, request.Destination).String(), "restore": cmp.Or(begun.Name, request.Name),
	}
	if backup := request.From.Backup; backup.ID != "" {
		fields["backup"], fields["backup_namespace"] = backup.String(), backup.Namespace
	}
	c.audit(a.Logger, "restore", fields, statusAfter(err, http.StatusAccepted))
	return a.answerOrRefuse(err, answer(http.StatusAccepted, a.restoresNow(c.Context(), begun)[0]))
}

func (a *API) listRestores(p routes.ListRestoresParams, who *models.Principal) middleware.Responder {
	c, only := caller{p.HTTPRequest, who}, value(p.Namespace)
	if err := cmp.Or(c.may(a.Access, verbRead, only), a.canSnapshot()); err != nil {
		return a.refuse(err)
	}
	found, unreachable, err := a.Snapshots.ListRestores(c.Context())
	if err != nil {
		return a.refuse(err)
	}
	found = slices.DeleteFunc(found, func(r snapshot.Restore) bool { return only != "" && r.Namespace != only })
	found, next, err := page(found, func(r snapshot.Restore) string { return newestFirst(r.CreatedAt, r.UID) }, p.Limit, p.Cursor)
	return a.answerOrRefuse(err, answer(http.StatusOK, payload.RestorePage{Restores: a.restoresNow(c.Context(), found...), NextCursor: next, UnreachableClusters: list(unreachable)}))
}

// findRestore returns a restore whose namespace the caller manages.
func (a *API) findRestore(c caller, verb, name string) (snapshot.Restore, error) {
	if err := cmp.Or(c.isOperator(), a.canSnapshot()); err != nil {
		return snapshot.Restore{}, err
	}
	found, err := a.Snapshots.GetRestore(c.Context(), name)
	if err != nil {
		return snapshot.Restore{}, cmp.Or(c.may(a.Access, verb, allNamespaces), err)
	}
	return found, c.may(a.Access, verb, found.Namespace)
}

func restoreSource(p payload.RestoreSource) snapshot.From {
	from := snapshot.From{Snapshot: p.Snapshot, Namespace: p.Namespace, Cluster: p.Cluster}
	if p.Backup != nil {
		from.Backup = snapshot.BackupSource(*p.Backup)
	}
	return from
}

func restoreSourcePayload(from snapshot.From) payload.RestoreSource {
	p := payload.RestoreSource{Snapshot: from.Snapshot, Namespace: from.Namespace, Cluster: from.Cluster}
	if from.Backup.ID != "" {
		p.Backup = new(payload.BackupSource(from.Backup))
	}
	return p
}

func restorePayload(r snapshot.Restore) payload.Restore {
	p := payload.Restore{
		Name: r.Name, UID: r.UID, Namespace: r.Namespace, From: restoreSourcePayload(r.Request.From), Destination: payload.Place(r.Destination),
		Phase: string(r.Phase), Error: r.Error, Progress: progressPayload(r.Progress), Conditions: each(r.Conditions, conditionPayload),
		CreatedAt: instant(r.CreatedAt), EndedAt: optionalInstant(r.EndedAt),
	}
	if r.Phase == snapshot.Opening || r.Phase == snapshot.Completed {
		p.Receipt = receiptPayload(r.Receipt)
	}
	return p
}
