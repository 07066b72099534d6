package snapshot_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestADeletedCustomerComesBackOnAnotherCluster(t *testing.T) {
	t.Parallel()
	ctx, east, west := t.Context(), shared.Cluster("east"), shared.Cluster("west")
	s := newShop(t, east.Nodes[1], "back")
	before := viewOf(t, s.owner)
	taken := finish(t, west.Root(), "snapshots", `{"namespace":"back","store":%q}`, vault)
	assert.EqualValues(t, shopObjects+1, taken.Objects)
	assert.Equal(t, before, viewOf(t, s.owner), "its inactive tenant stays asleep")
	later, err := s.owner.RotateKey(ctx, "owner")
	require.NoError(t, err)

	const restore = `{"from":{"snapshot":%q},"destination":{"cluster":"west"}}`
	_, err = begin(t, east.Root(), "restores", restore, taken.Name)
	require.ErrorContains(t, err, "name_taken")
	remove(t, east, s.name)
	restored := finish(t, east.Root(), "restores", restore, taken.Name)
	assert.EqualValues(t, shopObjects+1, restored.Receipt.Objects)
	assert.Positive(t, restored.Receipt.Questions)
	assert.Empty(t, restored.Conditions)

	assert.Equal(t, before, viewOf(t, west.Client(s.key)))
	assert.Equal(t, before, viewOf(t, s.owner), "at its old address")
	_, err = west.Client(later).Collections(ctx)
	assert.Equal(t, http.StatusUnauthorized, harness.StatusOf(err))
	require.NoError(t, s.owner.SetTenants(ctx, "Order", models.TenantActivityStatusACTIVE, "asleep"))
	woken, err := s.owner.Objects(ctx, "Order", "asleep")
	require.NoError(t, err)
	assert.Len(t, woken, 1)

	_, err = west.Root().MoveAndWait(ctx, harness.MoveRequest{Namespace: s.name, Destination: harness.Place{Cluster: "east"}})
	require.NoError(t, err)
	assert.Equal(t, before.Items, viewOf(t, west.Client(s.key)).Items)
}

// A writer adds the same object to a shard on each node in turn, so any one moment
// has as many in the second as in the first, or one less.
func TestASnapshotIsOneMomentAcrossNodes(t *testing.T) {
	t.Parallel()
	ctx, east, west := t.Context(), shared.Cluster("east"), shared.Cluster("west")
	s := newShop(t, east.Nodes[0], "moment")
	require.NoError(t, s.owner.CreateCollection(ctx, harness.Collection("First")))
	require.NoError(t, east.Root().Do(ctx, http.MethodPut, "/v1/namespaces/moment", models.Namespace{HomeNode: east.Nodes[1].Name}, nil))
	require.NoError(t, east.Settle(ctx))
	require.NoError(t, s.owner.CreateCollection(ctx, harness.Collection("Second")))
	require.NoError(t, east.Settle(ctx))

	var written atomic.Int64
	var writer errgroup.Group
	writing, stop := context.WithCancel(ctx)
	defer stop()
	writer.Go(func() error {
		for n := 0; writing.Err() == nil; n++ {
			for _, collection := range []string{"First", "Second"} {
				if _, err := s.owner.CreateObject(ctx, s.object(collection, "", n)); err != nil {
					return err
				}
			}
			written.Add(1)
		}
		return nil
	})
	require.NoError(t, harness.Await(ctx, "some writes", func() error {
		if written.Load() < 10 {
			return errors.New("too few")
		}
		return nil
	}))
	acknowledged := written.Load()
	taken := finish(t, east.Root(), "snapshots", `{"namespace":"moment"}`)
	stop()
	require.NoError(t, writer.Wait())

	finish(t, east.Root(), "restores", `{"from":{"snapshot":%q},"namespace":"moment-copy","destination":{"cluster":"west"}}`, taken.Name)
	copied := west.Client(adopt(t, west, "moment-copy"))
	first, err := copied.Objects(ctx, "First", "")
	require.NoError(t, err)
	second, err := copied.Objects(ctx, "Second", "")
	require.NoError(t, err)
	assert.GreaterOrEqual(t, int64(len(second)), acknowledged)
	assert.Contains(t, []int{0, 1}, len(first)-len(second))
	assert.EqualValues(t, shopObjects+1+len(first)+len(second), taken.Objects)
}

