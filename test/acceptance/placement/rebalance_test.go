package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

// excess is by what fraction east's fullest node exceeds the mean.
func excess(t *testing.T) float64 {
	var fullest, total int64
	nodes := droverJSON[payload.ClusterPage](t, "list", "clusters").Clusters[0].Nodes
	for _, node := range nodes {
		require.True(t, node.Reachable, node.Error)
		fullest, total = max(fullest, node.Bytes), total+node.Bytes
	}
	t.Logf("the fullest of %d nodes has %d of %d bytes", len(nodes), fullest, total)
	return float64(fullest)*float64(len(nodes))/float64(total) - 1
}

func TestARebalanceFillsANewNodeAndASecondMovesNothing(t *testing.T) {
	harness.Slow(t)
	var customers []*customer
	for n := range 12 {
		customers = append(customers, newCustomer(t, east().Nodes[n%3], fmt.Sprint("even", n), 300))
	}
	require.Empty(t, droverJSON[payload.OperationPlan](t, "rebalance", "--dry-run").Moves, "three nodes with four each")

	// The new node is in DROVER_PEERS already, which the doctor minds until it runs.
	before := drover(t, 1, "doctor").stdout
	added, err := east().AddNode(t.Context())
	require.NoError(t, err)
	require.Contains(t, before, added.PeerAddr)
	require.NoError(t, harness.Await(t.Context(), "a healthy fleet", func() error {
		if r := droverAs(t, added.Root(), "doctor"); r.code != 0 {
			return fmt.Errorf("%s", r)
		}
		return nil
	}))
	require.Greater(t, excess(t), 0.25)
	require.Contains(t, drover(t, 0, "rebalance", "--dry-run").stdout, "The plan has 3 moves")

	require.EqualValues(t, 3, droverJSON[payload.Operation](t, "rebalance").Moved)
	// A moved shard soon gains an HNSW snapshot that is ten times its size, all padding.
	require.NoError(t, harness.Await(t.Context(), "the new node's snapshots", func() error {
		files, err := added.FindPaths(".snapshot")
		if files = slices.DeleteFunc(files, func(f string) bool { return !strings.HasSuffix(f, ".snapshot") || !strings.Contains(f, "even") }); err == nil && len(files) < 3 {
			err = fmt.Errorf("it has %v", files)
		}
		return err
	}))
	require.LessOrEqual(t, excess(t), 0.10)
	require.Zero(t, droverJSON[payload.Operation](t, "rebalance").Moved)
	for _, c := range customers {
		c.requireIntact(t, added)
	}
}
