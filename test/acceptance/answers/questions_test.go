package answers_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

// everything is a collection with an index of each kind that needs no queue.
const everything = `{"class": "Doc",
	"invertedIndexConfig": {"indexTimestamps": true, "indexNullState": true, "indexPropertyLength": true},
	"vectorConfig": {
		"graph": {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw"},
		"flat":  {"vectorizer": {"none": {}}, "vectorIndexType": "flat"},
		"multi": {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw", "vectorIndexConfig": {"multivector": {"enabled": true}}}},
	"properties": [
		{"name": "text", "dataType": ["text"]}, {"name": "rare", "dataType": ["text"], "tokenization": "field"},
		{"name": "tags", "dataType": ["text[]"]}, {"name": "number", "dataType": ["int"], "indexRangeFilters": true},
		{"name": "prices", "dataType": ["number[]"]}, {"name": "sold", "dataType": ["boolean"]},
		{"name": "made", "dataType": ["date"], "indexRangeFilters": true}, {"name": "serial", "dataType": ["uuid"]},
		{"name": "place", "dataType": ["geoCoordinates"]}, {"name": "like", "dataType": ["Doc"]},
		{"name": "maker", "dataType": ["object"], "nestedProperties": [{"name": "city", "dataType": ["text"]}]}]}`

// fillEverything writes objects of which only one has the property "rare".
func (c *customer) fillEverything(count int) {
	c.t.Helper()
	c.create(everything, tenant)
	objects := docs("Doc", tenant, count)
	for n := range objects {
		vector, err := json.Marshal(objects[n].Vector)
		c.must(err)
		objects[n].Vector, objects[n].Vectors = nil, map[string]json.RawMessage{
			"graph": vector, "flat": vector, "multi": json.RawMessage(fmt.Sprintf("[%s, %s]", vector, vector)),
		}
		objects[n].Properties = harness.Properties{
			"text": fmt.Sprint("the word", n, strings.Repeat(" and more", 40)), "tags": []string{"red", "green"}, "number": n,
			"prices": []float64{1.5, 2}, "sold": n%2 == 0, "made": "2020-02-03T04:05:06.789+01:00", "serial": harness.ID(n),
			"place": map[string]float64{"latitude": 52 + float64(n)/100, "longitude": 4.9},
			"like":  []map[string]string{{"beacon": "weaviate://localhost/Doc/" + harness.ID(0)}},
			"maker": map[string]string{"city": "Delft"},
		}
	}
	objects[count-1].Properties["rare"] = "One of a kind"
	c.write(objects...)
}

func TestTheReceiptCountsTheQuestions(t *testing.T) {
	onBothRoutes(t, east, west, func(t *testing.T, c *customer, to *harness.Node) {
		c.create(plain("Doc", "hnsw"), tenant, "empty", "asleep")
		c.write(docs("Doc", tenant, 100)...)
		c.write(docs("Doc", "asleep", 100)...)
		c.must(c.owner().SetTenants(c.ctx, "Doc", inactive, "asleep"))

		move := c.moveTo(to)

		// The vector index gets 24. The id, two filters and the keywords get 4 each.
		assert.EqualValues(t, 24+4*4, move.Receipt.Questions)
		assert.Zero(t, move.Receipt.Mismatches)
		c.assertAnswers("Doc", 100)
	})
}

func TestAShardThatTheReplayFillsIsAskedToo(t *testing.T) {
	onBothRoutes(t, east, west, func(t *testing.T, c *customer, to *harness.Node) {
		c.create(plain("Doc", "hnsw"), tenant)
		move := c.hold(to)
		c.change(http.MethodPost, "/v1/schema/Doc/properties", models.Property{Name: "colour", DataType: []string{"text"}})
		doc := docs("Doc", tenant, 1)[0]
		doc.Properties["colour"] = "teal"
		c.write(doc)

		move = c.release(move)

		// One each for the vector, the id, three filters and two keyword indexes.
		assert.EqualValues(t, 7, move.Receipt.Questions)
		assert.Zero(t, move.Receipt.Mismatches)
		c.assertAnswers("Doc", 1)
	})
}

