package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/deletion"
)

// erasureWait is how long following outlasts an erasure that gets no further. A node may be down for days.
const erasureWait = 30 * time.Second

type eraseFlags struct {
	cluster, id         string
	yes, dryRun, detach bool
}

func (s *session) eraseCommand() *cobra.Command {
	var f eraseFlags
	command := &cobra.Command{
		Use: "erase NAMESPACE", Short: "Erase the snapshots of a namespace that was deleted earlier",
		Long: "Shows what is left, asks, and removes its snapshots from every node and store.\n" +
			"It never deletes a namespace, so it is safe when a new customer has the name.\n" +
			"It exits with 0 only when every node and store has confirmed. Backups and clones stay.",
		Example: "  drover erase acme --dry-run\n  drover erase acme --yes",
		Args:    needs("NAMESPACE"),
		RunE:    s.connected(func(ctx context.Context, args []string) error { return s.eraseDeleted(ctx, args[0], f) }),
	}
	s.addClusterFlag(command, &f.cluster, "the cluster that deleted it, where several have had this name")
	command.Flags().StringVar(&f.id, "id", "", whichReceipt)
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "show what is left, and change nothing")
	addYesFlag(command, &f.yes)
	addDetachFlag(command, &f.detach)
	return command
}

func (s *session) eraseDeleted(ctx context.Context, namespace string, f eraseFlags) error {
	found, err := s.client.GetReceipt(ctx, namespace, f.cluster, f.id, operatorView)
	if err != nil {
		return explainRefusal("erasure", err)
	}
	s.warnOfOthers(found, f.id)
	r := found.Receipt
	if f.dryRun {
		return present(s, r, printReceipt)
	}
	printReceipt(s.notes(), r)
	if err := checkMeant(found, f); err != nil {
		return err
	}
	if err := s.confirm(ctx, f.yes, fmt.Sprintf("Erase the snapshots of this %s for good?", namespace)); err != nil {
		return err
	}
	// The id keeps to what was shown, whatever has been deleted since.
	ref, err := s.client.EraseDeleted(ctx, namespace, r.ID)
	if err != nil {
		return err
	}
	hint := fmt.Sprintf("See how far it is with: drover receipt %s --id %s --operator", namespace, ref.ID)
	if f.detach {
		return present(s, ref, func(p printer, _ *payload.ReceiptRef) { p.line("Started. %s", hint) })
	}
	return followErasureOf(ctx, s, namespace, hint, func(r *payload.FleetReceipt) (*payload.FleetReceipt, frame) { return r, frame{} },
		func(ctx context.Context) (*payload.FleetReceipt, error) {
			found, err := s.client.GetReceipt(ctx, namespace, "", ref.ID, operatorView)
			if err != nil {
				return nil, err
			}
			return found.Receipt, nil
		})
}

// checkMeant asks for the id where the latest deletion of the name may not be the one.
func checkMeant(found *payload.ReceiptAnswer, f eraseFlags) error {
	r := found.Receipt
	if f.id != "" {
		return nil
	}
	if r.Cluster == "" {
		return exitf(exitRefused, "%s is not known to be gone, so nothing was erased", r.Namespace).and(
			fmt.Sprintf("If it still exists, run: drover delete %s --erase", r.Namespace),
			fmt.Sprintf("If it exists in no fleet that shares these stores, run: drover erase %s --id %s", r.Namespace, r.ID))
	}
	for _, other := range found.Others {
		if other.DeletedAt != nil && other.Cluster != r.Cluster && f.cluster == "" {
			return exitf(exitRefused, "clusters %s and %s have each deleted a namespace %s, so nothing was erased: say which with --cluster", r.Cluster, other.Cluster, r.Namespace)
		}
	}
	return nil
}

func erases(d *payload.Deletion) bool {
	return d.Step == string(deletion.Erase) || d.FleetReceipt != nil && d.FleetReceipt.Erasure != nil
}

// followErasure follows a deletion that erases.
func (s *session) followErasure(ctx context.Context, namespace, cluster string) error {
	return followErasureOf(ctx, s, namespace, fmt.Sprintf("Follow it with: drover status %s --watch", namespace),
		func(d *payload.Deletion) (*payload.FleetReceipt, frame) {
			if d.Receipt == nil || d.Step == string(deletion.Sweep) && d.FleetReceipt == nil {
				return nil, deletionFrame(d)
			}
			return d.FleetReceipt, frame{}
		},
		func(ctx context.Context) (*payload.Deletion, error) {
			return s.client.GetDeletion(ctx, namespace, cluster)
		})
}

// followErasureOf succeeds only if every node and store has confirmed. read gives a
// frame while the namespace is still being removed, and otherwise the receipt, if there is one.
func followErasureOf[T any](ctx context.Context, s *session, namespace, hint string, read func(T) (*payload.FleetReceipt, frame), fetch func(context.Context) (T, error)) error {
	var last string
	var since time.Time
	state, err := follow(ctx, s, followed[T]{
		name: namespace, fetch: fetch,
		frame: func(state T) frame {
			r, removing := read(state)
			if removing.phase != "" {
				return removing
			}
			return frame{phase: "Erasing", detail: awaited(r)}
		},
		over: func(state T) bool {
			r, removing := read(state)
			if now := awaited(r); since.IsZero() || now != last || removing.phase != "" && removing.phase != "Clearing disks" {
				last, since = now, time.Now()
			}
			return r != nil && r.Erasure != nil && r.Erasure.EndedAt != nil || time.Since(since) > erasureWait
		},
	})
	if err != nil {
		return err
	}
	r, _ := read(state)
	confirmed := r != nil && r.Erasure != nil && r.Erasure.Confirmed
	if err := present(s, state, func(p printer, _ T) {
		if confirmed {
			p.marked(green, "Erased:", "every node and store has confirmed that it holds nothing of the %s that was deleted.", namespace)
		}
		if r != nil {
			printReceipt(p, r)
		}
	}); err != nil || confirmed {
		return err
	}
	return unconfirmed(namespace, r, hint)
}

func awaited(r *payload.FleetReceipt) string {
	if r == nil || r.Erasure == nil {
		return ""
	}
	places := make([]string, len(r.Erasure.Left))
	for i, item := range r.Erasure.Left {
		places[i] = itemPlace(item)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(places))), "; ")
}

func unconfirmed(namespace string, r *payload.FleetReceipt, hint string) error {
	failure := exitf(exitFailed, "the erasure of %s is not confirmed", namespace)
	if r == nil {
		return failure.and("The fleet could not be checked.", hint)
	}
	if r.Erasure == nil {
		return failure.and(fmt.Sprintf("It was deleted, and no erasure is on record. Run: drover erase %s --id %s", namespace, r.ID))
	}
	for _, item := range r.Erasure.Left {
		failure = failure.and("  - " + itemLine(item))
	}
	if r.Erasure.EndedAt != nil {
		return failure.and("It has ended, because waiting will not change that.")
	}
	return failure.and("It goes on by itself.", hint)
}
