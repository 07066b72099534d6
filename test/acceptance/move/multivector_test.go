package move_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

// unitLength gives rows a length of exactly 1, at which Weaviate gives a multi-vector
// the same cosine distance before and after it loads the shard. The four highest
// values of each become 0.5, and the others 0.
func unitLength(rows workload.Dataset) workload.Dataset {
	for _, row := range rows {
		fourth := slices.Sorted(slices.Values(row))[len(row)-4]
		for i, value := range row {
			if row[i] = 0; value >= fourth {
				row[i] = 0.5
			}
		}
	}
	return rows
}

// If this fails, Weaviate has changed, and unitLength is no longer needed.
func TestWeaviateAloneChangesAMultiVectorsDistanceAtARestart(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	stock := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "stock", Nodes: 1, PluginOff: true}}}).Cluster("stock")
	key, err := stock.CreateNamespace(ctx, "acme", "")
	require.NoError(t, err)
	owner := stock.Client(key)
	require.NoError(t, owner.CreateCollection(ctx, parse[*models.Class](t, `{"class": "Doc", "vectorConfig": {
		"tokens": {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw", "vectorIndexConfig": {"multivector": {"enabled": true}}}}}`)))
	for n, rows := range []string{"[[0, 1], [0, -1]]", "[[4, 0], [0, 4]]"} {
		_, err = owner.CreateObject(ctx, harness.Object{Collection: "Doc", ID: harness.ID(n), Vectors: map[string]json.RawMessage{"tokens": json.RawMessage(rows)}})
		require.NoError(t, err)
	}
	request := nearRows([]float32{1, 0})
	nearest := func() (distance float32) {
		require.NoError(t, harness.Await(ctx, "the search", func() error {
			found, err := owner.Search(ctx, request)
			if err == nil {
				require.NotEmpty(t, found)
				distance = found[0].GetMetadata().GetDistance()
			}
			return err
		}))
		return distance
	}

	assert.InDelta(t, -4, nearest(), 1e-6)
	require.NoError(t, stock.Nodes[0].Stop(ctx))
	require.NoError(t, stock.Nodes[0].Start(ctx))
	assert.InDelta(t, -1, nearest(), 1e-6)
}

// When Weaviate loads a multi-vector graph, it gives the numbers of the last
// vectors out again if those were deleted, and their tombstones hide the new ones.
func TestAMultiVectorWrittenAfterTheNewestWasDeletedIsFound(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, west)
	c.create(parse[*models.Class](t, `{"class": "Doc", "vectorConfig": {
		"tokens": {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw", "vectorIndexConfig": {"multivector": {"enabled": true}}}}}`))
	write := func(n int) {
		rows := fmt.Sprintf("[[1, %d], [%[1]d, 1]]", n+2)
		_, err := c.owner().CreateObject(t.Context(), harness.Object{Collection: "Doc", ID: harness.ID(n), Vectors: map[string]json.RawMessage{"tokens": json.RawMessage(rows)}})
		c.must(err)
	}
	for n := range 5 {
		write(n)
	}
	c.must(c.owner().DeleteObject(t.Context(), "Doc", "", harness.ID(4)))
	c.moveTo(east)
	write(5)

	found, err := c.owner().SearchIDs(t.Context(), nearRows([]float32{1, 0}))
	c.must(err)
	assert.ElementsMatch(t, []string{harness.ID(0), harness.ID(1), harness.ID(2), harness.ID(3), harness.ID(5)}, found)
}

// nearRows searches the multi-vector "tokens" of Doc with one row of two values.
func nearRows(row []float32) *protocol.SearchRequest {
	request := near("Doc", "", row)
	request.NearVector.Targets = &protocol.Targets{TargetVectors: []string{"tokens"}}
	query := request.GetNearVector().GetVectors()[0]
	query.Type, query.VectorBytes = protocol.Vectors_VECTOR_TYPE_MULTI_FP32, append(binary.LittleEndian.AppendUint16(nil, 2), query.GetVectorBytes()...)
	return request
}
