package rest

import (
	"net/http"

	"github.com/go-openapi/runtime/middleware"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/usecases/inventory"
)

func (a *API) routeDeletions(api *routes.DroverAPI) {
	api.ListDeletionsHandler = routes.ListDeletionsHandlerFunc(a.listDeletions)
	api.GetDeletionHandler = routes.GetDeletionHandlerFunc(a.getDeletion)
	api.PreviewDeletionHandler = routes.PreviewDeletionHandlerFunc(a.previewDeletion)
}

func (a *API) listDeletions(p routes.ListDeletionsParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := c.may(a.Access, verbRead, allNamespaces); err != nil {
		return a.refuse(err)
	}
	found, unreachable := a.Inventory.Deletions(c.Context())
	// The key must not change while a deletion runs, or a page could miss it.
	found, next, err := page(found, func(f inventory.Found[deletion.Status]) string { return f.Value.Namespace + " " + f.Cluster }, p.Limit, p.Cursor)
	if err != nil {
		return a.refuse(err)
	}
	return answer(http.StatusOK, payload.DeletionPage{Deletions: a.deletionsNow(c.Context(), found...), NextCursor: next, UnreachableClusters: list(unreachable)})
}

func (a *API) getDeletion(p routes.GetDeletionParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := c.mayNamed(a.Access, verbRead, p.Namespace); err != nil {
		return a.refuse(err)
	}
	found, err := a.Inventory.Deletion(c.Context(), value(p.Cluster), p.Namespace)
	if err != nil {
		return a.refuse(err)
	}
	d := a.deletionsNow(c.Context(), found)[0]
	a.addFleetReceipt(c.Context(), &d)
	return answer(http.StatusOK, d)
}
