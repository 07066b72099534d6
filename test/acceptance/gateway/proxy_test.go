package gateway_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/droverdb/drover/test/harness"
)

func wellFormedKey(identifier string) string {
	return base64.StdEncoding.EncodeToString([]byte(identifier + "_" + strings.Repeat("A", 44) + "_v200"))
}

func unknownKey() string { return wellFormedKey(strings.Repeat("B", 16)) }

func withWrongSecret(t *testing.T, key string) string {
	t.Helper()
	plain, err := base64.StdEncoding.DecodeString(key)
	require.NoError(t, err)
	return wellFormedKey(string(plain[:16]))
}

// requireSameRefusal compares all that a client can see of two refusals, over
// REST and gRPC.
func requireSameRefusal(t *testing.T, want, got *harness.Client, collection string) {
	t.Helper()
	path := "/v1/objects/" + collection + "/" + harness.ID(0)
	wanted, answer := send(t, want, http.MethodGet, path, ""), send(t, got, http.MethodGet, path, "")
	require.Contains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, wanted.Status, string(wanted.Body))
	wanted.Header.Del("Date")
	answer.Header.Del("Date")
	require.Equal(t, wanted.Status, answer.Status)
	require.Equal(t, string(wanted.Body), string(answer.Body))
	require.Equal(t, wanted.Header, answer.Header)

	_, wantErr := want.Nearest(t.Context(), collection, "", []float32{1, 0}, 1)
	_, gotErr := got.Nearest(t.Context(), collection, "", []float32{1, 0}, 1)
	require.Error(t, wantErr)
	require.Equal(t, status.Code(wantErr), status.Code(gotErr))
	_, wantText, _ := strings.Cut(wantErr.Error(), "rpc error")
	require.ErrorContains(t, gotErr, "rpc error"+wantText)
}

func TestWrongKeysGetTheHostsOwnAnswerAndLearnNothing(t *testing.T) {
	t.Parallel()
	key := found(t, west(), "secretive")
	powerless, err := west().Root().CreateUser(t.Context(), "secretive:nobody")
	require.NoError(t, err)
	forged := oidcToken(t, "secretive")
	forged = forged[:len(forged)-8] + "AAAAAAAA"

	for name, token := range map[string]string{
		"none": "", "malformed": "not-a-key", "unknown": unknownKey(), "wrong secret": withWrongSecret(t, key),
		"without a role": powerless, "forged OIDC": forged,
	} {
		t.Run(name, func(t *testing.T) { requireSameRefusal(t, west().Client(token), proxy().Client(token), "Doc") })
	}
	t.Run("a namespace that exists looks like one that does not", func(t *testing.T) {
		stranger := proxy().Client("not-a-key")
		existing, madeUp := send(t, stranger, http.MethodGet, "/v1/schema/secretive:Doc", ""), send(t, stranger, http.MethodGet, "/v1/schema/made-up:Doc", "")
		assert.Equal(t, http.StatusUnauthorized, existing.Status)
		assert.Equal(t, string(madeUp.Body), string(existing.Body))
	})
	t.Run("another namespace's user cannot name its way in", func(t *testing.T) {
		foreign := found(t, east(), "foreign")
		for _, path := range []string{"/v1/schema/secretive:Doc", "/v1/namespaces/secretive", "/v1/drover/migrations"} {
			want, got := send(t, east().Client(foreign), http.MethodGet, path, ""), send(t, proxy().Client(foreign), http.MethodGet, path, "")
			assert.GreaterOrEqual(t, got.Status, http.StatusBadRequest, path)
			assert.Equal(t, want.Status, got.Status, path)
			assert.Equal(t, string(want.Body), string(got.Body), path)
		}
	})
	t.Run("a client's own claim counts for nothing", func(t *testing.T) {
		answer, err := raw(t.Context(), http.MethodGet, west().Nodes[0].URL+"/v1/schema/Doc", "",
			"Authorization", "Bearer "+key, "Drover-Claim", "secretive/9/made-up", "Drover-Token", "guess")
		require.NoError(t, succeeded(answer, err))
	})
}

