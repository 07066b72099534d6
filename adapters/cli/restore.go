package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/internal/snapshot"
)

type restoreFlags struct {
	request payload.RestoreRequest
	to      string
	rate    byteRate
	detach  bool
}

func (s *session) addRestoreFlags(command *cobra.Command, f *restoreFlags) {
	flags := command.Flags()
	flags.StringVar(&f.to, "to", "", "the `place` of the new namespace: CLUSTER, CLUSTER/NODE or NODE")
	flags.StringVar(&f.request.Name, "name", "", "the restore's name, which makes the command safe to repeat")
	flags.BoolVar(&f.request.DryRun, "dry-run", false, "print the plan and its blockers, and change nothing")
	addRateFlag(command, &f.rate)
	addDetachFlag(command, &f.detach)
	completeFlag(command, "to", s.offer(s.clusterNames, s.nodeNames))
}

func (s *session) restoreCommand() *cobra.Command {
	var f restoreFlags
	var backup, inBackup string
	command := &cobra.Command{
		Use: "restore SNAPSHOT", Short: "Bring a namespace back from a snapshot or a backup",
		Long: "Makes a namespace of a snapshot, verifies it, and only then lets it be seen. It never overwrites.\n" +
			"Under its own name, its users and keys come back too. Under another it is a new customer, with no DB users.\n" +
			"With --backup in place of SNAPSHOT, it reads one of Weaviate's own backups.",
		Example: "  drover restore acme-friday --dry-run\n  drover restore acme-friday\n  drover restore acme-friday --as acme-test --to west\n" +
			"  drover restore --backup s3/nightly --from-namespace acme\n  drover restore --backup s3/their-own --as globex",
		Args: func(command *cobra.Command, args []string) error {
			backend, id, _ := strings.Cut(backup, "/")
			switch {
			case backup == "" && inBackup != "":
				return usagef("--from-namespace needs --backup")
			case backup == "":
				return needs("SNAPSHOT")(command, args)
			case backend == "" || id == "":
				return usagef("--backup takes BACKEND/ID, such as s3/nightly")
			case inBackup == "" && f.request.Namespace == "":
				return usagef("--backup needs --from-namespace or, for a cluster without namespaces, --as")
			}
			f.request.From.Backup = &payload.BackupSource{Backend: backend, ID: id, Namespace: inBackup}
			return needs()(command, args)
		},
		ValidArgsFunction: s.offerFirst(s.snapshotNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			if backup == "" {
				f.request.From.Snapshot = args[0]
			}
			return s.restore(ctx, "restore", &f)
		}),
	}
	command.Flags().StringVar(&f.request.Namespace, "as", "", "the new namespace's `name` (default: the snapshot's own)")
	command.Flags().StringVar(&backup, "backup", "", "one of Weaviate's own backups, as `BACKEND/ID`")
	command.Flags().StringVar(&inBackup, "from-namespace", "", "the `namespace` to take out of the backup; none for a cluster without namespaces")
	command.Flags().StringSliceVar(&f.request.LostClusters, "lost-cluster", nil, "a `cluster` that is gone for good, and need not say that it lacks the namespace")
	command.Flags().StringSliceVar(&f.request.AllowedClusters, "allow-clusters", nil, "the `clusters` that it may be on, in place of the list of a snapshot whose namespace is gone")
	s.addRestoreFlags(command, &f)
	return command
}

func (s *session) cloneCommand() *cobra.Command {
	var f restoreFlags
	command := &cobra.Command{
		Use: "clone NAMESPACE NEW-NAMESPACE", Short: "Copy a live namespace under another name",
		Long: "Takes a snapshot of a namespace while it serves, and restores that as a new customer, with no DB users.\n" +
			"On the same node the two share the files that neither will change.",
		Example: "  drover clone acme acme-test\n  drover clone acme acme-test --to west",
		Args:    needs("NAMESPACE", "NEW-NAMESPACE"), ValidArgsFunction: s.offerFirst(s.namespaceNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			f.request.From.Namespace, f.request.Namespace = args[0], args[1]
			return s.restore(ctx, "clone", &f)
		}),
	}
	s.addClusterFlag(command, &f.request.From.Cluster, whichNamespace)
	s.addRestoreFlags(command, &f)
	return command
}

