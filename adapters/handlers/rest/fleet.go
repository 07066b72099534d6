package rest

import (
	"net/http"
	"slices"

	"github.com/go-openapi/runtime/middleware"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/usage"
	"github.com/droverdb/drover/usecases/inventory"
)

func (a *API) routeFleet(api *routes.DroverAPI) {
	api.GetOverviewHandler = routes.GetOverviewHandlerFunc(a.getOverview)
	api.ListNamespacesHandler = routes.ListNamespacesHandlerFunc(a.listNamespaces)
	api.ListClustersHandler = routes.ListClustersHandlerFunc(a.listClusters)
	api.DescribeNamespaceHandler = routes.DescribeNamespaceHandlerFunc(a.describeNamespace)
	api.CheckRetirementHandler = routes.CheckRetirementHandlerFunc(a.checkRetirement)
	api.DiagnoseHandler = routes.DiagnoseHandlerFunc(a.diagnose)
}

func (a *API) listNamespaces(p routes.ListNamespacesParams, who *models.Principal) middleware.Responder {
	c, only := caller{p.HTTPRequest, who}, value(p.Namespace)
	if err := c.may(a.Access, verbRead, only); err != nil {
		return a.refuse(err)
	}
	var scope inventory.Scope
	if only != "" {
		scope.Namespaces = []string{only}
	}
	clusters := a.inventoryWithin(scope).SurveyAll(c.Context())
	var uses usage.Uses
	if a.Usage != nil {
		uses = a.Usage.Uses(c.Context(), clusters, only)
	}
	var namespaces []payload.Namespace
	silentNodes := []payload.Place{}
	for _, cluster := range clusters {
		for _, namespace := range cluster.Namespaces {
			if !namespace.Shadow && (only == "" || only == namespace.Name) {
				n := namespacePayload(cluster.Name, namespace)
				n.RequestsPerSecond, n.LastUsedAt, n.UseCountedSince = usePayload(uses.Of(cluster.Name, namespace))
				n.DueAt = optionalInstant(namespace.DueAt)
				namespaces = append(namespaces, n)
			}
		}
		for _, node := range cluster.Nodes {
			if node.Error != "" {
				silentNodes = append(silentNodes, payload.Place{Cluster: cluster.Name, Node: node.Name})
			}
		}
	}
	namespaces, next, err := page(namespaces, func(n payload.Namespace) string { return n.Name + " " + n.Cluster }, p.Limit, p.Cursor)
	if err != nil {
		return a.refuse(err)
	}
	return answer(http.StatusOK, payload.NamespacePage{Namespaces: list(namespaces), NextCursor: next, UnreachableClusters: silent(clusters), UnreachableNodes: silentNodes})
}

func (a *API) listClusters(p routes.ListClustersParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := c.may(a.Access, verbRead, allNamespaces); err != nil {
		return a.refuse(err)
	}
	surveys := a.Inventory.SurveyAll(c.Context())
	clusters := each(surveys, clusterPayload)
	clusters[0].Local = true
	clusters, next, err := page(clusters, func(c payload.Cluster) string { return c.Name }, p.Limit, p.Cursor)
	if err != nil {
		return a.refuse(err)
	}
	return answer(http.StatusOK, payload.ClusterPage{Clusters: list(clusters), NextCursor: next, UnreachableClusters: silent(surveys)})
}

func (a *API) diagnose(p routes.DiagnoseParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := c.may(a.Access, verbRead, allNamespaces); err != nil {
		return a.refuse(err)
	}
	checks := a.Doctor.Diagnose(c.Context())
	healthy := !slices.ContainsFunc(checks, func(c survey.Check) bool { return len(c.Problems) > 0 })
	return answer(http.StatusOK, payload.Diagnosis{Healthy: healthy, Checks: each(checks, checkPayload)})
}

func silent(clusters []survey.Cluster) []string {
	names := []string{}
	for _, cluster := range clusters {
		if cluster.Error != "" {
			names = append(names, cluster.Name)
		}
	}
	return names
}
