package catalog_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

const untrained = `"vectorIndexConfig": {"pq": {"enabled": true, "segments": 8, "centroids": 16}}`

// shard returns the state of a collection's one loaded shard.
func (c *customer) shard(collection string) *models.NodeShardStatus {
	c.t.Helper()
	var status models.NodesStatusResponse
	c.must(c.node.Root().Do(c.ctx, http.MethodGet, "/v1/nodes/"+c.name+":"+collection+"?output=verbose", nil, &status))
	var shards []*models.NodeShardStatus
	for _, node := range status.Nodes {
		if node.Name == c.node.Name {
			shards = node.Shards
		}
	}
	require.Len(c.t, shards, 1)
	return shards[0]
}

// assertUntrained also fails while training is under way, since that is read-only.
func (c *customer) assertUntrained(collection string) {
	c.t.Helper()
	assert.Equal(c.t, "READY", c.shard(collection).VectorIndexingStatus, collection)
	assert.False(c.t, c.shard(collection).Compressed, "%s is compressed", collection)
}

func TestAMoveTrainsNothingAndRefusesNoWrite(t *testing.T) {
	bothWays(t, func(t *testing.T, c *customer, to harness.Place) {
		const expiring = `"objectTtlConfig": {"enabled": true, "deleteOn": "_creationTimeUnix", "defaultTtl": 86400}, `
		c.create("Doc", expiring+plain+", "+untrained+`, "multiTenancyConfig": {"enabled": true}`)
		c.do(http.MethodPost, "/v1/schema/Doc/tenants", `[{"name": "awake"}, {"name": "asleep", "activityStatus": "INACTIVE"}]`)
		c.fill("Doc", "awake", 1000)
		existing, err := c.owner().Objects(c.ctx, "Doc", "awake")
		require.NoError(t, err)
		c.create("Named", expiring+plain+`, "vectorConfig": {"v": {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw", "vectorIndexConfig": {"sq": {"enabled": true}}}}`)
		c.fillNamed("Named", "v")
		before := c.schema()
		writer := workload.StartWriter(c.ctx, workload.Writes{Client: c.owner(), Collection: "Doc", Tenant: "awake", Existing: existing, PerSecond: 50})
		c.must(writer.AwaitMore(c.ctx, 5))

		c.move(to)

		c.must(writer.AwaitMore(c.ctx, 20))
		written := writer.Stop()
		require.NoError(t, written.Err())
		c.assertUntrained("Doc")
		c.assertUntrained("Named")

		c.restart()
		assert.Equal(t, before, c.schema())
		objects, err := c.owner().Objects(c.ctx, "Doc", "awake")
		require.NoError(t, err)
		require.NoError(t, written.Model.Check(objects))
		c.assertUntrained("Doc")

		c.await("the owner's own update to train", func() error {
			// The host trains only once the shard's cache is filled.
			if c.update("Doc"); c.shard("Doc").Compressed {
				return nil
			}
			return errors.New("it is not compressed")
		})
	})
}

func (c *customer) fillNamed(collection string, vectors ...string) {
	c.t.Helper()
	var objects []harness.Object
	for n := range 20 {
		object := harness.Object{Collection: collection, ID: harness.ID(n), Properties: harness.Properties{"text": "common"}, Vectors: map[string]json.RawMessage{}}
		for _, name := range vectors {
			object.Vectors[name] = fmt.Appendf(nil, "[1, %d, 2, 3]", n)
		}
		objects = append(objects, object)
	}
	c.must(c.owner().BatchREST(c.ctx, objects))
}

func TestAChangeThatShapesNoFileArrivesWithoutASecondCopy(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, c *customer, to harness.Place) {
		// So sparse a graph that the answers show which ef is in force.
		c.create("Doc", plain+`, "vectorIndexConfig": {"ef": 10, "efConstruction": 8, "maxConnections": 4}`)
		c.fill("Doc", "", 1000)
		neighbours := func() [][]string {
			found, err := workload.Neighbours(c.ctx, c.owner(), "Doc", "", workload.Seeded(2, 20, dimensions))
			c.must(err)
			return found
		}
		narrow := neighbours()
		move := c.hold(to)

		c.update("Doc", `"ef":10`, `"ef":900`, `"flatSearchCutoff":40000`, `"flatSearchCutoff":7`, `"dynamicEfMin":100`, `"dynamicEfMin":50`, `"k1":1.2`, `"k1":1.5`)
		wide, before := neighbours(), c.schema()
		require.NotEqual(t, narrow, wide)
		done := c.release(move)

		assert.Positive(t, move.FileBytesSent())
		assert.Equal(t, move.FileBytesSent(), done.FileBytesSent())
		assert.Equal(t, before, c.schema())
		assert.Equal(t, wide, neighbours())
	})
}

func TestAnUpdateFollowedByNewPropertiesAndVectorsNeedsNoSecondCopy(t *testing.T) {
	t.Parallel()
	const vector = `{"vectorizer": {"none": {}}, "vectorIndexType": "hnsw"}`
	c := newCustomer(t, west)
	c.create("Doc", plain+`, "vectorConfig": {"first": `+vector+`}`)
	c.fillNamed("Doc", "first")
	move := c.hold(home)

	c.update("Doc", `"ef":-1`, `"ef":77`, `"vectorConfig":{`, `"vectorConfig":{"second": `+vector+`,`)
	c.do(http.MethodPost, "/v1/schema/Doc/properties", `{"name": "author", "dataType": ["text"]}`)
	c.fillNamed("Doc", "first", "second")
	before := c.schema()
	done := c.release(move)

	assert.Equal(t, move.FileBytesSent(), done.FileBytesSent())
	assert.Equal(t, before, c.schema())
	ids, err := c.owner().SearchIDs(c.ctx, &protocol.SearchRequest{Collection: "Doc", Limit: 100, NearVector: &protocol.NearVector{
		VectorBytes: harness.VectorBytes([]float32{1, 1, 2, 3}), Targets: &protocol.Targets{TargetVectors: []string{"second"}},
	}})
	require.NoError(t, err)
	assert.Len(t, ids, 20)
}

func TestAnIndexDroppedAndMadeAgainWhileHeldAnswersOnTheOtherCluster(t *testing.T) {
	c := newCustomer(t, home)
	c.create("Doc", plain)
	objects := c.fill("Doc", "", 20)
	move := c.hold(west)

	c.do(http.MethodDelete, "/v1/schema/Doc/properties/number/index/filterable", "")
	c.must(c.owner().PatchObject(c.ctx, harness.Object{Collection: "Doc", ID: objects[0].ID, Properties: harness.Properties{"number": 5000}}))
	c.do(http.MethodPut, "/v1/schema/Doc/properties/number/index/filterable", "{}")
	c.await("the index to be rebuilt", func() error {
		if class := c.definition("Doc"); strings.Contains(class, `"indexFilterable":false`) {
			return errors.New(class)
		}
		return nil
	})
	c.release(move)

	assertFilters := func() {
		for least, want := range map[int64]int{0: 20, 5000: 1} {
			ids, err := c.owner().SearchIDs(c.ctx, &protocol.SearchRequest{Collection: "Doc", Limit: 100, Filters: &protocol.Filters{
				Operator: protocol.Filters_OPERATOR_GREATER_THAN_EQUAL, TestValue: &protocol.Filters_ValueInt{ValueInt: least},
				Target: &protocol.FilterTarget{Target: &protocol.FilterTarget_Property{Property: "number"}},
			}})
			require.NoError(t, err)
			assert.Len(t, ids, want)
		}
	}
	assertFilters()
	c.restart()
	assertFilters()
}