func (s *session) restore(ctx context.Context, what string, f *restoreFlags) (err error) {
	if f.to != "" {
		if f.request.Destination, err = s.destination(ctx, f.to); err != nil {
			return err
		}
	}
	f.request.MaxBytesPerSecond = int64(f.rate)
	plan, r, err := s.client.CreateRestore(ctx, f.request)
	switch {
	case err != nil:
		return explainRefusal(what, err)
	case plan != nil:
		return s.presentPlan(what, plan)
	case restoreEnded(r):
		s.notes().line("Restore %s had ended already, so nothing was changed.", r.Name)
	default:
		s.notes().line("Making %s on %s from %s, as restore %s.", r.Namespace, place(r.Destination), sourceOf(r), r.Name)
		if f.detach {
			return detach(s, r, s.followedRestore(r.Name))
		}
	}
	return s.followRestore(ctx, r.Name, snapshot.Completed)
}

func restoreEnded(r *payload.Restore) bool { return snapshot.Phase(r.Phase).Ended() }

func (s *session) followedRestore(name string) followed[*payload.Restore] {
	return followed[*payload.Restore]{
		name: name, cancellable: true, over: restoreEnded,
		fetch: func(ctx context.Context) (*payload.Restore, error) { return s.client.GetRestore(ctx, name) },
		frame: func(r *payload.Restore) frame { return frameOf(r.Phase, r.Progress, r.Conditions) },
	}
}

// followRestore fails unless the restore ends as wanted, and unless what it made is still there.
func (s *session) followRestore(ctx context.Context, name string, wanted snapshot.Phase) error {
	r, err := follow(ctx, s, s.followedRestore(name))
	if err != nil {
		return err
	}
	var failure error
	if snapshot.Phase(r.Phase) != wanted {
		failure = exitf(exitFailed, "restore %s ended as %s%s", name, r.Phase, when(r.Error != "", ": "+r.Error))
	} else if wanted == snapshot.Completed && r.Location != nil && r.Location.State == stateDeleted {
		failure = exitf(exitRefused, "restore %s ended at %s, and %s", name, optionalClock(r.EndedAt), whereNow(r.Namespace, r.Location)).
			and("A new restore needs a new --name, or none.")
	}
	if failure != nil {
		return cmp.Or(present(s, r, func(printer, *payload.Restore) {}), failure)
	}
	s.warnOf(r.Conditions)
	return present(s, r, func(p printer, r *payload.Restore) {
		if wanted == snapshot.Cancelled {
			p.marked(green, "Cancelled:", "restore %s has removed what it had made.", name)
			return
		}
		verified := cmp.Or(r.Receipt, &payload.Receipt{})
		did := cmp.Or(when(r.From.Backup != nil, "Read"), "Verified")
		p.marked(green, "Completed:", "%s. %s %s in %s.",
			cmp.Or(whereNow(r.Namespace, r.Location), r.Namespace+" was made on "+place(r.Destination)), did, count(verified.Objects, "object"), count(verified.Shards, "shard"))
	})
}

func (s *session) cancelRestore(ctx context.Context, name string, detached bool) error {
	r, err := s.client.CancelRestore(ctx, name)
	if err != nil {
		return err
	}
	if detached && !restoreEnded(r) {
		return detach(s, r, followed[work]{name: name})
	}
	return s.followRestore(ctx, name, snapshot.Cancelled)
}

func (s *session) restores(ctx context.Context, namespace string) (payload.RestorePage, error) {
	page, err := gather(func(cursor string) (*payload.RestorePage, error) {
		return s.client.ListRestores(ctx, cursor, pageSize, namespace)
	}, func(all, page *payload.RestorePage) string {
		all.Restores, all.UnreachableClusters = concat(all.Restores, page.Restores), union(all.UnreachableClusters, page.UnreachableClusters)
		return page.NextCursor
	})
	return page, explainRefusal("restore", err)
}
