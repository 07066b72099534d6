package move_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

// Most tests here write once before the move, which travels in files, and once
// while it is held, which is replayed.

func property(name, dataType string) *models.Property {
	return &models.Property{Name: name, DataType: []string{dataType}}
}

// parse reads JSON written in a test, keeping large numbers exact.
func parse[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value))
	return value
}

// putAll writes each of the JSON property sets as an object, with ids from first on.
func (c *customer) putAll(collection string, first int, sets []string) {
	c.t.Helper()
	for i, set := range sets {
		c.put(harness.Object{Collection: collection, ID: harness.ID(first + i), Properties: parse[harness.Properties](c.t, set)})
	}
}

func TestCreationAndUpdateTimesAreKept(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	class := harness.Collection("Doc")
	class.InvertedIndexConfig = &models.InvertedIndexConfig{IndexTimestamps: true}
	c.create(class)
	c.fill("Doc", "", 10)
	update := func(replaced, patched int) {
		_, err := c.owner().ReplaceObject(c.ctx, c.doc("Doc", "", replaced, "replaced"))
		c.must(err)
		c.must(c.owner().PatchObject(c.ctx, harness.Object{Collection: "Doc", ID: harness.ID(patched), Properties: harness.Properties{"number": -1}}))
	}
	created := c.objects("Doc", "")
	update(0, 1)

	updatedLater := equalText(time.UnixMilli(created[9].Updated).Format(time.RFC3339Nano))
	updatedLater.Operator = protocol.Filters_OPERATOR_GREATER_THAN
	c.movesUnchanged(func() { update(2, 3) }, searches{"by update time": where("Doc", "", "_lastUpdateTimeUnix", updatedLater)})

	for n, object := range c.objects("Doc", "") {
		assert.Equal(t, created[n].Created, object.Created)
		assert.Equal(t, n < 4, object.Updated > object.Created, "object %d", n)
	}
}

func TestExtremeNumbersAndDatesAreKept(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	c.create(&models.Class{Class: "Edge", Properties: []*models.Property{
		property("count", "int"), property("counts", "int[]"), property("ratio", "number"), property("at", "date"), property("ats", "date[]"),
	}})
	sets := []string{
		`{"count": 9007199254740991, "ratio": 1.7976931348623157e308, "at": "0001-01-01T00:00:00Z"}`,
		`{"count": 9007199254740993, "ratio": 5e-324, "at": "9999-12-31T23:59:59.999999999Z"}`,
		`{"count": 9223372036854775807, "ratio": -0.1, "at": "2024-02-29T12:00:00.123456789+05:45"}`,
		`{"count": -9223372036854775808, "at": "1969-12-31T23:59:59.000000001-08:00"}`,
		`{"count": 9223372036854774784, "counts": [9007199254740993, -9007199254740993, 0], "ats": ["0001-01-01T00:00:00Z", "2024-01-01T00:00:00.5+01:00"]}`,
	}
	c.putAll("Edge", 0, sets)

	before := c.movesUnchanged(func() { c.putAll("Edge", 100, sets) }, searches{
		"above 2^53": where("Edge", "", "count", above(1<<53-1)),
		"above 0":    where("Edge", "", "count", above(0)),
		"to the ns":  where("Edge", "", "at", equalText("2024-02-29T12:00:00.123456789+05:45")),
	})
	assert.Contains(t, before["REST Edge//"+harness.ID(102)], ".123456789+05:45")
}

