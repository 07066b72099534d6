package gateway_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/test/harness"
)

// change is a single request that alters what exists, and what a read shows of it.
type change struct {
	name string
	make func() error
	// path is read afterwards. The answer has this status, and contains shows.
	path   string
	status int
	shows  string
}

// changes prepares a namespace that foundWithReference made, and returns one
// change for each door that creates no object. They may be made in any order.
func changes(t *testing.T, at *harness.Node, namespace, key string) []change {
	t.Helper()
	ctx, user := t.Context(), at.Client(key)
	var objects []harness.Object
	for n := 10; n < 20; n++ {
		objects = append(objects, doc("Doc", n, "before"))
	}
	require.NoError(t, user.Batch(ctx, objects))
	require.NoError(t, user.CreateCollection(ctx, harness.TenantCollection("Shop")))
	_, err := user.CreateUser(ctx, "leaver")
	require.NoError(t, err)

	do := func(client *harness.Client, method, path, body string) func() error {
		return func() error { return succeeded(client.Send(ctx, method, path, []byte(body))) }
	}
	object := func(n int) string { return "/v1/objects/Doc/" + harness.ID(n) }
	beacon := func(n int) string { return "weaviate://localhost/Doc/" + harness.ID(n) }
	grpcCtx, api := user.GRPC(ctx)
	const ok, gone = http.StatusOK, http.StatusNotFound
	return []change{
		{"patch", func() error { return user.PatchObject(ctx, doc("Doc", 10, "patched")) }, object(10), ok, "patched"},
		{"replace", func() error { _, err := user.ReplaceObject(ctx, doc("Doc", 11, "replaced")); return err }, object(11), ok, "replaced"},
		{"delete", do(user, http.MethodDelete, object(12), ""), object(12), gone, ""},
		{"REST batch delete", func() error { return deleteByREST(ctx, user, harness.ID(13)) }, object(13), gone, ""},
		{"gRPC batch delete", func() error { return deleteByGRPC(ctx, user, harness.ID(14)) }, object(14), gone, ""},
		{"reference", do(user, http.MethodPost, object(15)+"/references/next", fmt.Sprintf(`{"beacon":%q}`, beacon(0))), object(15), ok, harness.ID(0)},
		{"REST batch of references", do(user, http.MethodPost, "/v1/batch/references", fmt.Sprintf(`[{"from":"%s/next","to":%q}]`, beacon(16), beacon(0))), object(16), ok, harness.ID(0)},
		{"gRPC batch of references", func() error {
			_, err := api.BatchReferences(grpcCtx, &pb.BatchReferencesRequest{References: []*pb.BatchReference{
				{Name: "next", FromCollection: "Doc", FromUuid: harness.ID(17), ToCollection: proto.String("Doc"), ToUuid: harness.ID(0)},
			}})
			return err
		}, object(17), ok, harness.ID(0)},
		{"gRPC search", func() error { _, err := user.Nearest(ctx, "Doc", "", []float32{1, 0}, 1); return err }, object(18), ok, "before"},

		{"collection", func() error { return user.CreateCollection(ctx, harness.Collection("Late")) }, "/v1/schema/Late", ok, ""},
		{"property", do(user, http.MethodPost, "/v1/schema/Shop/properties", `{"name":"colour","dataType":["text"]}`), "/v1/schema/Shop", ok, "colour"},
		{"tenant", func() error { return user.AddTenants(ctx, "Shop", "mine") }, "/v1/schema/Shop/tenants/mine", ok, ""},
		{"administrator's tenant", func() error { return at.Root().AddTenants(ctx, namespace+":Shop", "given") }, "/v1/schema/Shop/tenants/given", ok, ""},
		{"alias", func() error { return user.CreateAlias(ctx, "Paper", "Doc") }, "/v1/aliases/Paper", ok, "Doc"},
		{"user", do(user, http.MethodPost, "/v1/users/db/joiner", "{}"), "/v1/users/db/joiner", ok, ""},
		{"administrator's deactivation", do(at.Root(), http.MethodPost, "/v1/users/db/"+namespace+":leaver/deactivate", "{}"), "/v1/users/db/leaver", ok, `"active":false`},
		{"role", do(user, http.MethodPost, "/v1/authz/roles", `{"name":"reader","permissions":[{"action":"read_data","data":{"collection":"*"}}]}`), "/v1/authz/roles/reader", ok, "read_data"},
		{"assignment", func() error { return user.AssignRoles(ctx, "leaver", "viewer") }, "/v1/users/db/leaver", ok, "viewer"},
	}
}

func assertChanged(t *testing.T, owner *harness.Client, made []change) {
	t.Helper()
	for _, c := range made {
		answer := send(t, owner, http.MethodGet, c.path, "")
		assert.Equal(t, c.status, answer.Status, "%s: %s", c.name, answer.Body)
		assert.Contains(t, string(answer.Body), c.shows, c.name)
	}
}

// sessions is the number of objects that startExpiry makes.
const sessions = 600

// startExpiry fills the collection Session with objects that expire one after
// another, for as long as a test may wait.
func startExpiry(t *testing.T, user *harness.Client) {
	t.Helper()
	class := harness.Collection("Session")
	class.Properties = append(class.Properties, &models.Property{Name: "expires", DataType: []string{"date"}})
	class.ObjectTTLConfig = &models.ObjectTTLConfig{Enabled: true, DeleteOn: "expires"}
	require.NoError(t, user.CreateCollection(t.Context(), class))
	objects := make([]harness.Object, sessions)
	for n := range objects {
		expires := time.Now().Add(harness.Patience * time.Duration(n) / sessions)
		objects[n] = harness.Object{Collection: "Session", ID: harness.ID(n), Properties: harness.Properties{"expires": expires.Format(time.RFC3339Nano)}}
	}
	require.NoError(t, user.Batch(t.Context(), objects))
}

// expired is the number of objects that north has deleted by TTL.
func expired(t *testing.T) int64 {
	t.Helper()
	return int64(metric(t, "weaviate_objects_ttl_deletion_db_objects_deleted"))
}

// awaitExpiry returns expired, once that has risen.
func awaitExpiry(t *testing.T) (count int64) {
	t.Helper()
	before := expired(t)
	require.NoError(t, harness.Await(t.Context(), "an object to expire", func() error {
		if count = expired(t); count == before {
			return fmt.Errorf("still %d have expired", count)
		}
		return nil
	}))
	return count
}
