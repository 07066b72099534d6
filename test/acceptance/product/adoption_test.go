package product_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/release"
	"github.com/droverdb/drover/test/fixture"
	"github.com/droverdb/drover/test/harness"
)

// adoption is a cluster that changes its server one node at a time.
type adoption struct {
	east *harness.Cluster
	// residents has a customer on each node, and access is their users and roles.
	residents []*customer
	access    map[string]access
	// readerKey is of the first resident's user who may only read.
	readerKey string
}

type access struct {
	users []*models.DBUserInfo
	roles []*models.Role
}

func TestAStockClusterSwitchesToDroverAndBackAndKeepsEverything(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 3}, {Name: "west", Nodes: 1}},
		Env:      harness.Env{"NAMESPACE_CLEANUP_INTERVAL": "1s"},
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			for _, node := range f.Cluster("east").Nodes {
				node.Binary = harness.Stock
			}
			return nil, nil
		},
	})
	east, west := fleet.Cluster("east"), fleet.Cluster("west")
	a := populate(t, east)
	leaver := newCustomer(t, east, "leaver", "")

	// The leader goes last, so the cluster is mixed under a leader of each kind.
	a.switchNext(t, harness.Server)
	a.switchNext(t, harness.Server)
	a.requireMixed(t, "adopting")
	a.switchNext(t, harness.Server)

	_, err := east.Root().MoveAndWait(ctx, leaver.toWest())
	require.NoError(t, err)
	leaver.requireServed(t, east.Nodes[0])

	first := a.switchNext(t, harness.Stock)
	a.requireMixed(t, "leaving")
	leaver.requireRefused(t, first)
	leaver.requireServed(t, a.running(harness.Server)[0])
	a.switchNext(t, harness.Stock)
	a.switchNext(t, harness.Stock)

	for _, node := range east.Nodes {
		leaver.requireRefused(t, node)
		_, err := fixture.FileName(ctx, node.Root())
		assert.NoError(t, err, "the journal stays in the list of tasks")
	}
	leaver.requireServed(t, west.Nodes[0])
	last := newCustomer(t, east, "last", "")
	require.NoError(t, east.Root().DeleteNamespace(ctx, last.name))
	require.NoError(t, east.Root().WaitUntilGone(ctx, last.name), "the host's own cleanup runs again")
}

func populate(t *testing.T, east *harness.Cluster) *adoption {
	t.Helper()
	ctx := t.Context()
	a := &adoption{east: east, access: map[string]access{}}
	for _, node := range east.Nodes {
		a.residents = append(a.residents, newCustomer(t, east, "on-"+node.Name, node.Name))
	}
	leader := a.leader(t)
	owner := leader.Client(a.residents[0].key)
	role := models.Role{Name: new("reader"), Permissions: []*models.Permission{
		{Action: new("read_data"), Data: &models.PermissionData{Collection: new(collection)}},
		{Action: new("read_collections"), Collections: &models.PermissionCollections{Collection: new(collection)}},
	}}
	require.NoError(t, owner.Do(ctx, http.MethodPost, "/v1/authz/roles", role, nil))
	var err error
	a.readerKey, err = owner.CreateUser(ctx, "clerk")
	require.NoError(t, err)
	require.NoError(t, owner.AssignRoles(ctx, "clerk", "reader"))
	for _, c := range a.residents {
		a.access[c.name] = accessOf(t, leader.Client(c.key))
	}
	require.Len(t, a.access[a.residents[0].name].users, 2)
	return a
}

func accessOf(t *testing.T, owner *harness.Client) (a access) {
	t.Helper()
	require.NoError(t, owner.Do(t.Context(), http.MethodGet, "/v1/users/db", nil, &a.users))
	require.NoError(t, owner.Do(t.Context(), http.MethodGet, "/v1/authz/roles", nil, &a.roles))
	slices.SortFunc(a.users, func(a, b *models.DBUserInfo) int { return cmp.Compare(*a.UserID, *b.UserID) })
	slices.SortFunc(a.roles, func(a, b *models.Role) int { return cmp.Compare(*a.Name, *b.Name) })
	text := func(p *models.Permission) []byte {
		encoded, err := json.Marshal(p)
		require.NoError(t, err)
		return encoded
	}
	for _, role := range a.roles {
		slices.SortFunc(role.Permissions, func(a, b *models.Permission) int { return slices.Compare(text(a), text(b)) })
	}
	return a
}

