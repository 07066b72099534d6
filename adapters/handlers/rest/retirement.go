package rest

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/go-openapi/runtime/middleware"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/namelist"
	"github.com/droverdb/drover/internal/schedule"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/internal/usage"
)

const defaultQuietFor = "24h"

func (a *API) checkRetirement(p routes.CheckRetirementParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	quietFor, invalid := optionalDuration("quiet_for", cmp.Or(value(p.QuietFor), defaultQuietFor))
	if err := cmp.Or(c.may(a.Access, verbRead, allNamespaces), invalid, a.canMove()); err != nil {
		return a.refuse(err)
	}
	clusters := a.Inventory.SurveyAll(c.Context())
	if err := fleet.CheckCluster(p.Name, each(clusters, func(c survey.Cluster) string { return c.Name })); err != nil {
		return a.refuse(err)
	}
	r := a.Usage.Retirement(c.Context(), clusters, usage.Question{Cluster: p.Name, QuietFor: quietFor})
	a.addLocalSnapshots(c.Context(), &r, p.Name)
	return answer(http.StatusOK, payload.Retirement{
		Cluster: p.Name, State: string(r.State()), QuietFor: schedule.FormatDuration(quietFor), CountedSince: optionalInstant(r.Since),
		Reasons: list(r.Reasons), Unknown: list(r.Unknown), Proxies: list(r.Proxies), Warnings: list(r.Warnings),
		OldAddresses: each(r.OldAddresses, func(e usage.Entry) payload.OldAddress {
			return payload.OldAddress{Namespace: e.Namespace, LastUsedAt: instant(e.Last), RequestsPerSecond: e.Rate}
		}),
	})
}

// addLocalSnapshots looks for those that would go with the cluster's disks.
func (a *API) addLocalSnapshots(ctx context.Context, r *usage.Retirement, cluster string) {
	found, silent, err := a.Snapshots.List(ctx, snapshot.Filter{Store: snapshot.Local})
	if err != nil {
		r.Unknown = append(r.Unknown, about("snapshots", err.Error())...)
	} else if len(r.Unknown) == 0 {
		r.Unknown = about("snapshots", noAnswer(silent)...)
	}
	found = slices.DeleteFunc(found, func(s snapshot.Snapshot) bool {
		return s.Origin.Cluster != cluster || s.Phase == snapshot.Cancelled || s.Phase == snapshot.Failed
	})
	if len(found) > 0 {
		r.Reasons = append(r.Reasons, "its disks hold the local snapshots "+namelist.Join(each(found, func(s snapshot.Snapshot) string { return s.Name })))
	}
}
