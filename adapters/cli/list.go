package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
)

func (s *session) listCommand() *cobra.Command {
	var namespace, store string
	var view namespaceView
	kinds := []string{"migrations", "namespaces", "clusters", "deletions", "operations", "snapshots", "restores"}
	command := &cobra.Command{
		Use: "list [KIND]", Short: "List migrations, namespaces, clusters, deletions, operations, snapshots or restores",
		Long:    "KIND is migrations (the default), namespaces, clusters (with their nodes), deletions,\noperations (drains and rebalances), snapshots, or restores (with clones).",
		Example: "  drover list\n  drover list namespaces --cluster east --sort size\n  drover list snapshots --namespace acme\n  drover list clusters --output json",
		Args:    optional("KIND"), ValidArgs: kinds,
		RunE: s.connected(func(ctx context.Context, args []string) error {
			kind := kinds[0]
			if len(args) > 0 {
				kind = strings.TrimSuffix(args[0], "s") + "s"
			}
			if namespace != "" && !slices.Contains([]string{"migrations", "namespaces", "snapshots", "restores"}, kind) {
				return usagef("--namespace goes with migrations, namespaces, snapshots and restores only")
			}
			if store != "" && kind != "snapshots" {
				return usagef("--store goes with snapshots only")
			}
			if view != (namespaceView{}) && kind != "namespaces" {
				return usagef("--cluster, --node, --min-size, --min-load, --idle-for and --sort go with namespaces only")
			}
			switch kind {
			case "snapshots":
				page, err := s.snapshots(ctx, namespace, store)
				return listed(s, page, page.UnreachableClusters, err, func(p printer) { printSnapshots(p, page.Snapshots) })
			case "restores":
				page, err := s.restores(ctx, namespace)
				return listed(s, page, page.UnreachableClusters, err, func(p printer) { printRestores(p, page.Restores) })
			case "migrations":
				page, err := s.migrations(ctx, namespace)
				return listed(s, page, page.UnreachableClusters, err, func(p printer) { printMigrations(p, page.Migrations) })
			case "namespaces":
				return s.listNamespaces(ctx, namespace, view)
			case "clusters", "nodes":
				page, err := s.clusters(ctx)
				return listed(s, page, page.UnreachableClusters, err, func(p printer) { printClusters(p, page.Clusters) })
			case "deletions":
				page, err := s.deletions(ctx)
				return listed(s, page, page.UnreachableClusters, err, func(p printer) { printDeletions(p, page.Deletions) })
			case "operations":
				page, err := s.operations(ctx)
				return listed(s, page, page.UnreachableClusters, err, func(p printer) { printOperations(p, page.Operations) })
			}
			return usagef("cannot list %.40q: use %s", args[0], strings.Join(kinds, ", "))
		}),
	}
	command.Flags().StringVar(&namespace, "namespace", "", "keep only this namespace's")
	command.Flags().StringVar(&store, "store", "", "keep only this store's snapshots")
	s.addNamespaceView(command, &view)
	completeFlag(command, "namespace", s.offer(s.namespaceNames))
	return command
}

func listed[P any](s *session, page P, unreachable []string, err error, table func(printer)) error {
	if err != nil {
		return err
	}
	s.warnUnreachable(unreachable)
	return present(s, page, func(p printer, _ P) { table(p) })
}

func printClusters(p printer, clusters []payload.Cluster) {
	rows := [][]string{{"CLUSTER", "NODE", "STATE", "NAMESPACES", "STORED", "FREE DISK", "FREE MEMORY", "VERSION"}}
	for _, c := range clusters {
		if !c.Reachable {
			rows = append(rows, []string{c.Name, "", "unreachable", "", "", "", "", ""})
		}
		for _, n := range c.Nodes {
			state := "up"
			if !n.Reachable {
				state = "unreachable"
			}
			state += when(n.Name == c.Leader, ",leader") + when(n.Drained, ",drained")
			known := func(bytes int64) string { return when(n.Reachable, size(bytes)) }
			rows = append(rows, []string{c.Name, n.Name, state, number(n.Namespaces), known(n.Bytes), known(n.FreeDiskBytes), known(n.FreeMemoryBytes), n.Version})
		}
	}
	p.table(rows...)
}
