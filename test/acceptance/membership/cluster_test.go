package membership_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestAClusterJoinsTakesANamespaceAndTheFirstIsRetired(t *testing.T) {
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{
		Clusters:  []harness.ClusterSpec{{Name: "east", Nodes: 1, Metrics: true}, {Name: "west", Nodes: 1, Later: true}},
		PeersFile: true, Proxies: 1,
	})
	east, west, proxy := fleet.Cluster("east").Nodes[0], fleet.Cluster("west").Nodes[0], fleet.Proxies[0]
	drover, eastPID, proxyPID := operator{t, fleet}, east.PID(), proxy.PID()
	proxyMetrics := func() string {
		answer, err := proxy.Client("").Send(ctx, http.MethodGet, "/metrics", nil)
		require.NoError(t, err)
		return string(answer.Body)
	}
	requireFileMetric := func(want float64) {
		t.Helper()
		scraped, err := east.Metrics(ctx)
		require.NoError(t, err)
		require.Contains(t, scraped, "drover_peers_file_ok")
		require.InDelta(t, want, scraped["drover_peers_file_ok"], 0)
		require.Contains(t, proxyMetrics(), fmt.Sprintf("\ndrover_peers_file_ok %v\n", want))
	}

	assert.Contains(t, drover.run(0, "create", "acme"), "Created acme on east/east-0.")
	acme := startCustomer(t, fleet, "acme")
	assert.Contains(t, drover.run(3, "create", "globex", "--cluster", "west"), `there is no cluster "west"`)

	t.Log("a bad file is reported, and changes nothing")
	require.NoError(t, fleet.WritePeers("# the fleet\nwest "+west.PeerAddr+"\n"))
	drover.awaitDoctor(1, "the last good list of peers is kept on east/east-0, the proxy at", "line 2")
	requireFileMetric(0)
	assert.Contains(t, east.Logs(), "keeping the last good one")
	assert.Contains(t, proxy.Logs(), "keeping the last good one")
	acme.awaitTraffic(t)

	t.Log("west joins")
	require.NoError(t, fleet.WritePeers(east.PeerEntry()+"\n"+west.PeerEntry()+"\n"))
	require.NoError(t, west.Cluster.Start(ctx))
	westPID := west.PID()
	drover.awaitDoctor(0, "east, west")
	requireFileMetric(1)

	t.Log("namespaces are created on it, through the proxy and through a node of east")
	assert.Contains(t, drover.run(0, "create", "globex", "--cluster", "west"), "Created globex on west/west-0.")
	assert.Contains(t, drover.run(0, "create", "hooli", "--node", "west-0"), "Created hooli on west/west-0.")
	require.NoError(t, east.Root().Do(ctx, http.MethodPost, "/v1/namespaces/initech?cluster=west", struct{}{}, nil))
	assert.Contains(t, drover.run(3, "create", "acme", "--cluster", "west"), "cluster east already has a namespace acme")
	assert.Contains(t, drover.run(3, "create", "stark", "--cluster", "west", "--node", "east-0"), "east-0")
	assert.Equal(t, []string{"acme"}, namespacesOn(t, east))
	assert.ElementsMatch(t, []string{"globex", "hooli", "initech"}, namespacesOn(t, west))

	t.Log("a move survives a list that lacks its destination for a while")
	move, err := proxy.Root().MoveAndWait(ctx, harness.MoveRequest{Namespace: "acme", Destination: harness.Place{Cluster: "west"}, Hold: true})
	require.NoError(t, err)
	require.NoError(t, fleet.UnlistPeers(west))
	_, err = east.Root().WaitForMigration(ctx, move.Name, "to miss west", func(m harness.Migration) bool {
		return strings.Contains(fmt.Sprint(m.Conditions), "taken out of DROVER_PEERS_FILE")
	})
	require.NoError(t, err)
	require.NoError(t, fleet.ListPeers(west))
	drover.awaitDoctor(0, "east, west")
	require.NoError(t, proxy.Root().Cutover(ctx, move.Name))
	_, err = proxy.Root().WaitForPhase(ctx, move.Name, migration.Completed)
	require.NoError(t, err)
	acme.awaitTraffic(t)

	t.Log("east is emptied, taken out of the file and stopped")
	drover.run(0, "create", "umbrella")
	umbrella := startCustomer(t, fleet, "umbrella")
	drover.run(0, "drain", "--cluster", "east", "--to", "west")
	assert.Contains(t, drover.run(3, "remove-node", "east-0", "--yes"), "last_voter")
	require.Contains(t, proxyMetrics(), `peer_cluster="east"`)
	require.NoError(t, fleet.UnlistPeers(east))
	drover.awaitDoctor(0, "1 links from 1 nodes")
	require.Equal(t, eastPID, east.PID())
	require.NoError(t, east.Stop(ctx))

	drover.awaitDoctor(0)
	assert.NotContains(t, proxyMetrics(), `peer_cluster="east"`)
	assert.Contains(t, drover.run(0, "create", "wayne"), "Created wayne on west/west-0.")
	_, err = proxy.Client(strings.ToLower(acme.client.Key)).Collections(ctx)
	assert.Equal(t, http.StatusUnauthorized, harness.StatusOf(err), "nobody waits for east")
	drover.run(0, "delete", "wayne", "--yes")

	acme.requireUnharmed(t, west)
	umbrella.requireUnharmed(t, west)
	assert.Equal(t, []int{proxyPID, westPID}, []int{proxy.PID(), west.PID()})
}

func namespacesOn(t *testing.T, node *harness.Node) (names []string) {
	t.Helper()
	namespaces, err := node.Root().Namespaces(t.Context())
	require.NoError(t, err)
	for _, namespace := range namespaces {
		names = append(names, namespace.Name)
	}
	return names
}
