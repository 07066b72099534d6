package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
)

func (s *session) allowCommand() *cobra.Command {
	var cluster string
	var all bool
	command := &cobra.Command{
		Use: "allow NAMESPACE [CLUSTER...]", Short: "Show or change the clusters that a namespace may be on",
		Long: "Replaces the list of the clusters to which a namespace may be moved, cloned or restored. With no CLUSTER, shows it.\n" +
			"It moves nothing, and it undoes a running move that the new list does not allow.",
		Example: "  drover allow acme\n  drover allow acme east west\n  drover allow acme --all",
		Args: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) < 2:
				return needs("NAMESPACE")(command, args)
			case all:
				return usagef("give clusters or --all, not both")
			case len(splitNames(args[1:])) == 0:
				return usagef("CLUSTER is empty: name one, or use --all")
			}
			return nil
		},
		ValidArgsFunction: s.offerFirst(s.namespaceNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			return s.allow(ctx, args[0], cluster, append([]string{}, splitNames(args[1:])...), all)
		}),
	}
	s.addClusterFlag(command, &cluster, whichNamespace)
	command.Flags().BoolVar(&all, "all", false, "allow every cluster again")
	return command
}

func (s *session) allow(ctx context.Context, namespace, cluster string, allowed []string, all bool) (err error) {
	var policy *payload.Policy
	if all || len(allowed) > 0 {
		policy, err = s.client.ChangeRestrictions(ctx, namespace, clients.Restrictions{Cluster: cluster, AllowedClusters: &allowed})
	} else {
		policy, err = s.client.GetPolicy(ctx, namespace, cluster)
	}
	if err != nil {
		return explainRefusal("policy", err)
	}
	if len(policy.AllowedClusters) == 0 {
		return present(s, policy, func(p printer, _ *payload.Policy) { p.line("%s may be on any cluster.", namespace) })
	}
	found, _ := s.namespaces(ctx, namespace) // If it fails, there is only no warning.
	for _, n := range found.Namespaces {
		if (cluster == "" || cluster == n.Cluster) && !slices.Contains(policy.AllowedClusters, n.Cluster) {
			s.errs.line("Warning: %s is on %s, which is not allowed. Move it with: drover move %[1]s --to %[3]s", namespace, n.Cluster, policy.AllowedClusters[0])
		}
	}
	return present(s, policy, func(p printer, policy *payload.Policy) {
		p.line("%s may be only on %s.", namespace, strings.Join(policy.AllowedClusters, ", "))
	})
}
