package snapshot_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func snapshotNamed(t *testing.T, root *harness.Client, name string) (s payload.Snapshot) {
	t.Helper()
	require.NoError(t, root.Do(t.Context(), http.MethodGet, "/v1/drover/snapshots/"+name, nil, &s))
	return s
}

// sorted is a view after a move between nodes: the host sorts a collection's properties when it updates it.
func sorted(v view) view {
	for _, c := range v.Collections {
		slices.SortFunc(c.Properties, func(a, b *models.Property) int { return strings.Compare(a.Name, b.Name) })
	}
	return v
}

// viewOfKept restores a snapshot on a cluster, under another name.
func viewOfKept(t *testing.T, cluster *harness.Cluster, snapshot, as string) (view, *harness.Client) {
	finish(t, cluster.Root(), "restores", `{"from":{"snapshot":%q},"namespace":%q,"destination":{"cluster":%q}}`, snapshot, as, cluster.Name)
	owner := cluster.Client(adopt(t, cluster, as))
	return viewOf(t, owner), owner
}

func TestTheOldNodeKeepsItsCopyAndTheWayBackStartsFromIt(t *testing.T) {
	t.Parallel()
	ctx, east, west := t.Context(), shared.Cluster("east"), shared.Cluster("west")
	s := newShop(t, east.Nodes[0], "near")
	s.addSealedFiles()
	before := viewOf(t, s.owner)

	there := finish(t, west.Root(), "migrations", `{"namespace":"near","destination":{"cluster":"east","node":"east-1"},"keep_origin":"1h"}`)
	kept := snapshotNamed(t, west.Root(), there.KeptSnapshot)
	assert.Equal(t, []string{"Completed", "local", "east-0"}, []string{kept.Phase, kept.Store, kept.Origin.Node})
	assert.Equal(t, there.Receipt.Objects, kept.Objects)
	assert.NotNil(t, kept.ExpiresAt)
	shards, err := filepath.Glob(filepath.Join(east.Nodes[0].DataDir, "near:*", "*", "lsm"))
	require.NoError(t, err)
	assert.Empty(t, shards)

	require.NoError(t, s.owner.DeleteObject(ctx, "Item", "", harness.ID(0)))
	back := finish(t, east.Root(), "migrations", `{"namespace":"near","destination":{"node":"east-0"}}`)
	assert.Empty(t, back.KeptSnapshot)
	assert.Less(t, back.Progress.BytesSent, there.Progress.BytesSent/5)
	assert.Equal(t, before.Items[1:], viewOf(t, s.owner).Items)
	then, _ := viewOfKept(t, west, kept.Name, "near-then")
	assert.Equal(t, sorted(before), sorted(then))

	remove(t, west, "near-then")
	remove(t, east, s.name)
	s.awaitErased(east)
}

func TestAKeptCopyOfASpreadNamespaceIsWhole(t *testing.T) {
	t.Parallel()
	ctx, east := t.Context(), shared.Cluster("east")
	s := newShop(t, east.Nodes[0], "spread")
	require.NoError(t, east.Root().Do(ctx, http.MethodPut, "/v1/namespaces/spread", models.Namespace{HomeNode: "east-1"}, nil))
	require.NoError(t, east.Settle(ctx))
	require.NoError(t, s.owner.CreateCollection(ctx, harness.Collection("Later")))
	require.NoError(t, east.Settle(ctx))
	require.NoError(t, s.owner.BatchREST(ctx, []harness.Object{s.object("Later", "", 1)}))
	before := viewOf(t, s.owner)

	gathered := finish(t, east.Root(), "migrations", `{"namespace":"spread","destination":{"node":"east-1"},"keep_origin":"1h"}`)
	kept := snapshotNamed(t, east.Root(), gathered.KeptSnapshot)
	assert.Equal(t, "east-0", kept.Origin.Node)
	assert.EqualValues(t, shopObjects+2, kept.Objects)
	then, _ := viewOfKept(t, east, kept.Name, "spread-then")
	assert.Equal(t, sorted(before), sorted(then))
}

