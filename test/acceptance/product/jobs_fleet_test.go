package product_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

func fleetJobs() []job {
	return []job{
		{"lost-disk.md", loseADisk},
		{"add-cluster.md", addACluster},
		{"upgrade.md", upgrade},
		{"add-node.md", addANode},
		{"retire-node.md", retireANode},
		{"retire-cluster.md", retireACluster},
	}
}

func TestThePagesOnNodesAndClusters(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	startSite(t, harness.ClusterSpec{Name: "east", Nodes: 3, Spares: 1}, harness.ClusterSpec{Name: "west", Nodes: 1, Later: true}).do(t, fleetJobs())
}

// leaderLast returns the nodes that the manual calls east-0, east-1 and east-2, and tells the guide.
func (g *guide) leaderLast(t *testing.T) []*harness.Node {
	t.Helper()
	leader, err := g.east.Leader(t.Context())
	require.NoError(t, err)
	nodes := append(slices.DeleteFunc(slices.Clone(g.east.Nodes), func(n *harness.Node) bool { return n == leader }), leader)
	g.words = nil
	for i, node := range nodes {
		g.words = append(g.words, fmt.Sprint("east-", i), node.Name)
	}
	return nodes
}

// members returns each node of the fleet, as cluster/node.
func (s *site) members(t *testing.T) (all []string) {
	t.Helper()
	page := printedAs[payload.ClusterPage](t, s, "drover list clusters")
	require.Empty(t, page.UnreachableClusters)
	for _, cluster := range page.Clusters {
		for _, node := range cluster.Nodes {
			require.True(t, node.Reachable && !node.Drained, "%+v", node)
			all = append(all, cluster.Name+"/"+node.Name)
		}
	}
	return all
}

func loseADisk(s *site, t *testing.T, g *guide) {
	nodes := g.leaderLast(t)
	victim := nodes[1]
	acme, globex := s.add(t, victim, "acme"), s.add(t, victim, "globex")
	s.add(t, nodes[0], "initech")
	s.run(t, "drover snapshot create acme --store main --name acme-friday")

	report := g.follow(t, "See who is affected", steps{"Start east-1 with an empty data folder.": func() {
		require.NoError(t, victim.Kill(t.Context()))
		require.NoError(t, os.RemoveAll(victim.DataDir))
		require.NoError(t, os.Mkdir(victim.DataDir, 0o750))
		require.NoError(t, victim.Start(t.Context()))
		s.run(t, "until { drover doctor || true; } | grep 'has lost'; do sleep 0.5; done")
	}})
	assert.Regexp(t, `(?s)namespace acme has lost.*namespace globex has lost`, report)
	assert.NotContains(t, report, "initech has lost")

	g.follow(t, "Restore a customer", nil)
	s.requireServed(t, acme)
	g.follow(t, "Keep a customer as it is", nil)
	globex.objects = nil
	globex.write(t, victim, 20)
}

func addACluster(s *site, t *testing.T, g *guide) {
	g.words = []string{"west-0:7210", s.west.Nodes[0].PeerAddr}
	g.follow(t, "Let it join", steps{"Start west.": func() {
		own := filepath.Join(s.Dir, "peers-of-west")
		s.run(t, fmt.Sprintf("{ cat %s; echo %s; } > %s", s.PeersFile(), s.west.Nodes[0].PeerEntry(), own))
		s.west.Nodes[0].Env["DROVER_PEERS_FILE"] = own
		require.NoError(t, s.west.Start(t.Context()))
		s.run(t, "ln -sf "+s.PeersFile()+" "+own+".next")
	}})
	require.NoError(t, os.Rename(filepath.Join(s.Dir, "peers-of-west.next"), filepath.Join(s.Dir, "peers-of-west")), "from now on one file serves all")
	assert.Contains(t, s.members(t), "west/west-0")
	g.follow(t, "Give it customers", nil)
	assert.Equal(t, "west/west-0", s.places(t)["acme"])
}