func TestEveryKindOfValueIsKeptAndFiltered(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	c.create(parse[*models.Class](t, `{"class": "Mixed",
		"invertedIndexConfig": {"indexNullState": true, "indexPropertyLength": true, "stopwords": {"preset": "none", "additions": ["und"]}, "bm25": {"b": 0.5, "k1": 1.5}},
		"properties": [
			{"name": "title", "dataType": ["text"], "tokenization": "whitespace", "description": "Überschrift"},
			{"name": "grams", "dataType": ["text"], "tokenization": "trigram"},
			{"name": "tags", "dataType": ["text[]"], "tokenization": "field"},
			{"name": "rank", "dataType": ["int"], "indexRangeFilters": true, "indexFilterable": false},
			{"name": "flags", "dataType": ["boolean[]"]},
			{"name": "token", "dataType": ["uuid"]},
			{"name": "place", "dataType": ["geoCoordinates"]},
			{"name": "phone", "dataType": ["phoneNumber"]},
			{"name": "picture", "dataType": ["blob"]},
			{"name": "address", "dataType": ["object"], "nestedProperties": [
				{"name": "street", "dataType": ["text"]},
				{"name": "floors", "dataType": ["object[]"], "nestedProperties": [{"name": "level", "dataType": ["int"]}]}]},
			{"name": "visits", "dataType": ["object[]"], "nestedProperties": [{"name": "on", "dataType": ["date"]}, {"name": "notes", "dataType": ["text[]"]}]}]}`))
	sets := []string{
		`{"title": "東京 мир שלום 🐑", "grams": "こんにちは", "tags": ["α β", "γ"], "rank": 7, "flags": [true, false], "token": "0f8fad5b-d9cb-469f-a165-70867728950e",
		  "place": {"latitude": 52.366667, "longitude": 4.9}, "phone": {"input": "020 1234567", "defaultCountry": "nl"}, "picture": "AAEC/f7/",
		  "address": {"street": "Straße 1", "floors": [{"level": 1}, {"level": -2}]}, "visits": [{"on": "2020-01-01T00:00:00Z", "notes": ["a", ""]}, {"notes": []}]}`,
		`{"title": "", "tags": [], "flags": [], "visits": [], "rank": 0, "place": {"latitude": -33.86, "longitude": 151.2}}`,
		`{"title": null, "tags": null, "place": null, "address": null}`,
		`{}`,
		`{"title": "мир", "tags": ["one", "two", "three"], "rank": 9, "place": {"latitude": 52.1, "longitude": 5.1}, "address": {}}`,
	}
	c.putAll("Mixed", 0, sets)

	c.movesUnchanged(func() {
		c.putAll("Mixed", 100, sets)
		_, err := c.owner().ReplaceObject(c.ctx, harness.Object{Collection: "Mixed", ID: harness.ID(4), Properties: harness.Properties{"place": place(900)}})
		c.must(err)
	}, searches{
		"geo range":   where("Mixed", "", "place", nearAmsterdam()),
		"null title":  where("Mixed", "", "title", isNull(true)),
		"null tags":   where("Mixed", "", "tags", isNull(true)),
		"some tags":   where("Mixed", "", "tags", isNull(false)),
		"tags length": where("Mixed", "", "len(tags)", above(1)),
		"text length": where("Mixed", "", "len(title)", above(2)),
		"range":       where("Mixed", "", "rank", above(0)),
		"whole field": where("Mixed", "", "tags", equalText("α β")),
		"uuid":        where("Mixed", "", "token", equalText("0f8fad5b-d9cb-469f-a165-70867728950e")),
		"cyrillic":    keyword("Mixed", "", "мир"),
		"trigram":     keyword("Mixed", "", "んにち"),
	})
}