func TestDrainsKeepTheOldCopiesByDefault(t *testing.T) {
	t.Parallel()
	harness.Slow(t)
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 3, Env: harness.Env{"DROVER_KEEP_ORIGIN": "24h"}}}})
	east := fleet.Cluster("east")
	leader, err := east.Leader(ctx)
	require.NoError(t, err)
	old, root := east.Nodes[0], leader.Root()
	if old == leader {
		old = east.Nodes[1]
	}
	s := newShop(t, old, "acme")
	s.owner = leader.Client(s.key)
	before := viewOf(t, s.owner)
	_, err = east.CreateNamespace(ctx, "empty", old.Name)
	require.NoError(t, err)

	t.Run("a drain names what stays on its node, and can be undone", func(t *testing.T) {
		own := finish(t, root, "snapshots", `{"namespace":"acme"}`)
		printed, err := operate(t, fleet, root, "drain", old.Name, "--dry-run")
		require.NoError(t, err, printed)
		assert.Contains(t, printed, own.Name)
		printed, err = operate(t, fleet, root, "drain", old.Name)
		require.NoError(t, err, printed)
		for _, want := range []string{"3 local snapshots", own.Name, "acme-kept-", "empty-kept-"} {
			assert.Contains(t, printed, want)
		}
		printed, err = operate(t, fleet, root, "drain", "--undo", "--return", old.Name)
		require.NoError(t, err, printed)
		assert.Contains(t, printed, "moved 2 namespaces")
		assert.Equal(t, sorted(before), sorted(viewOf(t, s.owner)))
	})

	// A file in place of the local store's folder keeps the move waiting for its snapshot.
	store := filepath.Join(old.DataDir, ".drover", "snapshots")
	moveAndWaitToKeep := func(t *testing.T, namespace string) (path string) {
		require.NoError(t, errors.Join(os.RemoveAll(store), os.WriteFile(store, nil, 0o600)))
		m, err := root.Move(ctx, harness.MoveRequest{Namespace: namespace, Destination: leader.Place()})
		require.NoError(t, err)
		_, err = root.WaitForMigration(ctx, m.Name, "its copy to be kept", func(m harness.Migration) bool { return m.Has(migration.OriginKept) })
		require.NoError(t, err)
		return harness.MigrationsPath + "/" + m.Name
	}

	t.Run("the copy is that of the cutover, whatever happens before it is a snapshot", func(t *testing.T) {
		path := moveAndWaitToKeep(t, s.name)
		require.NoError(t, s.owner.DeleteObject(ctx, "Item", "", harness.ID(0)))
		require.NoError(t, s.owner.AddTenants(ctx, "Order", "new"))
		require.NoError(t, s.owner.BatchREST(ctx, []harness.Object{s.object("Order", "new", 7)}))
		require.NoError(t, s.owner.SetTenants(ctx, "Order", models.TenantActivityStatusACTIVE, "asleep"))
		require.NoError(t, errors.Join(old.Kill(ctx), os.Remove(store), old.Start(ctx)))
		then, owner := viewOfKept(t, east, awaitWork(t, root, path, inPhase("Completed")).KeptSnapshot, "then")
		assert.Equal(t, before.Items, then.Items)
		assert.Equal(t, before.Orders, then.Orders)
		for tenant, want := range map[string]int{"asleep": 1, "new": 0} {
			objects, err := owner.Objects(ctx, "Order", tenant)
			require.NoError(t, err)
			assert.Len(t, objects, want, tenant)
		}
		assert.Equal(t, before.Items[1:], viewOf(t, s.owner).Items)
		shards, err := filepath.Glob(filepath.Join(old.DataDir, "acme:*", "*", "lsm"))
		require.NoError(t, err)
		assert.Empty(t, shards)
	})

	t.Run("a wiped node's empty shards are not kept as the copy", func(t *testing.T) {
		path := moveAndWaitToKeep(t, newShop(t, old, "wiped").name)
		require.NoError(t, errors.Join(old.Kill(ctx), os.Remove(store)))
		wipe(t, old)
		require.NoError(t, old.Start(ctx))
		awaitWork(t, root, path, func(w work) bool {
			return len(w.Conditions) > 0 && strings.Contains(w.Conditions[0].Message, "has lost its disk")
		})
		require.NoError(t, root.Do(ctx, http.MethodPost, path+"/settle", json.RawMessage(`{"keep":"destination"}`), nil))
		assert.Empty(t, awaitWork(t, root, path, inPhase("Completed")).KeptSnapshot)
	})
}
