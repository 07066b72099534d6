// Package catalog_test moves schemas, users and roles between real clusters and nodes.
//
// All tests share one fleet, with a namespace each. Those that restart a node or
// change a whole cluster do not call t.Parallel.
package catalog_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

const dimensions = 32

var (
	fleet  *harness.Fleet
	issuer *harness.Issuer

	// Namespaces start at home. It and west have the Japanese tokenizer, and
	// neighbour has not. Only neighbour filters on nested properties.
	// strict refuses much that the others allow.
	home      = harness.Place{Cluster: "east", Node: "east-0"}
	neighbour = harness.Place{Cluster: "east", Node: "east-1"}
	west      = harness.Place{Cluster: "west", Node: "west-0"}
	strict    = harness.Place{Cluster: "strict", Node: "strict-0"}
)

func TestMain(m *testing.M) {
	japanese := harness.Env{"ENABLE_TOKENIZER_KAGOME_JA": "true"}
	os.Exit(harness.Main(m, harness.Spec{
		Env: harness.Env{
			"DROVER_MAX_MIGRATIONS":                                       "16",
			"ENABLE_MODULES":                                              "text2vec-openai",
			"OBJECTS_TTL_DELETE_SCHEDULE":                                 "@every 1h",
			"REPLICA_MOVEMENT_ENABLED":                                    "true",
			"AUTHENTICATION_OIDC_GROUPS_CLAIM":                            "groups",
			"ENABLE_EXPERIMENTAL_ALTER_SCHEMA_DROP_VECTOR_INDEX_ENDPOINT": "true",
		},
		Clusters: []harness.ClusterSpec{
			{Name: home.Cluster, Nodes: 2, Env: harness.Env{"DROVER_OPERATOR_GROUPS": "on-call"}, NodeEnv: map[int]harness.Env{
				0: japanese, 1: {"WEAVIATE_PREVIEW_NESTED_FILTERING": "true"},
			}},
			{Name: west.Cluster, Nodes: 1, Env: japanese.With(harness.Env{"AUTHORIZATION_RBAC_ROOT_GROUPS": "operators"})},
			{Name: strict.Cluster, Nodes: 1, Env: harness.Env{
				"ALLOWED_VECTOR_INDEX_TYPES":    "hnsw",
				"ALLOWED_COMPRESSION_TYPES":     "rq-8",
				"OBJECTS_TTL_DELETE_SCHEDULE":   "",
				"MODULES_VALIDATE_BASE_URL":     "true",
				"MAXIMUM_ALLOWED_OBJECTS_COUNT": "50",
				"REPLICATION_MAXIMUM_FACTOR":    "1",
				"AUTHENTICATION_OIDC_CLIENT_ID": "another",
				"RUNTIME_REINDEX_ENABLED":       "false",
			}},
		},
		Prepare: func(f *harness.Fleet) (env harness.Env, err error) {
			if issuer, err = f.StartIssuer(context.Background()); err != nil {
				return nil, err
			}
			return issuer.Env(), nil
		},
	}, &fleet))
}

// customer is one test's namespace. Its methods fail the test when a call fails.
type customer struct {
	t         *testing.T
	ctx       context.Context
	name, key string
	// node holds the shards, and takes the test's requests.
	node *harness.Node
}

func nodeAt(place harness.Place) *harness.Node { return fleet.Cluster(place.Cluster).Node(place.Node) }

func newCustomer(t *testing.T, at harness.Place) *customer {
	t.Helper()
	c := &customer{t: t, ctx: t.Context(), name: "ns" + strings.ToLower(rand.Text()[:10]), node: nodeAt(at)}
	var err error
	c.key, err = c.node.Cluster.CreateNamespace(c.ctx, c.name, at.Node)
	c.must(err)
	return c
}

// bothWays runs a test for a move between clusters, and for one between nodes.
func bothWays(t *testing.T, test func(t *testing.T, c *customer, to harness.Place)) {
	for name, to := range map[string]harness.Place{"between clusters": west, "between nodes": neighbour} {
		t.Run(name, func(t *testing.T) { test(t, newCustomer(t, home), to) })
	}
}

func (c *customer) owner() *harness.Client { return c.node.Client(c.key) }

func (c *customer) must(err error) {
	c.t.Helper()
	require.NoError(c.t, err)
}

func (c *customer) await(what string, check func() error) {
	c.t.Helper()
	c.must(harness.Await(c.ctx, what, check))
}

