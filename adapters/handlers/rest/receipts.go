package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-openapi/runtime/middleware"
	"github.com/sirupsen/logrus"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/generated/server/routes"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/receipt"
)

// receipts answers for the whole fleet, and for what its stores keep.
type receipts interface {
	Get(ctx context.Context, which receipt.Selector) (_ receipt.Receipt, others []receipt.Ref, _ error)
	OfDeletion(ctx context.Context, cluster, namespace string, started time.Time) (receipt.Receipt, error)
	FormerBackups(ctx context.Context, cluster, namespace string) (*receipt.Findings, error)
	Erase(ctx context.Context, which receipt.Selector, by string) (receipt.Ref, error)
}

func (a *API) routeReceipts(api *routes.DroverAPI) {
	api.GetReceiptHandler = routes.GetReceiptHandlerFunc(a.getReceipt)
	api.EraseDeletedHandler = routes.EraseDeletedHandlerFunc(a.eraseDeleted)
}

func (a *API) checkSelector(c caller, verb string, which receipt.Selector) error {
	if err := c.mayNamed(a.Access, verb, which.Namespace); err != nil {
		return err
	}
	if a.Receipts == nil {
		return fault.Invalid.Errorf("this node keeps no receipts")
	}
	// An unset variable in a script must not pick another namespace's receipt.
	for _, given := range [][2]string{{"cluster", which.Cluster}, {"id", which.ID}} {
		if err := fleet.CheckName(given[0], given[1]); err != nil && c.URL.Query().Has(given[0]) {
			return err
		}
	}
	return nil
}

func (a *API) getReceipt(p routes.GetReceiptParams, who *models.Principal) middleware.Responder {
	c, which := caller{p.HTTPRequest, who}, receipt.Selector{Namespace: p.Namespace, Cluster: value(p.Cluster), ID: value(p.ID)}
	if err := a.checkSelector(c, verbRead, which); err != nil {
		return a.refuse(err)
	}
	view := cmp.Or(value(p.View), "customer")
	if view != "customer" && view != "operator" {
		return a.refuse(fault.Invalid.Errorf("view is %.40q: use customer or operator", view))
	}
	found, others, err := a.Receipts.Get(c.Context(), which)
	if err != nil {
		return a.refuse(err)
	}
	if view == "customer" {
		found = found.ForCustomer()
	}
	return answer(http.StatusOK, payload.ReceiptAnswer{Receipt: fleetReceiptPayload(found), Others: each(others, receiptRefPayload)})
}

func (a *API) eraseDeleted(p routes.EraseDeletedParams, who *models.Principal) middleware.Responder {
	c, which := caller{p.HTTPRequest, who}, receipt.Selector{Namespace: p.Namespace, ID: value(p.ID)}
	var ref receipt.Ref
	err := a.checkSelector(c, verbDelete, which)
	if err == nil {
		ref, err = a.Receipts.Erase(c.Context(), which, c.name())
	}
	c.audit(a.Logger, "erase", logrus.Fields{"namespace": which.Namespace, "id": cmp.Or(ref.ID, which.ID)}, statusAfter(err, http.StatusAccepted))
	if err != nil {
		return a.refuse(err)
	}
	return answer(http.StatusAccepted, receiptRefPayload(ref))
}

// addFleetReceipt looks at the whole fleet for one deletion whose namespace is gone.
// A client that knows only the list of backups finds there those of every cluster,
// and all that could hide one.
func (a *API) addFleetReceipt(ctx context.Context, d *payload.Deletion) {
	if a.Receipts == nil || d.Receipt == nil || d.Reason != string(deletion.Deleted) {
		return
	}
	backups := cmp.Or(d.Receipt.Backups, &payload.Backups{Holding: []payload.Backup{}})
	d.Receipt.Backups = backups
	r, err := a.Receipts.OfDeletion(ctx, d.Cluster, d.Namespace, time.Time(d.Receipt.StartedAt))
	if err != nil {
		backups.Unlisted = append(backups.Unlisted, fmt.Sprintf("clusters other than %s: %v", d.Cluster, err))
		return
	}
	d.FleetReceipt, d.Receipt.Backups = fleetReceiptPayload(r), foundBackups(r.Findings)
}