func TestADeletionRemovesLocalSnapshotsOnEveryCluster(t *testing.T) {
	t.Parallel()
	ctx, east, west := t.Context(), shared.Cluster("east"), shared.Cluster("west")
	s, neighbour := newShop(t, east.Nodes[0], "gone"), newShop(t, east.Nodes[0], "gone2")
	left := finish(t, east.Root(), "snapshots", `{"namespace":"gone"}`)
	others := finish(t, east.Root(), "snapshots", `{"namespace":%q}`, neighbour.name)
	move, err := east.Root().MoveAndWait(ctx, harness.MoveRequest{Namespace: s.name, Destination: harness.Place{Cluster: "west"}, Hold: true})
	require.NoError(t, err)
	finish(t, west.Root(), "snapshots", `{"namespace":"gone"}`)
	require.NoError(t, east.Root().Cutover(ctx, move.Name))
	_, err = east.Root().WaitForPhase(ctx, move.Name, migration.Completed)
	require.NoError(t, err)
	stored := finish(t, east.Root(), "snapshots", `{"namespace":"gone","store":%q}`, vault)
	finish(t, east.Root(), "snapshots", `{"namespace":"gone"}`)
	awaitWork(t, west.Root(), "/v1/drover/snapshots/"+left.Name, inPhase("Completed"))

	remove(t, west, s.name)
	s.awaitErased(east, west)
	err = west.Root().Do(ctx, http.MethodGet, "/v1/drover/snapshots/"+left.Name, nil, nil)
	assert.Equal(t, http.StatusNotFound, harness.StatusOf(err))
	for _, kept := range []work{stored, others} {
		awaitWork(t, west.Root(), "/v1/drover/snapshots/"+kept.Name, inPhase("Completed"))
	}
}

func TestNobodySeesARestoreUntilItOpensAndACancelLeavesNothing(t *testing.T) {
	t.Parallel()
	ctx, east := t.Context(), shared.Cluster("east")
	s := newShop(t, east.Nodes[1], "unseen")
	taken := finish(t, east.Root(), "snapshots", `{"namespace":"unseen","store":%q}`, vault)
	remove(t, east, s.name)
	path, err := begin(t, east.Root(), "restores", `{"from":{"snapshot":%q},"max_bytes_per_second":1024}`, taken.Name)
	require.NoError(t, err)
	awaitWork(t, east.Root(), path, func(w work) bool { return w.Progress.BytesDone > 0 })

	slow, err := begin(t, east.Root(), "snapshots", `{"namespace":%q,"store":%q,"name":"seen-slow","max_bytes_per_second":1024}`, newShop(t, east.Nodes[1], "seen").name, vault)
	require.NoError(t, err)
	awaitWork(t, east.Root(), slow, inPhase("Uploading"))
	printed, err := operate(t, shared, shared.Cluster("west").Root(), "status")
	require.NoError(t, err, printed)
	assert.Regexp(t, `(?s)seen-slow .*Uploading.*`+taken.Name, printed)
	require.NoError(t, east.Root().Do(ctx, http.MethodPost, slow+"/cancel", nil, nil))

	for _, node := range east.Nodes {
		_, err = node.Client(s.key).Collections(ctx)
		assert.Equal(t, http.StatusUnauthorized, harness.StatusOf(err))
		_, err = node.Root().Namespace(ctx, s.name)
		assert.Equal(t, http.StatusNotFound, harness.StatusOf(err))
		assert.Equal(t, http.StatusConflict, harness.StatusOf(node.Root().Do(ctx, http.MethodPost, "/v1/namespaces/unseen", struct{}{}, nil)))
	}
	_, err = east.Root().Move(ctx, harness.MoveRequest{Namespace: s.name, Destination: harness.Place{Cluster: "west"}})
	require.ErrorContains(t, err, "is being restored")
	err = east.Root().Do(ctx, http.MethodDelete, "/v1/drover/snapshots/"+taken.Name, nil, nil)
	assert.Equal(t, http.StatusConflict, harness.StatusOf(err))

	require.NoError(t, east.Root().Do(ctx, http.MethodPost, path+"/cancel", nil, nil))
	awaitWork(t, east.Root(), path, inPhase("Cancelled"))
	s.awaitErased(east)
	_, err = east.CreateNamespace(ctx, s.name, "")
	require.NoError(t, err)
}

