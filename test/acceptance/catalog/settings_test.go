package catalog_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

const japaneseText = `{"name": "title", "dataType": ["text"], "tokenization": "kagome_ja"}`

func TestATokenizerThatIsOffOnTheTakingNodeBlocksByName(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, west)
	c.create("Doc", `"properties": [`+japaneseText+`], "invertedIndexConfig": {"tokenizerUserDict": [
		{"tokenizer": "kagome_ja", "replacements": [{"source": "Weaviate", "target": "We aviate"}]}]}`)
	var objects []harness.Object
	for n := range 20 {
		objects = append(objects, harness.Object{Collection: "Doc", ID: harness.ID(n), Properties: harness.Properties{"title": "東京の天気"}})
	}
	c.must(c.owner().BatchREST(c.ctx, objects))
	require.Equal(t, 20, c.keywordHits("Doc", "東京"))
	assertBlocked := func() {
		blockers := c.blockers(neighbour)
		require.Len(t, blockers, 1)
		assert.Equal(t, "tokenizer_off", blockers[0].Code)
		assert.Contains(t, blockers[0].Message, "ENABLE_TOKENIZER_KAGOME_JA")
		assert.Contains(t, blockers[0].Message, neighbour.Node)
	}

	assertBlocked()
	c.move(harness.Place{Cluster: home.Cluster})

	require.Equal(t, home.Node, c.node.Name, "the one node that has the tokenizer")
	assert.Equal(t, 20, c.keywordHits("Doc", "東京"))
	assertBlocked()
}

func TestATokenizerFirstUsedWhileHeldStopsTheCommit(t *testing.T) {
	t.Parallel()
	for name, from := range map[string]harness.Place{"between clusters": west, "between nodes": home} {
		t.Run(name, func(t *testing.T) {
			c := newCustomer(t, from)
			c.create("Doc", plain)
			move := c.hold(neighbour)

			c.do(http.MethodPost, "/v1/schema/Doc/properties", japaneseText)
			if err := c.node.Root().Cutover(c.ctx, move.Name); err != nil {
				require.Equal(t, http.StatusConflict, harness.StatusOf(err), "only a move that has failed already refuses: %v", err)
			}

			move, err := c.node.Root().WaitForPhase(c.ctx, move.Name, migration.Failed)
			require.NoError(t, err)
			assert.Contains(t, move.Error, "ENABLE_TOKENIZER_KAGOME_JA")
		})
	}
}

func TestWhatTheDestinationWouldNotCreateBlocksByName(t *testing.T) {
	t.Parallel()
	for name, collection := range map[string]struct{ fields, code, setting string }{
		"an index type":        {`"vectorIndexType": "flat"`, "index_not_allowed", "ALLOWED_VECTOR_INDEX_TYPES"},
		"a compression":        {`"vectorIndexConfig": {"bq": {"enabled": true}}`, "index_not_allowed", "ALLOWED_COMPRESSION_TYPES"},
		"a named vector's":     {`"vectorConfig": {"v": {"vectorizer": {"none": {}}, "vectorIndexType": "hnsw", "vectorIndexConfig": {"sq": {"enabled": true}}}}`, "index_not_allowed", "ALLOWED_COMPRESSION_TYPES"},
		"expiry":               {`"objectTtlConfig": {"enabled": true, "deleteOn": "_creationTimeUnix", "defaultTtl": 3600}`, "ttl_refused", "OBJECTS_TTL_DELETE_SCHEDULE"},
		"a module's address":   {`"vectorizer": "text2vec-openai", "moduleConfig": {"text2vec-openai": {"baseURL": "` + nodeAt(home).URL + `"}}`, "module_address", "MODULES_VALIDATE_BASE_URL"},
		"nothing that it bars": {fields: `"vectorIndexConfig": {"rq": {"enabled": true}}`},
	} {
		t.Run(name, func(t *testing.T) {
			c, there := newCustomer(t, home), newCustomer(t, strict)
			c.create("Doc", plain+", "+collection.fields)
			answer, err := there.owner().Send(c.ctx, http.MethodPost, "/v1/schema", []byte(`{"class": "Doc", `+plain+", "+collection.fields+"}"))
			require.NoError(t, err)

			blockers := c.blockers(strict)

			assert.Empty(t, c.blockers(west))
			if collection.code == "" {
				assert.Equal(t, http.StatusOK, answer.Status)
				assert.Empty(t, blockers)
				return
			}
			assert.Equal(t, http.StatusUnprocessableEntity, answer.Status, "the host's own route")
			require.Len(t, blockers, 1)
			assert.Equal(t, collection.code, blockers[0].Code)
			assert.Contains(t, blockers[0].Message, collection.setting)
		})
	}
}

func TestMoreObjectsThanTheDestinationAllowsBlock(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, home)
	c.create("Doc", plain)
	c.fill("Doc", "", 50)
	assert.Empty(t, c.blockers(strict))

	c.fill("Doc", "", 51)

	assert.ErrorContains(t, c.blockers(strict), "MAXIMUM_ALLOWED_OBJECTS_COUNT")
}

