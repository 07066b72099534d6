package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/release"
)

// versionLimit is how long the servers have to say theirs.
const versionLimit = 5 * time.Second

// versions is the JSON result of the version command.
type versions struct {
	Version         string        `json:"version"`
	WeaviateVersion string        `json:"weaviate_version"`
	Nodes           []nodeVersion `json:"nodes"`
}

type nodeVersion struct {
	Cluster         string `json:"cluster"`
	Node            string `json:"node"`
	Version         string `json:"version"`
	WeaviateVersion string `json:"weaviate_version"`
}

func (s *session) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the versions of Drover and of its Weaviate",
		Long:    "Prints this program's version and the Weaviate release that it is built for.\nWith --url or WEAVIATE_URL, it adds each node's.",
		Example: "  drover version",
		Args:    needs(),
		RunE: s.connected(func(ctx context.Context, _ []string) error {
			all := versions{Version: release.Version(), WeaviateVersion: release.HostVersion, Nodes: []nodeVersion{}}
			if s.address() != "" {
				all.Nodes = append(all.Nodes, s.nodeVersions(ctx)...)
			}
			return present(s, all, func(p printer, all versions) {
				p.line("drover %s, for Weaviate %s", all.Version, all.WeaviateVersion)
				for _, n := range all.Nodes {
					p.line("node %s%s: Drover %s, Weaviate %s", when(n.Cluster != "", n.Cluster+"/"), n.Node, n.Version, n.WeaviateVersion)
				}
			})
		}),
	}
}

func (s *session) nodeVersions(ctx context.Context) (nodes []nodeVersion) {
	ctx, cancel := context.WithTimeout(ctx, versionLimit)
	defer cancel()
	page, err := s.clusters(ctx)
	if err != nil {
		s.errs.line("Warning: the nodes' versions are not known: %v", err)
	}
	for _, c := range page.Clusters {
		for _, n := range c.Nodes {
			if n.Reachable {
				nodes = append(nodes, nodeVersion{Cluster: c.Name, Node: n.Name, Version: n.Version, WeaviateVersion: n.WeaviateVersion})
			}
		}
	}
	return nodes
}