func TestASuspendedNamespaceComesBackSuspended(t *testing.T) {
	t.Parallel()
	ctx, west := t.Context(), shared.Cluster("west")
	s := newShop(t, west.Nodes[0], "paused")
	before := viewOf(t, s.owner)
	require.NoError(t, west.Root().Do(ctx, http.MethodPost, "/v1/namespaces/paused/suspend", nil, nil))
	taken := finish(t, west.Root(), "snapshots", `{"namespace":"paused","store":%q}`, vault)
	remove(t, west, s.name)
	finish(t, west.Root(), "restores", `{"from":{"snapshot":%q}}`, taken.Name)
	namespace, err := west.Root().Namespace(ctx, s.name)
	require.NoError(t, err)
	assert.Equal(t, "suspended", fmt.Sprint(namespace.State))
	require.NoError(t, west.Root().Do(ctx, http.MethodPost, "/v1/namespaces/paused/resume", nil, nil))
	assert.Equal(t, before, viewOf(t, s.owner))
}

func TestAKeptOriginIsASnapshotThatTheWayBackStartsFrom(t *testing.T) {
	t.Parallel()
	ctx, east, west := t.Context(), shared.Cluster("east"), shared.Cluster("west")
	s := newShop(t, west.Nodes[0], "kept")
	s.addSealedFiles()
	before := viewOf(t, s.owner)

	there := finish(t, east.Root(), "migrations", `{"namespace":"kept","destination":{"cluster":"east"},"keep_origin":"1h"}`)
	require.NotEmpty(t, there.KeptSnapshot)
	require.NoError(t, s.owner.DeleteObject(ctx, "Item", "", harness.ID(0)))
	back := finish(t, east.Root(), "migrations", `{"namespace":"kept","destination":{"cluster":"west"}}`)
	assert.Empty(t, back.KeptSnapshot)
	assert.Less(t, back.Progress.BytesSent, there.Progress.BytesSent/5)
	assert.Equal(t, before.Items[1:], viewOf(t, s.owner).Items)

	finish(t, east.Root(), "restores", `{"from":{"snapshot":%q},"namespace":"kept-then"}`, there.KeptSnapshot)
	assert.Equal(t, before, viewOf(t, west.Client(adopt(t, west, "kept-then"))))
}

func TestOnlyASnapshotWithATimeExpires(t *testing.T) {
	t.Parallel()
	ctx, west := t.Context(), shared.Cluster("west")
	_, err := west.CreateNamespace(ctx, "brief", "")
	require.NoError(t, err)
	lasting := []work{finish(t, west.Root(), "snapshots", `{"namespace":"brief"}`), finish(t, west.Root(), "snapshots", `{"namespace":"brief","keep_for":"1h"}`)}
	path, err := begin(t, west.Root(), "snapshots", `{"namespace":"brief","keep_for":"1s"}`)
	require.NoError(t, err)
	require.NoError(t, harness.Await(ctx, "it to expire", func() error {
		if err := west.Root().Do(ctx, http.MethodGet, path, nil, nil); harness.StatusOf(err) != http.StatusNotFound {
			return errors.Join(errors.New("it is listed"), err)
		}
		return nil
	}))
	for _, kept := range lasting {
		awaitWork(t, west.Root(), "/v1/drover/snapshots/"+kept.Name, inPhase("Completed"))
	}
}