func TestEveryKindOfVectorIsKeptAndNothingIsVectorizedAgain(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	c.create(harness.Collection("Legacy"))
	c.create(parse[*models.Class](t, `{"class": "Named", "properties": [{"name": "text", "dataType": ["text"]}], "vectorConfig": {
		"graph":  {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw"},
		"list":   {"vectorizer": {"none": {}}, "vectorIndexType": "flat"},
		"tokens": {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw", "vectorIndexConfig": {"multivector": {"enabled": true}}},
		"muvera": {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw", "vectorIndexConfig": {"multivector": {"enabled": true, "muvera": {"enabled": true}}}}}}`))
	c.create(parse[*models.Class](t, `{"class": "Embedded", "properties": [{"name": "text", "dataType": ["text"]}], "vectorizer": "text2vec-ollama",
		"moduleConfig": {"text2vec-ollama": {"apiEndpoint": "`+vectorizer.url+`", "model": "mock", "vectorizeClassName": false}}}`))
	vectors := seeded(300)
	write := func(first int) {
		c.put(harness.Object{Collection: "Legacy", ID: harness.ID(first + 50), Vector: append([]float32{1e-45, -1e18, 1.0000001}, vectors[first][3:]...)})
		c.put(harness.Object{Collection: "Legacy", ID: harness.ID(first + 51)}, harness.Object{Collection: "Named", ID: harness.ID(first + 51)})
		for n := first; n < first+8; n++ {
			single, multi := json.RawMessage(c.encode(vectors[n])), json.RawMessage(c.encode(unitLength(workload.Seeded(uint64(2+n), 2+n%3, dimensions))))
			named := map[string]json.RawMessage{"graph": single, "list": single, "tokens": multi, "muvera": multi}
			if n%4 == 3 {
				named = map[string]json.RawMessage{"list": single}
			}
			c.put(c.doc("Legacy", "", n, "legacy"),
				harness.Object{Collection: "Named", ID: harness.ID(n), Vectors: named},
				harness.Object{Collection: "Embedded", ID: harness.ID(n), Properties: harness.Properties{"text": fmt.Sprint("text ", n)}})
		}
	}
	extra := searches{"legacy": near("Legacy", "", vectors[100]), "embedded": near("Embedded", "", []float32{0.1, 1, 2})}
	for _, target := range []string{"graph", "list", "tokens", "muvera"} {
		request := near("Named", "", vectors[100])
		request.NearVector.Targets = &protocol.Targets{TargetVectors: []string{target}}
		if query := request.GetNearVector().GetVectors()[0]; target == "tokens" || target == "muvera" {
			query.Type = protocol.Vectors_VECTOR_TYPE_MULTI_FP32
			query.VectorBytes = append(binary.LittleEndian.AppendUint16(nil, dimensions), query.GetVectorBytes()...)
		}
		extra[target] = request
	}
	earlier := vectorizer.calls.Load()
	write(0)

	c.movesUnchanged(func() { write(100) }, extra)

	assert.Equal(t, int64(16), vectorizer.calls.Load()-earlier, "one call for each object written, and none for the move")
}

func TestReferencesAreKept(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	for _, name := range []string{"Author", "Book"} {
		class := harness.Collection(name)
		class.InvertedIndexConfig = &models.InvertedIndexConfig{IndexNullState: true}
		c.create(class)
		c.fill(name, "", 10)
	}
	c.do(http.MethodPost, "/v1/schema/Author/properties", property("wrote", "Book"))
	c.do(http.MethodPost, "/v1/schema/Author/properties", property("mentor", "Author"))
	c.do(http.MethodPost, "/v1/schema/Book/properties", property("by", "Author"))
	beacon := func(collection string, n int) string {
		return "weaviate://localhost/" + collection + "/" + harness.ID(n)
	}
	refer := func(from string, n int, name, to string, m int) {
		c.do(http.MethodPost, "/v1/objects/"+from+"/"+harness.ID(n)+"/references/"+name, map[string]string{"beacon": beacon(to, m)})
	}
	link := func(n int) {
		refer("Author", n, "wrote", "Book", n)
		refer("Book", n, "by", "Author", n)
		refer("Author", n, "mentor", "Author", n)
		refer("Author", n, "wrote", "Book", n+1)
		c.must(c.owner().DeleteObject(c.ctx, "Book", "", harness.ID(n+1)))
		c.do(http.MethodPost, "/v1/batch/references", []map[string]string{{"from": beacon("Book", n+2) + "/by", "to": beacon("Author", n)}})
	}
	link(0)

	resolved := find("Author", "")
	for _, name := range []string{"wrote", "mentor"} {
		resolved.Properties.RefProperties = append(resolved.Properties.RefProperties, &protocol.RefPropertiesRequest{
			ReferenceProperty: name, Metadata: &protocol.MetadataRequest{Uuid: true}, Properties: &protocol.PropertiesRequest{NonRefProperties: []string{"text"}},
		})
	}
	through, counted := find("Book", ""), find("Book", "")
	through.Filters, counted.Filters = above(-1), above(0)
	through.Filters.Target = &protocol.FilterTarget{Target: &protocol.FilterTarget_SingleTarget{SingleTarget: &protocol.FilterReferenceSingleTarget{
		On: "by", Target: &protocol.FilterTarget{Target: &protocol.FilterTarget_Property{Property: "number"}},
	}}}
	counted.Filters.Target = &protocol.FilterTarget{Target: &protocol.FilterTarget_Count{Count: &protocol.FilterReferenceCount{On: "by"}}}
	before := c.movesUnchanged(func() { link(5) }, searches{"resolved": resolved, "through a reference": through, "by count": counted})

	assert.Contains(t, before["REST Author//"+harness.ID(5)], harness.ID(6), "the reference to a deleted object")
	assert.Contains(t, before["REST Book//"+harness.ID(7)], harness.ID(5), "the reference from a batch")
}