// addFormerBackups has a preview list the backups of the clusters that the namespace has left too.
func (a *API) addFormerBackups(ctx context.Context, preview *payload.DeletionPreview) {
	if a.Receipts == nil || preview.Backups == nil {
		return
	}
	found, err := a.Receipts.FormerBackups(ctx, preview.Cluster, preview.Namespace)
	if err != nil {
		preview.Backups.Unlisted = append(preview.Backups.Unlisted, fmt.Sprintf("clusters other than %s: %v", preview.Cluster, err))
	} else if found != nil {
		preview.Backups = foundBackups(*found)
	}
}

func foundBackups(r receipt.Findings) *payload.Backups {
	backups := &payload.Backups{Holding: []payload.Backup{}, Unlisted: []string{}}
	for _, i := range r.Remaining {
		if i.Kind == receipt.Backup {
			backups.Holding = append(backups.Holding, payload.Backup{Backend: i.Store, ID: i.Name, StartedAt: instant(i.CreatedAt), Cluster: i.Cluster})
		}
	}
	for _, i := range r.Unchecked {
		if i.Kind == receipt.Backup || i.Kind == receipt.Cluster {
			what := strings.Join(strings.Fields(i.Store+" "+i.Name+" cluster "+i.Cluster), " ")
			backups.Unlisted = append(backups.Unlisted, strings.TrimSuffix(what+": "+i.Note+": "+i.Detail, ": "))
		}
	}
	return backups
}

func fleetReceiptPayload(r receipt.Receipt) *payload.FleetReceipt {
	p := &payload.FleetReceipt{
		Namespace: r.Namespace, ID: r.ID, Cluster: r.Cluster, Clusters: list(r.Clusters), RequestedBy: r.By,
		StartedAt: optionalInstant(r.StartedAt), FinishedAt: optionalInstant(r.FinishedAt), Removed: contentsPayload(r.Removed), ObjectsExact: r.Size.Exact,
		Cleared: each(r.Cleared, itemPayload), Remaining: each(r.Remaining, itemPayload), Unchecked: each(r.Unchecked, itemPayload), Moves: each(r.Moves, receiptMovePayload),
		CheckedAt: instant(r.CheckedAt), FromStore: r.FromStore, KeptIn: list(r.KeptIn), KeptUntil: optionalInstant(r.KeptUntil),
	}
	if r.Size.Known {
		p.Objects, p.Bytes = &r.Size.Objects, &r.Size.Bytes
	}
	if e := r.Erasure; e != nil {
		p.Erasure = &payload.Erasure{
			RequestedBy: e.By, RequestedAt: instant(e.RequestedAt), EndedAt: optionalInstant(e.EndedAt), Confirmed: e.Confirmed(), Left: each(e.Left, itemPayload),
		}
	}
	return p
}

func itemPayload(i receipt.Item) payload.ReceiptItem {
	return payload.ReceiptItem{
		Kind: string(i.Kind), Cluster: i.Cluster, Node: i.Node, Store: i.Store, Name: i.Name,
		CreatedAt: optionalInstant(i.CreatedAt), ExpiresAt: optionalInstant(i.ExpiresAt), Note: i.Note, Detail: i.Detail,
	}
}

func receiptMovePayload(m receipt.Move) payload.ReceiptMove {
	p := payload.ReceiptMove{
		Name: m.Name, UID: m.UID, Origin: payload.Place(m.Origin), Destination: payload.Place(m.Destination), Phase: string(m.Phase),
		RequestedBy: m.RequestedBy, CancelledBy: m.CancelledBy, SettledBy: m.SettledBy, CreatedAt: instant(m.CreatedAt), EndedAt: instant(m.EndedAt), Bytes: m.Bytes,
	}
	if m.Phase == migration.Completed {
		p.Receipt = receiptPayload(m.Verified)
	}
	return p
}

func receiptRefPayload(r receipt.Ref) payload.ReceiptRef {
	return payload.ReceiptRef{Namespace: r.Namespace, ID: r.ID, Cluster: r.Cluster, DeletedAt: optionalInstant(r.DeletedAt)}
}

// name is the caller's, as a record keeps it.
func (c caller) name() string {
	const longest = 256
	return fmt.Sprintf("%.*s", longest, c.principal.Username)
}
