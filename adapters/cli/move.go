package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
)

type moveFlags struct {
	to, name, file, cluster string
	dryRun, hold, detach    bool
	rate                    byteRate
	keepOrigin              optionalDuration
	at                      timeFlag
}

func (f *moveFlags) request(namespace string, destination payload.Place) payload.MigrationRequest {
	return payload.MigrationRequest{
		Namespace: namespace, OriginCluster: f.cluster, Destination: destination, Name: f.name, DryRun: f.dryRun, Hold: f.hold,
		MaxBytesPerSecond: int64(f.rate), KeepOrigin: string(f.keepOrigin), CutoverAt: f.at.String(),
	}
}

func (s *session) moveCommand() *cobra.Command {
	var f moveFlags
	command := &cobra.Command{
		Use:   "move NAMESPACE --to PLACE",
		Short: "Move a live namespace to another cluster or node",
		Long: "Copies a namespace while it serves, verifies the copy, holds requests for a moment and switches.\n" +
			"PLACE is CLUSTER, CLUSTER/NODE, or a NODE of the namespace's own cluster.",
		Example: `  drover move acme --to west --dry-run
  drover move acme --to west/w2
  drover move acme --to west --hold --max-bytes-per-second 50MB
  drover move acme --to west --at 02:00 --detach
  drover move --from-file moves.csv --name tonight`,
		Args: optional("NAMESPACE"), ValidArgsFunction: s.offerFirst(s.namespaceNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			switch {
			case f.file != "" && len(args) > 0:
				return usagef("give a NAMESPACE or --from-file, not both")
			case f.file != "":
				return s.moveFromFile(ctx, &f)
			case len(args) == 0 || f.to == "":
				return usagef("move needs a NAMESPACE and --to, such as: drover move acme --to west")
			}
			return s.move(ctx, args[0], &f)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&f.to, "to", "", "the `place` to move to; with --from-file, for rows that name none")
	s.addClusterFlag(command, &f.cluster, whichNamespace)
	flags.StringVar(&f.name, "name", "", "the migration's name, which makes the command safe to repeat; with --from-file, the list's")
	flags.StringVar(&f.file, "from-file", "", "a CSV `file` of namespaces and destinations, or - for standard input")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the plan and its blockers, and change nothing")
	flags.BoolVar(&f.hold, "hold", false, "copy and keep up, but wait for 'drover cutover'")
	flags.Var(&f.at, "at", "copy now, and cut over at this `time`, such as 02:00, '2027-01-16 02:00 UTC' or 'in 2h'")
	flags.Var(&f.keepOrigin, "keep-origin", "keep the origin's copy as a local snapshot for this long, such as 24h (default DROVER_KEEP_ORIGIN)")
	addRateFlag(command, &f.rate)
	addDetachFlag(command, &f.detach)
	completeFlag(command, "to", s.offer(s.clusterNames, s.nodeNames))
	return command
}

const whichNamespace = "which cluster's namespace, if several have one of this name"

func (s *session) addClusterFlag(command *cobra.Command, cluster *string, usage string) {
	command.Flags().StringVar(cluster, "cluster", "", usage)
	completeFlag(command, "cluster", s.offer(s.clusterNames))
}

func addRateFlag(command *cobra.Command, rate *byteRate) {
	command.Flags().Var(rate, "max-bytes-per-second", "limit each copy, such as 50MB or 1GiB; 0 is no limit")
}

func addDetachFlag(command *cobra.Command, detach *bool) {
	command.Flags().BoolVar(detach, "detach", false, "return once the request is durable, without following it")
}

func (s *session) move(ctx context.Context, namespace string, f *moveFlags) error {
	known, err := s.topology(ctx)
	if err != nil {
		return err
	}
	destination, err := known.destination(f.to)
	if err != nil {
		return err
	}
	if f.at.relative {
		f.at.keepTimeOf(s.alreadyAsked(ctx, f.request(namespace, destination)))
	}
	plan, m, err := s.client.CreateMigration(ctx, f.request(namespace, destination))
	if err != nil {
		return err
	}
	if plan != nil {
		known.addWarnings(plan)
		s.announceTime(f)
		if err := present(s, plan, printPlan); err != nil || len(plan.Blockers) == 0 {
			return err
		}
		return blocked("move", plan.Blockers)
	}
	s.announce(m)
	if m.Hold && !ended(m) {
		s.announceTime(f)
	}
	if !ended(m) && m.Progress.ShardsTotal > 0 {
		printWarnings(s.notes(), "", known.versionWarnings(m.Origin, m.Destination))
	}
	if f.detach && !ended(m) {
		return detach(s, m, s.followedMigration(m.Name, endedOrHeld))
	}
	return s.followMigration(ctx, m, destination, endedOrHeld, migration.Completed)
}

// announce says nothing of a migration that a repeated request has found ended.
func (s *session) announce(m *payload.Migration) {
	if !ended(m) {
		s.notes().line("Moving %s from %s to %s as migration %s.", m.Namespace, place(m.Origin), place(m.Destination), m.Name)
	}
}

// announceTime shows how --at was understood.
func (s *session) announceTime(f *moveFlags) {
	if f.at.time.IsZero() {
		return
	}
	s.notes().line("The cutover is set for %s, in %s.", f.at.spelled(), duration(max(time.Until(f.at.time), 0).Round(time.Second)))
	if !f.dryRun && !f.detach {
		s.notes().line("The servers keep that time, so this command need not run until then.")
	}
}

// detach presents work that has been started and is not followed.
func detach[T, S any](s *session, started T, work followed[S]) error {
	return present(s, started, func(p printer, _ T) {
		for _, hint := range work.hints() {
			p.line("%s", hint)
		}
	})
}