func TestTenantsKeepTheirDataAndStates(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	c.create(harness.TenantCollection("Doc"), "busy", "asleep", "dozing", "waking", "blank", "blank-asleep")
	written := map[string][]harness.Object{}
	for _, tenant := range []string{"busy", "asleep", "dozing", "waking"} {
		c.fill("Doc", tenant, 30)
		written[tenant] = c.objects("Doc", tenant)
	}
	c.must(c.owner().SetTenants(c.ctx, "Doc", inactive, "asleep", "waking", "blank-asleep"))
	c.do(http.MethodPost, "/v1/schema/Doc/tenants", []models.Tenant{{Name: "born-asleep", ActivityStatus: inactive}})

	before := c.movesUnchanged(func() {
		c.must(c.owner().SetTenants(c.ctx, "Doc", active, "waking"))
		for _, tenant := range []string{"dozing", "waking"} {
			c.put(c.doc("Doc", tenant, 30, "late"))
			written[tenant] = c.objects("Doc", tenant)
		}
		c.must(c.owner().SetTenants(c.ctx, "Doc", inactive, "dozing"))
	}, nil)

	sleepers := []string{"asleep", "dozing", "blank-asleep", "born-asleep"}
	for _, tenant := range sleepers {
		assert.Equal(t, models.TenantActivityStatusCOLD, before["tenant Doc/"+tenant], "on the origin, during the move")
	}
	for _, shard := range c.shards("Doc") {
		assert.NotContains(t, sleepers, shard.Name, "an inactive tenant is loaded on the destination")
	}
	c.must(c.owner().SetTenants(c.ctx, "Doc", active, sleepers...))
	for _, tenant := range append(sleepers, "busy", "waking", "blank") {
		assert.Equal(t, written[tenant], c.objects("Doc", tenant), tenant)
		c.put(c.doc("Doc", tenant, 40, "after the move"))
		c.assertFoundByOwnVector("Doc", tenant)
	}
}

func TestHugeObjectsAndAnEmptyCollectionMove(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	c.create(harness.Collection("Empty"))
	c.create(harness.TenantCollection("NoTenants"))
	c.create(&models.Class{Class: "Huge", Properties: []*models.Property{property("content", "blob")}})
	// gRPC's default limit is 4 MiB.
	content := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("0123456789abcdef", 5<<20/16)))
	write := func(n int) {
		c.put(harness.Object{Collection: "Huge", ID: harness.ID(n), Properties: harness.Properties{"content": content}})
	}
	write(0)

	before := c.movesUnchanged(func() { write(1) }, nil)

	assert.Greater(t, len(before["REST Huge//"+harness.ID(1)]), 5<<20)
	c.put(c.doc("Empty", "", 0, "first"))
	c.assertFoundByOwnVector("Empty", "")
}

