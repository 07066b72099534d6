package answers_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/weaviate/weaviate/entities/models"
	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/test/harness"
)

// writeAlike writes count objects to Doc, all with the properties in a JSON object.
func (c *customer) writeAlike(count int, properties string) {
	c.t.Helper()
	objects := docs("Doc", tenant, count)
	for n := range objects {
		objects[n].Properties = nil
		c.must(json.Unmarshal([]byte(properties), &objects[n].Properties))
	}
	c.write(objects...)
}

func TestAPropertyWhoseLastIndexWasDroppedMoves(t *testing.T) {
	onBothRoutes(t, east, west, func(t *testing.T, c *customer, to *harness.Node) {
		c.create(`{"class": "Doc", "vectorizer": "none", "invertedIndexConfig": {"indexNullState": true, "indexPropertyLength": true}, "properties": [
			{"name": "text", "dataType": ["text"]}, {"name": "n", "dataType": ["int"]},
			{"name": "title", "dataType": ["text"]}, {"name": "place", "dataType": ["geoCoordinates"]}]}`, tenant)
		c.writeAlike(20, `{"text": "common", "n": 1, "title": "words", "place": {"latitude": 52, "longitude": 4}}`)
		for _, index := range []string{"n/index/filterable", "title/index/filterable", "title/index/searchable", "place/index/filterable"} {
			c.change(http.MethodDelete, "/v1/schema/Doc/properties/"+index, nil)
		}

		move := c.moveTo(to)

		assert.Zero(t, move.Receipt.Mismatches)
		assert.Len(t, c.hits(where("Doc", "text", equal("common"))), 20)
	})
}

func TestObjectsRewrittenWhileTheirFilesTravelRaiseNoFalseAlarm(t *testing.T) {
	onBothRoutes(t, east, west, func(t *testing.T, c *customer, to *harness.Node) {
		c.create(`{"class": "Doc", "vectorizer": "none", "invertedIndexConfig": {"indexNullState": true}, "properties": [{"name": "text", "dataType": ["text"]}]}`, tenant)
		c.writeAlike(300, `{"text": "-"}`)
		c.change(http.MethodPost, "/v1/schema/Doc/properties", models.Property{Name: "late", DataType: []string{"text"}})
		move := c.start(to, harness.MoveRequest{MaxBytesPerSecond: 20_000, Hold: true})
		move = c.until(move, "its first bytes", func(m harness.Migration) bool { return m.Progress.BytesDone > 0 })

		c.writeAlike(300, `{"text": "real words", "late": "x"}`)
		c.must(c.home.Root().Limit(c.ctx, move.Name, 0))
		move = c.release(move)

		assert.Zero(t, move.Receipt.Mismatches)
		assert.Positive(t, move.Receipt.Questions)
		assert.Len(t, c.hits(keyword("Doc", "real")), 300)
	})
}

func TestObjectPropertiesShapedLikeOtherTypesAreReplayed(t *testing.T) {
	onBothRoutes(t, east, west, func(t *testing.T, c *customer, to *harness.Node) {
		c.create(`{"class": "Doc", "vectorizer": "none", "properties": [
			{"name": "place", "dataType": ["object"], "nestedProperties": [{"name": "latitude", "dataType": ["number"]}, {"name": "longitude", "dataType": ["number"]}]},
			{"name": "signals", "dataType": ["object[]"], "nestedProperties": [{"name": "beacon", "dataType": ["text"]}, {"name": "n", "dataType": ["int"]}]},
			{"name": "phone", "dataType": ["object"], "nestedProperties": [
				{"name": "input", "dataType": ["text"]}, {"name": "internationalFormatted", "dataType": ["text"]}, {"name": "nationalFormatted", "dataType": ["text"]},
				{"name": "national", "dataType": ["int"]}, {"name": "countryCode", "dataType": ["int"]}]}]}`, tenant)
		move := c.hold(to)
		c.writeAlike(5, `{"place": {"latitude": 52.123456789, "longitude": 4.5}, "signals": [{"beacon": "b1", "n": 1}],
			"phone": {"input": "home", "internationalFormatted": "b", "nationalFormatted": "c", "national": 1, "countryCode": 31}}`)

		move = c.release(move)

		assert.Zero(t, move.Receipt.Mismatches)
		exactly := &protocol.Filters{Operator: protocol.Filters_OPERATOR_EQUAL, TestValue: &protocol.Filters_ValueNumber{ValueNumber: 52.123456789}}
		for path, filter := range map[string]*protocol.Filters{"place.latitude": exactly, "signals.n": atLeast(1), "phone.input": equal("home")} {
			request := where("Doc", path, filter)
			request.Properties = &protocol.PropertiesRequest{} // The host's gRPC cannot return these values, on any node.
			assert.Len(t, c.hits(request), 5, path)
		}
	})
}