// The origin's files lose an index while its memory keeps it, so every copy that
// is made from them has that index empty.
func TestNoMoveCommitsACopyWithAnEmptyFilterOrKeywordIndex(t *testing.T) {
	t.Parallel()
	for index, bucket := range map[string]string{
		"searchable/text": "property_text_searchable", "searchable/rare": "property_rare_searchable",
		"filterable/text": "property_text", "filterable/tags": "property_tags", "filterable/number": "property_number",
		"filterable/prices": "property_prices", "filterable/sold": "property_sold", "filterable/made": "property_made",
		"filterable/serial": "property_serial", "filterable/like": "property_like", "count/like": "property_like__meta_count",
		"filterable/maker": "property.nested_maker", "rangeable/number": "property_number_rangeable",
		"null/rare": "property_rare_nullState", "length/tags": "property_tags_propertyLength",
		"filterable/_lastUpdateTimeUnix": "property__lastUpdateTimeUnix",
	} {
		r := routes(east, west)[len(bucket)%2]
		t.Run(index+" "+r.name, func(t *testing.T) {
			t.Parallel()
			c := newCustomer(t, r.from)
			c.fillEverything(60)
			c.empty(c.home, "Doc", "lsm/"+bucket)

			move := c.reach(c.start(r.to, harness.MoveRequest{}), migration.Failed)

			assert.Contains(t, move.Error, fmt.Sprintf("its index %q", index))
			assert.Len(t, c.hits(keyword("Doc", "more")), 60, "the origin must still serve")
		})
	}
}

// A graph that has all its nodes and nothing to measure their distances by.
func TestNoMoveCommitsACopyWhoseVectorsAreListedButNotFound(t *testing.T) {
	onBothRoutes(t, queued, patient, func(t *testing.T, c *customer, to *harness.Node) {
		c.create(plain("Doc", "hfresh"), tenant)
		c.write(docs("Doc", tenant, 20)...)
		c.awaitIndexed("Doc", 20)
		c.empty(c.home, "Doc", "lsm/hfresh_shared_*")

		move := c.reach(c.start(to, harness.MoveRequest{}), migration.Completed, migration.Failed)

		if move.Phase == migration.Completed {
			assert.Positive(t, c.follow(move).Receipt.Mismatches)
		} else {
			assert.Contains(t, move.Error, `its index "vector/"`)
		}
		c.assertAnswers("Doc", 20)
	})
}

func TestAnEmptyVectorGeoOrIDIndexIsRepaired(t *testing.T) {
	onBothRoutes(t, east, west, func(t *testing.T, c *customer, to *harness.Node) {
		c.fillEverything(60)
		for _, folder := range []string{"*.hnsw.commitlog.d", "lsm/vectors_flat", "lsm/property__id"} {
			c.empty(c.home, "Doc", folder)
		}

		move := c.moveTo(to)

		assert.EqualValues(t, 1, move.Receipt.Mismatches)
		assert.Equal(t, []string{harness.ID(7)}, c.hits(where("Doc", "_id", equal(harness.ID(7)))))
		for _, target := range []string{"graph", "flat"} {
			assert.Contains(t, c.hits(nearIn(target, docs("Doc", tenant, 8)[7].Vector)), harness.ID(7), target)
		}
		assert.Len(t, c.hits(where("Doc", "place", within(52, 4.9, 500_000))), 60)
	})
}

func TestAwkwardDataRaisesNoFalseAlarm(t *testing.T) {
	onBothRoutes(t, east, west, func(t *testing.T, c *customer, to *harness.Node) {
		c.fillEverything(30)
		settings := map[string]string{
			"Same":   `"distance": "cosine"`,
			"Dot":    `"distance": "dot"`,
			"Coarse": `"bq": {"enabled": true}`,
			"Poor":   `"maxConnections": 4, "efConstruction": 4, "ef": 10`,
		}
		batches := map[string][]harness.Object{}
		for name, setting := range settings {
			c.create(strings.Replace(plain(name, "hnsw"), `"distance": "l2-squared"`, setting, 1), tenant)
			batches[name] = docs(name, tenant, 600)
		}
		for n := range batches["Same"] {
			batches["Same"][n].Vector, batches["Same"][n].Properties = []float32{1, 2, 3}, harness.Properties{"text": "the a of"}
		}
		for _, batch := range batches {
			c.write(batch[:300]...)
		}
		c.create(plain("Busy", "hnsw"))
		writer := workload.StartWriter(c.ctx, workload.Writes{Client: c.owner(), Collection: "Busy", Dimensions: 16})
		c.must(writer.AwaitMore(c.ctx, 5))
		move := c.hold(to)
		for _, batch := range batches {
			c.write(batch[300:]...)
		}

		c.must(c.home.Root().Cutover(c.ctx, move.Name))
		move = c.reach(move, migration.Completed)

		c.must(writer.Stop().Err())
		assert.Zero(t, move.Receipt.Mismatches)
		assert.Greater(t, move.Receipt.Questions, int64(4*2*24), "the replayed objects were not asked about")
	})
}