// do sends JSON as the owner, and waits until every node knows the result.
func (c *customer) do(method, path, body string) {
	c.t.Helper()
	answer, err := c.owner().Send(c.ctx, method, path, []byte(body))
	c.must(err)
	require.Equal(c.t, 2, answer.Status/100, "%s %s: %s", method, path, answer.Body)
	c.must(c.node.Cluster.Settle(c.ctx))
}

// create makes a collection, whose JSON has these further fields.
func (c *customer) create(name, fields string) {
	c.t.Helper()
	c.do(http.MethodPost, "/v1/schema", fmt.Sprintf(`{"class": %q, %s}`, name, fields))
}

// plain is the fields that fill needs, in the order in which an update leaves them.
const plain = `"properties": [{"name": "number", "dataType": ["int"]}, {"name": "text", "dataType": ["text"]}]`

func (c *customer) fill(collection, tenant string, count int) []harness.Object {
	c.t.Helper()
	objects := workload.Seeded(1, count, dimensions).Objects(collection, tenant, "common")
	c.must(workload.Import(c.ctx, c.owner(), objects))
	return objects
}

func (c *customer) definition(collection string) string {
	c.t.Helper()
	var class json.RawMessage
	c.must(c.owner().Do(c.ctx, http.MethodGet, "/v1/schema/"+collection, nil, &class))
	return string(class)
}

// update replaces pairs of old and new text in a collection's JSON.
func (c *customer) update(collection string, pairs ...string) {
	c.t.Helper()
	class := c.definition(collection)
	for i := 0; i < len(pairs); i += 2 {
		require.Contains(c.t, class, pairs[i])
	}
	c.do(http.MethodPut, "/v1/schema/"+collection, strings.NewReplacer(pairs...).Replace(class))
	c.await("the host to take writes again", func() error {
		if status := c.shard(collection).VectorIndexingStatus; status != "READY" {
			return fmt.Errorf("the shard is %s", status)
		}
		return nil
	})
}

// schema is the namespace's collections and aliases, by name.
func (c *customer) schema() map[string]string {
	c.t.Helper()
	all := map[string]string{}
	collections, err := c.owner().Collections(c.ctx)
	c.must(err)
	for _, class := range collections {
		encoded, err := json.Marshal(class)
		c.must(err)
		all["collection "+class.Class] = string(encoded)
	}
	var aliases models.AliasResponse
	c.must(c.owner().Do(c.ctx, http.MethodGet, "/v1/aliases", nil, &aliases))
	for _, alias := range aliases.Aliases {
		all["alias "+alias.Alias] = alias.Class
	}
	return all
}

func (c *customer) keywordHits(collection, query string) int {
	c.t.Helper()
	ids, err := c.owner().SearchIDs(c.ctx, &protocol.SearchRequest{Collection: collection, Limit: 1000, Bm25Search: &protocol.BM25{Query: query}})
	c.must(err)
	return len(ids)
}

func (c *customer) blockers(to harness.Place) migration.Blockers {
	c.t.Helper()
	var plan struct{ Blockers migration.Blockers }
	c.must(c.node.Root().Do(c.ctx, http.MethodPost, harness.MigrationsPath, harness.MoveRequest{Namespace: c.name, Destination: to, DryRun: true}, &plan))
	return plan.Blockers
}

func (c *customer) hold(to harness.Place) harness.Migration {
	c.t.Helper()
	move, err := c.node.Root().MoveAndWait(c.ctx, harness.MoveRequest{Namespace: c.name, Destination: to, Hold: true})
	c.must(err)
	return move
}

func (c *customer) release(move harness.Migration) harness.Migration {
	c.t.Helper()
	c.must(c.node.Root().Cutover(c.ctx, move.Name))
	return c.follow(c.node.Root().WaitForPhase(c.ctx, move.Name, migration.Completed))
}

func (c *customer) move(to harness.Place) {
	c.t.Helper()
	c.follow(c.node.Root().MoveAndWait(c.ctx, harness.MoveRequest{Namespace: c.name, Destination: to}))
}

func (c *customer) follow(move harness.Migration, err error) harness.Migration {
	c.t.Helper()
	c.must(err)
	c.node = nodeAt(move.Destination)
	c.must(c.node.Cluster.Settle(c.ctx))
	return move
}

func (c *customer) restart() {
	c.t.Helper()
	c.must(c.node.Restart(c.ctx))
	c.must(c.node.Cluster.Settle(c.ctx))
}
