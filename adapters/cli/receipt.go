package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/receipt"
)

const (
	operatorView = "operator"
	whichReceipt = "which receipt is meant, where several namespaces have had this name"
)

func (s *session) receiptCommand() *cobra.Command {
	var cluster, id string
	var operator bool
	command := &cobra.Command{
		Use: "receipt NAMESPACE", Short: "Print the receipt of a namespace's deletion and moves",
		Long: "Checks every cluster and store, and says what was removed, what is left, and what could not be checked.\n" +
			"What it prints names no other namespace, so it can be handed to the customer.\n" +
			"Once no cluster has the record, it prints the receipt that a store has kept.",
		Example: "  drover receipt acme\n  drover receipt acme --operator\n  drover receipt acme --output json",
		Args:    needs("NAMESPACE"),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			found, err := s.client.GetReceipt(ctx, args[0], cluster, id, when(operator, operatorView))
			if err != nil {
				return explainRefusal("receipt", err)
			}
			s.warnOfOthers(found, id)
			return present(s, found.Receipt, printReceipt)
		}),
	}
	s.addClusterFlag(command, &cluster, "the cluster that deleted it, where several have had this name")
	command.Flags().StringVar(&id, "id", "", whichReceipt)
	command.Flags().BoolVar(&operator, "operator", false, "add errors, and the names of clones, snapshots and moves; not for the customer")
	return command
}

// warnOfOthers keeps one customer's receipt from being taken for another's.
func (s *session) warnOfOthers(found *payload.ReceiptAnswer, id string) {
	if id != "" || len(found.Others) == 0 {
		return
	}
	s.errs.line("Warning: other namespaces have had the name %s. For one of them, add:", found.Receipt.Namespace)
	for _, other := range found.Others[:min(len(found.Others), namesShown)] {
		s.errs.line("  --id %s  (%s)", other.ID, cmp.Or(when(other.DeletedAt != nil, "deleted on "+other.Cluster+" at "+optionalClock(other.DeletedAt)), "no deletion on record"))
	}
}

func printReceipt(p printer, r *payload.FleetReceipt) {
	fields := [][2]string{{"Receipt for", r.Namespace}, {"Id", r.ID}, {"Deleted", "no deletion is on record"}}
	if r.Cluster != "" {
		fields[2][1] = cmp.Or(optionalClock(r.FinishedAt), "under way since "+optionalClock(r.StartedAt)) + ", on " + r.Cluster
		fields = append(fields, [2]string{"Removed", contents(r.Removed)})
	} else if r.StartedAt != nil {
		fields[2][1] = "not yet; asked for at " + clock(*r.StartedAt) + when(r.RequestedBy != "", " by "+r.RequestedBy)
	}
	fields = append(fields, fleetReceiptFields(r)...)
	for _, m := range r.Moves {
		fields = append(fields, [2]string{"Move", moveLine(m)})
	}
	p.fields(append(fields, [][2]string{
		{"Checked", clock(r.CheckedAt) + when(r.FromStore, "; no cluster has its record now, so it was not checked again")},
		{"Kept in", when(len(r.KeptIn) > 0, "store "+strings.Join(r.KeptIn, ", ")+", until "+optionalClock(r.KeptUntil))},
	}...)...)
}

