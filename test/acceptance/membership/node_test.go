package membership_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

func TestANodeJoinsAndTheLeaderAndADeadNodeAreRemoved(t *testing.T) {
	harness.Slow(t)
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 3, Spares: 1}}, PeersFile: true, Proxies: 1})
	east, drover := fleet.Cluster("east"), operator{t, fleet}
	leader, err := east.Leader(ctx)
	require.NoError(t, err)
	staying := slices.DeleteFunc(slices.Clone(east.Nodes), func(n *harness.Node) bool { return n == leader })
	pids := func() []int { return []int{staying[0].PID(), staying[1].PID(), fleet.Proxies[0].PID()} }
	before := pids()
	// The proxy sends whatever has no home to the first node in the file.
	require.NoError(t, fleet.WritePeers(leader.PeerEntry()+"\n"+staying[0].PeerEntry()+"\n"+staying[1].PeerEntry()))

	assert.Contains(t, drover.run(0, "create", "acme", "--node", leader.Name), "Created acme on east/"+leader.Name+".")
	acme := startCustomer(t, fleet, "acme")

	t.Log("a node joins")
	require.NoError(t, fleet.ListPeers(east.Spare()))
	joined, err := east.AddNode(ctx)
	require.NoError(t, err)
	drover.awaitDoctor(0, "16 links from 4 nodes")

	t.Log("a node that holds anything is refused")
	drover.run(0, "snapshot", "create", "acme", "--name", "before")
	refusal := drover.run(3, "remove-node", leader.Name, "--yes")
	for _, text := range []string{"(not_drained)", "is the home of acme (namespace_home)", "before (local_snapshots)"} {
		assert.Contains(t, refusal, text)
	}
	drover.run(0, "drain", leader.Name, "--to", joined.Name)
	refusal = drover.run(3, "remove-node", leader.Name, "--yes", "--down")
	assert.Contains(t, refusal, "before (local_snapshots)")
	assert.NotContains(t, refusal, "namespace_home")
	drover.run(0, "snapshot", "delete", "before", "--yes")

	t.Log("the leader is removed")
	const route = "/v1/drover/nodes/remove"
	request := struct {
		Node string `json:"node"`
	}{leader.Name}
	assert.Equal(t, http.StatusForbidden, harness.StatusOf(acme.client.Do(ctx, http.MethodPost, route, request, nil)))
	require.NoError(t, staying[0].Root().Do(ctx, http.MethodPost, route+"?dry_run=true", request, nil))
	assert.Contains(t, drover.run(0, "remove-node", leader.Name, "--dry-run"), "can be removed")
	drover.run(2, "remove-node", leader.Name)
	assert.Contains(t, drover.run(0, "remove-node", leader.Name, "--yes"), "is no longer a member of east")
	east.Forget(leader)
	assert.Contains(t, drover.run(0, "remove-node", "east/"+leader.Name, "--yes"), "nothing was changed")

	t.Log("while it still runs and is listed, it gets no request and no namespace")
	assert.Equal(t, http.StatusServiceUnavailable, harness.StatusOf(leader.Root().Do(ctx, http.MethodGet, "/v1/.well-known/ready", nil, nil)))
	for _, name := range []string{"one", "two", "three", "four"} {
		assert.NotContains(t, drover.run(0, "create", name), leader.Name)
	}
	drover.run(0, "drain", joined.Name, "--to", staying[0].Name)
	acme.awaitTraffic(t)
	require.NoError(t, fleet.UnlistPeers(leader))
	require.NoError(t, leader.Stop(ctx))
	drover.awaitDoctor(0, "9 links from 3 nodes")

	t.Log("a dead node is removed, and the deletion that waited for its disk ends")
	require.NoError(t, joined.Kill(ctx))
	drover.run(0, "delete", "one", "--yes", "--detach")
	require.NoError(t, east.Root().WaitUntilGone(ctx, "one"))
	refusal = drover.run(3, "remove-node", joined.Name, "--yes")
	assert.Contains(t, refusal, "(node_unreachable)")
	assert.Contains(t, refusal, "one (sweep_owed)")
	assert.Contains(t, drover.run(0, "remove-node", joined.Name, "--down", "--yes"), "never swept after the deletion of one")
	east.Forget(joined)
	require.NoError(t, fleet.UnlistPeers(joined))
	drover.run(0, "status", "one", "--watch")
	drover.awaitDoctor(0, "4 links from 2 nodes")

	acme.requireUnharmed(t, staying[0])
	assert.Equal(t, before, pids())

	t.Log("a member starts with the settings that it had, and a removed node comes back drained")
	require.NoError(t, staying[1].Restart(ctx))
	require.NoError(t, fleet.ListPeers(joined))
	require.NoError(t, joined.Start(ctx))
	drover.awaitDoctor(0, "9 links from 3 nodes")
	assert.Contains(t, drover.run(3, "create", "five", "--node", joined.Name), "is drained")
}
