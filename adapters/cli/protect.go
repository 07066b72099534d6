package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
)

func (s *session) protectCommand() *cobra.Command {
	return s.withProtection(true, "%s is protected from deletion.", &cobra.Command{
		Use: "protect NAMESPACE", Short: "Refuse every request to delete a namespace",
		Long:    "The namespace can still be moved, and its protection moves with it.\nIts own users can still delete its collections and objects.",
		Example: "  drover protect acme",
	})
}

func (s *session) unprotectCommand() *cobra.Command {
	return s.withProtection(false, "%s is no longer protected from deletion.", &cobra.Command{
		Use: "unprotect NAMESPACE", Short: "Let a protected namespace be deleted again",
		Example: "  drover unprotect acme",
	})
}

func (s *session) withProtection(protected bool, done string, command *cobra.Command) *cobra.Command {
	var cluster string
	command.Args, command.ValidArgsFunction = needs("NAMESPACE"), s.offerFirst(s.namespaceNames)
	command.RunE = s.connected(func(ctx context.Context, args []string) error {
		policy, err := s.client.ChangeRestrictions(ctx, args[0], clients.Restrictions{Cluster: cluster, Protected: &protected})
		if err != nil {
			return explainRefusal("request", err)
		}
		return present(s, policy, func(p printer, _ *payload.Policy) { p.line(done, args[0]) })
	})
	s.addClusterFlag(command, &cluster, whichNamespace)
	return command
}
