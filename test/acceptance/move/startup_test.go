package move_test

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

func TestBadSettingStopsTheStartAndIsNamed(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	ctx := t.Context()
	node := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "alone", Nodes: 1}}}).Cluster("alone").Nodes[0]
	require.NoError(t, node.Kill(ctx))

	for setting, value := range map[string]string{
		"DROVER_ENABLED":        "perhaps",
		"DROVER_CLUSTER":        "no spaces",
		"DROVER_PEER_LISTEN":    "7210",
		"DROVER_PEERS":          "alone",
		"DROVER_PEER_SECRET":    "too-short",
		"DROVER_PAUSE_BUDGET":   "-1s",
		"DROVER_MAX_MIGRATIONS": "many",
	} {
		earlier := len(node.Logs())
		node.Env = harness.Env{setting: value}
		require.ErrorIs(t, node.Start(ctx), harness.ErrExited, setting)
		assert.Contains(t, node.Logs()[earlier:], setting)
	}
	assert.NotContains(t, node.Logs(), "too-short", "a secret must not reach the log, even a bad one")
}

func TestWithThePluginOffTheServerIsStock(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	// Every other setting is there, and must have no effect.
	off := harness.Env{"DROVER_ENABLED": "", "NAMESPACE_CLEANUP_INTERVAL": "1s"}
	cluster := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "alone", Nodes: 1, Env: off}}}).Cluster("alone")
	node := cluster.Nodes[0]

	for _, route := range []string{"migrations", "deletions", "namespaces", "clusters"} {
		assert.Equal(t, http.StatusNotFound, harness.StatusOf(node.Root().Do(ctx, http.MethodGet, "/v1/drover/"+route, nil, nil)), route)
	}
	_, err := new(net.Dialer).DialContext(ctx, "tcp", node.PeerAddr)
	assert.ErrorContains(t, err, "refused", "the peer listener must be shut")
	_, err = cluster.CreateNamespace(ctx, "acme", "")
	require.NoError(t, err)
	require.NoError(t, node.Root().DeleteNamespace(ctx, "acme"))
	require.NoError(t, node.Root().WaitUntilGone(ctx, "acme"), "the host's own sweep must be running")

	require.NoError(t, node.Stop(ctx))
	node.Args = []string{"--drover"}
	require.NoError(t, node.Start(ctx))
	assert.NoError(t, node.Root().Do(ctx, http.MethodGet, harness.MigrationsPath, nil, nil), "the flag alone turns the plugin on")
}
