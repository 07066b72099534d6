package rest

import (
	"cmp"
	"context"
	"net/http"

	"github.com/go-openapi/runtime/middleware"
	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/membership"
)

// nodeRemover removes a node of any cluster.
type nodeRemover interface {
	Remove(ctx context.Context, request membership.Request) (membership.Removal, error)
}

func (a *API) removeNode(p routes.RemoveNodeParams, who *models.Principal) middleware.Responder {
	c, b := caller{p.HTTPRequest, who}, p.Body
	request := membership.Request{Node: fleet.Place{Cluster: b.Cluster, Node: b.Node}, Down: b.Down, DryRun: c.dryRun(b.DryRun)}
	var removal membership.Removal
	err := a.mayOperate(c, verbUpdate)
	if err == nil {
		removal, err = a.Nodes.Remove(c.Context(), request)
	}
	if !request.DryRun {
		c.audit(a.Logger, "remove-node", logrus.Fields{"subject": cmp.Or(removal.Node, request.Node).String(), "down": b.Down}, statusAfter(err, http.StatusOK))
	}
	return a.answerOrRefuse(err, answer(http.StatusOK, payload.NodeRemoval{
		Cluster: removal.Node.Cluster, Node: removal.Node.Node, Removed: removal.Removed,
		Members: list(removal.Members), Blockers: each(removal.Blockers, blockerPayload), Warnings: list(removal.Warnings),
	}))
}
