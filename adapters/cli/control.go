package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
)

const migrationArgument = "MIGRATION is a migration's name, or the namespace that it moves."

func ended(m *payload.Migration) bool { return phaseOf(m).Ended() }

// onMigration gives a command's work the migration that its first argument names.
func (s *session) onMigration(act func(ctx context.Context, m *payload.Migration, args []string) error) func(*cobra.Command, []string) error {
	return s.connected(func(ctx context.Context, args []string) error {
		found, err := s.find(ctx, args[0], "")
		if err != nil {
			return err
		}
		m, err := found.onlyMigration(args[0])
		if err != nil {
			return err
		}
		return act(ctx, m, args[1:])
	})
}

func (s *session) cutoverCommand() *cobra.Command {
	var detached bool
	command := &cobra.Command{
		Use: "cutover MIGRATION", Short: "Let a held migration switch over",
		Long: "Lets a migration that was started with --hold or --at go on now, and follows it to the end.\n" +
			"MIGRATION is a migration's name, the namespace that it moves, or the --name of a list.",
		Example: "  drover cutover acme\n  drover cutover tonight",
		Args:    needs("MIGRATION"), ValidArgsFunction: s.offerFirst(s.runningMigrations),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			found, err := s.find(ctx, args[0], "")
			if err != nil {
				return err
			}
			if found.list != nil {
				return s.cutOverList(ctx, found.list, detached)
			}
			m, err := found.onlyMigration(args[0])
			if err != nil {
				return err
			}
			if m, err = s.client.CutOverMigration(ctx, m.Name); err != nil {
				return err
			}
			if detached && !ended(m) {
				return detach(s, m, s.followedMigration(m.Name, ended))
			}
			return s.followMigration(ctx, m, m.Destination, ended, migration.Completed)
		}),
	}
	addDetachFlag(command, &detached)
	return command
}

func (s *session) cancelCommand() *cobra.Command {
	var detached bool
	command := &cobra.Command{
		Use: "cancel NAME", Short: "Undo a migration or a restore, or stop a drain or a rebalance",
		Long: "Undoes a migration that has not committed, or a restore that has not opened; NAME may be a migration's namespace, or the --name of a list.\n" +
			"A drain or a rebalance stops, and what it has moved stays moved. A drained node takes no namespace until 'drover drain --undo'.",
		Example: "  drover cancel acme\n  drover cancel drain-east-2-k3v9qa",
		Args:    needs("NAME"), ValidArgsFunction: s.offerFirst(s.runningMigrations, s.runningOperations),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			found, err := s.find(ctx, args[0], "")
			switch {
			case err != nil:
				return err
			case found.list != nil:
				return s.cancelList(ctx, found.list, detached)
			case found.operation != nil:
				return s.cancelOperation(ctx, found.operation.Name, detached)
			case found.restore != nil:
				return s.cancelRestore(ctx, found.restore.Name, detached)
			case found.deletion != nil && found.deletion.Location != nil:
				return exitf(exitRefused, "nothing is under way that could be cancelled: %s", whereNow(args[0], found.deletion.Location))
			case found.migration == nil:
				return exitf(exitRefused, "the deletion of %s cannot be cancelled", args[0])
			}
			m, err := s.client.CancelMigration(ctx, found.migration.Name)
			if err != nil {
				return err
			}
			if detached && !ended(m) {
				return detach(s, m, followed[work]{name: m.Name})
			}
			return s.followMigration(ctx, m, m.Destination, ended, migration.Cancelled, migration.Failed)
		}),
	}
	addDetachFlag(command, &detached)
	return command
}

func (s *session) rateCommand() *cobra.Command {
	var rate byteRate
	return &cobra.Command{
		Use: "rate MIGRATION RATE", Short: "Change how fast a migration copies",
		Long:    "RATE is bytes a second, such as 50MB or 1GiB. 0 lifts the limit.\n" + migrationArgument,
		Example: "  drover rate acme 20MB\n  drover rate acme 0",
		Args: cobra.MatchAll(needs("MIGRATION", "RATE"), func(_ *cobra.Command, args []string) error {
			if err := rate.Set(args[1]); err != nil {
				return fmt.Errorf("RATE is %.40q: %w", args[1], err)
			}
			return nil
		}),
		ValidArgsFunction: s.offerFirst(s.runningMigrations),
		RunE: s.onMigration(func(ctx context.Context, m *payload.Migration, _ []string) error {
			m, err := s.client.LimitMigration(ctx, m.Name, payload.RateRequest{MaxBytesPerSecond: new(int64(rate))})
			if err != nil {
				return err
			}
			return present(s, m, func(p printer, m *payload.Migration) {
				if m.MaxBytesPerSecond == 0 {
					p.line("Migration %s copies with no limit of its own.", m.Name)
				} else {
					p.line("Migration %s copies at most %s/s.", m.Name, size(m.MaxBytesPerSecond))
				}
			})
		}),
	}
}

