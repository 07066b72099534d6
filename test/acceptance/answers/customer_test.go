package answers_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

const (
	active   = models.TenantActivityStatusACTIVE
	inactive = models.TenantActivityStatusINACTIVE
	// tenant is the name of a collection's tenant, and so of its shard's folder.
	tenant = "only"
)

// customer is one test's namespace. Its methods fail the test when a call fails.
type customer struct {
	t         *testing.T
	ctx       context.Context
	name, key string
	// home is the node that has the shards, and that gets the test's requests.
	home *harness.Node
}

func newCustomer(t *testing.T, home *harness.Node) *customer {
	t.Helper()
	name := "ns" + strings.ToLower(rand.Text()[:10])
	key, err := home.Cluster.CreateNamespace(t.Context(), name, home.Name)
	require.NoError(t, err)
	return &customer{t: t, ctx: t.Context(), name: name, key: key, home: home}
}

func (c *customer) owner() *harness.Client { return c.home.Client(c.key) }

func (c *customer) must(err error) {
	c.t.Helper()
	require.NoError(c.t, err)
}

// change sends a request that changes the schema, and waits for every node to know.
func (c *customer) change(method, path string, body any) {
	c.t.Helper()
	c.must(c.owner().Do(c.ctx, method, path, body, nil))
	c.must(c.home.Cluster.Settle(c.ctx))
}

func (c *customer) await(what string, check func() error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, 90*time.Second)
	defer cancel()
	c.must(harness.Await(ctx, what, check))
}

// create makes a collection from JSON, with tenants if any are named.
func (c *customer) create(definition string, tenants ...string) {
	c.t.Helper()
	var class models.Class
	c.must(json.Unmarshal([]byte(definition), &class))
	class.MultiTenancyConfig = &models.MultiTenancyConfig{Enabled: len(tenants) > 0}
	c.change(http.MethodPost, "/v1/schema", class)
	if len(tenants) > 0 {
		c.must(c.owner().AddTenants(c.ctx, class.Class, tenants...))
		c.must(c.home.Cluster.Settle(c.ctx))
	}
}

// plain defines a collection with a text, a number and a kind of vector index.
func plain(name, index string) string {
	return fmt.Sprintf(`{"class": %q, "vectorizer": "none", "vectorIndexType": %q, "vectorIndexConfig": {"distance": "l2-squared"},
		"properties": [{"name": "text", "dataType": ["text"]}, {"name": "number", "dataType": ["int"]}]}`, name, index)
}

func docs(collection, tenant string, count int) []harness.Object {
	objects := make([]harness.Object, count)
	for n, vector := range workload.Seeded(1, count, 16) {
		objects[n] = harness.Object{
			Collection: collection, Tenant: tenant, ID: harness.ID(n), Vector: vector,
			Properties: harness.Properties{"text": fmt.Sprint("common word", n), "number": n},
		}
	}
	return objects
}

func (c *customer) write(objects ...harness.Object) {
	c.t.Helper()
	c.must(c.owner().BatchREST(c.ctx, objects))
}

func (c *customer) setTenant(collection, status string) {
	c.t.Helper()
	c.must(c.owner().SetTenants(c.ctx, collection, status, tenant))
	c.must(c.home.Cluster.Settle(c.ctx))
}

// start begins a move, which is cancelled if the test ends first.
func (c *customer) start(to *harness.Node, request harness.MoveRequest) harness.Migration {
	c.t.Helper()
	root := c.home.Root()
	request.Namespace, request.Destination = c.name, to.Place()
	move, err := root.Move(c.ctx, request)
	c.must(err)
	c.t.Cleanup(func() { _ = root.Cancel(context.WithoutCancel(c.ctx), move.Name) })
	return move
}

func (c *customer) reach(move harness.Migration, phases ...migration.Phase) harness.Migration {
	c.t.Helper()
	move, err := c.home.Root().WaitForPhase(c.ctx, move.Name, phases...)
	c.must(err)
	return move
}

func (c *customer) until(move harness.Migration, what string, wanted func(harness.Migration) bool) harness.Migration {
	c.t.Helper()
	move, err := c.home.Root().WaitForMigration(c.ctx, move.Name, what, wanted)
	c.must(err)
	return move
}

func (c *customer) hold(to *harness.Node) harness.Migration {
	c.t.Helper()
	return c.reach(c.start(to, harness.MoveRequest{Hold: true}), migration.Ready)
}

func (c *customer) release(move harness.Migration) harness.Migration {
	c.t.Helper()
	c.must(c.home.Root().Cutover(c.ctx, move.Name))
	return c.follow(move)
}

func (c *customer) cancel(move harness.Migration) {
	c.t.Helper()
	c.must(c.home.Root().Cancel(c.ctx, move.Name))
	c.reach(move, migration.Cancelled)
}

func (c *customer) moveTo(to *harness.Node) harness.Migration {
	c.t.Helper()
	return c.follow(c.start(to, harness.MoveRequest{}))
}