func TestAnIndexCanBeRebuiltUnlessTheOperatorTurnedThatOff(t *testing.T) {
	t.Parallel()
	for at, want := range map[harness.Place]string{west: "STARTED", strict: "RUNTIME_REINDEX_ENABLED"} {
		c := newCustomer(t, at)
		c.create("Doc", plain)
		answer, err := c.owner().Send(c.ctx, http.MethodPut, "/v1/schema/Doc/properties/number/index/rangeFilters", []byte(`{}`))
		require.NoError(t, err)
		assert.Contains(t, string(answer.Body), want)
	}
}

// grantGroup gives a group a role on one cluster, until the test ends.
func grantGroup(t *testing.T, at harness.Place, group, role string) {
	t.Helper()
	body := struct {
		Roles     []string `json:"roles"`
		GroupType string   `json:"groupType"`
	}{[]string{role}, "oidc"}
	node, path := nodeAt(at), "/v1/authz/groups/"+group
	require.NoError(t, node.Root().Do(t.Context(), http.MethodPost, path+"/assign", body, nil))
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		assert.NoError(t, node.Root().Do(ctx, http.MethodPost, path+"/revoke", body, nil))
		assert.NoError(t, node.Cluster.Settle(ctx))
	})
	require.NoError(t, node.Cluster.Settle(t.Context()))
}

func TestARoleHeldThroughAGroupIsKeptOrBlocksByName(t *testing.T) {
	c := newCustomer(t, home)
	c.create("Doc", plain)
	token, err := issuer.TokenInGroups(c.name, "alice", "editors")
	require.NoError(t, err)
	write := func(n int) error {
		_, err := c.node.Client(token).CreateObject(c.ctx, harness.Object{Collection: "Doc", ID: harness.ID(n)})
		return err
	}
	require.Equal(t, http.StatusForbidden, harness.StatusOf(write(0)))
	grantGroup(t, home, "editors", "admin")
	require.NoError(t, write(1))

	blockers := c.blockers(west)
	require.Len(t, blockers, 1)
	assert.Equal(t, "group_access", blockers[0].Code)
	assert.Contains(t, blockers[0].Message, "editors")
	grantGroup(t, west, "editors", "viewer")
	assert.Equal(t, blockers, c.blockers(west), "a lesser role")

	c.move(neighbour)
	require.NoError(t, write(2))
	grantGroup(t, west, "editors", "admin")
	c.move(west)
	assert.NoError(t, write(3))
}

func TestAGroupThatIsRootOnlyOnTheDestinationBlocks(t *testing.T) {
	c := newCustomer(t, west)
	assert.Empty(t, c.blockers(home), "a root group has no user of a namespace")

	grantGroup(t, home, "operators", "viewer")

	assert.ErrorContains(t, newCustomer(t, home).blockers(west), "AUTHORIZATION_RBAC_ROOT_GROUPS")
}

func TestOtherOIDCSettingsBlockOnlyANamespaceThatUsesOIDC(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, home)
	assert.Empty(t, c.blockers(strict))

	c.do(http.MethodPost, "/v1/authz/users/alice/assign", `{"roles": ["viewer"], "userType": "oidc"}`)

	blockers := c.blockers(strict)
	require.Len(t, blockers, 1)
	assert.Equal(t, "oidc_differs", blockers[0].Code)
	assert.Contains(t, blockers[0].Message, "AUTHENTICATION_OIDC_CLIENT_ID")
	assert.Contains(t, blockers[0].Message, "alice")
	assert.Empty(t, c.blockers(west))
}

func TestAnOperatorGroupOfTheOriginIsNotCompared(t *testing.T) {
	leaving, arriving := newCustomer(t, home), newCustomer(t, west)
	t.Run("with a role on the cluster that names it", func(t *testing.T) {
		grantGroup(t, home, "on-call", "viewer")
		assert.Empty(t, leaving.blockers(west))
	})

	grantGroup(t, west, "on-call", "viewer")
	blockers := arriving.blockers(home)
	require.Len(t, blockers, 1, "only the origin can exempt a group")
	assert.Equal(t, "group_access", blockers[0].Code)
	assert.Contains(t, blockers[0].Remedy, "DROVER_OPERATOR_GROUPS")
	grantGroup(t, home, "on-call", "viewer")
	assert.Empty(t, arriving.blockers(home))
}

func TestNestedFilteringOnOneSideBlocksANamespaceWithObjectProperties(t *testing.T) {
	t.Parallel()
	for _, way := range [][2]harness.Place{{neighbour, west}, {west, neighbour}, {neighbour, home}, {home, neighbour}} {
		c, to := newCustomer(t, way[0]), way[1]
		c.create("Doc", plain+`, "multiTenancyConfig": {"enabled": true}`)
		c.do(http.MethodPost, "/v1/schema/Doc/tenants", `[{"name": "asleep", "activityStatus": "INACTIVE"}]`)
		assert.Empty(t, c.blockers(to))

		c.do(http.MethodPost, "/v1/schema/Doc/properties", `{"name": "address", "dataType": ["object"], "nestedProperties": [{"name": "city", "dataType": ["text"]}]}`)

		blockers := c.blockers(to)
		require.Len(t, blockers, 1, way)
		assert.Equal(t, "nested_filtering", blockers[0].Code)
		assert.Contains(t, blockers[0].Message, "WEAVIATE_PREVIEW_NESTED_FILTERING")
		assert.Contains(t, blockers[0].Message, "address")
	}
}
