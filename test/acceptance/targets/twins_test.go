package targets_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/droverdb/drover/test/harness"
)

// batchDelete deletes the object that create made, by gRPC with pairs of metadata.
func batchDelete(t *testing.T, client *harness.Client, collection string, pairs ...string) error {
	t.Helper()
	ctx, api := client.GRPC(t.Context())
	_, err := api.BatchDelete(metadata.AppendToOutgoingContext(ctx, pairs...), &pb.BatchDeleteRequest{Collection: collection, Filters: &pb.Filters{
		Operator:  pb.Filters_OPERATOR_EQUAL,
		Target:    &pb.FilterTarget{Target: &pb.FilterTarget_Property{Property: "_id"}},
		TestValue: &pb.Filters_ValueText{ValueText: harness.ID(0)},
	}})
	return err
}

func TestProxyDestroysNothingWhileATwinMayBeUnseen(t *testing.T) {
	ctx, root := t.Context(), proxy().Root()
	create(t, east(), "unseen")
	key, err := east().Root().CreateUser(ctx, "unseen:bob")
	require.NoError(t, err)
	require.NoError(t, east().Root().Do(ctx, http.MethodPost, "/v1/authz/users/unseen:bob/assign", harness.Assignment{Roles: []string{"admin"}, UserType: "db"}, nil))
	send(t, root, http.StatusOK, "GET /v1/schema/unseen:Doc/shards", "") // The proxy now remembers one owner.
	create(t, west(), "unseen")
	send(t, root, http.StatusConflict, "DELETE /v1/schema/unseen:Doc", "")

	require.NoError(t, west().Nodes[0].Kill(ctx))
	for line, body := range map[string]string{
		"DELETE /v1/namespaces/unseen": "", "POST /v1/namespaces/unseen/suspend": "", "POST /v1/namespaces/unseen/resume": "",
		"DELETE /v1/schema/unseen:Doc": "", "DELETE /v1/schema/unseen:Doc/tenants": `["a"]`, "DELETE /v1/aliases/unseen:Alias": "",
		"DELETE /v1/users/db/unseen:bob": "", "POST /v1/users/db/unseen:bob/rotate-key": "", "DELETE /v1/authz/roles/unseen:editor": "",
		"DELETE /v1/batch/objects": `{"match":{"class":"unseen:Doc"}}`,
	} {
		assert.Regexp(t, `west did not answer.*\?cluster=`, send(t, root, http.StatusServiceUnavailable, line, body))
	}
	assert.ErrorContains(t, batchDelete(t, root, "unseen:Doc"), "west did not answer")
	assert.NotContains(t, send(t, root.Client("wrong"), http.StatusUnauthorized, "DELETE /v1/namespaces/unseen", ""), "west")
	requireServed(t, east(), "unseen")

	send(t, root, http.StatusOK, "GET /v1/objects/unseen:Doc/"+harness.ID(0), "")
	assert.NoError(t, root.Batch(ctx, []harness.Object{{Collection: "unseen:Doc", ID: harness.ID(1)}}))
	send(t, root, http.StatusNoContent, "DELETE /v1/objects/unseen:Doc/"+harness.ID(1), "")
	assert.NoError(t, batchDelete(t, root.Client(key), "Doc"))
	send(t, root.Client(key), http.StatusOK, "DELETE /v1/schema/Doc", "")
	send(t, root, http.StatusNoContent, "DELETE /v1/users/db/unseen:bob?cluster=east", "")
	send(t, root, http.StatusAccepted, "DELETE /v1/namespaces/unseen?cluster=east", "")

	require.NoError(t, west().Nodes[0].Start(ctx))
	require.NoError(t, east().Root().WaitUntilGone(ctx, "unseen"))
	require.NoError(t, harness.Await(ctx, "the proxy to reach west", func() error {
		return root.Do(ctx, http.MethodDelete, "/v1/namespaces/unseen", nil, nil)
	}))
}

func TestAnotherWordForClusterIsRefused(t *testing.T) {
	t.Parallel()
	const refused = http.StatusUnprocessableEntity
	create(t, east(), "misspelled")
	for _, at := range []*harness.Client{east().Root(), proxy().Root()} {
		for _, word := range []string{"origin_cluster", "clusterName", "target-cluster", "from"} {
			assert.Contains(t, send(t, at, refused, "DELETE /v1/namespaces/misspelled?"+word+"=west", ""), word)
			send(t, at, refused, "DELETE /v1/namespaces/misspelled", `{"`+word+`":"west"}`)
			send(t, at, refused, "DELETE /v1/schema/misspelled:Doc?cluster=east&"+word+"=west", "")
			send(t, at, refused, "GET /v1/drover/deletions/misspelled/preview?"+word+"=west", "")
			send(t, at, refused, "POST /v1/drover/migrations?"+word+"=west", `{"namespace":"misspelled","destination":{"cluster":"ap"}}`)
		}
		assert.Equal(t, codes.InvalidArgument, status.Code(batchDelete(t, at, "misspelled:Doc", "x-cluster", "west")))
	}
	requireServed(t, east(), "misspelled")
	assert.NoError(t, batchDelete(t, proxy().Root(), "misspelled:Doc", "x-weaviate-cluster-url", "east", "dry-run", "false"))
}
