package placement_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

func TestThirtyNamespacesAreDrainedUnderLoadAndAKilledLeaderAndTheNodeIsRemoved(t *testing.T) {
	harness.Slow(t)
	ctx := t.Context()
	leader, retiring, door := roles(t)
	var customers []*customer
	for n := range 30 {
		customers = append(customers, newCustomer(t, retiring, fmt.Sprintf("lodger%02d", n), 20))
	}
	writers := map[*customer]*workload.Writer{}
	for n := 0; n < len(customers); n += 5 {
		c := customers[n]
		writers[c] = workload.StartWriter(ctx, workload.Writes{Client: c.at(door), Collection: "Doc", Existing: c.objects, PerSecond: 5, Workers: 1, Marker: c.marker()})
		t.Cleanup(func() { writers[c].Stop() })
	}

	// The command line follows the very node that is killed.
	command, err := fleet.Command(ctx, leader.Root(), "drain", retiring.Name, "--name", "retire", "--concurrency", "4")
	require.NoError(t, err)
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	require.NoError(t, command.Start())
	var o payload.Operation
	require.NoError(t, harness.Await(ctx, "the drain to be under way", func() error {
		if err := door.Root().Do(ctx, http.MethodGet, "/v1/drover/operations/retire", nil, &o); err != nil || o.Moved >= 8 {
			return err
		}
		return fmt.Errorf("%+v", o)
	}))
	require.NoError(t, leader.Kill(ctx))
	require.Equal(t, "Running", o.Phase)
	successor, err := east().Leader(ctx)
	require.NoError(t, err)
	require.NotEqual(t, leader.Name, successor.Name)
	require.NoError(t, leader.Start(ctx))

	require.NoError(t, harness.Await(ctx, "the drain to end", func() error {
		if err := door.Root().Do(ctx, http.MethodGet, "/v1/drover/operations/retire", nil, &o); err != nil || o.EndedAt != nil {
			return err
		}
		return fmt.Errorf("%+v", o)
	}))
	require.NoError(t, command.Wait(), "%s", &output)
	t.Log(output.String())
	require.Contains(t, output.String(), "no answer, still trying")
	require.Contains(t, output.String(), "moved 30 namespaces")
	models := map[*customer]*workload.Model{}
	for c, writer := range writers {
		require.NoError(t, writer.AwaitMore(ctx, 2))
		models[c] = writer.Stop().Model
	}
	left, err := retiring.FindText("secret-of-lodger")
	require.NoError(t, err)
	require.Empty(t, left)

	remove(t, door, retiring)
	page := droverJSON[payload.ClusterPage](t, "list", "clusters")
	require.Len(t, page.Clusters[0].Nodes, len(east().Live()))
	for _, c := range customers {
		if models[c] == nil {
			models[c] = workload.NewModel(c.objects)
		}
		require.NoError(t, models[c].Check(c.read(t, door, "Doc", "")), c.name)
	}
	// A removed node no longer holds up cutovers.
	drover(t, 0, "move", customers[0].name, "--to", "west")
}

// remove stops a node, and takes it out of the cluster by the host's own route.
func remove(t *testing.T, through, node *harness.Node) {
	t.Helper()
	require.NoError(t, node.Kill(t.Context()))
	_, err := east().Leader(t.Context())
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, through.ClusterURL+"/v1/cluster/remove", strings.NewReader(`{"node":"`+node.Name+`"}`))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode)
}
