package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/deletion"
)

// sweepWait is how long a delete waits for a node that may be down for days.
const sweepWait = 15 * time.Second

type deleteFlags struct {
	cluster                    string
	grace                      optionalDuration
	yes, dryRun, detach, erase bool
}

func (s *session) deleteCommand() *cobra.Command {
	var f deleteFlags
	command := &cobra.Command{
		Use: "delete NAMESPACE", Short: "Delete a namespace with all that is in it",
		Long: "Shows what would go, asks, deletes, and follows until every node has cleared its disk.\n" +
			"With a grace period it only closes the namespace, and `drover undelete` brings it back until then.\n" +
			"Without one it cannot be undone, so a terminal asks for the name. Backups are not changed.",
		Example: "  drover delete acme --dry-run\n  drover delete acme --grace 72h\n  drover delete acme --erase\n  drover delete acme --yes --output json",
		Args:    needs("NAMESPACE"), ValidArgsFunction: s.offerFirst(s.namespaceNames),
		RunE: s.connected(func(ctx context.Context, args []string) error { return s.delete(ctx, args[0], f) }),
	}
	s.addClusterFlag(command, &f.cluster, whichNamespace)
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "show what would go, and change nothing")
	command.Flags().Var(&f.grace, "grace", "how long it can be undone, such as 72h; 0 deletes now (default DROVER_DELETION_GRACE)")
	command.Flags().BoolVar(&f.erase, "erase", false, "delete now, and remove its snapshots in every store too")
	addYesFlag(command, &f.yes)
	addDetachFlag(command, &f.detach)
	return command
}

// askedGrace is 0 if the flag is not given.
func (f deleteFlags) askedGrace() time.Duration {
	grace, _ := time.ParseDuration(string(f.grace)) // The flag has checked it.
	return grace
}

// graceFor returns the grace period that the deletion would begin, or "" for none.
func (f deleteFlags) graceFor(preview *payload.DeletionPreview) string {
	if f.erase || f.grace != "" {
		return when(f.askedGrace() > 0, string(f.grace))
	}
	return preview.Grace
}

// keepsDeadline reports whether a grace period runs that no flag would change.
func (f deleteFlags) keepsDeadline(preview *payload.DeletionPreview) bool {
	return preview.DueAt != nil && !f.erase && f.grace == ""
}

// options asks for exactly what the preview shows, also if that is a default. It
// refuses what the cluster would ignore, since that would delete at once.
func (f deleteFlags) options(preview *payload.DeletionPreview) (clients.DeleteOptions, error) {
	options := clients.DeleteOptions{Cluster: preview.Cluster, Grace: f.graceFor(preview), Erase: f.erase}
	for option, wanted := range map[string]bool{"grace": options.Grace != "", "erase": options.Erase} {
		switch {
		case !wanted || slices.Contains(preview.Accepts, option):
		case fromOlderNode(preview):
			return options, olderNode("whose deletions take no --" + option + ", so nothing was changed")
		default:
			return options, exitf(exitRefused, "a node of the cluster that has %s runs an older Drover, or has not said, and would ignore --%s; nothing was changed", preview.Namespace, option).
				and("Upgrade or start it: see drover doctor. To delete now and for good, use --grace 0.")
		}
	}
	if options.Grace == "" && f.grace != "" && !f.erase && (preview.Grace != "" || slices.Contains(preview.Accepts, "grace")) {
		options.Grace = "0"
	}
	return options, nil
}

