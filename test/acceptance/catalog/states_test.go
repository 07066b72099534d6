package catalog_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
)

func (c *customer) alias(alias, collection string) {
	c.t.Helper()
	c.do(http.MethodPost, "/v1/aliases", fmt.Sprintf(`{"alias": %q, "class": %q}`, alias, collection))
}

// dangle leaves an alias whose collection has been dropped.
func (c *customer) dangle(alias, collection string) {
	c.t.Helper()
	c.create(collection, plain)
	c.alias(alias, collection)
	c.do(http.MethodDelete, "/v1/schema/"+collection, "")
}

// tangle makes states that the routes reach only by way of others.
func (c *customer) tangle() {
	c.t.Helper()
	c.dangle("Live", "Faq")
	c.dangle("Older", "FaQ")
	c.create("FAQ", plain)
	c.fill("FAQ", "", 20)

	// Aliases that have taken the names of dropped collections.
	c.dangle("Zeta", "Middle")
	c.dangle("Middle", "Alpha")
	c.alias("Alpha", "FAQ")
	// A dangling alias that is another spelling of a collection.
	c.create("Doc", plain)
	c.dangle("DOC", "Gone")

	// References in a circle, and to a dropped collection.
	c.create("Lost", plain)
	c.create("Author", `"properties": [{"name": "lost", "dataType": ["Lost"]}, {"name": "wrote", "dataType": ["Doc"]}]`)
	c.do(http.MethodPost, "/v1/schema/Doc/properties", `{"name": "writer", "dataType": ["Author"]}`)
	c.do(http.MethodDelete, "/v1/schema/Lost", "")

	// An analyzer on a property that has no index left.
	c.create("Bare", `"properties": [{"name": "text", "dataType": ["text"], "textAnalyzer": {"asciiFold": true}}]`)
	c.do(http.MethodDelete, "/v1/schema/Bare/properties/text/index/filterable", "")
	c.do(http.MethodDelete, "/v1/schema/Bare/properties/text/index/searchable", "")
}

func TestStatesThatTheRoutesCannotCreateInOrderMove(t *testing.T) {
	bothWays(t, func(t *testing.T, c *customer, to harness.Place) {
		c.tangle()
		before := c.schema()
		require.Equal(t, "Faq", before["alias Live"])

		c.move(to)

		assert.Equal(t, before, c.schema())
		assert.Equal(t, 20, c.keywordHits("Alpha", "common"))
		c.restart()
		assert.Equal(t, before, c.schema())
		assert.Equal(t, 20, c.keywordHits("FAQ", "common"))
	})
}

func TestSuchStatesMadeWhileHeldMove(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, home)
	c.create("FAQ", plain)
	c.fill("FAQ", "", 5)
	move := c.hold(west)

	c.do(http.MethodDelete, "/v1/schema/FAQ", "")
	c.tangle()
	before := c.schema()
	c.release(move)

	assert.Equal(t, before, c.schema())
	assert.Equal(t, 20, c.keywordHits("FAQ", "common"))
}

func TestAliasesThatNameEachOthersDroppedCollectionsMove(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, home)
	c.dangle("SELF", "Self")
	c.create("Aa", plain)
	c.create("Bb", plain)
	c.alias("AA", "Bb")
	c.alias("BB", "Aa")
	c.do(http.MethodDelete, "/v1/schema/Aa", "")
	c.do(http.MethodDelete, "/v1/schema/Bb", "")

	c.move(west)

	assert.Equal(t, map[string]string{"alias SELF": "Self", "alias AA": "Bb", "alias BB": "Aa"}, c.schema())
}

