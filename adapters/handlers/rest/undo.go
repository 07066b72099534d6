package rest

import (
	"context"
	"net/http"

	"github.com/go-openapi/runtime/middleware"
	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/internal/grace"
)

// undoer takes back a deletion on any cluster. An empty cluster means whichever has it.
type undoer interface {
	Undo(ctx context.Context, namespace, cluster string) (grace.Undone, error)
}

func (a *API) undoDeletion(p routes.UndoDeletionParams, who *models.Principal) middleware.Responder {
	c, cluster := caller{p.HTTPRequest, who}, value(p.Body).Cluster
	err := c.mayNamed(a.Access, verbDelete, p.Namespace)
	var undone grace.Undone
	if err == nil {
		if undone, err = a.Undoer.Undo(c.Context(), p.Namespace, cluster); err == nil {
			cluster = undone.Cluster
		}
	}
	c.audit(a.Logger, "undelete", logrus.Fields{"namespace": p.Namespace, "cluster": cluster}, statusAfter(err, http.StatusOK))
	return a.answerOrRefuse(err, answer(http.StatusOK, payload.Undeleted{Namespace: p.Namespace, Cluster: undone.Cluster, State: string(undone.State)}))
}
