package upgrade_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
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

const noWayBack = "from Weaviate 1.39.0 to 1.39.3, and there is no way back"

// variedIndexes are the collections of a variedNamespace, beside Live, Tenants and Named.
var variedIndexes = map[string]struct{ kind, settings string }{
	"Graph":    {"hnsw", `{"ef": 400}`},
	"GraphRQ":  {"hnsw", `{"ef": 400, "rq": {"enabled": true, "rescoreLimit": 0}}`},
	"GraphRQ1": {"hnsw", `{"ef": 400, "rq": {"enabled": true, "bits": 1}}`},
	"GraphBQ":  {"hnsw", `{"ef": 400, "bq": {"enabled": true}}`},
	"FlatRQ":   {"flat", `{"rq": {"enabled": true, "rescoreLimit": 400}}`},
	"Fresh":    {"hfresh", `{}`},
}

// variedNamespace has several kinds of index, tenants, users, a role and an alias.
// Only its collection Live is written to after it has been filled.
type variedNamespace struct {
	t                    *testing.T
	ctx                  context.Context
	name, key, readerKey string
	vectors              workload.Dataset
	// indexes are the keys of variedIndexes that it has.
	indexes []string
}

func newVariedNamespace(t *testing.T, home *harness.Node, name string, without ...string) *variedNamespace {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	key, err := home.Cluster.CreateNamespace(ctx, name, home.Name)
	require.NoError(t, err)
	n := &variedNamespace{t: t, ctx: ctx, name: name, key: key, vectors: workload.Seeded(1, 120, 16)}
	n.indexes = slices.DeleteFunc(slices.Sorted(maps.Keys(variedIndexes)), func(name string) bool { return slices.Contains(without, name) })
	owner := home.Client(key)

	live, named := harness.Collection("Live"), harness.Collection("Named")
	live.InvertedIndexConfig = &models.InvertedIndexConfig{Bm25: &models.BM25Config{K1: 1.2}}
	named.Vectorizer, named.VectorIndexType, named.VectorIndexConfig = "", "", nil
	named.VectorConfig = map[string]models.VectorConfig{"only": {
		Vectorizer: json.RawMessage(`{"none": {}}`), VectorIndexType: "hnsw", VectorIndexConfig: json.RawMessage(variedIndexes["GraphRQ"].settings),
	}}
	classes := []*models.Class{live, named, harness.TenantCollection("Tenants")}
	for _, name := range n.indexes {
		class, index := harness.Collection(name), variedIndexes[name]
		class.VectorIndexType, class.VectorIndexConfig = index.kind, json.RawMessage(index.settings)
		classes = append(classes, class)
	}
	for _, class := range classes {
		require.NoError(t, owner.CreateCollection(ctx, class))
	}
	require.NoError(t, owner.AddTenants(ctx, "Tenants", "awake", "asleep"))
	require.NoError(t, home.Cluster.Settle(ctx))

	objects := n.vectors.Objects("Named", "", "kept")
	for i, object := range objects {
		vector, err := json.Marshal(object.Vector)
		require.NoError(t, err)
		objects[i].Vector, objects[i].Vectors = nil, map[string]json.RawMessage{"only": vector}
	}
	for _, collection := range append(slices.Clone(n.indexes), "Live") {
		objects = append(objects, n.vectors.Objects(collection, "", "kept")...)
	}
	objects = slices.Concat(objects, n.vectors.Objects("Tenants", "awake", "kept"), n.vectors.Objects("Tenants", "asleep", "kept"))
	require.NoError(t, owner.BatchREST(ctx, objects))
	require.NoError(t, owner.SetTenants(ctx, "Tenants", models.TenantActivityStatusINACTIVE, "asleep"))

	require.NoError(t, owner.CreateAlias(ctx, "Current", "GraphRQ"))
	require.NoError(t, owner.Do(ctx, http.MethodPost, "/v1/authz/roles", models.Role{Name: new("reading"), Permissions: []*models.Permission{
		{Action: new("read_data"), Data: &models.PermissionData{Collection: new("*")}},
		{Action: new("read_collections"), Collections: &models.PermissionCollections{Collection: new("*")}},
	}}, nil))
	n.readerKey, err = owner.CreateUser(ctx, "reader")
	require.NoError(t, err)
	require.NoError(t, owner.AssignRoles(ctx, "reader", "reading"))
	require.NoError(t, home.Cluster.Settle(ctx))
	return n
}

