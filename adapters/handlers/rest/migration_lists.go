package rest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/go-openapi/runtime/middleware"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

// getMigrationList shows all of a list or none of it, so that nobody takes a part for the whole.
func (a *API) getMigrationList(p routes.GetMigrationListParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := cmp.Or(c.isOperator(), fleet.CheckName("list", p.Name), a.canMove()); err != nil {
		return a.refuse(err)
	}
	statuses, unreachable, err := a.selectMigrations(c.Context(), namespacemigration.Query{List: p.Name})
	if err != nil {
		return a.refuse(err)
	}
	statuses = slices.DeleteFunc(slices.Clone(statuses), func(s migration.Status) bool { return s.List() != p.Name })
	if denied := c.may(a.Access, verbRead, allNamespaces); denied != nil {
		if len(statuses) == 0 || slices.ContainsFunc(statuses, func(s migration.Status) bool { return c.may(a.Access, verbRead, s.Namespace) != nil }) {
			return a.refuse(denied)
		}
	}
	if len(statuses) == 0 && len(unreachable) > 0 {
		return a.refuse(fault.Unavailable.Errorf("list %s is on none of the clusters that answer, and these do not: %s", p.Name, strings.Join(unreachable, ", ")))
	} else if len(statuses) == 0 {
		return a.refuse(fault.NotFound.Errorf("there is no list named %s: drover list shows the migrations that are kept", p.Name))
	}
	statuses, next, err := page(statuses, migrationOrder, p.Limit, p.Cursor)
	return a.answerOrRefuse(err, answer(http.StatusOK, payload.MigrationPage{Migrations: a.migrationsNow(c.Context(), statuses...), NextCursor: next, UnreachableClusters: list(unreachable)}))
}