// upgrade starts the same program again. Package upgrade starts from the release, under load.
func upgrade(s *site, t *testing.T, g *guide) {
	ctx := t.Context()
	nodes := g.leaderLast(t)
	s.add(t, nodes[2], "umbrella")
	homes := s.places(t)
	restart := func(node *harness.Node) func() {
		return func() {
			require.NotContains(t, slices.Collect(maps.Values(s.places(t))), "east/"+node.Name)
			require.NoError(t, node.Stop(ctx))
			require.NoError(t, node.Start(ctx))
		}
	}
	g.follow(t, "A node", steps{"Restart east-0 with the new program.": restart(nodes[0])})
	require.Equal(t, homes, s.places(t))

	g.follow(t, "A cluster", steps{"Restart east-0.": restart(nodes[0]), "Restart east-1.": restart(nodes[1]), "Restart east-2.": restart(nodes[2])})
	require.Equal(t, homes, s.places(t))

	g.follow(t, "A cluster into another", steps{"Restart the nodes of east.": func() {
		for name, place := range s.places(t) {
			require.Equal(t, "west/west-0", place, name)
		}
		for _, node := range nodes {
			require.NoError(t, node.Kill(ctx))
		}
		require.NoError(t, s.east.Start(ctx))
	}})
	require.Equal(t, homes, s.places(t))
}

func addANode(s *site, t *testing.T, g *guide) {
	for n := range 5 {
		s.add(t, s.east.Nodes[0], fmt.Sprint("lodger", n))
	}
	g.words = []string{"east-3:7210", s.east.Spare().PeerAddr}
	g.follow(t, "Let it join", steps{"Start east-3.": func() {
		_, err := s.east.AddNode(t.Context())
		require.NoError(t, err)
	}})
	assert.Contains(t, s.members(t), "east/east-3")
	g.follow(t, "Fill it", nil)
	require.Contains(t, slices.Collect(maps.Values(s.places(t))), "east/east-3")
}

func retireANode(s *site, t *testing.T, g *guide) {
	node := s.east.Node("east-3")
	g.words = []string{"east-3:7210", node.PeerAddr}
	g.follow(t, "Empty it", nil)
	printed, err := s.try(t.Context(), "drover remove-node east-3 --yes")
	require.Error(t, err)
	assert.Contains(t, printed, "kept_copies")
	g.follow(t, "Give up its snapshots", nil)
	g.follow(t, "Remove it", steps{"Stop east-3.": func() {
		require.NoError(t, node.Stop(t.Context()))
		s.east.Forget(node)
	}})
	assert.ElementsMatch(t, []string{"east/east-0", "east/east-1", "east/east-2", "west/west-0"}, s.members(t))
}

func retireACluster(s *site, t *testing.T, g *guide) {
	g.follow(t, "Send new customers elsewhere", nil)
	g.follow(t, "Empty it", nil)
	await(t, "a namespace that names no cluster to be created", func() error {
		return s.Proxies[0].Root().Do(t.Context(), http.MethodPost, "/v1/namespaces/newcomer", models.Namespace{}, nil)
	})
	assert.Contains(t, g.follow(t, "Give up its snapshots", nil), "Removed:")
	g.words = []string{"24h", "2s"}
	const wait = "Wait until nobody uses it"
	s.customers["initech"].requireServed(t, s.east.Nodes[0])
	printed, err := s.try(t.Context(), blocks(t, g.page, wait, "sh"))
	require.Error(t, err, "a client has just used its old address")
	assert.Contains(t, printed, "initech")
	s.run(t, "until drover can-retire east --quiet-for 2s; do sleep 0.5; done")
	g.follow(t, wait, nil)

	g.follow(t, "Stop it", steps{"Stop east.": func() {
		for _, node := range s.east.Nodes {
			require.NoError(t, node.Kill(t.Context()))
		}
	}})
	assert.Equal(t, []string{"west/west-0"}, s.members(t))
	peers, err := os.ReadFile(s.PeersFile())
	require.NoError(t, err)
	assert.Equal(t, s.west.Nodes[0].PeerEntry(), strings.TrimSpace(string(peers)))
}