// answers returns what a node says about the namespace, by question.
func (n *variedNamespace) answers(at *harness.Node) map[string]string {
	t, ctx, owner := n.t, n.ctx, at.Client(n.key)
	t.Helper()
	all := map[string]string{}
	note := func(question string, answer any, err error) {
		t.Helper()
		require.NoError(t, err, question)
		encoded, err := json.Marshal(answer)
		require.NoError(t, err)
		all[question] = string(encoded)
	}
	search := func(question string, request *protocol.SearchRequest) {
		t.Helper()
		request.Metadata, request.Properties = &protocol.MetadataRequest{Uuid: true, Distance: true}, &protocol.PropertiesRequest{}
		results, err := owner.Search(ctx, request)
		require.NoError(t, err, question)
		require.NotEmpty(t, results, question)
		var hits []string
		for _, result := range results {
			hits = append(hits, fmt.Sprint(result.GetMetadata().GetId(), " ", result.GetMetadata().GetDistance()))
		}
		note(question, slices.Sorted(slices.Values(hits)), nil)
	}
	for _, collection := range append(slices.Clone(n.indexes), "Named", "Tenants", "Current") {
		tenant := map[string]string{"Tenants": "awake"}[collection]
		objects, err := owner.Objects(ctx, collection, tenant)
		note("objects of "+collection, objects, err)
		require.Len(t, objects, len(n.vectors))
		for i, query := range n.vectors.Queries(5) {
			search(fmt.Sprint("nearest in ", collection, " ", i), &protocol.SearchRequest{
				Collection: collection, Tenant: tenant, Limit: 10,
				NearVector: &protocol.NearVector{Vectors: []*protocol.Vectors{{VectorBytes: harness.VectorBytes(query), Type: protocol.Vectors_VECTOR_TYPE_SINGLE_FP32}}},
			})
		}
		search("keyword in "+collection, &protocol.SearchRequest{Collection: collection, Tenant: tenant, Limit: 1000, Bm25Search: &protocol.BM25{Query: "kept"}})
		search("filter in "+collection, &protocol.SearchRequest{Collection: collection, Tenant: tenant, Limit: 1000, Filters: &protocol.Filters{
			Operator: protocol.Filters_OPERATOR_GREATER_THAN, TestValue: &protocol.Filters_ValueInt{ValueInt: 100},
			Target: &protocol.FilterTarget{Target: &protocol.FilterTarget_Property{Property: "number"}},
		}})
	}
	classes, err := owner.Collections(ctx)
	require.NoError(t, err)
	for _, class := range classes {
		// A move between nodes sorts the properties, and the newer Weaviate adds these defaults.
		slices.SortFunc(class.Properties, func(a, b *models.Property) int { return strings.Compare(a.Name, b.Name) })
		question := "definition of " + class.Class
		note(question, class, nil)
		all[question] = strings.NewReplacer(`"centering":false,`, "", `,"trainingLimit":10000}`, "}", `,"trainingLimit":0}`, "}").Replace(all[question])
	}
	tenants, err := owner.Tenants(ctx, "Tenants")
	note("tenants", tenants, err)
	object, err := at.Client(n.readerKey).Object(ctx, "Graph", "", harness.ID(1))
	note("the reader reads", object, err)
	require.Equal(t, http.StatusForbidden, harness.StatusOf(at.Client(n.readerKey).DeleteObject(ctx, "Graph", "", harness.ID(1))))
	return all
}

func (n *variedNamespace) assertAnswers(at *harness.Node, want map[string]string, live *workload.Model) {
	n.t.Helper()
	got := n.answers(at)
	assert.Len(n.t, got, len(want))
	for question, answer := range want {
		assert.Equal(n.t, answer, got[question], "%s on %s", question, at.Name)
	}
	objects, err := at.Client(n.key).Objects(n.ctx, "Live", "")
	require.NoError(n.t, err)
	assert.NoError(n.t, live.Check(objects))
}