func TestEmptyNamespaceMoves(t *testing.T) {
	t.Parallel()
	c := &customer{t: t, ctx: t.Context(), name: unique("ns"), node: leaderOf(t, east)}
	c.must(c.root().Do(c.ctx, http.MethodPost, "/v1/namespaces/"+c.name, struct{}{}, nil))

	c.moveTo(west)

	entry, err := c.root().Namespace(c.ctx, c.name)
	require.NoError(t, err)
	assert.Equal(t, models.Namespace{Name: c.name, HomeNode: "solo", State: "active"}, entry)
}

func TestSuspendedNamespaceArrivesSuspended(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east).withDocs()
	before := c.portrait(nil)
	c.must(c.root().Do(c.ctx, http.MethodPost, "/v1/namespaces/"+c.name+"/suspend", nil, nil))

	c.moveTo(west)

	entry, err := c.root().Namespace(c.ctx, c.name)
	require.NoError(t, err)
	assert.Equal(t, "suspended", entry.State)
	_, err = c.owner().Collections(c.ctx)
	assert.Equal(t, http.StatusUnauthorized, harness.StatusOf(err))
	c.must(c.root().Do(c.ctx, http.MethodPost, "/v1/namespaces/"+c.name+"/resume", nil, nil))
	c.await("the namespace to resume", func() error {
		_, err := c.owner().Collections(c.ctx)
		return err
	})
	c.assertLooksLike(before, nil)
}

func TestObjectsExpireDuringTheMoveAndAfterIt(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	class := harness.Collection("Session")
	class.Properties = append(class.Properties, property("expires", "date"))
	// Turning TTL on again is an update, in which the host sorts the properties.
	slices.SortFunc(class.Properties, func(a, b *models.Property) int { return strings.Compare(a.Name, b.Name) })
	class.ObjectTTLConfig = &models.ObjectTTLConfig{Enabled: true, DeleteOn: "expires"}
	c.create(class)
	c.fill("Session", "", 3)
	expire := func(n int) {
		c.must(c.owner().PatchObject(c.ctx, harness.Object{Collection: "Session", ID: harness.ID(n), Properties: harness.Properties{"expires": time.Now().Add(-time.Hour)}}))
		c.await("the object to expire", func() error {
			if _, err := c.owner().Object(c.ctx, "Session", "", harness.ID(n)); harness.StatusOf(err) != http.StatusNotFound {
				return fmt.Errorf("reading it gives %v", err) //nolint:errorlint // err may be nil.
			}
			return nil
		})
	}

	c.movesUnchanged(func() { expire(0) }, nil)

	expire(1)
	assert.Len(t, c.objects("Session", ""), 1)
}

func TestOIDCSubjectsKeepTheirRoles(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east).withDocs()
	c.createRole("reader", "read_data")
	change := func(subject, verb, role string) {
		c.do(http.MethodPost, "/v1/authz/users/"+subject+"/"+verb, harness.Assignment{Roles: []string{role}, UserType: "oidc"})
	}
	change("ann@example.com", "assign", "reader")
	change("bob", "assign", "viewer")
	change("cat", "assign", "reader")

	c.movesUnchanged(func() {
		change("cat", "revoke", "reader")
		change("dan", "assign", "reader")
	}, nil)

	for subject, want := range map[string]int{
		"ann@example.com": http.StatusOK, "bob": http.StatusOK, "cat": http.StatusForbidden, "dan": http.StatusOK, "eve": http.StatusForbidden,
	} {
		token, err := issuer.Token(c.name, subject)
		require.NoError(t, err)
		assert.Equal(t, want, c.statusFor(token), subject)
	}
}