func (a *adoption) leader(t *testing.T) *harness.Node {
	t.Helper()
	leader, err := a.east.Leader(t.Context())
	require.NoError(t, err)
	return leader
}

func (a *adoption) running(binary harness.Binary) []*harness.Node {
	return slices.DeleteFunc(slices.Clone(a.east.Nodes), func(n *harness.Node) bool { return n.Binary != binary })
}

// switchNext restarts one more node as that server, a follower if there is one,
// and checks through it that nothing is lost.
func (a *adoption) switchNext(t *testing.T, to harness.Binary) *harness.Node {
	t.Helper()
	ctx, leader := t.Context(), a.leader(t)
	node := leader
	for _, other := range a.east.Nodes {
		if other != leader && other.Binary != to {
			node = other
		}
	}
	require.NoError(t, node.Stop(ctx))
	node.Binary = to
	require.NoError(t, node.Start(ctx))
	a.leader(t)
	require.NoError(t, a.east.Settle(ctx))

	var meta models.Meta
	require.NoError(t, node.Root().Do(ctx, http.MethodGet, "/v1/meta", nil, &meta))
	assert.Equal(t, release.HostVersion, meta.Version)
	for _, c := range a.residents {
		await(t, node.Name+" to reach the shard of "+c.name, func() error {
			_, err := node.Client(c.key).Count(ctx, collection, "")
			return err
		})
		c.requireServed(t, node)
		c.write(t, node, 1)
		require.Equal(t, a.access[c.name], accessOf(t, node.Client(c.key)), "the users and roles of %s", c.name)
	}
	reader := node.Client(a.readerKey)
	_, err := reader.Object(ctx, collection, "", harness.ID(0))
	require.NoError(t, err)
	require.Equal(t, http.StatusForbidden, harness.StatusOf(reader.DeleteObject(ctx, collection, "", harness.ID(0))))
	return node
}

// requireMixed checks what docs/adopting.md says of a cluster with both servers.
func (a *adoption) requireMixed(t *testing.T, scratch string) {
	t.Helper()
	ctx := t.Context()
	stock, root := a.running(harness.Stock), a.running(harness.Server)[0].Root()
	assert.Equal(t, http.StatusNotFound, harness.StatusOf(stock[0].Root().Do(ctx, http.MethodGet, harness.MigrationsPath, nil, nil)))

	doomed := newCustomer(t, a.east, scratch, stock[0].Name)
	droverLeads := a.leader(t).Binary == harness.Server
	_, refusal := root.Move(ctx, doomed.toWest())
	require.NoError(t, root.DeleteNamespace(ctx, doomed.name))
	require.NoError(t, root.WaitUntilGone(ctx, doomed.name))
	doomed.requireNoFiles(t, a.east)
	t.Logf("%s, Drover leads: %t; the move got: %v", scratch, droverLeads, refusal)

	if !droverLeads {
		assert.Equal(t, http.StatusServiceUnavailable, harness.StatusOf(refusal), refusal)
		receipt := root.Do(ctx, http.MethodGet, "/v1/drover/deletions/"+doomed.name, nil, nil)
		assert.Equal(t, http.StatusNotFound, harness.StatusOf(receipt), "the host's cleanup leaves no receipt: %v", receipt)
		return
	}
	assert.Equal(t, http.StatusUnprocessableEntity, harness.StatusOf(refusal), refusal)
	assert.ErrorContains(t, refusal, "node_unreachable")
	assert.ErrorContains(t, refusal, stock[0].Name)
	assert.Contains(t, awaitDeletion(t, root, doomed.name, "sweep", len(stock)).NodesOwingSweep, stock[0].Name)
	reuse := root.Do(ctx, http.MethodPost, "/v1/namespaces/"+doomed.name, models.Namespace{}, nil)
	assert.Equal(t, http.StatusConflict, harness.StatusOf(reuse), reuse)
}