// underWriter runs work while Live is written to through a node, and returns what Live must hold then.
func (n *variedNamespace) underWriter(via *harness.Node, work func(*workload.Writer)) *workload.Model {
	n.t.Helper()
	existing, err := via.Client(n.key).Objects(n.ctx, "Live", "")
	require.NoError(n.t, err)
	writer := workload.StartWriter(n.ctx, workload.Writes{Client: via.Client(n.key), Collection: "Live", Existing: existing, PerSecond: 100, Seed: 1})
	defer writer.Stop()
	require.NoError(n.t, writer.AwaitMore(n.ctx, 20))
	work(writer)
	require.NoError(n.t, writer.AwaitMore(n.ctx, 20))
	report := writer.Stop()
	require.NoError(n.t, report.Err())
	n.t.Logf("%d writes were acknowledged, and %d failed", report.Acknowledged(), report.Failed())
	return report.Model
}

func (n *variedNamespace) to(node *harness.Node) harness.MoveRequest {
	return harness.MoveRequest{Namespace: n.name, Destination: node.Place()}
}

func (n *variedNamespace) plan(via, to *harness.Node) (plan migration.Plan) {
	n.t.Helper()
	request := n.to(to)
	request.DryRun = true
	require.NoError(n.t, via.Root().Do(n.ctx, http.MethodPost, harness.MigrationsPath, request, &plan))
	return plan
}

// assertBlocked checks the plan and the request.
func (n *variedNamespace) assertBlocked(via, to *harness.Node, remedy string) {
	n.t.Helper()
	blockers := n.plan(via, to).Blockers
	require.Len(n.t, blockers, 1)
	assert.Equal(n.t, "version_mismatch", blockers[0].Code)
	assert.Contains(n.t, blockers[0].Remedy, remedy)
	_, err := via.Root().Move(n.ctx, n.to(to))
	assert.Equal(n.t, http.StatusUnprocessableEntity, harness.StatusOf(err))
	assert.ErrorContains(n.t, err, remedy)
}

// removeLinks does what the manual says for the link that a released node will not move.
func (n *variedNamespace) removeLinks(node *harness.Node) {
	n.t.Helper()
	links, err := filepath.Glob(filepath.Join(node.DataDir, n.name+":named", "*", "lsm", "vectors_compressed"))
	require.NoError(n.t, err)
	require.Len(n.t, links, 1)
	require.NoError(n.t, os.Remove(links[0]))
}

// movesUnchanged moves the namespace off a released node under a writer, and returns what it must answer.
func (n *variedNamespace) movesUnchanged(from, to *harness.Node) (map[string]string, *workload.Model) {
	n.t.Helper()
	before := n.answers(from)
	n.removeLinks(from)
	live := n.underWriter(from, func(*workload.Writer) {
		move, err := to.Root().MoveAndWait(n.ctx, n.to(to))
		require.NoError(n.t, err)
		n.t.Logf("the pause was %.1f ms, and the receipt is %+v", move.PauseMillis, move.Receipt)
	})
	require.NoError(n.t, to.Cluster.Settle(n.ctx))
	n.assertAnswers(to, before, live)
	return before, live
}

// assertWakes checks the tenant that moved unopened.
func (n *variedNamespace) assertWakes(at *harness.Node) {
	n.t.Helper()
	owner := at.Client(n.key)
	require.NoError(n.t, owner.SetTenants(n.ctx, "Tenants", models.TenantActivityStatusACTIVE, "asleep"))
	require.NoError(n.t, at.Cluster.Settle(n.ctx))
	for i, vector := range n.vectors {
		ids, err := owner.Nearest(n.ctx, "Tenants", "asleep", vector, 1)
		require.NoError(n.t, err)
		require.Equal(n.t, []string{harness.ID(i)}, ids)
	}
}