func (s *session) delete(ctx context.Context, namespace string, f deleteFlags) error {
	switch grace := f.askedGrace(); {
	case grace > deletion.MaxGrace:
		return usagef("--grace is %s, and the longest is %.0fh", f.grace, deletion.MaxGrace.Hours())
	case grace > 0 && f.erase:
		return usagef("--erase deletes now, so it takes no --grace")
	}
	preview, err := s.client.PreviewDeletion(ctx, namespace, f.cluster)
	if f.erase && clients.StatusOf(err) == http.StatusNotFound {
		return s.eraseDeleted(ctx, namespace, eraseFlags{cluster: f.cluster, yes: f.yes, dryRun: f.dryRun, detach: f.detach})
	} else if err != nil {
		return err
	}
	options, err := f.options(preview)
	if err != nil {
		return err
	}
	if f.dryRun {
		return present(s, preview, func(p printer, preview *payload.DeletionPreview) { printPreview(p, preview, f) })
	}
	printPreview(s.notes(), preview, f)
	if f.keepsDeadline(preview) {
		return s.followDeletion(ctx, namespace, preview.Cluster)
	}
	if err := s.confirmDeletion(ctx, preview, f); err != nil {
		return err
	}
	if err := s.client.DeleteNamespaceWith(ctx, namespace, options); err != nil {
		return err
	}
	switch {
	case f.detach && f.graceFor(preview) == "":
		d, err := s.client.GetDeletion(ctx, namespace, preview.Cluster)
		if err != nil {
			return classify(ctx, err).and("The deletion was accepted, and goes on.")
		}
		return detach(s, d, followed[work]{name: namespace})
	case f.erase:
		return s.followErasure(ctx, namespace, preview.Cluster)
	}
	return s.followDeletionTo(ctx, namespace, preview.Cluster, options.Grace != "0")
}

func (s *session) confirmDeletion(ctx context.Context, preview *payload.DeletionPreview, f deleteFlags) error {
	switch name, grace := preview.Namespace, f.graceFor(preview); {
	case preview.Protected:
		return exitf(exitRefused, "%s is protected, so nothing was changed", name).and("To delete it, first run: drover unprotect " + name)
	case grace != "":
		return s.confirm(ctx, f.yes, fmt.Sprintf("Close %s now, and delete it in %s?", name, grace))
	case f.erase:
		return s.confirmByName(ctx, f.yes, "This erases "+name+" and its snapshots for good.", name)
	default:
		return s.confirmByName(ctx, f.yes, "This deletes "+name+" for good.", name)
	}
}

// followDeletion follows to the end, or to a grace period, which may last for weeks.
func (s *session) followDeletion(ctx context.Context, namespace, cluster string) error {
	return s.followDeletionTo(ctx, namespace, cluster, true)
}

func printGrace(p printer, d *payload.Deletion) {
	p.marked(green, "Closed:", "%s takes no requests, and nothing of it has been removed.", d.Namespace)
	p.fields([2]string{"Due at", optionalClock(d.DueAt)}, [2]string{"Undo it with", "drover undelete " + d.Namespace})
}

func (s *session) followDeletionTo(ctx context.Context, namespace, cluster string, stopInGrace bool) error {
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
			return erases(d) || d.Step == string(deletion.Done) || stopInGrace && d.Step == string(deletion.Grace) || !sweepSeen.IsZero() && time.Since(sweepSeen) > sweepWait
		},
	})
	if err != nil {
		return err
	}
	if d.Step == string(deletion.Grace) {
		return present(s, d, printGrace)
	}
	if erases(d) {
		return s.followErasure(ctx, namespace, cluster)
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
		p.fields(receiptFields(d)...)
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

func printDeletion(p printer, d *payload.Deletion) {
	p.fields(append([][2]string{
		{"Deletion of", d.Namespace},
		{"Cluster", d.Cluster},
		{"Step", d.Step},
		{"Due at", when(d.Step == string(deletion.Grace), optionalClock(d.DueAt))},
		{"Undo it with", when(d.Step == string(deletion.Grace), "drover undelete "+d.Namespace)},
		{"Reason", d.Reason},
		{"Now", whereNow(d.Namespace, d.Location)},
		{"Remaining", when(d.Receipt == nil, contents(d.Remaining))},
		{"Last error", d.LastError},
		{"Next retry", optionalClock(d.NextRetry)},
		{"Disks owed", strings.Join(d.NodesOwingSweep, ", ")},
	}, receiptFields(d)...)...)
}

func receiptFields(d *payload.Deletion) [][2]string {
	r := d.Receipt
	if r == nil {
		return nil
	}
	elsewhere := backupFields(r.Backups)
	if d.FleetReceipt != nil {
		elsewhere = fleetReceiptFields(d.FleetReceipt)
	}
	return append([][2]string{
		{"Removed", contents(r.Removed)},
		{"Finished", clock(r.FinishedAt) + ", after " + duration(time.Time(r.FinishedAt).Sub(time.Time(r.StartedAt)))},
		{"Disks cleared", strings.Join(r.ConfirmedNodes, ", ")},
		{"Receipt kept until", clock(r.KeptUntil)},
	}, elsewhere...)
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
