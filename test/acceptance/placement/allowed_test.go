package placement_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func requireNotAllowed(t *testing.T, args ...string) {
	t.Helper()
	require.Contains(t, drover(t, 3, args...).stderr, "cluster_not_allowed")
}

func TestAllowedClustersBindMovesAndDrainsAndADrainCanExclude(t *testing.T) {
	home := east().Nodes[0]
	bound, excluded, free := newCustomer(t, home, "bound", 5), newCustomer(t, home, "excluded", 5), newCustomer(t, home, "free", 5)
	undoDrainsAtTheEnd(t)
	require.Contains(t, drover(t, 3, "allow", bound.name, "eats").stderr, "eats")

	drover(t, 0, "schedule", bound.name, "--off")
	drover(t, 0, "move", bound.name, "--to", "west", "--hold", "--name", "overtaken")
	require.NotNil(t, droverJSON[payload.Policy](t, "allow", bound.name, "east").Snapshots, "the rest of the policy stays")
	undone, err := east().Root().WaitForPhase(t.Context(), "overtaken", migration.Failed)
	require.NoError(t, err)
	require.Contains(t, undone.Error, "cluster_not_allowed")
	requireNotAllowed(t, "move", bound.name, "--to", "west")

	drain := []string{"drain", "--cluster", "east", "--to", "west", "--exclude"}
	require.Contains(t, drover(t, 3, append(drain, "exclded")...).stderr, "no such namespace")
	plan := drover(t, 3, append(drain, excluded.name, "--dry-run")...)
	require.Regexp(t, `(?s)Left behind: 2 .*bound: cluster_not_allowed.*excluded: it is excluded`, plan.stdout)
	require.Contains(t, drover(t, 1, append(drain, excluded.name)...).stderr, "bound: cluster_not_allowed")
	free.requireOnlyOn(t, west().Nodes[0])
	require.EqualValues(t, 2, droverJSON[payload.Operation](t, append(drain, "excluded, bound")...).LeftBehindTotal)
	bound.requireOnlyOn(t, home)
	excluded.requireOnlyOn(t, home)

	drover(t, 0, "allow", free.name, "west")
	back := droverJSON[payload.Operation](t, "drain", "--undo", "--return", "--cluster", "east")
	require.Len(t, back.LeftBehind, 1)
	require.Contains(t, back.LeftBehind[0].Reason, "cluster_not_allowed")

	require.Contains(t, drover(t, 0, "allow", bound.name, "west").stderr, "is on east, which is not allowed")
	drover(t, 0, "move", bound.name, "--to", "west")
	requireNotAllowed(t, "move", bound.name, "--to", "east", "--dry-run")
	require.Empty(t, droverJSON[payload.Policy](t, "allow", bound.name, "--all").AllowedClusters)
	require.NoError(t, harness.Await(t.Context(), "the way back to be open", func() error {
		if r := droverAs(t, east().Root(), "move", bound.name, "--to", "east", "--dry-run"); r.code != 0 {
			return fmt.Errorf("%s", r)
		}
		return nil
	}))
}