func TestANamespaceMovesFromAReleasedClusterAndAnswersTheSame(t *testing.T) {
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{releasedCluster("east", 1), {Name: "west", Nodes: 1}}})
	origin, destination := fleet.Cluster("east").Nodes[0], fleet.Cluster("west").Nodes[0]
	n := newVariedNamespace(t, origin, "acme")
	ctx := n.ctx

	assert.ErrorContains(t, n.plan(destination, destination).Blockers, "if it is a symbolic link, remove it")
	n.removeLinks(origin)
	plan := n.plan(destination, destination)
	assert.Empty(t, plan.Blockers)
	assert.Contains(t, strings.Join(plan.Warnings, "\n"), noWayBack)
	drover := func(args ...string) string {
		command, err := fleet.Command(ctx, origin.Root(), args...)
		require.NoError(t, err)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	assert.Contains(t, drover("move", "acme", "--to", "west", "--dry-run"), noWayBack)

	var before map[string]string
	live := n.underWriter(origin, func(writer *workload.Writer) {
		assert.Contains(t, drover("move", "acme", "--to", "west", "--hold", "--name", "forward"), noWayBack)
		held, err := origin.Root().Migration(ctx, "forward")
		require.NoError(t, err)

		// A new property reaches the copy, whose files stay.
		require.NoError(t, origin.Client(n.key).Do(ctx, http.MethodPost, "/v1/schema/GraphRQ/properties", models.Property{Name: "title", DataType: []string{"text"}}, nil))
		require.NoError(t, writer.AwaitMore(ctx, 50))
		before = n.answers(origin)

		require.NoError(t, origin.Root().Cutover(ctx, "forward"))
		move, err := origin.Root().WaitForPhase(ctx, "forward", migration.Completed)
		require.NoError(t, err)
		t.Logf("the pause was %.1f ms, and the receipt is %+v", move.PauseMillis, move.Receipt)
		assert.Equal(t, held.Progress.BytesSent, move.Progress.BytesSent, "no file travelled again")
		assert.Positive(t, move.Receipt.Changes)
		assert.Zero(t, move.Receipt.Questions, "a released origin asks none")
	})
	require.NoError(t, origin.Root().WaitUntilGone(ctx, "acme"))
	n.assertAnswers(destination, before, live)
	n.assertBlocked(destination, origin, "cannot move to an older Weaviate")

	require.NoError(t, origin.Kill(ctx))
	require.NoError(t, destination.Kill(ctx))
	require.NoError(t, destination.Start(ctx))
	n.assertAnswers(destination, before, live)
	n.assertWakes(destination)
}

func TestMovesBetweenTheNodesOfAMixedCluster(t *testing.T) {
	cluster := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{releasedCluster("east", 3)}}).Cluster("east")
	leader, err := cluster.Leader(t.Context())
	require.NoError(t, err)
	followers := slices.DeleteFunc(slices.Clone(cluster.Nodes), func(node *harness.Node) bool { return node == leader })
	upgraded, released := followers[0], followers[1]
	n := newVariedNamespace(t, released, "acme")
	ctx := n.ctx
	upgradeNodes(t, upgraded)
	require.NoError(t, cluster.Settle(ctx))

	now, err := cluster.Leader(ctx)
	require.NoError(t, err)
	require.Equal(t, leader.Name, now.Name)
	n.removeLinks(released)
	n.assertBlocked(upgraded, upgraded, "runs an earlier Drover")

	// The released follower misses an entry, so only the upgraded one can be elected.
	require.NoError(t, released.Stop(ctx))
	_, err = leader.Root().CreateUser(ctx, "acme:late")
	require.NoError(t, err)
	require.NoError(t, leader.Kill(ctx))
	require.NoError(t, released.Start(ctx))
	require.NoError(t, leader.Start(ctx))
	require.NoError(t, cluster.Settle(ctx))
	now, err = cluster.Leader(ctx)
	require.NoError(t, err)
	require.Equal(t, upgraded.Name, now.Name)

	// Two released nodes can empty a small HFresh index between them, as the manual says.
	plain := newVariedNamespace(t, released, "plain", "Fresh", "GraphRQ1", "GraphBQ", "FlatRQ")
	assert.Empty(t, plain.plan(upgraded, leader).Warnings)
	plain.movesUnchanged(released, leader)

	assert.Contains(t, strings.Join(n.plan(upgraded, upgraded).Warnings, "\n"), noWayBack)
	before, live := n.movesUnchanged(released, upgraded)
	n.assertBlocked(upgraded, released, "cannot move to an older Weaviate")

	require.NoError(t, upgraded.Kill(ctx))
	now, err = cluster.Leader(ctx)
	require.NoError(t, err)
	require.NoError(t, upgraded.Start(ctx))
	require.NoError(t, cluster.Settle(ctx))
	n.assertAnswers(upgraded, before, live)
	n.assertBlocked(now, released, "run the same version on both")
	n.assertWakes(upgraded)
}