func (s *session) declareDownCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use: "declare-down MIGRATION NODE", Short: "Let a cutover go on without a stopped origin node",
		Long: "A cutover waits for every node of the origin, because a silent one may still take writes.\n" +
			"Use this only when you know that the node's process is stopped.\n" + migrationArgument,
		Example: "  drover declare-down acme east-2",
		Args:    needs("MIGRATION", "NODE"), ValidArgsFunction: s.offerFirst(s.runningMigrations),
		RunE: s.onMigration(func(ctx context.Context, m *payload.Migration, args []string) error {
			node, err := s.originNode(ctx, m, args[0])
			if err != nil {
				return err
			}
			if err := s.confirm(ctx, yes, fmt.Sprintf("If %s still runs, writes that it takes can be lost. Is it stopped?", node)); err != nil {
				return err
			}
			if m, err = s.client.DeclareNodeDown(ctx, m.Name, payload.DeclareDownRequest{Node: node}); err != nil {
				return err
			}
			s.notes().line("Migration %s no longer waits for %s.", m.Name, node)
			return detach(s, m, s.followedMigration(m.Name, ended))
		}),
	}
	addYesFlag(command, &yes)
	return command
}

// originNode takes a node of a migration's origin, with or without its cluster.
func (s *session) originNode(ctx context.Context, m *payload.Migration, name string) (string, error) {
	cluster := m.Origin.Cluster + "/"
	node, err := s.destination(ctx, cluster+strings.TrimPrefix(name, cluster))
	return node.Node, err
}

func (s *session) settleCommand() *cobra.Command {
	var yes bool
	var keep string
	sides := []string{string(migration.OriginSide), string(migration.DestinationSide)}
	command := &cobra.Command{
		Use: "settle MIGRATION --keep SIDE", Short: "End a migration whose other side is gone for good",
		Long:    "Keeps one side of a migration and gives up the other, with any writes that only the other has.\n" + migrationArgument,
		Example: "  drover settle acme --keep origin",
		Args: cobra.MatchAll(needs("MIGRATION"), func(*cobra.Command, []string) error {
			if keep != sides[0] && keep != sides[1] {
				return usagef("settle needs --keep origin or --keep destination")
			}
			return nil
		}),
		ValidArgsFunction: s.offerFirst(s.runningMigrations),
		RunE: s.onMigration(func(ctx context.Context, m *payload.Migration, _ []string) error {
			kept, lost := m.Origin, m.Destination
			if keep == string(migration.DestinationSide) {
				kept, lost = lost, kept
			}
			question := fmt.Sprintf("Keep %s on %s, and give up its copy on %s?", m.Namespace, place(kept), place(lost))
			if movedSince(m) {
				question = fmt.Sprintf("Migration %s has ended, and %s. Settle it all the same?", m.Name, whereNow(m.Namespace, m.Location))
			}
			if err := s.confirm(ctx, yes, question); err != nil {
				return err
			}
			m, err := s.client.SettleMigration(ctx, m.Name, payload.SettleRequest{Keep: keep})
			if err != nil {
				return err
			}
			if movedSince(m) {
				s.notes().line("Migration %s has ended as %s, and %s.", m.Name, m.Phase, whereNow(m.Namespace, m.Location))
			} else {
				s.notes().line("Migration %s keeps %s on %s.", m.Name, m.Namespace, place(kept))
			}
			return detach(s, m, followed[work]{name: m.Name})
		}),
	}
	command.Flags().StringVar(&keep, "keep", "", "the `side` to keep: origin or destination")
	completeFlag(command, "keep", cobra.FixedCompletions(sides, cobra.ShellCompDirectiveNoFileComp))
	addYesFlag(command, &yes)
	return command
}
