package cli

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/placement"
)

// recent is how much finished work of each kind the overview shows.
const recent = 5

func (s *session) statusCommand() *cobra.Command {
	var watch bool
	var cluster string
	command := &cobra.Command{
		Use: "status [NAME]", Short: "Show what is under way, or one piece of work",
		Long: "With no NAME, shows all that is under way and the last that finished.\n" +
			"NAME is a migration, a list of them, a drain, a rebalance or a restore, or a namespace for its latest move or deletion.",
		Example: "  drover status\n  drover status acme\n  drover status acme --watch",
		Args:    optional("NAME"), ValidArgsFunction: s.offerFirst(s.runningMigrations, s.runningOperations, s.namespaceNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			switch {
			case len(args) > 0:
				return s.status(ctx, args[0], cluster, watch)
			case watch:
				return usagef("--watch needs a NAME")
			case cluster != "":
				return usagef("--cluster needs a NAME")
			}
			return s.overview(ctx)
		}),
	}
	addWatchFlag(command, &watch)
	s.addClusterFlag(command, &cluster, whichNamespace)
	return command
}

func addWatchFlag(command *cobra.Command, watch *bool) {
	command.Flags().BoolVarP(watch, "watch", "w", false, "follow it to the end, and exit as the command that started it would")
}

func (s *session) status(ctx context.Context, name, cluster string, watch bool) error {
	found, err := s.find(ctx, name, cluster)
	if quiet, ok := errors.AsType[quietError](err); ok {
		return present(s, quiet.namespace, func(p printer, n payload.Namespace) {
			p.line("%s is on %s, and is not being moved or deleted.", n.Name, homeOfNamespace(n))
		})
	}
	switch {
	case err != nil:
		return err
	case found.list != nil:
		return s.listStatus(ctx, found.list, watch)
	case found.migration != nil && watch:
		return s.followMigration(ctx, found.migration, found.migration.Destination, endedOrHeld, migration.Completed)
	case found.migration != nil:
		return present(s, found.migration, printMigration)
	case found.operation != nil && watch:
		return s.followOperation(ctx, found.operation, placement.Completed)
	case found.operation != nil:
		return present(s, found.operation, printOperation)
	case found.restore != nil && watch:
		return s.followRestore(ctx, found.restore.Name, snapshot.Completed)
	case found.restore != nil:
		return present(s, found.restore, printRestore)
	case watch:
		return s.followDeletion(ctx, name, found.deletion.Cluster)
	default:
		return present(s, found.deletion, printDeletion)
	}
}

func (s *session) overview(ctx context.Context) error {
	all, err := s.client.GetOverview(ctx)
	if clients.StatusOf(err) == http.StatusNotFound {
		all, err = s.overviewFromLists(ctx)
	}
	if err != nil {
		return err
	}
	s.warnUnreachable(all.UnreachableClusters)
	return present(s, all, printOverview)
}

// overviewFromLists is for a node of the first release, which has no such route.
func (s *session) overviewFromLists(ctx context.Context) (*payload.Overview, error) {
	deletions, err := s.deletions(ctx)
	if err != nil {
		return nil, err
	}
	// A node that only deletes refuses the other two lists.
	migrations, err := s.migrations(ctx, "")
	if err != nil && clients.StatusOf(err) != http.StatusUnprocessableEntity {
		return nil, err
	}
	operations, err := s.operations(ctx)
	if err != nil && clients.StatusOf(err) != http.StatusUnprocessableEntity {
		return nil, err
	}
	// A move's finished purge is not news: the move is shown.
	deleted := slices.DeleteFunc(deletions.Deletions, func(d payload.Deletion) bool {
		return d.Step == string(deletion.Done) && d.Reason != string(deletion.Deleted)
	})
	slices.SortStableFunc(deleted, func(a, b payload.Deletion) int { return finishedAt(b).Compare(finishedAt(a)) })
	return &payload.Overview{
		Migrations:          current(migrations.Migrations, func(m payload.Migration) bool { return m.EndedAt != nil }),
		Operations:          current(operations.Operations, func(o payload.Operation) bool { return o.EndedAt != nil }),
		Deletions:           current(deleted, func(d payload.Deletion) bool { return d.Step == string(deletion.Done) }),
		UnreachableClusters: union(union(deletions.UnreachableClusters, migrations.UnreachableClusters), operations.UnreachableClusters),
	}, nil
}

func finishedAt(d payload.Deletion) time.Time {
	if d.Receipt == nil {
		return time.Time{}
	}
	return time.Time(d.Receipt.FinishedAt)
}

// current returns all that runs, and then the first few that have finished.
func current[T any](newestFirst []T, finished func(T) bool) []T {
	running, over := []T{}, []T{}
	for _, item := range newestFirst {
		if !finished(item) {
			running = append(running, item)
		} else if len(over) < recent {
			over = append(over, item)
		}
	}
	return append(running, over...)
}

func printOverview(p printer, all *payload.Overview) {
	sections := 0
	section := func(rows int, show func()) {
		if rows == 0 {
			return
		}
		if sections++; sections > 1 {
			p.line("")
		}
		show()
	}
	section(len(all.Operations), func() { printOperations(p, all.Operations) })
	section(len(all.Migrations), func() { printMigrations(p, all.Migrations) })
	section(len(all.Deletions), func() { printDeletions(p, all.Deletions) })
	section(len(all.Snapshots), func() { printSnapshots(p, all.Snapshots) })
	section(len(all.Restores), func() { printRestores(p, all.Restores) })
	if sections == 0 {
		p.line("Nothing is being moved or deleted.")
	}
}

func (s *session) warnUnreachable(names []string) {
	if len(names) > 0 {
		s.errs.line("Warning: this is incomplete, because %s did not answer. See: drover doctor", strings.Join(names, ", "))
	}
}
