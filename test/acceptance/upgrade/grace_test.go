package upgrade_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

func TestAReleasedNodeGetsNoGracePeriodOrErasure(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1}, releasedCluster("west", 1)}, Proxies: 1,
	})
	east, west, proxy := fleet.Cluster("east"), fleet.Cluster("west"), fleet.Proxies[0].Root()
	awaitAnswer(t, proxy, "clusters", func(page payload.ClusterPage) bool { return len(page.UnreachableClusters) == 0 })
	expect := func(status int, at *harness.Client, method, path, body, text string) {
		t.Helper()
		answer, err := at.Send(ctx, method, path, []byte(body))
		require.NoError(t, err)
		require.Equal(t, status, answer.Status, "%s %s: %s", method, path, answer.Body)
		assert.Contains(t, string(answer.Body), text)
	}
	acme, guarded := newResident(t, west, "acme", 5), newResident(t, east, "guarded", 5)

	for _, option := range []string{"grace=1h", "erase=true", "Grace=1h"} {
		expect(http.StatusConflict, proxy, http.MethodDelete, "/v1/namespaces/acme?"+option, "", "needs a newer Drover")
		for _, at := range []*harness.Client{east.Root(), proxy} {
			expect(http.StatusConflict, at, http.MethodDelete, "/v1/namespaces/acme?cluster=west&"+option, "", "needs a newer Drover")
		}
	}
	acme.requireWhole(t, west.Client(acme.key))

	expect(http.StatusOK, east.Root(), http.MethodPatch, "/v1/drover/namespaces/guarded/policy", `{"protected":true}`, "")
	expect(http.StatusConflict, west.Root(), http.MethodDelete, "/v1/namespaces/guarded?cluster=east", "", "protected")

	// A released node passes the option on as it came.
	expect(http.StatusOK, east.Root(), http.MethodPatch, "/v1/drover/namespaces/guarded/policy", `{"protected":false}`, "")
	expect(http.StatusAccepted, west.Root(), http.MethodDelete, "/v1/namespaces/guarded?cluster=east&grace=1h", "", "")
	expect(http.StatusOK, proxy, http.MethodPost, "/v1/drover/deletions/guarded/undo", `{"cluster":"east"}`, "active")
	guarded.requireWhole(t, east.Client(guarded.key))
}
