package gateway_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

// It cuts links between clusters, so it does not run beside other tests.
func TestOldAddressFollowsTheNamespaceOnwardAndBack(t *testing.T) {
	const text = "rover in north"
	ctx, key := t.Context(), found(t, north(), "rover")
	oidc := oidcUser(t, north(), "rover")
	everywhere := func(clusters ...*harness.Cluster) {
		t.Helper()
		for _, cluster := range clusters {
			requireText(t, cluster.Client(key), "Doc", text)
			requireText(t, cluster.Client(oidc), "Doc", text)
			requireText(t, cluster.Root(), "rover:Doc", text)
			require.NoError(t, cluster.Client(key).Do(ctx, http.MethodGet, "/v1/meta", nil, nil))
		}
		for _, front := range fleet.Proxies {
			requireText(t, front.Client(key), "Doc", text)
			requireText(t, front.Client(oidc), "Doc", text)
		}
	}
	oldAddressUses := func() float64 {
		return metric(t, "drover_gate_old_address_requests_total", `moved_namespace="rover"`)
	}
	everywhere(north())

	move(t, "rover", west())
	forwarded := send(t, proxy().Client(key), http.MethodGet, "/v1/schema/Doc", "")
	require.Equal(t, http.StatusOK, forwarded.Status)
	for header := range forwarded.Header {
		assert.NotContains(t, header, "Drover")
	}
	before := oldAddressUses()
	requireText(t, north().Client(key), "Doc", text)
	assert.InDelta(t, before+2, oldAddressUses(), 0)
	everywhere(north(), west())
	assert.Equal(t, http.StatusNotFound, send(t, north().Root(), http.MethodGet, "/v1/namespaces/rover", "").Status)
	assert.Equal(t, http.StatusOK, send(t, proxy().Root(), http.MethodGet, "/v1/namespaces/rover", "").Status)
	requireSameRefusal(t, east().Client(unknownKey()), east().Client(key), "Doc")

	late, err := north().Root().CreateUser(ctx, "rover:late")
	require.NoError(t, err)
	require.NoError(t, north().Root().AssignRoles(ctx, "rover:late", "viewer"))
	requireText(t, north().Client(late), "Doc", text)

	fleet.Link("north", "west").Cut()
	defer fleet.Link("north", "west").Heal()
	require.NoError(t, harness.Await(ctx, "the old address to say that the owner is out of reach", func() error {
		answer := send(t, north().Client(key), http.MethodGet, "/v1/schema/Doc", "")
		if answer.Status == http.StatusBadGateway { // A connection that the cut has just closed.
			return &harness.StatusError{Answer: answer}
		}
		assert.Equal(t, http.StatusServiceUnavailable, answer.Status, string(answer.Body))
		assert.NotContains(t, string(answer.Body), "west")
		return nil
	}))
	// North points to west alone, and has to find out for itself.
	onward, err := west().Root().MoveAndWait(ctx, harness.MoveRequest{Namespace: "rover", Destination: east().Nodes[0].Place()})
	require.NoError(t, err, onward)
	everywhere(north())
	fleet.Link("north", "west").Heal()
	everywhere(north(), west(), east())

	move(t, "rover", north())
	everywhere(north(), west(), east())

	// The name is free where the namespace once was, and the keys tell the two apart.
	successor := found(t, west(), "rover")
	requireText(t, west().Client(successor), "Doc", "rover in west")
	requireText(t, west().Client(key), "Doc", text)
	requireText(t, proxy().Client(successor), "Doc", "rover in west")

	require.NoError(t, north().Root().DeleteNamespace(ctx, "rover"))
	require.NoError(t, north().Root().WaitUntilGone(ctx, "rover"))
	requireSameRefusal(t, east().Client(unknownKey()), east().Client(key), "Doc")
	assert.Equal(t, http.StatusNotFound, send(t, east().Root(), http.MethodGet, "/v1/schema/rover:Doc", "").Status)
	require.NoError(t, harness.Await(ctx, "the proxy to see that the name has one holder", func() error {
		return proxy().Root().Do(ctx, http.MethodGet, "/v1/schema/rover:Doc", nil, nil)
	}))
	requireText(t, proxy().Root(), "rover:Doc", "rover in west")
}

func TestARepeatedDeleteSparesTheNamespaceThatHadTheNameBefore(t *testing.T) {
	t.Parallel()
	ctx, first := t.Context(), found(t, north(), "heir")
	move(t, "heir", west())
	remove := func(at *harness.Client, method, query string) int {
		return send(t, at, method, "/v1/namespaces/heir"+query, "").Status
	}
	assert.Equal(t, http.StatusNotFound, remove(north().Root(), http.MethodDelete, "?cluster=north"))
	assert.Equal(t, http.StatusNotFound, remove(west().Root(), "delete", "?cluster=north"))

	found(t, north(), "heir")
	require.Equal(t, http.StatusAccepted, remove(proxy().Root(), http.MethodDelete, "?cluster=north"))
	require.NoError(t, north().Root().WaitUntilGone(ctx, "heir"))
	assert.Equal(t, http.StatusNotFound, remove(north().Root(), http.MethodDelete, ""))

	requireText(t, north().Client(first), "Doc", "heir in north")
	assert.Equal(t, http.StatusAccepted, remove(north().Root(), http.MethodDelete, "?cluster=west"))
}
