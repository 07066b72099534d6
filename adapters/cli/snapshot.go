package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/internal/snapshot"
)

func (s *session) snapshotCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "snapshot COMMAND", Short: "Take, verify or delete a snapshot of a namespace",
		Long:    "A snapshot is a namespace at one moment. List them with 'drover list snapshots', and bring one back with 'drover restore'.",
		Example: "  drover snapshot create acme --store main",
		Args: func(_ *cobra.Command, args []string) error {
			return usagef("snapshot needs create, status, verify, cancel or delete, and got %.40q", strings.Join(args, " "))
		},
		Run: func(*cobra.Command, []string) {}, // Without it cobra would print the help, and succeed.
	}
	command.AddCommand(s.snapshotCreateCommand(), s.snapshotStatusCommand(), s.snapshotVerifyCommand(), s.snapshotCancelCommand(), s.snapshotDeleteCommand())
	return command
}

func (s *session) snapshotCreateCommand() *cobra.Command {
	var request payload.SnapshotRequest
	var rate byteRate
	var detached bool
	command := &cobra.Command{
		Use: "create NAMESPACE", Short: "Take a snapshot while the namespace serves",
		Long: "Takes a snapshot at one moment across the namespace's shards, users and roles.\n" +
			"The store local is on the node's own disk, and goes with that disk and with the namespace.",
		Example: "  drover snapshot create acme\n  drover snapshot create acme --store main --name acme-friday --keep-for 168h",
		Args:    needs("NAMESPACE"), ValidArgsFunction: s.offerFirst(s.namespaceNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			request.Namespace, request.MaxBytesPerSecond = args[0], int64(rate)
			plan, taken, err := s.client.CreateSnapshot(ctx, request)
			switch {
			case err != nil:
				return explainRefusal("snapshot", err)
			case plan != nil:
				return s.presentPlan("snapshot", plan)
			case snapshotEnded(taken):
				s.notes().line("Snapshot %s had ended already, so no new one was taken.", taken.Name)
			default:
				s.notes().line("Taking snapshot %s of %s, into %s.", taken.Name, taken.Namespace, taken.Store)
				if detached {
					return detach(s, taken, s.followedSnapshot(taken.Name))
				}
			}
			return s.followSnapshot(ctx, taken.Name, snapshot.Completed)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&request.Store, "store", "", "the `name` of a store in DROVER_STORES (default local)")
	flags.StringVar(&request.Name, "name", "", "the snapshot's name, which makes the command safe to repeat")
	flags.Var((*optionalDuration)(&request.KeepFor), "keep-for", "remove it after this long, such as 24h (default: it stays)")
	flags.BoolVar(&request.DryRun, "dry-run", false, "print the plan and its blockers, and change nothing")
	s.addClusterFlag(command, &request.Cluster, whichNamespace)
	addRateFlag(command, &rate)
	addDetachFlag(command, &detached)
	return command
}

func (s *session) snapshotStatusCommand() *cobra.Command {
	var watch bool
	command := &cobra.Command{
		Use: "status SNAPSHOT", Short: "Show a snapshot", Long: "Shows what a snapshot holds, or how far it has come.",
		Example: "  drover snapshot status acme-friday --watch",
		Args:    needs("SNAPSHOT"), ValidArgsFunction: s.offerFirst(s.snapshotNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			found, err := s.client.GetSnapshot(ctx, args[0])
			if err != nil {
				return explainRefusal("snapshot", err)
			} else if watch {
				return s.followSnapshot(ctx, found.Name, snapshot.Completed)
			}
			return present(s, found, printSnapshot)
		}),
	}
	addWatchFlag(command, &watch)
	return command
}

func (s *session) snapshotVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "verify SNAPSHOT", Short: "Read a snapshot back from its store",
		Long:    "Reads every byte of a snapshot, with the key if it has one, and checks it.\nOne that is damaged is listed as Failed from then on.\nThe check runs while the command does, so Ctrl-C ends it.",
		Example: "  drover snapshot verify acme-friday",
		Args:    needs("SNAPSHOT"), ValidArgsFunction: s.offerFirst(s.snapshotNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			read, err := s.verifySnapshot(ctx, args[0])
			if clients.StatusOf(err) == http.StatusUnprocessableEntity {
				return exitf(exitFailed, "%v", err)
			} else if err != nil {
				return explainRefusal("snapshot", err)
			}
			return present(s, read, func(p printer, read *payload.Verification) {
				p.marked(green, "Verified:", "all %s of %s were read back, and are whole.", size(read.BytesTotal), args[0])
			})
		}),
	}
}

