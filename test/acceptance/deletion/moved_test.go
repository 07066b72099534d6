package deletion_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestTheCopiesThatMovesLeaveAreErasedAndTheirReceiptsSayWhy(t *testing.T) {
	ctx := t.Context()
	pair := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1}, {Name: "west", Nodes: 1}}})
	east, west := pair.Cluster("east"), pair.Cluster("west")
	c := newCustomer(t, "nomad", east.Nodes[0], 2, 1)
	// A second object in each shard, so that the vector indexes have links.
	var more []harness.Object
	for _, tenant := range append([]string{""}, c.tenants...) {
		object := harness.Object{Collection: "Note", Tenant: tenant, ID: harness.ID(2), Vector: []float32{3, 4}}
		if tenant == "" {
			object.Collection = "Doc"
		}
		more = append(more, object)
	}
	require.NoError(t, c.owner().Batch(ctx, more))
	move := func(to string, hold bool) harness.Migration {
		m, err := east.Root().MoveAndWait(ctx, harness.MoveRequest{Namespace: c.name, Destination: harness.Place{Cluster: to}, Hold: hold})
		require.NoError(t, err)
		return m
	}
	requireErasedFrom := func(cluster *harness.Cluster, reason string) {
		awaitStatus(t, cluster.Nodes[0], c.name+"?cluster="+cluster.Name, "to be done as "+reason, func(s payload.Deletion) bool {
			return s.Step == "done" && s.Reason == reason
		})
		await(t, "the mover's own files to go", func() error {
			found, err := cluster.FindText(c.text)
			if err == nil && len(found) > 0 {
				return fmt.Errorf("left: %v", found)
			}
			return err
		})
	}

	held := move("west", true)
	require.NoError(t, east.Root().Cancel(ctx, held.Name))
	_, err := east.Root().WaitForPhase(ctx, held.Name, migration.Cancelled)
	require.NoError(t, err)
	requireErasedFrom(west, "move_undone")

	// Straight back, while east may still owe its sweep.
	move("west", false)
	move("east", false)
	requireErasedFrom(west, "moved")
	objects, err := c.owner().Objects(ctx, "Note", c.tenants[0])
	require.NoError(t, err)
	require.Len(t, objects, 2)
	assert.Equal(t, c.text, objects[0].Properties["text"])
	var page payload.DeletionPage
	require.NoError(t, west.Root().Do(ctx, http.MethodGet, "/v1/drover/deletions", nil, &page))
	assert.Len(t, page.Deletions, 2, "one receipt from each cluster")
}
