// Package rest serves Drover's routes on Weaviate's own port, and watches the
// host's routes that create and delete namespaces.
package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-openapi/loads"
	"github.com/go-openapi/runtime"
	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/internal/usage"
	spec "github.com/droverdb/drover/openapi-specs"
)

const basePath = "/v1/drover"

// API is what the routes are served from.
type API struct {
	Access    Access
	Inventory Inventory
	Doctor    Doctor
	Undoer    undoer
	Policies  policies
	// Receipts may be nil. A deletion's receipt then covers only its own cluster.
	Receipts receipts
	// Locator may be nil. Answers then say nothing of how things stand now.
	Locator Locator
	// Finder and Usage tell of one namespace. Without them, lists and previews leave out its use.
	Finder finder
	Usage  *usage.Service
	// Migrations and Operations are nil on a node that only deletes, and Unset
	// then names the settings that it lacks.
	Migrations Migrations
	Operations Operations
	// These are nil on such a node too.
	Snapshots snapshot.Service
	Losses    losses
	Nodes     nodeRemover
	Unset     []string
	Logger    logrus.FieldLogger
}

// Middleware returns a middleware that serves all below /v1/drover, and passes on the rest.
func (a *API) Middleware() (func(http.Handler) http.Handler, error) {
	document, err := loads.Analyzed(spec.Document(), "")
	if err != nil {
		return nil, fmt.Errorf("read Drover's OpenAPI file: %w", err)
	}
	api := routes.NewDroverAPI(document)
	api.BearerAuth = bearer(a.Access)
	api.JSONConsumer = runtime.ConsumerFunc(decodeStrictly)
	api.ServeError = serveRouterError
	a.routeMigrations(api)
	a.routeOperations(api)
	a.routeSnapshots(api)
	a.routeRestores(api)
	a.routeDeletions(api)
	a.routeReceipts(api)
	a.routePolicies(api)
	a.routeFleet(api)
	api.RemoveNodeHandler = routes.RemoveNodeHandlerFunc(a.removeNode)
	api.Init()
	router := api.Context().RoutesHandler(nil)

	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != basePath && !strings.HasPrefix(r.URL.Path, basePath+"/") {
				next.ServeHTTP(w, r)
				return
			}
			r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
			if err := checkParameters(r); err != nil {
				// As in the router, a caller without a valid key hears only of that.
				_, denied := api.BearerAuth(r.Header.Get("Authorization"))
				a.refuse(cmp.Or(denied, err)).WriteResponse(w, nil)
			} else if err := fault.Contain(func() error { router.ServeHTTP(w, r); return nil }); err != nil {
				a.refuse(err).WriteResponse(w, nil)
			}
		})
	}, nil
}

// canMove refuses on a node that only deletes.
func (a *API) canMove() error {
	if a.Migrations != nil && a.Operations != nil {
		return nil
	}
	return fault.Invalid.Errorf("this node deletes namespaces but cannot move them: set %s on every node, and restart", strings.Join(a.Unset, ", "))
}
