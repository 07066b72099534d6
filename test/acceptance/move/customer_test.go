package move_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

const (
	active   = models.TenantActivityStatusACTIVE
	inactive = models.TenantActivityStatusINACTIVE
	// crawl is a rate at which no collection of these tests arrives in time.
	crawl = migration.MinBytesPerSecond
	// dimensions is the length of seeded vectors.
	dimensions = 16
)

// customer is one test's namespace. Its methods fail the test when a call fails.
type customer struct {
	t    *testing.T
	ctx  context.Context
	name string
	key  string
	// marker is in the text of the customer's objects, and nowhere else.
	marker string
	// node is where the test's requests go: the leader, which never lags, of the
	// cluster that owns the namespace as far as the test has followed it.
	node *harness.Node
}

func unique(prefix string) string { return prefix + strings.ToLower(rand.Text()[:10]) }

func leaderOf(t *testing.T, cluster string) *harness.Node {
	t.Helper()
	leader, err := fleet.Cluster(cluster).Leader(t.Context())
	require.NoError(t, err)
	return leader
}

// newCustomer puts the shards on the leader.
func newCustomer(t *testing.T, cluster string) *customer {
	t.Helper()
	return newCustomerAt(t, leaderOf(t, cluster), unique("ns"))
}

func newCustomerAt(t *testing.T, home *harness.Node, name string) *customer {
	t.Helper()
	key, err := home.Cluster.CreateNamespace(t.Context(), name, home.Name)
	require.NoError(t, err)
	return &customer{t: t, ctx: t.Context(), name: name, key: key, marker: unique("marker"), node: leaderOf(t, home.Cluster.Name)}
}

func followerOf(t *testing.T, cluster string) *harness.Node {
	t.Helper()
	nodes := fleet.Cluster(cluster).Nodes
	if nodes[0] == leaderOf(t, cluster) {
		return nodes[1]
	}
	return nodes[0]
}

func (c *customer) owner() *harness.Client { return c.node.Client(c.key) }
func (c *customer) root() *harness.Client  { return c.node.Root() }

func (c *customer) must(err error) {
	c.t.Helper()
	require.NoError(c.t, err)
}

// do sends a request as the namespace's owner.
func (c *customer) do(method, path string, body any) {
	c.t.Helper()
	c.must(c.owner().Do(c.ctx, method, path, body, nil))
}

func (c *customer) await(what string, check func() error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, time.Minute)
	defer cancel()
	c.must(harness.Await(ctx, what, check))
}

func (c *customer) create(class *models.Class, tenants ...string) {
	c.t.Helper()
	c.must(c.owner().CreateCollection(c.ctx, class))
	if len(tenants) > 0 {
		c.must(c.owner().AddTenants(c.ctx, class.Class, tenants...))
	}
	c.must(c.node.Cluster.Settle(c.ctx))
}

// fill writes objects 0 to count-1, whose vectors are the first of seeded.
func (c *customer) fill(collection, tenant string, count int) {
	c.t.Helper()
	c.must(c.owner().Batch(c.ctx, seeded(count).Objects(collection, tenant, c.marker)))
}

func seeded(count int) workload.Dataset { return workload.Seeded(1, count, dimensions) }

// withDocs gives the customer a collection Doc of 200 objects.
func (c *customer) withDocs() *customer {
	c.t.Helper()
	c.create(harness.Collection("Doc"))
	c.fill("Doc", "", 200)
	return c
}

// doc is object n with its seeded vector, and a text of the test's choice.
func (c *customer) doc(collection, tenant string, n int, text string) harness.Object {
	return harness.Object{
		Collection: collection, Tenant: tenant, ID: harness.ID(n), Vector: seeded(n + 1)[n],
		Properties: harness.Properties{"text": c.marker + " " + text, "number": n},
	}
}

func (c *customer) put(objects ...harness.Object) {
	c.t.Helper()
	for _, object := range objects {
		_, err := c.owner().CreateObject(c.ctx, object)
		c.must(err)
	}
}

func (c *customer) objects(collection, tenant string) []harness.Object {
	c.t.Helper()
	objects, err := c.owner().Objects(c.ctx, collection, tenant)
	c.must(err)
	return objects
}

func (c *customer) createUser(name string, roles ...string) string {
	c.t.Helper()
	key, err := c.owner().CreateUser(c.ctx, name)
	c.must(err)
	if len(roles) > 0 {
		c.must(c.owner().AssignRoles(c.ctx, name, roles...))
	}
	return key
}

// mayOnData lists permissions for actions on the objects of every collection.
func mayOnData(actions ...string) []*models.Permission {
	var permissions []*models.Permission
	for _, action := range actions {
		permissions = append(permissions, &models.Permission{Action: &action, Data: &models.PermissionData{Collection: new("*")}})
	}
	return permissions
}

