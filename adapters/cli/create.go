package cli

import (
	"context"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/fleet"
)

// createdNamespace has the names that a list gives the same things.
type createdNamespace struct {
	Name string `json:"name"`
	// Cluster is empty if none was named, and the caller may not see which it was.
	Cluster  string `json:"cluster"`
	HomeNode string `json:"home_node"`
}

func (s *session) createCommand() *cobra.Command {
	var cluster, node string
	var twin bool
	command := &cobra.Command{
		Use: "create NAMESPACE", Short: "Create a namespace on a chosen cluster or node",
		Long: "Without --cluster or --node, it goes to the cluster that is asked, or to the\n" +
			"default cluster of a proxy. A name that another cluster has is refused.",
		Example: "  drover create acme --cluster west\n  drover create acme --node west/west-1",
		Args:    needs("NAMESPACE"), ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.RunE = s.connected(func(ctx context.Context, args []string) (err error) {
		if err := fleet.CheckNamespace(args[0]); err != nil {
			return err
		}
		home := payload.Place{Cluster: cluster}
		if command.Flags().Changed("node") {
			if home, err = s.homeOf(ctx, cluster, node); err != nil {
				return err
			}
		}
		if !twin {
			if err := s.checkNameIsFree(ctx, args[0]); err != nil {
				return err
			}
		}
		return s.create(ctx, args[0], home)
	})
	s.addClusterFlag(command, &cluster, "the cluster to create it on")
	command.Flags().StringVar(&node, "node", "", "its home, as NODE or CLUSTER/NODE (default: Weaviate chooses)")
	command.Flags().BoolVar(&twin, "twin", false, "create it even if another cluster has the name, or may have")
	completeFlag(command, "node", s.offer(s.nodeNames))
	return command
}

// homeOf finds the cluster of a node that is named without one.
func (s *session) homeOf(ctx context.Context, cluster, node string) (payload.Place, error) {
	if node == "" {
		return payload.Place{}, usagef("--node is empty: name one, or leave the flag out")
	}
	home, err := drainSubject(cluster, []string{node})
	if err != nil || home.Cluster != "" {
		return home, err
	}
	known, err := s.topology(ctx)
	if err != nil || len(known) == 0 {
		return home, err
	}
	var choices []string
	for _, c := range known {
		if hasNode(c, home.Node) {
			home.Cluster, choices = c.Name, append(choices, c.Name+"/"+home.Node)
		}
	}
	switch len(choices) {
	case 0:
		return home, exitf(exitRefused, "there is no node %.140q: the nodes are %s", node, strings.Join(known.nodes(), ", "))
	case 1:
		return home, nil
	}
	return home, ambiguous(home.Node, choices)
}

// checkNameIsFree keeps a customer's name from being given out twice by accident.
func (s *session) checkNameIsFree(ctx context.Context, name string) error {
	page, err := s.namespaces(ctx, name)
	switch {
	case clients.StatusOf(err) == http.StatusForbidden:
		return nil // The create itself is refused, unless its permission is enough.
	case err != nil:
		return err
	case len(page.Namespaces) > 0:
		return exitf(exitRefused, "cluster %s already has a namespace %s, so nothing was created", page.Namespaces[0].Cluster, name).
			and("Choose another name. For an unrelated one on another cluster, add --twin.")
	case len(page.UnreachableClusters) > 0:
		return exitf(exitUnreachable, "%s did not answer, and may have a namespace %s, so nothing was created", strings.Join(page.UnreachableClusters, " and "), name).
			and("To create it all the same, add --twin and --cluster.")
	}
	return nil
}

func (s *session) create(ctx context.Context, name string, home payload.Place) (err error) {
	if home.Cluster != "" {
		heeded, err := s.client.HeedsCluster(ctx, name)
		if err != nil {
			return err
		}
		if !heeded {
			return olderNode("which creates a namespace only on its own cluster, so nothing was created")
		}
	}
	created := createdNamespace{Name: name, Cluster: home.Cluster}
	if created.HomeNode, err = s.client.CreateNamespace(ctx, name, home.Cluster, home.Node); err != nil {
		return err
	}
	if created.Cluster == "" {
		if page, _ := s.namespaces(ctx, name); len(page.Namespaces) == 1 { // It has been created, whatever this look finds.
			created.Cluster = page.Namespaces[0].Cluster
		}
	}
	return present(s, created, func(p printer, c createdNamespace) {
		p.line("Created %s on %s.", c.Name, place(payload.Place{Cluster: c.Cluster, Node: c.HomeNode}))
	})
}
