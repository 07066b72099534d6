package rest

import (
	"cmp"
	"net/http"

	"github.com/go-openapi/runtime/middleware"
	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/placement"
)

func (a *API) routeOperations(api *routes.DroverAPI) {
	api.CreateDrainHandler = routes.CreateDrainHandlerFunc(func(p routes.CreateDrainParams, who *models.Principal) middleware.Responder {
		b := p.Body
		request, invalid := placement.Request{
			Kind: placement.Drain, Name: b.Name, Subject: fleet.Place{Cluster: b.Cluster, Node: b.Node}, Destination: fleet.Place(b.Destination),
			Concurrency: int(b.Concurrency), MaxBytesPerSecond: b.MaxBytesPerSecond,
		}.Excluding(value(b.Exclude))
		c := caller{p.HTTPRequest, who}
		if invalid != nil {
			return a.refuse(cmp.Or(a.mayOperate(c, verbUpdate), invalid))
		}
		return a.startOperation(c, b.DryRun, request)
	})
	api.CreateRebalanceHandler = routes.CreateRebalanceHandlerFunc(func(p routes.CreateRebalanceParams, who *models.Principal) middleware.Responder {
		b := p.Body
		return a.startOperation(caller{p.HTTPRequest, who}, b.DryRun, placement.Request{
			Kind: placement.Rebalance, Name: b.Name, Subject: fleet.Place{Cluster: b.Cluster}, TolerancePercent: b.TolerancePercent,
			Concurrency: int(b.Concurrency), MaxBytesPerSecond: b.MaxBytesPerSecond,
		})
	})
	api.ReturnDrainHandler = routes.ReturnDrainHandlerFunc(func(p routes.ReturnDrainParams, who *models.Principal) middleware.Responder {
		b := p.Body
		return a.startOperation(caller{p.HTTPRequest, who}, b.DryRun, placement.Request{
			Kind: placement.Return, Name: b.Name, Subject: fleet.Place{Cluster: b.Cluster, Node: b.Node},
			Concurrency: int(b.Concurrency), MaxBytesPerSecond: b.MaxBytesPerSecond,
		})
	})
	api.UndoDrainHandler = routes.UndoDrainHandlerFunc(a.undoDrain)
	api.ListOperationsHandler = routes.ListOperationsHandlerFunc(a.listOperations)
	api.GetOperationHandler = routes.GetOperationHandlerFunc(a.getOperation)
	api.CancelOperationHandler = routes.CancelOperationHandlerFunc(a.cancelOperation)
}

// mayOperate asks for every namespace, since an operation may move any.
func (a *API) mayOperate(c caller, verb string) error {
	return cmp.Or(c.may(a.Access, verb, allNamespaces), a.canMove())
}

func (a *API) startOperation(c caller, dryRun bool, request placement.Request) middleware.Responder {
	request.By = c.name()
	err := a.mayOperate(c, verbUpdate)
	if c.dryRun(dryRun) {
		if err != nil {
			return a.refuse(err)
		}
		plan, err := a.Operations.Plan(c.Context(), request)
		if err != nil {
			return a.refuse(err)
		}
		planned := operationPlanPayload(plan)
		if request.Kind == placement.Drain {
			planned.LocalSnapshots = a.localSnapshotsOn(c.Context(), request.Subject)
		}
		return answer(http.StatusOK, planned)
	}

	var o placement.Operation
	if err == nil {
		o, err = a.Operations.Start(c.Context(), request)
	}
	c.audit(a.Logger, string(request.Kind), logrus.Fields{
		"operation": cmp.Or(o.Name, request.Name), "subject": cmp.Or(o.Subject, request.Subject).String(), "destination": request.Destination.String(),
		"exclude": request.Exclude,
	}, statusAfter(err, http.StatusAccepted))
	if err != nil {
		return a.refuse(err)
	}
	return answer(http.StatusAccepted, a.operationsNow(c.Context(), o)[0])
}

func (a *API) undoDrain(p routes.UndoDrainParams, who *models.Principal) middleware.Responder {
	c, place := caller{p.HTTPRequest, who}, fleet.Place(p.Body)
	err := a.mayOperate(c, verbUpdate)
	if err == nil {
		place, err = a.Operations.Undo(c.Context(), place)
	}
	c.audit(a.Logger, "undo-drain", logrus.Fields{"subject": place.String()}, statusAfter(err, http.StatusOK))
	if err != nil {
		return a.refuse(err)
	}
	return answer(http.StatusOK, payload.Place(place))
}

func (a *API) listOperations(p routes.ListOperationsParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := a.mayOperate(c, verbRead); err != nil {
		return a.refuse(err)
	}
	operations, unreachable := a.Operations.List(c.Context())
	operations, next, err := page(operations, func(o placement.Operation) string { return newestFirst(o.CreatedAt, o.Tag) }, p.Limit, p.Cursor)
	if err != nil {
		return a.refuse(err)
	}
	return answer(http.StatusOK, payload.OperationPage{Operations: a.operationsNow(c.Context(), operations...), NextCursor: next, UnreachableClusters: list(unreachable)})
}

func (a *API) getOperation(p routes.GetOperationParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := cmp.Or(a.mayOperate(c, verbRead), fleet.CheckName("operation", p.Name)); err != nil {
		return a.refuse(err)
	}
	o, err := a.Operations.Get(c.Context(), p.Name)
	if err != nil {
		return a.refuse(err)
	}
	found := a.operationsNow(c.Context(), o)[0]
	if o.Kind == placement.Drain && o.Phase.Ended() {
		found.LocalSnapshots = a.localSnapshotsOn(c.Context(), o.Subject)
	}
	return answer(http.StatusOK, found)
}

func (a *API) cancelOperation(p routes.CancelOperationParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	var o placement.Operation
	err := cmp.Or(a.mayOperate(c, verbUpdate), fleet.CheckName("operation", p.Name))
	if err == nil {
		o, err = a.Operations.Cancel(c.Context(), p.Name)
	}
	c.audit(a.Logger, "cancel", logrus.Fields{"operation": p.Name, "subject": o.Subject.String()}, statusAfter(err, http.StatusAccepted))
	if err != nil {
		return a.refuse(err)
	}
	return answer(http.StatusAccepted, a.operationsNow(c.Context(), o)[0])
}
