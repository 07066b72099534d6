package deletion_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

// customer is one life of a namespace. It has a collection "Doc", a collection
// "Note" with tenants, and in each shard an object with a text of its own.
type customer struct {
	cluster *harness.Cluster
	name    string
	home    *harness.Node
	key     string
	text    string
	tenants []string
}

func leaderOf(t *testing.T, cluster *harness.Cluster) *harness.Node {
	t.Helper()
	leader, err := cluster.Leader(t.Context())
	require.NoError(t, err)
	return leader
}

func followerOf(t *testing.T, cluster *harness.Cluster) *harness.Node {
	t.Helper()
	leader := leaderOf(t, cluster)
	for _, node := range cluster.Live() {
		if node != leader {
			return node
		}
	}
	require.FailNow(t, "the cluster has no live follower")
	return nil
}

func await(t *testing.T, what string, check func() error) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), what, check))
}

// newCustomer writes its objects under one id, and checks that its text can be
// found on disk, so that not finding it later means something.
func newCustomer(t *testing.T, name string, home *harness.Node, tenants, id int) *customer {
	t.Helper()
	ctx := t.Context()
	c := &customer{cluster: home.Cluster, name: name, home: home, text: "secret" + rand.Text()}
	var err error
	c.key, err = c.cluster.CreateNamespace(ctx, name, home.Name)
	require.NoError(t, err)
	owner := home.Client(c.key)
	await(t, "the key to work", func() error { _, err := owner.Collections(ctx); return err })
	require.NoError(t, owner.CreateCollection(ctx, harness.Collection("Doc")))
	require.NoError(t, owner.CreateCollection(ctx, harness.TenantCollection("Note")))
	object := harness.Object{Collection: "Doc", ID: harness.ID(id), Properties: harness.Properties{"text": c.text}, Vector: []float32{1, 2}}
	objects := []harness.Object{object}
	for i := range tenants {
		c.tenants = append(c.tenants, fmt.Sprintf("t%d", i))
		object.Collection, object.Tenant = "Note", c.tenants[i]
		objects = append(objects, object)
	}
	require.NoError(t, owner.AddTenants(ctx, "Note", c.tenants...))
	await(t, "the tenants to take objects", func() error { return owner.Batch(ctx, objects) })
	require.NoError(t, c.cluster.Settle(ctx))
	c.requireOnDisk(t)
	return c
}

func (c *customer) requireOnDisk(t *testing.T) {
	t.Helper()
	found, err := c.home.FindText(c.text)
	require.NoError(t, err)
	require.NotEmpty(t, found, "the text of %s should be on %s", c.name, c.home.Name)
}

func (c *customer) owner() *harness.Client { return c.home.Client(c.key) }

// requireIntact reads every shard through every live node, and finds this
// customer's one object and no other.
func (c *customer) requireIntact(t *testing.T) {
	t.Helper()
	read := func(client *harness.Client, collection, tenant string) {
		objects, err := client.Objects(t.Context(), collection, tenant)
		require.NoError(t, err)
		require.Len(t, objects, 1, "%s:%s %s", c.name, collection, tenant)
		require.Equal(t, c.text, objects[0].Properties["text"])
	}
	for _, node := range c.cluster.Live() {
		read(node.Client(c.key), "Doc", "")
		for _, tenant := range c.tenants {
			read(node.Client(c.key), "Note", tenant)
		}
	}
}

func (c *customer) delete(t *testing.T, through *harness.Node) {
	t.Helper()
	require.NoError(t, through.Root().DeleteNamespace(t.Context(), c.name))
}

func awaitStatus(t *testing.T, node *harness.Node, name, what string, wanted func(payload.Deletion) bool) (status payload.Deletion) {
	t.Helper()
	await(t, "the deletion of "+name+" "+what, func() error {
		status = payload.Deletion{}
		if err := node.Root().Do(t.Context(), http.MethodGet, "/v1/drover/deletions/"+name, nil, &status); err != nil {
			return err
		}
		if !wanted(status) {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	return status
}

// requireErased waits for the receipt, and then looks once: a confirmed sweep
// promises that nothing is left.
func (c *customer) requireErased(t *testing.T) payload.DeletionReceipt {
	t.Helper()
	status := awaitStatus(t, c.home, c.name, "to be done", func(s payload.Deletion) bool { return s.Step == "done" })
	assert.Len(t, status.Receipt.ConfirmedNodes, len(c.cluster.Nodes))
	found, err := c.cluster.FindText(c.text)
	require.NoError(t, err)
	assert.Empty(t, found, "files with the customer's text")
	found, err = c.cluster.FindPaths(c.name + ":")
	require.NoError(t, err)
	assert.Empty(t, found, "paths with the customer's name")

	var nodes models.NodesStatusResponse
	require.NoError(t, c.home.Root().Do(t.Context(), http.MethodGet, "/v1/nodes?output=verbose", nil, &nodes))
	for _, node := range nodes.Nodes {
		for _, shard := range node.Shards {
			assert.False(t, strings.HasPrefix(shard.Class, c.name+":"), "%s still has %s loaded", node.Name, shard.Class)
		}
	}
	return *status.Receipt
}

// requireHeld sees the name refused, and the node that owes a sweep named.
func (c *customer) requireHeld(t *testing.T, through *harness.Node) {
	t.Helper()
	require.NoError(t, through.Root().WaitUntilGone(t.Context(), c.name), "the 404 waits for no node")
	status := awaitStatus(t, through, c.name, "to wait for one node", func(s payload.Deletion) bool { return len(s.NodesOwingSweep) == 1 })
	assert.Equal(t, "sweep", status.Step)
	assert.Equal(t, []string{c.home.Name}, status.NodesOwingSweep)
	err := through.Root().Do(t.Context(), http.MethodPost, "/v1/namespaces/"+c.name, struct{}{}, nil)
	require.Equal(t, http.StatusConflict, harness.StatusOf(err), "%v", err)
	assert.ErrorContains(t, err, c.home.Name)
}

// requireReusable gives the name, and the same collection, tenant and user
// names, to a new customer on the same node.
func (c *customer) requireReusable(t *testing.T) *customer {
	t.Helper()
	next := newCustomer(t, c.name, c.home, len(c.tenants), 2)
	next.requireIntact(t)
	for _, node := range c.cluster.Live() {
		_, err := node.Client(c.key).Collections(t.Context())
		assert.Equal(t, http.StatusUnauthorized, harness.StatusOf(err), "the old key on %s", node.Name)
	}
	return next
}