// verifySnapshot asks again from where the last answer stopped, until all is read.
func (s *session) verifySnapshot(ctx context.Context, name string) (*payload.Verification, error) {
	bar := s.newProgress()
	defer bar.erase()
	for offset := int64(0); ; {
		read, err := s.client.VerifySnapshot(ctx, name, payload.VerifyRequest{Offset: offset})
		switch {
		case err != nil || read.BytesDone >= read.BytesTotal:
			return read, err
		case read.BytesDone <= offset:
			return nil, exitf(exitFailed, "the check of %s does not get past byte %d", name, offset)
		}
		offset = read.BytesDone
		bar.show(frame{phase: "Verifying", done: offset, total: read.BytesTotal}, time.Now())
	}
}

func (s *session) snapshotCancelCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cancel SNAPSHOT", Short: "Stop a snapshot that is being taken", Long: "Stops a snapshot that has not completed, and removes what it has written.",
		Example: "  drover snapshot cancel acme-friday",
		Args:    needs("SNAPSHOT"), ValidArgsFunction: s.offerFirst(s.snapshotNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			if _, err := s.client.CancelSnapshot(ctx, args[0]); err != nil {
				return explainRefusal("snapshot", err)
			}
			return s.followSnapshot(ctx, args[0], snapshot.Cancelled)
		}),
	}
}

func (s *session) snapshotDeleteCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use: "delete SNAPSHOT", Short: "Remove a snapshot", Long: "Removes a snapshot, and whatever only it used. This cannot be undone.",
		Example: "  drover snapshot delete acme-friday --yes",
		Args:    needs("SNAPSHOT"), ValidArgsFunction: s.offerFirst(s.snapshotNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			found, err := s.client.GetSnapshot(ctx, args[0])
			if err != nil {
				return explainRefusal("snapshot", err)
			}
			if err := s.confirm(ctx, yes, fmt.Sprintf("Remove snapshot %s, of %s at %s, from %s?", found.Name, found.Namespace, clock(found.CreatedAt), found.Store)); err != nil {
				return err
			}
			if found, err = s.client.DeleteSnapshot(ctx, found.Name); err != nil {
				return err
			}
			return present(s, found, func(p printer, found *payload.Snapshot) {
				p.marked(green, "Removed:", "snapshot %s of %s is gone from %s.", found.Name, found.Namespace, found.Store)
			})
		}),
	}
	addYesFlag(command, &yes)
	return command
}

func snapshotEnded(taken *payload.Snapshot) bool { return snapshot.Phase(taken.Phase).Ended() }

func (s *session) followedSnapshot(name string) followed[*payload.Snapshot] {
	return followed[*payload.Snapshot]{
		name: name, parent: "snapshot ", cancellable: true, over: snapshotEnded,
		fetch: func(ctx context.Context) (*payload.Snapshot, error) { return s.client.GetSnapshot(ctx, name) },
		frame: func(taken *payload.Snapshot) frame { return frameOf(taken.Phase, taken.Progress, taken.Conditions) },
	}
}

// followSnapshot fails unless the snapshot ends as wanted.
func (s *session) followSnapshot(ctx context.Context, name string, wanted snapshot.Phase) error {
	taken, err := follow(ctx, s, s.followedSnapshot(name))
	if err != nil {
		return err
	}
	if snapshot.Phase(taken.Phase) != wanted {
		return cmp.Or[error](present(s, taken, func(printer, *payload.Snapshot) {}),
			exitf(exitFailed, "snapshot %s ended as %s%s", name, taken.Phase, when(taken.Error != "", ": "+taken.Error)))
	}
	s.warnOf(taken.Conditions)
	return present(s, taken, func(p printer, taken *payload.Snapshot) {
		if wanted == snapshot.Cancelled {
			p.marked(green, "Cancelled:", "snapshot %s was not taken.", name)
			return
		}
		p.marked(green, "Completed:", "snapshot %s has %s as it was at %s: %s. It added %s to %s.",
			name, taken.Namespace, clock(taken.CreatedAt), snapshotContents(taken), size(taken.BytesAdded), taken.Store)
	})
}

func (s *session) warnOf(conditions []payload.Condition) {
	for _, c := range conditions {
		s.errs.line("Warning: %s (%s)", c.Message, c.Type)
	}
}

func (s *session) snapshots(ctx context.Context, namespace, store string) (payload.SnapshotPage, error) {
	page, err := gather(func(cursor string) (*payload.SnapshotPage, error) {
		return s.client.ListSnapshots(ctx, cursor, pageSize, namespace, store)
	}, func(all, page *payload.SnapshotPage) string {
		all.Snapshots, all.UnreachableClusters = concat(all.Snapshots, page.Snapshots), union(all.UnreachableClusters, page.UnreachableClusters)
		return page.NextCursor
	})
	return page, explainRefusal("snapshot", err)
}

func (s *session) snapshotNames(ctx context.Context) (names []string) {
	page, _ := s.snapshots(ctx, "", "") // A completion has nowhere to report to.
	for _, found := range page.Snapshots {
		names = append(names, found.Name)
	}
	return names
}
