package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
)

func (s *session) removeNodeCommand() *cobra.Command {
	var request payload.NodeRemovalRequest
	var yes bool
	command := &cobra.Command{
		Use: "remove-node NODE", Short: "Remove a drained node from its cluster",
		Long: "Refuses a node that still holds anything, or that the majority needs.\n" +
			"The node stops serving. Then take it out of the list of peers, and stop it.\nNODE may be CLUSTER/NODE.",
		Example: "  drover remove-node east-2 --dry-run\n  drover remove-node east-2\n  drover remove-node east/east-2 --down",
		Args:    needs("NODE"), ValidArgsFunction: s.offerFirst(s.nodeNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			node, err := drainSubject(request.Cluster, args)
			if err != nil {
				return err
			}
			request.Cluster, request.Node = node.Cluster, node.Node
			return s.removeNode(ctx, request, yes)
		}),
	}
	s.addClusterFlag(command, &request.Cluster, "the cluster that has NODE")
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "say what stands in the way, and change nothing")
	command.Flags().BoolVar(&request.Down, "down", false, "the node is stopped for good: give up what only its disk has")
	addYesFlag(command, &yes)
	return command
}

// removeNode looks first, so that the question is about a removal that can be made.
func (s *session) removeNode(ctx context.Context, request payload.NodeRemovalRequest, yes bool) error {
	look := request
	look.DryRun = true
	removal, err := s.client.RemoveNode(ctx, look)
	if err != nil {
		return explainRefusal("removal", err)
	}
	if len(removal.Blockers) > 0 {
		return blocked("removal", removal.Blockers)
	}
	for _, warning := range removal.Warnings {
		s.errs.line("Warning: %s.", warning)
	}
	if !request.DryRun && !removal.Removed {
		if err := s.confirm(ctx, yes, fmt.Sprintf("Remove %s from cluster %s?", removal.Node, removal.Cluster)); err != nil {
			return err
		}
		request.Cluster = removal.Cluster
		if removal, err = s.client.RemoveNode(ctx, request); err != nil {
			return explainRefusal("removal", err)
		}
	}
	return present(s, removal, printRemoval)
}

func printRemoval(p printer, r *payload.NodeRemoval) {
	node, members := place(payload.Place{Cluster: r.Cluster, Node: r.Node}), strings.Join(r.Members, ", ")
	if !r.Removed {
		p.line("%s can be removed, which would leave %s. Nothing was changed.", node, members)
		return
	}
	p.line("%s is no longer a member of %s.", node, r.Cluster)
	p.line("Its members are %s.", members)
	p.line("Take the node out of the list of peers, and stop it for good.")
}
