package targets_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

func everyAddress() []*harness.Client {
	return []*harness.Client{east().Root(), west().Root(), ap().Root(), proxy().Root()}
}

func TestRequestThatNamesAClusterChangesNothingOnAnother(t *testing.T) {
	t.Parallel()
	create(t, east(), "pinned")
	requests := func(cluster string) [][2]string {
		return [][2]string{
			{"DELETE /v1/namespaces/pinned?cluster=" + cluster, ""},
			{"DELETE /v1/namespaces/pinned?Cluster=" + cluster + ";x", ""},
			{"POST /v1/namespaces/pinned/suspend?cluster=" + cluster, ""},
			{"POST /v1/namespaces/pinned/resume?cluster=" + cluster, ""},
			{"PUT /v1/namespaces/pinned?cluster=" + cluster, `{"home_node":"east-0"}`},
			{"DELETE /v1/objects/pinned:Doc/" + harness.ID(0) + "?cluster=" + cluster, ""},
			{"DELETE /v1/schema/pinned:Doc?cluster=" + cluster, ""},
		}
	}
	held := move(t, "pinned", west(), true)
	for _, at := range everyAddress() {
		for _, r := range requests("west") {
			send(t, at, http.StatusConflict, r[0], r[1])
		}
		for _, cluster := range []string{"", "nowhere", "west&cluster=east", "east&cluster=", "%zz"} {
			for _, r := range requests(cluster) {
				send(t, at, http.StatusUnprocessableEntity, r[0], r[1])
			}
		}
		send(t, at, http.StatusUnprocessableEntity, "POST /v1/drover/migrations/"+held.Name+"/cancel?cluster=ap", "")
	}
	send(t, east().Root(), http.StatusUnprocessableEntity, "DELETE /v1/namespaces/pinned", `{"cluster":"west"}`)
	requireServed(t, east(), "pinned")

	drover(t, 0, "cutover pinned")
	for _, at := range everyAddress() {
		send(t, at, http.StatusNotFound, "DELETE /v1/namespaces/pinned?cluster=east", "")
		send(t, at, http.StatusNotFound, "POST /v1/namespaces/pinned/suspend?cluster=east", "")
		_, err := at.Send(t.Context(), http.MethodDelete, "/v1/schema/pinned:Doc?cluster=east", nil)
		require.NoError(t, err)
	}
	requireServed(t, west(), "pinned")
	send(t, ap().Root(), http.StatusAccepted, "DELETE /v1/namespaces/pinned?cluster=west&cluster=west", "")
	require.NoError(t, west().Root().WaitUntilGone(t.Context(), "pinned"))
}

func TestNamespaceIsCreatedInTheClusterNamed(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]*harness.Client{"by-proxy": proxy().Root(), "by-node": west().Root()} {
		assert.Contains(t, send(t, at, http.StatusUnprocessableEntity, "POST /v1/namespaces/"+name+"?cluster=pa", "{}"), "the clusters are")
		send(t, at, http.StatusUnprocessableEntity, "POST /v1/namespaces/"+name, `{"cluster":"ap"}`)
		assert.NotContains(t, send(t, at.Client("wrong"), http.StatusUnauthorized, "POST /v1/namespaces/"+name+"?cluster=pa", "{}"), "west")
		send(t, at, http.StatusCreated, "POST /v1/namespaces/"+name+"?cluster=ap", "{}")
		send(t, ap().Root(), http.StatusOK, "GET /v1/namespaces/"+name, "")
		requireAbsent(t, name, east(), west())
	}
}

func TestWithAClusterDownOnlyWhatNamesItsClusterGoesAhead(t *testing.T) {
	ctx := t.Context()
	create(t, east(), "left-over")
	create(t, ap(), "doomed")
	move(t, "left-over", west(), true)
	require.NoError(t, west().Nodes[0].Kill(ctx))

	send(t, proxy().Root(), http.StatusServiceUnavailable, "POST /v1/namespaces/in-outage", "{}")
	send(t, proxy().Root(), http.StatusServiceUnavailable, "POST /v1/namespaces/in-outage?cluster=west", "{}")
	send(t, proxy().Root(), http.StatusCreated, "POST /v1/namespaces/in-outage?cluster=ap", "{}")
	requireAbsent(t, "in-outage", east())
	assert.Contains(t, drover(t, 5, "delete doomed --yes"), "west did not answer")
	drover(t, 0, "delete doomed --cluster ap --yes")

	drover(t, 0, "settle left-over --keep origin --yes")
	require.NoError(t, west().Nodes[0].Start(ctx))
	// West may have discarded its copy already.
	answer, err := west().Root().Send(ctx, http.MethodDelete, "/v1/namespaces/left-over?cluster=west", nil)
	require.NoError(t, err)
	assert.Contains(t, []int{http.StatusConflict, http.StatusNotFound}, answer.Status, string(answer.Body))
	requireServed(t, east(), "left-over")
}

func TestAmbiguousNameIsRefusedWithTheChoices(t *testing.T) {
	t.Parallel()
	create(t, east(), "twin")
	requireText := func(want string) {
		object, err := proxy().Root().Object(t.Context(), "twin:Doc", "", harness.ID(0))
		require.NoError(t, err)
		require.Equal(t, want, object.Properties["text"])
	}
	requireText("east") // The proxy now remembers one owner.
	create(t, west(), "twin")

	assert.Contains(t, send(t, proxy().Root(), http.StatusConflict, "DELETE /v1/namespaces/twin", ""), "east and west")
	for _, at := range everyAddress() {
		for _, line := range []string{"delete twin --yes", "delete twin --dry-run", "move twin --to ap", "status twin"} {
			code, _, all := run(t, at, line)
			assert.Equal(t, 3, code, "%s: %s", line, all)
			assert.Contains(t, all, "east", line)
			assert.Contains(t, all, "west", line)
		}
	}
	assert.Regexp(t, `(?s)west/weaviate-0.*ap/weaviate-0|ap/weaviate-0.*west/weaviate-0`, drover(t, 3, "drain weaviate-0 --to east"))
	assert.Contains(t, drover(t, 1, "doctor"), "clusters east and west each have a namespace named twin")
	requireServed(t, east(), "twin")
	requireServed(t, west(), "twin")

	assert.Contains(t, drover(t, 0, "move twin --cluster west --to ap"), "twin is on ap/")
	assert.Contains(t, drover(t, 0, "delete twin --cluster east --yes"), "twin is on ap/weaviate-0 now")
	requireText("west")
}
