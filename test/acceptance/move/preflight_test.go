package move_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// plan is the answer to a dry run.
type plan struct {
	Origin, Destination harness.Place
	Shards, Bytes       int64
	FreeDisk            int64   `json:"free_disk_bytes"`
	FreeMemory          int64   `json:"free_memory_bytes"`
	Seconds             float64 `json:"estimated_seconds"`
	Blockers            migration.Blockers
}

// refusal is Weaviate's error body, with a refused move's blockers.
type refusal struct {
	Error    []struct{ Message string }
	Blockers migration.Blockers
}

func post[T any](c *customer, request harness.MoveRequest, status int) T {
	c.t.Helper()
	answer, err := c.root().Send(c.ctx, http.MethodPost, harness.MigrationsPath, []byte(c.encode(request)))
	c.must(err)
	require.Equal(c.t, status, answer.Status, string(answer.Body))
	return parse[T](c.t, string(answer.Body))
}

func (c *customer) dryRun(cluster string) plan {
	c.t.Helper()
	request := c.request(cluster)
	request.DryRun = true
	return post[plan](c, request, http.StatusOK)
}

func (c *customer) assertNeverMoved() {
	c.t.Helper()
	var page struct{ Migrations []harness.Migration }
	c.must(c.root().Do(c.ctx, http.MethodGet, harness.MigrationsPath+"?namespace="+c.name, nil, &page))
	assert.Empty(c.t, page.Migrations)
}

// grantGlobalRole gives the owner a role that only its present cluster has.
func (c *customer) grantGlobalRole() string {
	c.t.Helper()
	name, root := unique("global"), c.root()
	c.must(root.Do(c.ctx, http.MethodPost, "/v1/authz/roles", models.Role{Name: &name, Permissions: mayOnData("read_data")}, nil))
	c.t.Cleanup(func() {
		_ = root.Do(context.WithoutCancel(c.ctx), http.MethodDelete, "/v1/authz/roles/"+name, nil, nil)
	})
	c.must(root.AssignRoles(c.ctx, c.name+":owner", name))
	return name
}

func TestDryRunGivesThePlanAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, west).furnished()

	got := c.dryRun(east)

	assert.Empty(t, got.Blockers)
	assert.Equal(t, harness.Place{Cluster: west, Node: "solo"}, got.Origin)
	assert.Equal(t, east, got.Destination.Cluster)
	assert.NotNil(t, fleet.Cluster(east).Node(got.Destination.Node), "the chosen node %q", got.Destination.Node)
	assert.Equal(t, int64(3), got.Shards)
	assert.Greater(t, got.Bytes, int64(200*dimensions*4))
	assert.Greater(t, got.FreeDisk, got.Bytes)
	assert.Positive(t, got.FreeMemory)
	assert.Positive(t, got.Seconds)
	c.assertNeverMoved()
	c.awaitNoTrace(east)
}

func TestEveryBlockerComesInOneAnswer(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east).withDocs()
	c.create(parse[*models.Class](t, `{"class": "Embedded", "vectorizer": "text2vec-ollama",
		"moduleConfig": {"text2vec-ollama": {"apiEndpoint": "`+vectorizer.url+`", "model": "mock"}}}`))
	role := c.grantGlobalRole()
	c.must(fleet.Cluster(lazy).Root().Do(c.ctx, http.MethodPost, "/v1/namespaces/"+c.name, struct{}{}, nil))

	refused := post[refusal](c, c.request(lazy), http.StatusUnprocessableEntity)

	assert.Len(t, refused.Error, len(refused.Blockers))
	codes := map[string]bool{}
	for _, blocker := range refused.Blockers {
		codes[blocker.Code] = true
		assert.NotEmpty(t, blocker.Remedy, blocker.Code)
	}
	assert.Contains(t, codes, "name_taken")
	for _, cause := range []string{"text2vec-ollama", "ASYNC_INDEXING", role} {
		assert.ErrorContains(t, refused.Blockers, cause)
	}
	assert.ElementsMatch(t, refused.Blockers, c.dryRun(lazy).Blockers)
	c.assertNeverMoved()
}

func TestOffloadedTenantIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, eager)
	c.create(harness.TenantCollection("Doc"), "present", "faraway")
	c.fill("Doc", "faraway", 10)
	c.must(c.owner().SetTenants(c.ctx, "Doc", models.TenantActivityStatusOFFLOADED, "faraway"))
	c.await("the tenant to be offloaded", func() error {
		tenants, err := c.owner().Tenants(c.ctx, "Doc")
		if err == nil && tenants["faraway"] != models.TenantActivityStatusFROZEN {
			return fmt.Errorf("it is %s", tenants["faraway"])
		}
		return err
	})

	refused := post[refusal](c, c.request(lazy), http.StatusUnprocessableEntity)

	require.Len(t, refused.Blockers, 1)
	assert.Contains(t, refused.Blockers[0].Message, "faraway")
	assert.NotContains(t, refused.Blockers[0].Message, "present")
}

func TestNameTakenAfterPreflightFailsTheMoveAndSparesTheNewcomer(t *testing.T) {
	c := newCustomer(t, narrow).withDocs()
	before := c.portrait(nil)
	move, goOn := c.stopIn(migration.Pending)
	newcomer := newCustomerAt(t, leaderOf(t, west), c.name).withDocs()
	newcomerBefore := newcomer.portrait(nil)

	goOn()
	move = c.reach(move, migration.Failed)

	assert.Contains(t, move.Error, c.name)
	c.assertLooksLike(before, nil)
	newcomer.assertLooksLike(newcomerBefore, nil)
	c.assertNoText(west)
}

func TestBlockerThatAppearsWhileHeldStopsTheCommit(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east).withDocs()
	move := c.hold(west)
	role := c.grantGlobalRole()
	before := c.portrait(nil)

	// The move may have failed already, and then refuses to go on.
	if err := c.root().Cutover(c.ctx, move.Name); err != nil {
		require.Equal(t, http.StatusConflict, harness.StatusOf(err), err)
	}
	move = c.reach(move, migration.Failed)

	assert.Contains(t, move.Error, role)
	c.assertLooksLike(before, nil)
	c.awaitNoTrace(west)
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	with := func(rest string) string { return `{"namespace": "` + c.name + `", ` + rest + `}` }
	toWest := `"destination": {"cluster": "west"}`
	for name, bad := range map[string]struct{ path, body, cause string }{
		"not JSON":            {"", `{"namespace": `, "body"},
		"no body":             {"", ``, "body"},
		"no namespace":        {"", `{` + toWest + `}`, "namespace"},
		"malformed namespace": {"", `{"namespace": "../etc", ` + toWest + `}`, "../etc"},
		"unknown namespace":   {"", `{"namespace": "nobody", ` + toWest + `}`, "nobody"},
		"no destination":      {"", with(`"hold": true`), "destination"},
		"unknown cluster":     {"", with(`"destination": {"cluster": "north"}`), "north"},
		"unknown node":        {"", with(`"destination": {"cluster": "west", "node": "w9"}`), "w9"},
		"where it is":         {"", with(`"destination": {"node": "` + c.node.Name + `"}`), c.node.Name},
		"malformed name":      {"", with(toWest + `, "name": "a/b"`), "a/b"},
		"negative rate":       {"", with(toWest + `, "max_bytes_per_second": -1`), "max_bytes_per_second"},
		"wrong type":          {"", with(toWest + `, "hold": "yes"`), "hold"},
		"misspelt dry run":    {"", with(toWest + `, "dryrun": true`), "dryrun"},
		"cancel of nothing":   {"/nothing/cancel", ``, "nothing"},
		"cutover of nothing":  {"/nothing/cutover", ``, "nothing"},
	} {
		answer, err := c.root().Send(c.ctx, http.MethodPost, harness.MigrationsPath+bad.path, []byte(bad.body))
		require.NoError(t, err, name)
		assert.Equal(t, 4, answer.Status/100, "%s: %d %s", name, answer.Status, answer.Body)
		var refused refusal
		require.NoError(t, json.Unmarshal(answer.Body, &refused), name)
		if assert.NotEmpty(t, refused.Error, name) {
			assert.Contains(t, strings.ToLower(refused.Error[0].Message), bad.cause, name)
		}
	}
	for key, want := range map[string]int{c.key: http.StatusForbidden, "wrong-key": http.StatusUnauthorized, "": http.StatusUnauthorized} {
		_, err := c.node.Client(key).Move(c.ctx, c.request(west))
		assert.Equal(t, want, harness.StatusOf(err), err)
	}
	c.assertNeverMoved()
}
