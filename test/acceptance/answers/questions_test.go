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

// fillVectors makes a collection with named vectors of each kind that needs no
// queue, and a geo index.
func (c *customer) fillVectors(count int) {
	c.t.Helper()
	c.create(`{"class": "Doc", "properties": [{"name": "place", "dataType": ["geoCoordinates"]}], "vectorConfig": {
		"graph": {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw"},
		"flat":  {"vectorizer": {"none": {}}, "vectorIndexType": "flat"},
		"multi": {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw", "vectorIndexConfig": {"multivector": {"enabled": true}}}}}`, tenant)
	objects := docs("Doc", tenant, count)
	for n := range objects {
		vector, err := json.Marshal(objects[n].Vector)
		c.must(err)
		objects[n].Vector, objects[n].Vectors = nil, map[string]json.RawMessage{
			"graph": vector, "flat": vector, "multi": json.RawMessage(fmt.Sprintf("[%s, %s]", vector, vector)),
		}
		objects[n].Properties = harness.Properties{"place": map[string]float64{"latitude": 52 + float64(n)/100, "longitude": 4.9}}
	}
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
// is made from them has that index empty. Only one object of 200 has the property.
func TestNoMoveCommitsACopyWithAnEmptyFilterOrKeywordIndex(t *testing.T) {
	t.Parallel()
	long := `"the first words` + strings.Repeat(" and more", 40) + `"`
	reference := `[{"beacon": "weaviate://localhost/Doc/` + harness.ID(0) + `"}]`
	for n, test := range []struct{ name, index, bucket, property, value, settings string }{
		{"keywords", "searchable/p", "property_p_searchable", `["text"]`, long, ""},
		{"keywords of a field", "searchable/p", "property_p_searchable", `["text[]"], "tokenization": "field"`, "[" + long + "]", ""},
		{"text", "filterable/p", "property_p", `["text"]`, long, ""},
		{"integer", "filterable/p", "property_p", `["int"], "indexRangeFilters": true`, `7`, ""},
		{"range", "rangeable/p", "property_p_rangeable", `["date"], "indexRangeFilters": true`, `"2020-02-03T04:05:06.789+01:00"`, ""},
		{"numbers", "filterable/p", "property_p", `["number[]"]`, `[1.5, 2]`, ""},
		{"boolean", "filterable/p", "property_p", `["boolean"]`, `false`, ""},
		{"uuid", "filterable/p", "property_p", `["uuid"]`, `"` + harness.ID(1) + `"`, ""},
		{"reference", "filterable/p", "property_p", `["Doc"]`, reference, ""},
		{"count of references", "count/p", "property_p__meta_count", `["Doc"]`, reference, ""},
		{"nested", "filterable/p", "property.nested_p", `["object"], "nestedProperties": [{"name": "city", "dataType": ["text"]}]`, `{"city": "Delft"}`, ""},
		{"null state", "null/p", "property_p_nullState", `["int"]`, `7`, `"indexNullState": true`},
		{"length", "length/p", "property_p_propertyLength", `["boolean[]"]`, `[true, true]`, `"indexPropertyLength": true`},
		{"time", "filterable/_lastUpdateTimeUnix", "property__lastUpdateTimeUnix", `["int"]`, `7`, `"indexTimestamps": true`},
	} {
		r := routes(east, west)[n%2]
		t.Run(test.name+" "+r.name, func(t *testing.T) {
			t.Parallel()
			c := newCustomer(t, r.from)
			c.create(fmt.Sprintf(`{"class": "Doc", "vectorizer": "none", "vectorIndexConfig": {"skip": true}, "invertedIndexConfig": {%s},
				"properties": [{"name": "p", "dataType": %s}]}`, test.settings, test.property), tenant)
			objects := make([]harness.Object, 200)
			for n := range objects {
				objects[n] = harness.Object{Collection: "Doc", Tenant: tenant, ID: harness.ID(n)}
			}
			objects[199].Properties = harness.Properties{"p": json.RawMessage(test.value)}
			c.write(objects[:199]...)
			c.write(objects[199])
			c.empty(c.home, "Doc", "lsm/"+test.bucket)

			move := c.reach(c.start(r.to, harness.MoveRequest{}), migration.Failed)

			assert.Contains(t, move.Error, fmt.Sprintf("its index %q", test.index))
			assert.Len(t, c.hits(where("Doc", "_id", equal(harness.ID(199)))), 1, "the origin must still serve")
		})
	}
}

// This index has its centroid and its posting, and no quantizer to search them by.
func TestNoMoveCommitsACopyWhoseVectorsAreListedButNotFound(t *testing.T) {
	onBothRoutes(t, queued, patient, func(t *testing.T, c *customer, to *harness.Node) {
		c.create(plain("Doc", "hfresh"), tenant)
		c.write(docs("Doc", tenant, 20)...)
		c.awaitIndexed("Doc")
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
		c.fillVectors(60)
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
		c.fillVectors(30)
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
