package placement_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestADrainedNodeTakesNoNamespaceUntilTheDrainIsUndone(t *testing.T) {
	ctx := t.Context()
	leader, drained, other := roles(t)
	c := newCustomer(t, other, "neighbour", 10)
	undoDrainsAtTheEnd(t)
	r := droverAs(t, west().Root(), "drain", drained.Name)
	require.Zero(t, r.code, "asked of another cluster: %s", r)

	for n, at := range []*harness.Node{leader, drained, other, drained, drained, drained} {
		require.NotEqual(t, drained.Name, createNamespace(t, at, fmt.Sprint("fresh", n), ""))
	}
	for method, name := range map[string]string{http.MethodPost: "pushy", http.MethodPut: c.name} {
		err := other.Root().Do(ctx, method, "/v1/namespaces/"+name, models.Namespace{HomeNode: drained.Name}, nil)
		require.Equal(t, http.StatusUnprocessableEntity, harness.StatusOf(err))
		require.ErrorContains(t, err, "drover drain --undo "+drained.Name)
	}
	require.Contains(t, drover(t, 3, "move", c.name, "--to", drained.Name).stderr, "drain")
	require.Regexp(t, drained.Name+` +up,drained`, drover(t, 0, "list", "clusters").stdout)

	drover(t, 0, "drain", "--undo", drained.Name)
	require.Equal(t, drained.Name, createNamespace(t, other, "pushy", drained.Name))
}

func TestACancelledDrainLeavesItsNamespacesWhereTheyWere(t *testing.T) {
	_, node, _ := roles(t)
	c := newCustomer(t, node, "stayer", 500)
	undoDrainsAtTheEnd(t)
	drover(t, 0, "drain", node.Name, "--name", "slow", "--max-bytes-per-second", "1KiB", "--detach")
	var move string
	require.NoError(t, harness.Await(t.Context(), "the drain's move", func() error {
		o := droverJSON[payload.Operation](t, "status", "slow")
		if len(o.Moving) == 0 {
			return fmt.Errorf("%+v", o)
		}
		move = o.Moving[0].Migration
		return nil
	}))
	_, err := east().Root().WaitForPhase(t.Context(), move, migration.Migrating)
	require.NoError(t, err)

	o := droverJSON[payload.Operation](t, "cancel", "slow")
	require.Equal(t, "Cancelled", o.Phase)
	require.Zero(t, o.Moved)
	c.requireOnlyOn(t, node)
	c.requireIntact(t, node)
}

func TestADrainedClusterIsEmptiedIntoAnother(t *testing.T) {
	var customers []*customer
	for n, node := range east().Nodes[:3] {
		customers = append(customers, newCustomer(t, node, fmt.Sprint("emigrant", n), 20))
	}
	undoDrainsAtTheEnd(t)
	require.Len(t, droverJSON[payload.OperationPlan](t, "drain", "--cluster", "east", "--to", "west", "--dry-run").Moves, 3)
	require.Equal(t, "east-0", createNamespace(t, east().Nodes[0], "empty", "east-0"), "a dry run closes nothing")

	require.EqualValues(t, 4, droverJSON[payload.Operation](t, "drain", "--cluster", "east", "--to", "west").Moved)

	for _, c := range customers {
		c.requireOnlyOn(t, west().Nodes[0])
		c.requireIntact(t, east().Nodes[0])
	}
	err := east().Root().Do(t.Context(), http.MethodPost, "/v1/namespaces/latecomer", nil, nil)
	require.ErrorContains(t, err, "this cluster is drained")
}

func TestADrainMovesItsOwnNamespaceWhenAnotherClusterHasOneOfThatName(t *testing.T) {
	_, from, to := roles(t)
	here, there := newCustomer(t, from, "namesake", 5), newCustomer(t, west().Nodes[0], "namesake", 7)
	undoDrainsAtTheEnd(t)

	require.EqualValues(t, 1, droverJSON[payload.Operation](t, "drain", from.Name, "--to", to.Name).Moved)

	entry, err := to.Root().Namespace(t.Context(), here.name)
	require.NoError(t, err)
	require.Equal(t, to.Name, entry.HomeNode)
	here.requireIntact(t, to)
	there.requireIntact(t, west().Nodes[0])
}