func TestProxyTellsNamespacesOfOneNameApartByKey(t *testing.T) {
	t.Parallel()
	first, second := found(t, west(), "twin"), found(t, north(), "twin")
	requireText(t, proxy().Client(first), "Doc", "twin in west")
	requireText(t, proxy().Client(second), "Doc", "twin in north")

	ambiguous := send(t, proxy().Root(), http.MethodGet, "/v1/schema/twin:Doc", "")
	assert.Equal(t, http.StatusConflict, ambiguous.Status, string(ambiguous.Body))
	_, err := proxy().Root().Nearest(t.Context(), "twin:Doc", "", []float32{1, 0}, 1)
	assert.Equal(t, codes.FailedPrecondition, status.Code(err))
	requireSameRefusal(t, east().Client("not-a-key"), proxy().Client("not-a-key"), "twin:Doc")

	require.NoError(t, west().Root().DeleteNamespace(t.Context(), "twin"))
	require.NoError(t, west().Root().WaitUntilGone(t.Context(), "twin"))
	requireText(t, proxy().Root(), "twin:Doc", "twin in north")
	requireSameRefusal(t, east().Client(unknownKey()), proxy().Client(first), "Doc")
}

func TestProxyServesANewKeyAtOnce(t *testing.T) {
	t.Parallel()
	ctx, root := t.Context(), proxy().Root()
	require.NoError(t, root.Do(ctx, http.MethodPost, "/v1/namespaces/newcomer", struct{}{}, nil))
	_, err := east().Root().Namespace(ctx, "newcomer")
	require.NoError(t, err, "a new name goes to the default cluster")
	require.NoError(t, east().Settle(ctx))
	// Whichever node makes the key, the proxy's may be a follower that lags.
	for i, node := range east().Nodes {
		key, err := node.Root().CreateUser(ctx, fmt.Sprint("newcomer:user", i))
		require.NoError(t, err)
		require.NoError(t, proxy().Client(key).Do(ctx, http.MethodGet, "/v1/users/own-info", nil, nil))
	}
}

func TestProxyRoutesAnAdministratorByNameAndAnOIDCUserByClaim(t *testing.T) {
	t.Parallel()
	ctx, root := t.Context(), proxy().Root()
	inWest, inNorth := found(t, west(), "named"), found(t, north(), "named-too")
	requireText(t, root, "named:Doc", "named in west")
	requireText(t, proxy().Client(oidcUser(t, west(), "named")), "Doc", "named in west")

	// What an object's text says is no name.
	require.NoError(t, root.BatchREST(ctx, []harness.Object{doc("named:Doc", 1, "named-too:Doc")}))
	require.NoError(t, root.Batch(ctx, []harness.Object{doc("named:Doc", 2, "named-too:Doc")}))
	stream := openStream(t, root)
	for n, collection := range []string{"named:Doc", "named-too:Doc", "named:Doc"} {
		require.NoError(t, stream.write(doc(collection, 10+n, "streamed")))
	}
	require.Equal(t, map[string]int{harness.ID(10): 1, harness.ID(11): 1, harness.ID(12): 1}, stream.finish(t).stored)
	for client, want := range map[*harness.Client]int64{west().Client(inWest): 5, north().Client(inNorth): 2} {
		count, err := client.Count(ctx, "Doc", "")
		require.NoError(t, err)
		assert.Equal(t, want, count)
	}

	err := root.BatchREST(ctx, []harness.Object{doc("named:Doc", 3, ""), doc("named-too:Doc", 3, "")})
	assert.Equal(t, http.StatusConflict, harness.StatusOf(err))
	assert.ErrorContains(t, err, "one request for each namespace")
}

func TestProxyHasHealthAndMetrics(t *testing.T) {
	t.Parallel()
	require.NoError(t, proxy().Root().Do(t.Context(), http.MethodGet, "/v1/meta", nil, nil))
	for _, path := range []string{"/v1/.well-known/live", "/v1/.well-known/ready"} {
		assert.Equal(t, http.StatusOK, send(t, proxy().Client(""), http.MethodGet, path, "").Status)
	}
	assert.Contains(t, string(send(t, proxy().Client(""), http.MethodGet, "/metrics", "").Body), `drover_gate_forwarded_total{protocol="rest",result="answered"}`)
}

// The gate lets these pass without a namespace, because they can reach none.
func TestHostRefusesTheDoorsThatNameNoCollection(t *testing.T) {
	t.Parallel()
	for _, request := range [][3]string{
		{http.MethodGet, "/v1/objects", ""},
		{http.MethodGet, "/v1/objects/" + harness.ID(0), ""},
		{http.MethodDelete, "/v1/objects/" + harness.ID(0), ""},
		{http.MethodPost, "/v1/objects/" + harness.ID(0) + "/references/next", `{"beacon":"weaviate://localhost/` + harness.ID(1) + `"}`},
		{http.MethodPost, "/v1/graphql", `{"query":"{}"}`},
	} {
		answer := send(t, west().Root(), request[0], request[1], request[2])
		assert.Equal(t, http.StatusGone, answer.Status, "%s %s: %s", request[0], request[1], answer.Body)
	}
}
