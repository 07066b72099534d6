package rest

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/go-openapi/runtime/middleware"
	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

// longestDuration is ten years, as for DROVER_RETENTION.
const longestDuration = 87600 * time.Hour

func (a *API) routeSnapshots(api *routes.DroverAPI) {
	api.CreateSnapshotHandler = routes.CreateSnapshotHandlerFunc(a.createSnapshot)
	api.ListSnapshotsHandler = routes.ListSnapshotsHandlerFunc(a.listSnapshots)
	api.GetSnapshotHandler = routes.GetSnapshotHandlerFunc(func(p routes.GetSnapshotParams, who *models.Principal) middleware.Responder {
		found, err := a.findSnapshot(caller{p.HTTPRequest, who}, verbRead, p.Name)
		return a.answerOrRefuse(err, answer(http.StatusOK, snapshotPayload(found)))
	})
	api.DeleteSnapshotHandler = routes.DeleteSnapshotHandlerFunc(func(p routes.DeleteSnapshotParams, who *models.Principal) middleware.Responder {
		return a.changeSnapshot(caller{p.HTTPRequest, who}, verbDelete, "delete-snapshot", p.Name, snapshot.Service.Delete)
	})
	api.CancelSnapshotHandler = routes.CancelSnapshotHandlerFunc(func(p routes.CancelSnapshotParams, who *models.Principal) middleware.Responder {
		return a.changeSnapshot(caller{p.HTTPRequest, who}, verbUpdate, "cancel-snapshot", p.Name, snapshot.Service.Cancel)
	})
	api.VerifySnapshotHandler = routes.VerifySnapshotHandlerFunc(func(p routes.VerifySnapshotParams, who *models.Principal) middleware.Responder {
		if _, err := a.findSnapshot(caller{p.HTTPRequest, who}, verbRead, p.Name); err != nil {
			return a.refuse(err)
		}
		verified, err := a.Snapshots.Verify(p.HTTPRequest.Context(), p.Name, value(p.Body).Offset)
		return a.answerOrRefuse(err, answer(http.StatusOK, payload.Verification(verified)))
	})
}

func (a *API) answerOrRefuse(err error, success middleware.Responder) middleware.Responder {
	if err != nil {
		return a.refuse(err)
	}
	return success
}

// canSnapshot refuses on a node that only deletes.
func (a *API) canSnapshot() error {
	if a.Snapshots != nil {
		return nil
	}
	return fault.Invalid.Errorf("this node deletes namespaces but has no snapshots: set %s on every node, and restart", strings.Join(a.Unset, ", "))
}

// optionalDuration returns 0 for no text.
func optionalDuration(field, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > longestDuration {
		return 0, fault.Invalid.Errorf("%s is %.40q: write a number and a unit, such as 90m or 24h, up to 87600h", field, text)
	}
	return d, nil
}

func (a *API) createSnapshot(p routes.CreateSnapshotParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	keep, keepErr := optionalDuration("keep_for", p.Body.KeepFor)
	request := snapshot.Request{
		Name: p.Body.Name, Namespace: p.Body.Namespace, Cluster: p.Body.Cluster, Store: p.Body.Store, KeepFor: keep, MaxBytesPerSecond: p.Body.MaxBytesPerSecond,
	}
	err := cmp.Or(c.mayNamed(a.Access, verbUpdate, request.Namespace), keepErr, request.Check(), a.canSnapshot())
	if c.dryRun(p.Body.DryRun) {
		var plan snapshot.Plan
		if err == nil {
			plan, err = a.Snapshots.Plan(c.Context(), request)
		}
		return a.answerOrRefuse(err, answer(http.StatusOK, snapshotPlanPayload(plan)))
	}
	var taken snapshot.Snapshot
	if err == nil {
		taken, err = a.Snapshots.Create(c.Context(), request)
	}
	c.audit(a.Logger, "snapshot", logrus.Fields{
		"namespace": request.Namespace, "store": cmp.Or(request.Store, snapshot.Local), "snapshot": cmp.Or(taken.Name, request.Name),
	}, statusAfter(err, http.StatusAccepted))
	return a.answerOrRefuse(err, answer(http.StatusAccepted, snapshotPayload(taken)))
}

func (a *API) listSnapshots(p routes.ListSnapshotsParams, who *models.Principal) middleware.Responder {
	c, filter := caller{p.HTTPRequest, who}, snapshot.Filter{Namespace: value(p.Namespace), Store: value(p.Store)}
	if err := cmp.Or(c.may(a.Access, verbRead, filter.Namespace), a.canSnapshot()); err != nil {
		return a.refuse(err)
	}
	found, unreachable, err := a.Snapshots.List(c.Context(), filter)
	if err != nil {
		return a.refuse(err)
	}
	found, next, err := page(found, func(s snapshot.Snapshot) string { return newestFirst(s.CreatedAt, s.UID) }, p.Limit, p.Cursor)
	return a.answerOrRefuse(err, answer(http.StatusOK, payload.SnapshotPage{Snapshots: each(found, snapshotPayload), NextCursor: next, UnreachableClusters: list(unreachable)}))
}

// findSnapshot returns a snapshot whose namespace the caller manages.
func (a *API) findSnapshot(c caller, verb, name string) (snapshot.Snapshot, error) {
	if err := cmp.Or(c.isOperator(), a.canSnapshot()); err != nil {
		return snapshot.Snapshot{}, err
	}
	found, err := a.Snapshots.Get(c.Context(), name)
	if err != nil {
		// Only whoever manages every namespace may learn which names are free.
		return snapshot.Snapshot{}, cmp.Or(c.may(a.Access, verb, allNamespaces), err)
	}
	return found, c.may(a.Access, verb, found.Namespace)
}

func (a *API) changeSnapshot(c caller, verb, event, name string, change func(snapshot.Service, context.Context, string) (snapshot.Snapshot, error)) middleware.Responder {
	found, err := a.findSnapshot(c, verb, name)
	fields := logrus.Fields{"snapshot": name, "namespace": found.Namespace, "store": found.Store}
	if err == nil {
		found, err = change(a.Snapshots, c.Context(), name)
	}
	c.audit(a.Logger, event, fields, statusAfter(err, http.StatusAccepted))
	return a.answerOrRefuse(err, answer(http.StatusAccepted, snapshotPayload(found)))
}

func snapshotPayload(s snapshot.Snapshot) payload.Snapshot {
	return payload.Snapshot{
		Name: s.Name, UID: s.UID, Namespace: s.Namespace, Store: s.Store, Origin: payload.Place(s.Origin), Phase: string(s.Phase), Error: s.Error,
		Progress: progressPayload(s.Progress), Conditions: each(s.Conditions, conditionPayload), Shards: s.Shards, InactiveShards: s.InactiveShards,
		Objects: s.Objects, Bytes: s.Bytes, BytesAdded: s.BytesAdded, Encrypted: s.Encrypted, CreatedAt: instant(s.CreatedAt), ExpiresAt: optionalInstant(s.ExpiresAt()),
		Scheduled: s.Scheduled,
	}
}

func snapshotPlanPayload(p snapshot.Plan) payload.SnapshotPlan {
	return payload.SnapshotPlan{Namespace: p.Namespace, Store: p.Store, Node: payload.Place(p.Node), Shards: p.Shards, Bytes: p.Bytes, Blockers: each(p.Blockers, blockerPayload)}
}
