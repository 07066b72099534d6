package snapshot_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
)

func TestAllowedClustersBindClonesAndRestoresAlsoOnceTheSourceIsGone(t *testing.T) {
	east, west := shared.Cluster("east"), shared.Cluster("west")
	root := east.Root()
	must := func(args ...string) string {
		t.Helper()
		printed, err := operate(t, shared, root, args...)
		require.NoError(t, err, printed)
		return printed
	}
	refused := func(want string, args ...string) {
		t.Helper()
		printed, err := operate(t, shared, root, args...)
		require.EqualError(t, err, "exit status 3", printed)
		require.Contains(t, printed, want)
	}
	const blocker = "cluster_not_allowed"
	newShop(t, east.Nodes[0], "resident")
	must("snapshot", "create", "resident", "--store", vault, "--name", "before-the-rule")

	// A restore that is under way when the policy changes does not open.
	var taken payload.Snapshot
	require.NoError(t, root.Do(t.Context(), http.MethodGet, "/v1/drover/snapshots/before-the-rule", nil, &taken))
	path, err := begin(t, root, "restores", `{"from":{"snapshot":"before-the-rule"},"namespace":"overtaken","destination":{"cluster":"west"},"max_bytes_per_second":%d}`,
		taken.Bytes/8)
	require.NoError(t, err)
	must("allow", "resident", "east")
	require.Contains(t, awaitWork(t, root, path, inPhase("Failed")).Error, "does not allow west")

	refused(blocker, "clone", "resident", "abroad", "--to", "west")
	refused(blocker, "restore", "before-the-rule", "--as", "abroad", "--to", "west")
	refused("drover allow", "restore", "before-the-rule", "--as", "abroad", "--to", "west", "--allow-clusters", "west")
	must("clone", "resident", "resident-test")
	refused(blocker, "move", "resident-test", "--to", "west")
	remove(t, east, "resident-test")

	must("snapshot", "create", "resident", "--store", vault, "--name", "with-the-rule")
	remove(t, east, "resident")
	refused(blocker, "restore", "with-the-rule", "--to", "west")
	must("restore", "with-the-rule", "--to", "east")
	require.Contains(t, must("allow", "resident"), "may be only on east.")
	remove(t, east, "resident")
	must("restore", "with-the-rule", "--to", "west", "--allow-clusters", "west")
	require.Contains(t, must("allow", "resident"), "may be only on west.")
	remove(t, west, "resident")
	must("snapshot", "delete", "before-the-rule", "--yes")
	must("snapshot", "delete", "with-the-rule", "--yes")
}