func TestACollectionWhoseVectorIndexWasDroppedMoves(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, c *customer, to harness.Place) {
		t.Parallel()
		const vector = `{"vectorizer": {"none": {}}, "vectorIndexType": "hnsw"}`
		c.create("Doc", plain+`, "vectorConfig": {"kept": `+vector+`, "dropped": `+vector+`}`)
		c.fillNamed("Doc", "kept", "dropped")
		c.do(http.MethodDelete, "/v1/schema/Doc/vectors/dropped/index", "")
		c.create("Bare", plain+`, "vectorConfig": {"only": `+vector+`}`)
		c.do(http.MethodDelete, "/v1/schema/Bare/vectors/only/index", "")
		// The host cannot finish this drop while the tenant is inactive.
		c.create("Shop", plain+`, "multiTenancyConfig": {"enabled": true}, "vectorConfig": {"kept": `+vector+`, "dropped": `+vector+`}`)
		c.do(http.MethodPost, "/v1/schema/Shop/tenants", `[{"name": "awake"}, {"name": "asleep", "activityStatus": "INACTIVE"}]`)
		c.do(http.MethodDelete, "/v1/schema/Shop/vectors/dropped/index", "")
		c.await("the host to finish the drop", func() error {
			if blockers := c.blockers(to); len(blockers) > 0 {
				return blockers
			}
			return nil
		})

		c.move(to)

		assert.Equal(t, 20, c.keywordHits("Doc", "common"))
		assert.Contains(t, c.definition("Doc"), `"kept"`)
		assert.Contains(t, c.definition("Shop"), `"vectorIndexType":"none"`)
		assert.NotContains(t, c.definition("Bare"), "hnsw")
	})
}

func TestSuspendedNamespaceMovesAlsoAfterARestart(t *testing.T) {
	bothWays(t, func(t *testing.T, c *customer, to harness.Place) {
		c.create("Doc", plain+`, "objectTtlConfig": {"enabled": true, "deleteOn": "_creationTimeUnix", "defaultTtl": 86400}`)
		c.fill("Doc", "", 20)
		c.dangle("Live", "Gone")
		before := c.schema()
		c.must(c.node.Root().Do(c.ctx, http.MethodPost, "/v1/namespaces/"+c.name+"/suspend", nil, nil))

		c.move(to)
		c.restart()
		c.move(home)

		entry, err := c.node.Root().Namespace(c.ctx, c.name)
		require.NoError(t, err)
		assert.Equal(t, models.Namespace{Name: c.name, HomeNode: home.Node, State: "suspended"}, entry)
		c.must(c.node.Root().Do(c.ctx, http.MethodPost, "/v1/namespaces/"+c.name+"/resume", nil, nil))
		c.must(c.node.Cluster.Settle(c.ctx))
		assert.Equal(t, before, c.schema())
		assert.Equal(t, 20, c.keywordHits("Doc", "common"))
	})
}

func TestANodeServesANamespaceAfterTheHostsOwnMoveToItWasCancelled(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, home)
	c.create("Doc", plain)
	c.fill("Doc", "", 20)
	const path = "/v1/replication/replicate"
	root := c.node.Root()
	shard := c.shard("Doc").Name
	// The host copies no shard of a suspended namespace, so the cancel is in time.
	c.must(root.Do(c.ctx, http.MethodPost, "/v1/namespaces/"+c.name+"/suspend", nil, nil))
	c.must(c.node.Cluster.Settle(c.ctx))
	var started struct{ ID string }
	c.must(root.Do(c.ctx, http.MethodPost, path, map[string]string{
		"collection": c.name + ":Doc", "shard": shard, "sourceNode": home.Node, "targetNode": neighbour.Node, "type": "MOVE",
	}, &started))
	c.must(root.Do(c.ctx, http.MethodPost, path+"/"+started.ID+"/cancel", nil, nil))
	c.await("the host's move to be cancelled", func() error {
		var operation struct{ Status struct{ State string } }
		if err := root.Do(c.ctx, http.MethodGet, path+"/"+started.ID, nil, &operation); err != nil || operation.Status.State == "CANCELLED" {
			return err
		}
		return fmt.Errorf("it is %s", operation.Status.State)
	})
	c.must(root.Do(c.ctx, http.MethodPost, "/v1/namespaces/"+c.name+"/resume", nil, nil))
	c.must(c.node.Cluster.Settle(c.ctx))

	c.move(neighbour)

	for _, node := range c.node.Cluster.Nodes {
		c.node = node
		objects, err := c.owner().Objects(c.ctx, "Doc", "")
		require.NoError(t, err)
		assert.Len(t, objects, 20)
		assert.Equal(t, 20, c.keywordHits("Doc", "common"))
	}
}