// follow waits for a move to complete and for the origin to have no shard, so
// that the answers from now on are the copy's.
func (c *customer) follow(move harness.Migration) harness.Migration {
	c.t.Helper()
	move = c.reach(move, migration.Completed)
	c.await("the origin to drop its shards", func() error {
		left, err := filepath.Glob(filepath.Join(c.home.DataDir, c.name+":*", "*", "lsm"))
		if len(left) > 0 {
			return fmt.Errorf("it has %v", left)
		}
		return err
	})
	c.home = fleet.Cluster(move.Destination.Cluster).Node(move.Destination.Node)
	c.must(c.home.Cluster.Settle(c.ctx))
	return move
}

// restart kills and starts each node that is some customer's home.
func restart(t *testing.T, customers ...*customer) {
	t.Helper()
	done := map[*harness.Node]bool{}
	for _, c := range customers {
		if !done[c.home] {
			done[c.home] = true
			require.NoError(t, c.home.Restart(t.Context()))
			require.NoError(t, c.home.Cluster.Settle(t.Context()))
		}
	}
}

// files lists what matches a pattern in the folder of a collection's tenant.
func (c *customer) files(node *harness.Node, collection, pattern string) []string {
	c.t.Helper()
	found, err := filepath.Glob(filepath.Join(node.DataDir, c.name+":"+strings.ToLower(collection), tenant, pattern))
	c.must(err)
	return found
}

// empty removes the files in a folder of a tenant. A node that has the shard
// loaded goes on answering from memory.
func (c *customer) empty(node *harness.Node, collection, folder string) {
	c.t.Helper()
	files := c.files(node, collection, folder+"/*")
	require.NotEmpty(c.t, files, "%s has no files", folder)
	for _, file := range files {
		c.must(os.RemoveAll(file))
	}
}

func (c *customer) hits(request *protocol.SearchRequest) []string {
	c.t.Helper()
	ids, err := c.owner().SearchIDs(c.ctx, request)
	c.must(err)
	return ids
}

func where(collection, property string, filter *protocol.Filters) *protocol.SearchRequest {
	filter.Target = &protocol.FilterTarget{Target: &protocol.FilterTarget_Property{Property: property}}
	return &protocol.SearchRequest{Collection: collection, Tenant: tenant, Limit: 1000, Filters: filter}
}

func equal(text string) *protocol.Filters {
	return &protocol.Filters{Operator: protocol.Filters_OPERATOR_EQUAL, TestValue: &protocol.Filters_ValueText{ValueText: text}}
}

func atLeast(n int64) *protocol.Filters {
	return &protocol.Filters{Operator: protocol.Filters_OPERATOR_GREATER_THAN_EQUAL, TestValue: &protocol.Filters_ValueInt{ValueInt: n}}
}

func keyword(collection, query string) *protocol.SearchRequest {
	return &protocol.SearchRequest{Collection: collection, Tenant: tenant, Limit: 1000, Bm25Search: &protocol.BM25{Query: query}}
}

func (c *customer) nearest(collection string, vector []float32) []string {
	c.t.Helper()
	ids, err := c.owner().Nearest(c.ctx, collection, tenant, vector, 10)
	c.must(err)
	return ids
}

// awaitIndexed waits for an asynchronous index to find a collection's 20 docs.
func (c *customer) awaitIndexed(collection string) {
	c.t.Helper()
	c.await(collection+" to be indexed", func() error {
		for _, doc := range docs(collection, tenant, 20) {
			if ids := c.nearest(collection, doc.Vector); len(ids) == 0 || ids[0] != doc.ID {
				return fmt.Errorf("the vector of %s finds %v", doc.ID, ids)
			}
		}
		return nil
	})
}

// assertAnswers searches a plain collection of docs in every way.
func (c *customer) assertAnswers(collection string, count int) {
	c.t.Helper()
	what := fmt.Sprintf("%s of %s on %s", collection, c.name, c.home.Name)
	assert.Len(c.t, c.hits(keyword(collection, "common")), count, "keyword search in %s", what)
	assert.Len(c.t, c.hits(where(collection, "text", equal("common"))), count, "filter on text in %s", what)
	assert.Len(c.t, c.hits(where(collection, "number", atLeast(0))), count, "filter on number in %s", what)
	last := docs(collection, tenant, count)[count-1]
	nearest := c.nearest(collection, last.Vector)
	assert.Len(c.t, nearest, min(count, 10), "vector search in %s", what)
	assert.Contains(c.t, nearest, last.ID, "vector search in %s", what)
}

func within(latitude, longitude, meters float32) *protocol.Filters {
	return &protocol.Filters{Operator: protocol.Filters_OPERATOR_WITHIN_GEO_RANGE, TestValue: &protocol.Filters_ValueGeo{
		ValueGeo: &protocol.GeoCoordinatesFilter{Latitude: latitude, Longitude: longitude, Distance: meters},
	}}
}

// nearIn searches a named vector of Doc.
func nearIn(target string, vector []float32) *protocol.SearchRequest {
	return &protocol.SearchRequest{Collection: "Doc", Tenant: tenant, Limit: 10, NearVector: &protocol.NearVector{
		Targets: &protocol.Targets{TargetVectors: []string{target}},
		Vectors: []*protocol.Vectors{{VectorBytes: harness.VectorBytes(vector), Type: protocol.Vectors_VECTOR_TYPE_SINGLE_FP32}},
	}}
}
