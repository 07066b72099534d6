package answers_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/test/harness"
)

func TestAnIDIsFoundAsItWasSpelled(t *testing.T) {
	onBothRoutes(t, east, west, func(t *testing.T, c *customer, to *harness.Node) {
		spellings := []string{
			"ABCDEF00-0000-4000-8000-00000000000A", // Before the move; the others are replayed.
			"ABCDEF00-0000-4000-8000-00000000000B", "aBcDeF00-0000-4000-8000-00000000000C", "abcdef00-0000-4000-8000-00000000000d",
		}
		objects := docs("Doc", tenant, len(spellings))
		for n := range objects {
			objects[n].ID = spellings[n]
		}
		found := func() (hits []int) {
			for _, id := range spellings {
				hits = append(hits, len(c.hits(where("Doc", "_id", equal(id)))), len(c.hits(where("Doc", "_id", equal(strings.ToLower(id))))))
			}
			return hits
		}
		c.create(plain("Doc", "hnsw"), tenant)
		c.write(objects[0])
		move := c.hold(to)
		sent := move.FileBytesSent()
		c.write(objects[1:]...)
		before := found()
		require.Equal(t, []int{1, 0, 1, 0, 1, 0, 1, 1}, before, "the host no longer indexes an id as it was spelled")

		move = c.release(move)

		assert.Equal(t, before, found())
		assert.Equal(t, sent, move.FileBytesSent(), "the shard was copied again")
	})
}

func TestAnyNumberOfIDsInCapitalsMoves(t *testing.T) {
	harness.Slow(t)
	const count = shard.MaxGaps + 1
	r := routes(east, west)
	c := newCustomer(t, r[0].from)
	c.create(`{"class": "Doc", "vectorizer": "none"}`, tenant)
	objects := make([]harness.Object, count)
	for n := range objects {
		objects[n] = harness.Object{Collection: "Doc", Tenant: tenant, ID: fmt.Sprintf("ABCDEF00-0000-4000-8000-%012d", n)}
	}
	for batch := range slices.Chunk(objects, 10_000) {
		c.write(batch...)
	}

	for _, to := range []*harness.Node{r[1].to, r[0].to} {
		move := c.moveTo(to)

		assert.EqualValues(t, count, move.Receipt.Objects)
		assert.Zero(t, move.Receipt.Mismatches)
		assert.Len(t, c.hits(where("Doc", "_id", equal(objects[count-1].ID))), 1)
	}
}

// writeMixed sends an empty index one batch: a vector of 4 numbers, and others of
// 5. The host stores them all, indexes the first, and reports an error.
func (c *customer) writeMixed(others int) {
	c.t.Helper()
	objects := []harness.Object{{Collection: "Doc", Tenant: tenant, ID: harness.ID(0), Vector: []float32{1, 2, 3, 4}}}
	for n := range others {
		objects = append(objects, harness.Object{Collection: "Doc", Tenant: tenant, ID: harness.ID(n + 1), Vector: []float32{1, 2, 3, 4, 5}})
	}
	require.ErrorContains(c.t, c.owner().BatchREST(c.ctx, objects), "inconsistent vector lengths")
}

func (c *customer) assertMixed(others int) {
	c.t.Helper()
	last, err := c.owner().Object(c.ctx, "Doc", tenant, harness.ID(others))
	c.must(err)
	assert.Len(c.t, last.Vector, 5)
	c.await("the first vector to be found", func() error {
		if ids := c.nearest("Doc", []float32{1, 2, 3, 4}); !slices.Equal(ids, []string{harness.ID(0)}) {
			return fmt.Errorf("it finds %v", ids)
		}
		return nil
	})
}

func TestObjectsThatTheHostWouldRefuseASecondTimeAreReplayed(t *testing.T) {
	onBothRoutes(t, queued, patient, func(t *testing.T, c *customer, to *harness.Node) {
		c.create(plain("Doc", "hnsw"), tenant)
		home, move := c.home, c.hold(to)
		c.writeMixed(1)

		move = c.release(move)

		assert.EqualValues(t, 2, move.Receipt.Objects)
		c.assertMixed(1)
		assert.Zero(t, c.moveTo(home).Receipt.Mismatches)
		c.assertMixed(1)
	})
}

