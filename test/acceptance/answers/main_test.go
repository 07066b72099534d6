// Package answers_test checks that a moved namespace answers searches as it did
// before, and that a copy which would not is never committed.
//
// All tests share one fleet, with a namespace each. Those that restart a node do
// not call t.Parallel, so they have the fleet to themselves.
package answers_test

import (
	"os"
	"strconv"
	"testing"

	"github.com/droverdb/drover/test/harness"
)

// The clusters.
const (
	// east has two nodes, and west one.
	east = "east"
	west = "west"
	// queued has two nodes that index asynchronously. patient has one, which leaves
	// a small write in its queue for an hour.
	queued  = "queued"
	patient = "patient"
	// small takes objectLimit objects for each namespace.
	small       = "small"
	objectLimit = 100
)

var fleet *harness.Fleet

func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, harness.Spec{
		Env: harness.Env{"DROVER_MAX_MIGRATIONS": "16", "RUNTIME_REINDEX_ENABLED": "true", "WEAVIATE_PREVIEW_NESTED_FILTERING": "true"},
		Clusters: []harness.ClusterSpec{
			{Name: east, Nodes: 2},
			{Name: west, Nodes: 1},
			{Name: queued, Nodes: 2, Env: harness.Env{"ASYNC_INDEXING": "true"}},
			{Name: patient, Nodes: 1, Env: harness.Env{"ASYNC_INDEXING": "true", "ASYNC_INDEXING_STALE_TIMEOUT": "1h"}},
			{Name: small, Nodes: 1, Env: harness.Env{"MAXIMUM_ALLOWED_OBJECTS_COUNT": strconv.Itoa(objectLimit), "PERSISTENCE_MAX_REUSE_WAL_SIZE": "0"}},
		},
	}, &fleet))
}

// route is where a namespace starts, and where it goes.
type route struct {
	name     string
	from, to *harness.Node
}

// routes leads from a cluster of two nodes to another cluster, and to its own second node.
func routes(from, to string) []route {
	nodes := fleet.Cluster(from).Nodes
	return []route{{"between clusters", nodes[0], fleet.Cluster(to).Nodes[0]}, {"between nodes", nodes[0], nodes[1]}}
}

// onBothRoutes runs a test in parallel for each route, with a new customer.
func onBothRoutes(t *testing.T, from, to string, test func(t *testing.T, c *customer, to *harness.Node)) {
	t.Helper()
	t.Parallel()
	for _, r := range routes(from, to) {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			test(t, newCustomer(t, r.from), r.to)
		})
	}
}
