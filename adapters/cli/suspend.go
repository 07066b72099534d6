package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
)

type changeState func(c *clients.Client, ctx context.Context, namespace, cluster string) error

func (s *session) suspendCommand() *cobra.Command {
	return s.stateCommand(&cobra.Command{
		Use: "suspend NAMESPACE", Short: "Refuse a namespace's requests, and keep its data",
		Long:    "Its keys stop working until `drover resume`. It can still be moved, snapshotted and deleted.",
		Example: "  drover suspend acme",
	}, (*clients.Client).SuspendNamespace)
}

func (s *session) resumeCommand() *cobra.Command {
	return s.stateCommand(&cobra.Command{
		Use: "resume NAMESPACE", Short: "Let a suspended namespace serve again",
		Example: "  drover resume acme",
	}, (*clients.Client).ResumeNamespace)
}

func (s *session) stateCommand(command *cobra.Command, change changeState) *cobra.Command {
	var cluster string
	command.Args, command.ValidArgsFunction = needs("NAMESPACE"), s.offerFirst(s.namespaceNames)
	command.RunE = s.connected(func(ctx context.Context, args []string) error {
		n, err := s.findNamespace(ctx, args[0], cluster)
		if err != nil {
			return err
		}
		if err := change(s.client.Client, ctx, n.Name, n.Cluster); err != nil {
			return err
		}
		if n, err = s.findNamespace(ctx, n.Name, n.Cluster); err != nil {
			return classify(ctx, err).and("The change was accepted. See: drover describe " + args[0])
		}
		return present(s, n, func(p printer, n payload.Namespace) {
			p.line("%s is %s%s.", n.Name, n.State, when(n.Cluster != "", " on "+n.Cluster))
		})
	})
	s.addClusterFlag(command, &cluster, whichNamespace)
	return command
}

// findNamespace returns the one that a request with its cluster is sure to reach.
func (s *session) findNamespace(ctx context.Context, name, cluster string) (payload.Namespace, error) {
	page, err := s.namespaces(ctx, name)
	if err != nil {
		return payload.Namespace{}, err
	}
	meant := func(other string) bool { return cmp.Or(cluster, other) == other }
	found := slices.DeleteFunc(slices.Clone(page.Namespaces), func(n payload.Namespace) bool { return n.Name != name || !meant(n.Cluster) })
	silent := slices.DeleteFunc(slices.Clone(page.UnreachableClusters), func(other string) bool { return !meant(other) })
	switch {
	case len(found) > 1:
		err = exitf(exitRefused, "clusters %s and %s each have a namespace %s: name the cluster with --cluster", found[0].Cluster, found[1].Cluster, name)
	case len(silent) > 0:
		err = exitf(exitUnreachable, "%s did not answer, and may have a namespace %s%s", strings.Join(silent, ", "), name, when(cluster == "", ": name the cluster with --cluster"))
	case len(found) == 0:
		err = exitf(exitRefused, "there is no namespace %s%s", name, when(cluster != "", " in cluster "+cluster))
	case len(page.Namespaces) > 1 || len(page.UnreachableClusters) > 0:
		// A node of the first release would pass over the cluster, and change its own twin. It lacks this route.
		_, err = s.client.DescribeNamespace(ctx, name, cluster)
		err = explainRefusal("request", err)
	}
	if err != nil {
		return payload.Namespace{}, err
	}
	return found[0], nil
}
