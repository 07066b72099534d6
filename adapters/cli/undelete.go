package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/catalog"
)

func (s *session) undeleteCommand() *cobra.Command {
	var cluster string
	command := &cobra.Command{
		Use: "undelete NAMESPACE", Short: "Take a deletion back during its grace period",
		Long:    "The namespace is again as it was, with the same keys.\nOne that was suspended stays suspended.",
		Example: "  drover undelete acme",
		Args:    needs("NAMESPACE"), ValidArgsFunction: s.offerFirst(s.namespaceNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			undeleted, err := s.client.UndoDeletion(ctx, args[0], payload.UndeleteRequest{Cluster: cluster})
			if err != nil {
				return explainRefusal("request", err)
			}
			return present(s, undeleted, func(p printer, u *payload.Undeleted) {
				how := "serves with the same keys"
				if u.State == string(catalog.Suspended) {
					how = "is suspended, as it was"
				}
				p.line("%s is back%s, and %s.", u.Namespace, when(u.Cluster != "", " on "+u.Cluster), how)
			})
		}),
	}
	s.addClusterFlag(command, &cluster, whichNamespace)
	return command
}
