package placement_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
)

func TestAReturnMovesBackOnlyWhatIsStillWhereTheDrainPutIt(t *testing.T) {
	ctx := t.Context()
	leader, node, other := roles(t)
	back, reused := newCustomer(t, node, "boomerang", 10), newCustomer(t, node, "reused", 1)
	undoDrainsAtTheEnd(t)
	drover(t, 0, "drain", node.Name, "--to", other.Name)
	drover(t, 0, "delete", reused.name, "--yes")
	createNamespace(t, leader, reused.name, other.Name)

	plan := droverJSON[payload.OperationPlan](t, "drain", "--undo", "--return", node.Name, "--dry-run")
	require.Len(t, plan.Moves, 1)
	require.Len(t, plan.LeftBehind, 1)
	require.Regexp(t, node.Name+` +up,drained`, drover(t, 0, "list", "clusters").stdout)

	for range 2 {
		r := droverAs(t, west().Root(), "drain", "--undo", "--return", node.Name, "--name", "homecoming")
		require.Zero(t, r.code, "asked of another cluster: %s", r)
		require.Regexp(t, `(?s)moved 1 namespace.*Left behind: 1 namespace.*reused: .*another of its name`, r.stdout)
	}
	back.requireOnlyOn(t, node)
	back.requireIntact(t, node)
	entry, err := leader.Root().Namespace(ctx, reused.name)
	require.NoError(t, err)
	require.Equal(t, other.Name, entry.HomeNode)
	requireAudited(t, west(), `"event":"return"`, `"operation":"homecoming"`, `"outcome":"accepted"`)
}

func TestAReturnBringsADrainedClusterBackFromAnother(t *testing.T) {
	home := east().Nodes[1]
	c := newCustomer(t, home, "expatriate", 10)
	undoDrainsAtTheEnd(t)
	drover(t, 0, "drain", "--cluster", "east", "--to", "west")

	require.EqualValues(t, 1, droverJSON[payload.Operation](t, "drain", "--undo", "--return", "--cluster", "east").Moved)
	c.requireOnlyOn(t, home)
	c.requireIntact(t, home)
}
