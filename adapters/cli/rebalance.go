package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
)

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