func TestGapsThatTheOriginHasTooAreComparedPageByPage(t *testing.T) {
	t.Parallel()
	const gaps = 21_000
	r := routes(queued, patient)
	c := newCustomer(t, r[0].from)
	c.create(plain("Doc", "hnsw"), tenant)
	c.writeMixed(gaps)
	// The last page has a gap that the origin does not have.
	last := harness.Object{Collection: "Doc", Tenant: tenant, ID: harness.ID(gaps + 1), Vector: []float32{4, 3, 2, 1}}
	c.write(last)
	found := func() error {
		if ids := c.nearest("Doc", last.Vector); !slices.Equal(ids, []string{last.ID, harness.ID(0)}) {
			return fmt.Errorf("it finds %v", ids)
		}
		return nil
	}
	c.await("the last vector to be indexed", found)

	assert.Zero(t, c.moveTo(r[1].to).Receipt.Mismatches)
	c.empty(c.home, "Doc", "main.hnsw.commitlog.d")
	move := c.moveTo(r[0].to)

	assert.EqualValues(t, gaps+2, move.Receipt.Objects)
	assert.EqualValues(t, 1, move.Receipt.Mismatches)
	assert.NoError(t, found())
}

func TestVectorsThatTheDestinationWouldLeaveQueuedAreIndexedBeforeTheCommit(t *testing.T) {
	t.Parallel()
	r := routes(queued, patient)[0]
	c := newCustomer(t, r.from)
	c.create(plain("Doc", "hnsw"), tenant)
	move := c.hold(r.to)
	c.write(docs("Doc", tenant, 20)...)

	c.release(move)

	c.assertAnswers("Doc", 20)
}

func TestAShardThatWasMadeReadOnlyStaysSo(t *testing.T) {
	onBothRoutes(t, east, west, func(t *testing.T, c *customer, to *harness.Node) {
		set := func(status string) {
			c.change(http.MethodPut, "/v1/schema/Doc/shards/"+tenant, models.ShardStatus{Status: status})
		}
		assertRefuses := func() {
			t.Helper()
			_, err := c.owner().CreateObject(c.ctx, docs("Doc", tenant, 31)[30])
			assert.ErrorContains(t, err, "read-only")
		}
		objects := docs("Doc", tenant, 30)
		c.create(plain("Doc", "hnsw"), tenant, "other")
		c.write(objects[:20]...)
		set("READONLY")
		c.cancel(c.hold(to))
		assertRefuses()

		move := c.hold(to)
		set("READY")
		c.write(objects[20:]...)
		set("READONLY")
		move = c.release(move)

		assert.Zero(t, move.Receipt.Mismatches)
		assertRefuses()
		c.assertAnswers("Doc", 30)
		c.write(docs("Doc", "other", 1)...)
		set("READY")
		c.write(docs("Doc", tenant, 31)[30])
		c.assertAnswers("Doc", 31)
	})
}

// The host counts each object of a batch against its limit, also an update.
func TestUpdatesAreReplayedNearTheLimitOnObjects(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, fleet.Cluster(east).Nodes[0])
	c.create(plain("Doc", "hnsw"), tenant)
	objects := docs("Doc", tenant, objectLimit-10)
	c.write(objects...)
	c.reload("Doc")
	move := c.hold(fleet.Cluster(small).Nodes[0])
	for n := range objects {
		objects[n].Properties["text"] = "common update"
	}
	c.write(objects...)

	move = c.release(move)

	assert.Zero(t, move.Receipt.Mismatches)
	assert.Len(t, c.hits(keyword("Doc", "update")), len(objects))
	require.Error(t, c.owner().BatchREST(c.ctx, objects[:20]), "the destination must refuse such a batch from a client")
}

// The host gives a new property's buckets only to shards that have finished
// loading. A property is added whenever a copy appears and begins to load.
func TestAPropertyAddedWhileACopyLoadsIsIndexedThere(t *testing.T) {
	t.Parallel()
	r := routes(east, west)[1]
	c := newCustomer(t, r.from)
	tenants := []string{tenant, "b", "c", "d", "e", "f"}
	c.create(plain("Doc", "flat"), tenants...)
	for _, name := range tenants {
		c.must(c.owner().Batch(c.ctx, docs("Doc", name, 1500)))
	}
	leader, err := c.home.Cluster.Leader(c.ctx)
	c.must(err)
	move := c.start(r.to, harness.MoveRequest{Hold: true})
	values := harness.Properties{}
	for n, name := range tenants {
		c.await("the copy of "+name+" to arrive", func() error {
			_, err := os.Stat(filepath.Join(r.to.DataDir, c.name+":doc", name, "lsm"))
			return err
		})
		property := models.Property{Name: fmt.Sprint("late", n), DataType: []string{"text"}}
		c.must(leader.Client(c.key).Do(c.ctx, http.MethodPost, "/v1/schema/Doc/properties", property, nil))
		values[property.Name] = "teal"
	}
	c.reach(move, migration.Ready)

	move = c.release(move)

	assert.Zero(t, move.Receipt.Mismatches, "a copy was taken for good although it lacked a property")
	for _, name := range tenants {
		c.write(harness.Object{Collection: "Doc", Tenant: name, ID: harness.ID(9999), Properties: values})
	}
	assert.Len(t, c.hits(where("Doc", "late0", equal("teal"))), 1)
}
