package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
)

// operationFlags are those that a drain and a rebalance share.
type operationFlags struct {
	cluster, name  string
	concurrency    int64
	rate           byteRate
	dryRun, detach bool
}

func (s *session) addOperationFlags(command *cobra.Command, f *operationFlags, cluster string) {
	flags := command.Flags()
	flags.StringVar(&f.cluster, "cluster", "", cluster)
	flags.StringVar(&f.name, "name", "", "the operation's name, which makes the command safe to repeat")
	flags.Int64Var(&f.concurrency, "concurrency", 2, "moves at once, 1 to 16")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the plan, and change nothing")
	addRateFlag(command, &f.rate)
	addDetachFlag(command, &f.detach)
	completeFlag(command, "cluster", s.offer(s.clusterNames))
	command.PreRunE = func(*cobra.Command, []string) error {
		if f.concurrency < 1 {
			return usagef("--concurrency is %d: use 1 to 16", f.concurrency)
		}
		return nil
	}
}

func (s *session) drainCommand() *cobra.Command {
	var f operationFlags
	var to string
	var undo bool
	command := &cobra.Command{
		Use: "drain [NODE]", Short: "Move every namespace off a node or a cluster",
		Long: "Moves every namespace off a node, or with --cluster and --to off a whole cluster.\n" +
			"New namespaces are kept off it from then on, until --undo. NODE may be CLUSTER/NODE.",
		Example: `  drover drain east-2 --dry-run
  drover drain east-2
  drover drain --cluster east --to west
  drover drain --undo east-2`,
		Args: optional("NODE"), ValidArgsFunction: s.offerFirst(s.nodeNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			subject, err := drainSubject(f.cluster, args)
			if err != nil {
				return err
			}
			if undo {
				return s.undoDrain(ctx, subject)
			}
			request := payload.DrainRequest{Cluster: subject.Cluster, Node: subject.Node, Name: f.name, DryRun: f.dryRun, Concurrency: f.concurrency, MaxBytesPerSecond: int64(f.rate)}
			if to != "" {
				if request.Destination, err = s.destination(ctx, to); err != nil {
					return err
				}
			}
			plan, o, err := s.client.CreateDrain(ctx, request)
			if err != nil {
				return err
			}
			return s.startedOperation(ctx, plan, o, f.detach)
		}),
	}
	s.addOperationFlags(command, &f, "the cluster to drain, or the one that has NODE")
	command.Flags().StringVar(&to, "to", "", "the `place` to move to (default: the other nodes of the cluster)")
	command.Flags().BoolVar(&undo, "undo", false, "stop the drain, and let the node or cluster take namespaces again")
	for _, flag := range []string{"to", "dry-run", "name"} {
		command.MarkFlagsMutuallyExclusive("undo", flag)
	}
	completeFlag(command, "to", s.offer(s.clusterNames, s.nodeNames))
	return command
}

func drainSubject(cluster string, args []string) (payload.Place, error) {
	if len(args) == 0 {
		if cluster == "" {
			return payload.Place{}, usagef("drain needs a NODE, or --cluster")
		}
		return payload.Place{Cluster: cluster}, nil
	}
	named, node, both := strings.Cut(args[0], "/")
	switch {
	case !both:
		return payload.Place{Cluster: cluster, Node: args[0]}, nil
	case named == "" || node == "":
		return payload.Place{}, usagef("%.140q is no node: write NODE or CLUSTER/NODE", args[0])
	case cluster != "" && cluster != named:
		return payload.Place{}, usagef("%.140q is not in --cluster %.140q", args[0], cluster)
	}
	return payload.Place{Cluster: named, Node: node}, nil
}

func (s *session) undoDrain(ctx context.Context, subject payload.Place) error {
	reopened, err := s.client.UndoDrain(ctx, subject)
	if err != nil {
		return err
	}
	return present(s, reopened, func(p printer, reopened *payload.Place) {
		p.line("%s takes namespaces again. What has moved away stays where it is.", place(*reopened))
	})
}

func (s *session) rebalanceCommand() *cobra.Command {
	var f operationFlags
	var tolerance float64
	command := &cobra.Command{
		Use: "rebalance", Short: "Even out bytes across the nodes of a cluster",
		Long:    "Moves few namespaces from full nodes to empty ones. It does nothing while the fullest node\nis within the tolerance of the mean. Drained nodes take no part.",
		Example: "  drover rebalance --dry-run\n  drover rebalance --cluster east --tolerance 20",
		Args:    needs(),
		RunE: s.connected(func(ctx context.Context, _ []string) error {
			if !(tolerance >= 1 && tolerance <= 100) {
				return usagef("--tolerance is %g: use a percentage from 1 to 100", tolerance)
			}
			plan, o, err := s.client.CreateRebalance(ctx, payload.RebalanceRequest{
				Cluster: f.cluster, TolerancePercent: tolerance, Name: f.name, DryRun: f.dryRun, Concurrency: f.concurrency, MaxBytesPerSecond: int64(f.rate),
			})
			if err != nil {
				return err
			}
			return s.startedOperation(ctx, plan, o, f.detach)
		}),
	}
	s.addOperationFlags(command, &f, "the cluster to rebalance (default: the one that answers)")
	command.Flags().Float64Var(&tolerance, "tolerance", 10, "by what `percent` the fullest node may exceed the mean")
	return command
}
