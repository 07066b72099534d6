package move_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// statusFor reads Doc's definition with a key, and returns the status.
func (c *customer) statusFor(key string) int {
	c.t.Helper()
	answer, err := c.node.Client(key).Send(c.ctx, http.MethodGet, "/v1/schema/Doc", nil)
	c.must(err)
	return answer.Status
}

func TestSchemaAndAccessChangesDuringTheCopyArrive(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east).withDocs()
	for _, name := range []string{"Dropped", "Reborn"} {
		c.create(harness.Collection(name))
		c.fill(name, "", 20)
	}
	c.create(harness.TenantCollection("Shop"), "leaving", "reborn")
	c.fill("Shop", "leaving", 20)
	c.fill("Shop", "reborn", 20)
	c.must(c.owner().CreateAlias(c.ctx, "Current", "Dropped"))
	c.must(c.owner().CreateAlias(c.ctx, "Obsolete", "Doc"))
	c.createRole("editor", "read_data", "delete_data")
	c.createRole("retired", "read_data")
	oldKey, idleKey, goneKey := c.createUser("rotating", "editor", "retired"), c.createUser("idle", "editor"), c.createUser("gone", "editor")
	require.Equal(t, http.StatusOK, c.statusFor(oldKey))

	var newKey string
	before := c.movesUnchanged(func() {
		c.do(http.MethodPut, "/v1/aliases/Current", map[string]string{"class": "Doc"})
		c.do(http.MethodDelete, "/v1/aliases/Obsolete", nil)
		c.must(c.owner().DeleteCollection(c.ctx, "Dropped"))
		c.must(c.owner().DeleteCollection(c.ctx, "Reborn"))
		c.create(harness.Collection("Reborn"))
		c.put(c.doc("Reborn", "", 50, "second life"))

		c.do(http.MethodPost, "/v1/schema/Doc/properties", property("colour", "text"))
		c.must(c.owner().PatchObject(c.ctx, harness.Object{Collection: "Doc", ID: harness.ID(3), Properties: harness.Properties{"colour": "teal"}}))
		var class models.Class
		c.must(c.owner().Do(c.ctx, http.MethodGet, "/v1/schema/Doc", nil, &class))
		class.Description, class.InvertedIndexConfig.Bm25.K1 = "changed during the move", 1.7
		c.do(http.MethodPut, "/v1/schema/Doc", class)

		c.must(c.owner().DeleteTenants(c.ctx, "Shop", "leaving", "reborn"))
		c.must(c.owner().AddTenants(c.ctx, "Shop", "arriving", "reborn"))
		c.put(c.doc("Shop", "arriving", 1, "first"), c.doc("Shop", "reborn", 50, "second life"))

		var err error
		newKey, err = c.owner().RotateKey(c.ctx, "rotating")
		c.must(err)
		c.do(http.MethodPost, "/v1/users/db/idle/deactivate", struct{}{})
		c.do(http.MethodDelete, "/v1/users/db/gone", nil)
		c.changeRole("editor", "remove", "delete_data")
		c.changeRole("editor", "add", "update_data")
		c.do(http.MethodDelete, "/v1/authz/roles/retired", nil)
	}, searches{"new property": where("Doc", "", "colour", equalText("teal")), "alias": keyword("Current", "", "item7")})

	assert.Equal(t, "Doc", before["alias Current"])
	assert.NotContains(t, before, "collection Dropped")
	assert.Len(t, c.objects("Reborn", ""), 1)
	assert.Len(t, c.objects("Shop", "reborn"), 1)
	assert.Equal(t, http.StatusOK, c.statusFor(newKey))
	for _, key := range []string{oldKey, idleKey, goneKey} {
		assert.Equal(t, http.StatusUnauthorized, c.statusFor(key))
	}
	assert.Equal(t, http.StatusForbidden, harness.StatusOf(c.node.Client(newKey).DeleteObject(c.ctx, "Doc", "", harness.ID(0))))
	c.do(http.MethodPost, "/v1/users/db/idle/activate", nil)
	assert.Equal(t, http.StatusOK, c.statusFor(idleKey))
	for _, dropped := range []string{":dropped", ":shop/leaving"} {
		files, err := c.node.FindPaths(c.name + dropped)
		require.NoError(t, err)
		assert.Empty(t, files)
	}
}

func TestDeletedObjectsStayDeletedAndRewrittenOnesHaveTheirLastValue(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east).withDocs()
	remove := func(n int) { c.must(c.owner().DeleteObject(c.ctx, "Doc", "", harness.ID(n))) }
	churn := func(n int) {
		remove(n)
		remove(n + 1)
		rewritten := c.doc("Doc", "", 300+n, "rewritten")
		rewritten.ID = harness.ID(n + 1)
		c.put(rewritten, c.doc("Doc", "", 400+n, "fleeting"))
		remove(400 + n)
		c.do(http.MethodDelete, "/v1/batch/objects", parse[models.BatchDelete](t,
			`{"match": {"class": "Doc", "where": {"path": ["id"], "operator": "Equal", "valueText": "`+harness.ID(n+2)+`"}}}`))
	}
	request := c.request(west)
	request.Hold, request.MaxBytesPerSecond = true, crawl
	move := c.until(c.start(request), "have a shard under way", func(m harness.Migration) bool { return m.Progress.BytesTotal > 0 })
	churn(0)
	c.must(c.root().Limit(c.ctx, move.Name, 0))
	c.reach(move, migration.Ready)
	churn(10)
	extra := searches{"rewritten": keyword("Doc", "", "rewritten"), "all": where("Doc", "", "number", above(-1)), "deleted": near("Doc", "", seeded(11)[10])}
	before := c.portrait(extra)

	c.release(move)

	c.assertLooksLike(before, extra)
	assert.Len(t, c.objects("Doc", ""), 196)
	ids, err := c.owner().SearchIDs(c.ctx, keyword("Doc", "", "rewritten fleeting item0 item2 item10 item12"))
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{harness.ID(1), harness.ID(11)}, ids)
	c.assertFoundByOwnVector("Doc", "")
}
