package rest

import (
	"context"
	"net/http"

	"github.com/go-openapi/runtime/middleware"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/internal/schedule"
)

func (a *API) previewDeletion(p routes.PreviewDeletionParams, who *models.Principal) middleware.Responder {
	c := caller{p.HTTPRequest, who}
	if err := c.mayNamed(a.Access, verbRead, p.Namespace); err != nil {
		return a.refuse(err)
	}
	found, err := a.Inventory.Preview(c.Context(), value(p.Cluster), p.Namespace)
	if err != nil {
		return a.refuse(err)
	}
	preview := previewPayload(found)
	a.addFormerBackups(c.Context(), &preview)
	addTerms(&preview, found.Value.Terms)
	unknown := a.addSizeAndUse(c.Context(), &preview)
	preview.Snapshots, preview.Unknown = list(preview.Snapshots), list(unknown)
	return answer(http.StatusOK, preview)
}

func addTerms(preview *payload.DeletionPreview, terms deletion.Terms) {
	preview.Protected, preview.DueAt, preview.Accepts = terms.Protected, optionalInstant(terms.DueAt), []string{}
	if terms.DefaultGrace > 0 {
		preview.Grace = schedule.FormatDuration(terms.DefaultGrace)
	}
	if terms.TakesOptions {
		preview.Accepts = []string{"grace", "erase"}
	}
}

// addSizeAndUse returns what it could not find out. That never stops a deletion.
func (a *API) addSizeAndUse(ctx context.Context, preview *payload.DeletionPreview) (unknown []string) {
	if a.Finder == nil || a.Usage == nil {
		return about("size, use and snapshots", "this server does not count them")
	}
	found, _, err := a.Finder.Namespace(ctx, preview.Cluster, preview.Namespace)
	if err != nil {
		return about("size, use and snapshots", err.Error())
	}
	d := &description{api: a, cluster: found.Cluster, entry: found.Value}
	unknown = findAll(ctx, d.findSize, d.findUse, d.findSnapshots)
	preview.Objects, preview.Bytes, preview.ObjectsExact = ifKnown(d.size.Counted, d.size.Objects), ifKnown(d.size.Counted, d.size.Bytes), d.size.Exact()
	preview.RequestsPerSecond, preview.LastUsedAt, preview.UseCountedSince = usePayload(d.use)
	preview.Migration, preview.Snapshots = d.entry.Migration, snapshotCounts(d.snapshots)
	return unknown
}