func (c *customer) createRole(name string, actions ...string) {
	c.t.Helper()
	// The host lets nobody read an object who may not read its collection.
	schema := &models.Permission{Action: new("read_collections"), Collections: &models.PermissionCollections{Collection: new("*")}}
	c.do(http.MethodPost, "/v1/authz/roles", models.Role{Name: &name, Permissions: append(mayOnData(actions...), schema)})
}

// changeRole adds or removes, as verb says, a role's permission.
func (c *customer) changeRole(name, verb, action string) {
	c.t.Helper()
	c.do(http.MethodPost, "/v1/authz/roles/"+name+"/"+verb+"-permissions", map[string][]*models.Permission{"permissions": mayOnData(action)})
}

func (c *customer) request(cluster string) harness.MoveRequest {
	return harness.MoveRequest{Namespace: c.name, Destination: harness.Place{Cluster: cluster}}
}

// start begins a move. If the test ends first, the move is cancelled, so that it
// is not in another test's way.
func (c *customer) start(request harness.MoveRequest) harness.Migration {
	c.t.Helper()
	root := c.root()
	move, err := root.Move(c.ctx, request)
	c.must(err)
	c.t.Cleanup(func() { _ = root.Cancel(context.WithoutCancel(c.ctx), move.Name) })
	return move
}

func (c *customer) reach(move harness.Migration, phases ...migration.Phase) harness.Migration {
	c.t.Helper()
	return c.until(move, fmt.Sprint("be ", phases), func(m harness.Migration) bool { return slices.Contains(phases, m.Phase) })
}

func (c *customer) until(move harness.Migration, what string, wanted func(harness.Migration) bool) harness.Migration {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, 90*time.Second)
	defer cancel()
	move, err := c.root().WaitForMigration(ctx, move.Name, what, wanted)
	c.must(err)
	return move
}

// hold starts a move and returns when the copy is level.
func (c *customer) hold(cluster string) harness.Migration {
	c.t.Helper()
	request := c.request(cluster)
	request.Hold = true
	return c.reach(c.start(request), migration.Ready)
}

// crawlTo starts a move that stays in Migrating, and returns once bytes flow.
func (c *customer) crawlTo(cluster string) harness.Migration {
	c.t.Helper()
	request := c.request(cluster)
	request.MaxBytesPerSecond = crawl
	return c.until(c.start(request), "have a shard under way", func(m harness.Migration) bool {
		return m.Phase == migration.Migrating && m.Progress.BytesTotal > 0
	})
}

// release lets a held move complete.
func (c *customer) release(move harness.Migration) harness.Migration {
	c.t.Helper()
	c.must(c.root().Cutover(c.ctx, move.Name))
	return c.follow(move)
}

func (c *customer) moveTo(cluster string) harness.Migration {
	c.t.Helper()
	return c.follow(c.start(c.request(cluster)))
}

// follow waits for a move to complete, checks that the origin keeps nothing, and
// turns to the destination. Either side answers for the owner, so only the empty
// origin shows that the answers from now on are the destination's own.
func (c *customer) follow(move harness.Migration) harness.Migration {
	c.t.Helper()
	move = c.reach(move, migration.Completed)
	c.awaitNoTrace(move.Origin.Cluster)
	c.node = leaderOf(c.t, move.Destination.Cluster)
	c.must(c.node.Cluster.Settle(c.ctx))
	return move
}

// awaitNoTrace waits until a cluster has no entry, user, role or file of the customer's.
func (c *customer) awaitNoTrace(name string) {
	c.t.Helper()
	cluster := fleet.Cluster(name)
	c.await(name+" to hold nothing of "+c.name, func() error {
		files, err := cluster.FindPaths(c.name + ":")
		if err != nil {
			return err
		}
		for _, list := range []string{"/v1/namespaces", "/v1/schema", "/v1/aliases", "/v1/users/db", "/v1/authz/roles"} {
			answer, err := cluster.Root().Send(c.ctx, http.MethodGet, list, nil)
			if err != nil {
				return err
			}
			if answer.Status != http.StatusOK || strings.Contains(string(answer.Body), c.name) {
				return fmt.Errorf("%s answers %d with %.500s", list, answer.Status, answer.Body)
			}
		}
		if len(files) > 0 {
			return fmt.Errorf("it has the files %v", files)
		}
		return nil
	})
}

// assertNoText reads every file of a cluster, which is too slow to do after each move.
func (c *customer) assertNoText(cluster string) {
	c.t.Helper()
	found, err := fleet.Cluster(cluster).FindText(c.marker)
	c.must(err)
	assert.Empty(c.t, found, "files of %s that hold the customer's text", cluster)
}

// shards returns what the owning cluster says of a collection's shards.
func (c *customer) shards(collection string) []*models.NodeShardStatus {
	c.t.Helper()
	var status models.NodesStatusResponse
	c.must(c.root().Do(c.ctx, http.MethodGet, "/v1/nodes/"+c.name+":"+collection+"?output=verbose", nil, &status))
	var shards []*models.NodeShardStatus
	for _, node := range status.Nodes {
		shards = append(shards, node.Shards...)
	}
	require.NotEmpty(c.t, shards)
	return shards
}
