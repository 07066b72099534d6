package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/deletion"
)

const (
	// sweepWait is how long a delete waits for a node that may be down for days.
	sweepWait = 15 * time.Second
	// namesShown bounds a list of collections.
	namesShown = 20
)

type deleteFlags struct {
	cluster             string
	yes, dryRun, detach bool
}

func (s *session) deleteCommand() *cobra.Command {
	var f deleteFlags
	command := &cobra.Command{
		Use: "delete NAMESPACE", Short: "Delete a namespace with all that is in it",
		Long:    "Shows what would go, asks, deletes, and follows until every node has cleared its disk.\nThis cannot be undone. Backups are not changed.",
		Example: "  drover delete acme --dry-run\n  drover delete acme\n  drover delete acme --yes --output json",
		Args:    needs("NAMESPACE"), ValidArgsFunction: s.offerFirst(s.namespaceNames),
		RunE: s.connected(func(ctx context.Context, args []string) error { return s.delete(ctx, args[0], f) }),
	}
	s.addClusterFlag(command, &f.cluster, whichNamespace)
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "show what would go, and change nothing")
	addYesFlag(command, &f.yes)
	addDetachFlag(command, &f.detach)
	return command
}

func (s *session) delete(ctx context.Context, namespace string, f deleteFlags) error {
	preview, err := s.client.PreviewDeletion(ctx, namespace, f.cluster)
	if err != nil {
		return err
	}
	if f.dryRun {
		return present(s, preview, printPreview)
	}
	printPreview(s.notes(), preview)
	if err := s.confirm(ctx, f.yes, fmt.Sprintf("Delete %s for good?", namespace)); err != nil {
		return err
	}
	if err := s.client.DeleteNamespace(ctx, namespace, preview.Cluster); err != nil {
		return err
	}
	if !f.detach {
		return s.followDeletion(ctx, namespace, preview.Cluster)
	}
	d, err := s.client.GetDeletion(ctx, namespace, preview.Cluster)
	if err != nil {
		return classify(ctx, err).and("The deletion was accepted, and goes on.")
	}
	return detach(s, d, followed[work]{name: namespace})
}

func (s *session) followDeletion(ctx context.Context, namespace, cluster string) error {
	var sweepSeen time.Time
	d, err := follow(ctx, s, followed[*payload.Deletion]{
		name: namespace, frame: deletionFrame,
		fetch: func(ctx context.Context) (*payload.Deletion, error) {
			return s.client.GetDeletion(ctx, namespace, cluster)
		},
		over: func(d *payload.Deletion) bool {
			if d.Step == string(deletion.Sweep) && sweepSeen.IsZero() {
				sweepSeen = time.Now()
			}
			return d.Step == string(deletion.Done) || !sweepSeen.IsZero() && time.Since(sweepSeen) > sweepWait
		},
	})
	if err != nil {
		return err
	}
	if len(d.NodesOwingSweep) > 0 {
		s.errs.line("Warning: files of %s may remain on %s. Each clears its disk when it is back; see: drover status %[1]s", namespace, strings.Join(d.NodesOwingSweep, ", "))
	}
	return present(s, d, func(p printer, d *payload.Deletion) {
		if l := d.Location; l != nil && l.State == statePresent {
			p.marked(green, "Deleted:", "what cluster %s had of %s was removed, and %s.", d.Cluster, d.Namespace, whereNow(d.Namespace, l))
		} else if l != nil && l.State != stateDeleted {
			p.marked(green, "Deleted:", "%s is gone from %s.", d.Namespace, d.Cluster)
		} else {
			p.marked(green, "Deleted:", "%s is gone.", d.Namespace)
		}
		p.fields(receiptFields(d.Receipt)...)
	})
}

func deletionFrame(d *payload.Deletion) frame {
	f := frame{phase: "Deleting " + d.Step, detail: when(d.Remaining != payload.Contents{}, contents(d.Remaining)+" left")}
	if d.Step == string(deletion.Sweep) {
		f.phase, f.detail = "Clearing disks", strings.Join(d.NodesOwingSweep, ", ")
	}
	if d.LastError != "" {
		f.notices = []string{"Retrying: " + d.LastError}
	}
	return f
}

func printPreview(p printer, preview *payload.DeletionPreview) {
	names := strings.Join(preview.Collections[:min(len(preview.Collections), namesShown)], ", ")
	p.fields(append([][2]string{
		{"Namespace", preview.Namespace},
		{"Home", place(payload.Place{Cluster: preview.Cluster, Node: preview.HomeNode})},
		{"Contents", contents(preview.Contents)},
		{"Collections", names + when(len(preview.Collections) > namesShown, fmt.Sprintf(" and %d more", len(preview.Collections)-namesShown))},
		{"Offloaded", when(preview.Contents.OffloadedTenants > 0, count(preview.Contents.OffloadedTenants, "tenant"))},
	}, backupFields(preview.Backups)...)...)
}

func printDeletion(p printer, d *payload.Deletion) {
	p.fields(append([][2]string{
		{"Deletion of", d.Namespace},
		{"Cluster", d.Cluster},
		{"Step", d.Step},
		{"Reason", d.Reason},
		{"Now", whereNow(d.Namespace, d.Location)},
		{"Remaining", when(d.Receipt == nil, contents(d.Remaining))},
		{"Last error", d.LastError},
		{"Next retry", optionalClock(d.NextRetry)},
		{"Disks owed", strings.Join(d.NodesOwingSweep, ", ")},
	}, receiptFields(d.Receipt)...)...)
}

func receiptFields(r *payload.DeletionReceipt) [][2]string {
	if r == nil {
		return nil
	}
	return append([][2]string{
		{"Removed", contents(r.Removed)},
		{"Finished", clock(r.FinishedAt) + ", after " + duration(time.Time(r.FinishedAt).Sub(time.Time(r.StartedAt)))},
		{"Disks cleared", strings.Join(r.ConfirmedNodes, ", ")},
		{"Receipt kept until", clock(r.KeptUntil)},
	}, backupFields(r.Backups)...)
}

func backupFields(backups *payload.Backups) (fields [][2]string) {
	if backups == nil {
		return nil
	}
	for _, b := range backups.Holding {
		fields = append(fields, [2]string{"Stays in backup", b.Backend + "/" + b.ID + " of " + clock(b.StartedAt)})
	}
	for _, why := range backups.Unlisted {
		fields = append(fields, [2]string{"Backups not listed", why})
	}
	return fields
}

func printDeletions(p printer, deletions []payload.Deletion) {
	rows := [][]string{{"DELETION", "CLUSTER", "REASON", "STEP", "REMAINING", "DISKS OWED", "NEXT RETRY", "LAST ERROR", "NOW ON"}}
	for _, d := range deletions {
		now := ""
		if d.Location != nil {
			now = place(homeOf(d.Location))
		}
		rows = append(rows, []string{
			d.Namespace, d.Cluster, d.Reason, d.Step, when(d.Receipt == nil, contents(d.Remaining)),
			strings.Join(d.NodesOwingSweep, ","), optionalClock(d.NextRetry), d.LastError, now,
		})
	}
	p.table(rows...)
}