// fleetReceiptFields are those that a deletion's status has too.
func fleetReceiptFields(r *payload.FleetReceipt) (fields [][2]string) {
	if r.Cluster != "" {
		amount := "not counted"
		if r.Objects != nil && r.Bytes != nil {
			amount = when(!r.ObjectsExact, "at least ") + count(*r.Objects, "object") + ", " + size(*r.Bytes)
		}
		fields = [][2]string{{"Data", amount}, {"Asked by", cmp.Or(r.RequestedBy, "not recorded")}}
	}
	fields = append(fields, [2]string{"Lived on", strings.Join(r.Clusters, ", ")})
	if e := r.Erasure; e != nil {
		state := "under way"
		if e.Confirmed {
			state = "confirmed by every node and store at " + optionalClock(e.EndedAt)
		} else if e.EndedAt != nil {
			state = "ended at " + optionalClock(e.EndedAt) + ", and NOT confirmed"
		}
		fields = append(fields, [2]string{"Erasure", state + when(e.RequestedBy != "" && e.RequestedBy != r.RequestedBy, "; asked by "+e.RequestedBy)})
	}
	fields = append(fields, clearedFields(r.Cleared)...)
	shown := map[string]bool{}
	add := func(label string, items []payload.ReceiptItem) {
		for _, item := range items {
			line := itemLine(item)
			switch {
			case label == "Still in" && item.Kind == string(receipt.Backup) && item.CreatedAt != nil:
				backup := item.Store + when(item.Name != "", "/"+item.Name) + " of " + clock(*item.CreatedAt)
				fields = append(fields, [2]string{"Stays in backup", backup + ", on " + item.Cluster + when(item.Note != "", ": "+item.Note)})
			case label != "Unconfirmed" || !shown[line]:
				fields = append(fields, [2]string{label, line})
			}
			shown[line] = true
		}
	}
	add("Still in", r.Remaining)
	add("Not checked", r.Unchecked)
	if r.Erasure != nil {
		add("Unconfirmed", r.Erasure.Left)
	}
	if r.FinishedAt != nil && len(shown) == 0 {
		fields = append(fields, [2]string{"Still in", "nothing that was checked"})
	}
	return fields
}

// clearedFields puts a cluster's disks on one line.
func clearedFields(items []payload.ReceiptItem) (fields [][2]string) {
	disks := map[string]int{}
	for _, item := range items {
		if item.Kind != string(receipt.Disk) {
			fields = append(fields, [2]string{"Cleared", itemPlace(item)})
		} else if at, ok := disks[item.Cluster]; ok {
			fields[at][1] += ", " + item.Node
		} else {
			disks[item.Cluster], fields = len(fields), append(fields, [2]string{"Cleared", "disks of " + item.Cluster + ": " + item.Node})
		}
	}
	return fields
}

func itemPlace(i payload.ReceiptItem) string {
	at, name := place(payload.Place{Cluster: i.Cluster, Node: i.Node}), when(i.Name != "", " "+i.Name)
	in := "on " + at
	if i.Node == "" && i.Store != "" {
		in = "in store " + i.Store
	}
	switch kind := receipt.Kind(i.Kind); {
	case at == "" && i.Store == "":
		return i.Kind
	case kind == receipt.Cluster:
		return "cluster " + at + when(i.Name != "", " (move"+name+")")
	case kind == receipt.Disk:
		return "disk of " + at + when(i.Name != "", " (snapshot"+name+")")
	case kind == receipt.Store || kind == receipt.History:
		return "store " + i.Store
	case kind == receipt.Offloaded:
		return "offloaded tenants of " + at
	case kind == receipt.Backup && i.CreatedAt == nil:
		return "backups of " + at + " in " + i.Store
	case kind == receipt.Backup:
		return "backup " + i.Store + when(i.Name != "", "/"+i.Name) + " of " + at
	}
	return strings.ReplaceAll(i.Kind, "_", " ") + name + " " + in
}

func itemLine(i payload.ReceiptItem) string {
	line := itemPlace(i) + when(i.CreatedAt != nil, ", made "+optionalClock(i.CreatedAt)) + when(i.ExpiresAt != nil, ", until "+optionalClock(i.ExpiresAt))
	return line + when(i.Note != "", ": "+i.Note) + when(i.Detail != "", " ("+i.Detail+")")
}

func moveLine(m payload.ReceiptMove) string {
	parts := []string{fmt.Sprintf("%s, %s to %s", clock(m.EndedAt), place(m.Origin), place(m.Destination)) + when(m.Name != "", " as "+m.Name)}
	if m.Phase != string(migration.Completed) {
		parts = append(parts, m.Phase)
	} else if m.Receipt != nil {
		parts = append(parts, count(m.Receipt.Objects, "object")+" verified", size(m.Bytes))
	}
	for _, asked := range [][2]string{{"asked by ", m.RequestedBy}, {"cancelled by ", m.CancelledBy}, {"settled by ", m.SettledBy}} {
		if asked[1] != "" {
			parts = append(parts, asked[0]+asked[1])
		}
	}
	return strings.Join(parts, ", ")
}
