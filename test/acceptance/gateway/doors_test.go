package gateway_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/test/harness"
)

// doors writes one object by each way in. Doc must have the reference "next".
func doors(ctx context.Context, at *harness.Node, namespace, key, oidc string) []writer {
	user, root, qualified := at.Client(key), at.Root(), namespace+":Doc"
	var all []writer
	add := func(name string, write func(harness.Object, int) error) {
		all = append(all, writer{name: name, write: func(n int) error { return write(doc("Doc", n, name), n) }})
	}
	create := func(client *harness.Client, collection string) func(harness.Object, int) error {
		return func(o harness.Object, _ int) error {
			o.Collection = collection
			_, err := client.CreateObject(ctx, o)
			return err
		}
	}
	add("REST", create(user, "Doc"))
	add("OIDC", create(at.Client(oidc), "Doc"))
	add("administrator", create(root, qualified))
	add("REST batch", func(o harness.Object, _ int) error { return user.BatchREST(ctx, []harness.Object{o}) })
	add("gRPC batch", func(o harness.Object, _ int) error { return user.Batch(ctx, []harness.Object{o}) })
	add("administrator's gRPC batch", func(o harness.Object, _ int) error {
		o.Collection = qualified
		return root.Batch(ctx, []harness.Object{o})
	})
	add("administrator's YAML", func(o harness.Object, _ int) error {
		return succeeded(raw(ctx, http.MethodPost, at.URL+"/v1/x/../objects/", fmt.Sprintf("class: %s\nid: %s\nproperties: {text: %q}\n", qualified, o.ID, o.Properties["text"]),
			"Authorization", "Bearer "+root.Key, "Content-Type", "application/yaml"))
	})
	add("token in the query", func(o harness.Object, _ int) error {
		return succeeded(raw(ctx, http.MethodPost, at.URL+"/v1/objects?access_token="+url.QueryEscape(key),
			fmt.Sprintf(`{"class":"Doc","id":%q,"properties":{"text":%q}}`, o.ID, o.Properties["text"]), "Content-Type", "application/json"))
	})
	add("MCP", func(o harness.Object, _ int) error { return upsertByMCP(ctx, user, o) })
	add("administrator's MCP", func(o harness.Object, _ int) error {
		o.Collection = qualified
		return upsertByMCP(ctx, root, o)
	})
	add("grpc-web", func(o harness.Object, _ int) error { return batchByGRPCWeb(ctx, user, o) })
	add("patch", func(o harness.Object, n int) error {
		return errors.Join(create(user, "Doc")(doc("Doc", n, "before"), n), user.PatchObject(ctx, o))
	})
	add("reference", func(o harness.Object, n int) error {
		return errors.Join(create(user, "Doc")(o, n), user.Do(ctx, http.MethodPost, "/v1/objects/Doc/"+o.ID+"/references/next",
			map[string]string{"beacon": "weaviate://localhost/Doc/" + harness.ID(0)}, nil))
	})
	add("reference by gRPC", func(o harness.Object, n int) error {
		if err := create(user, "Doc")(o, n); err != nil {
			return err
		}
		ctx, api := user.GRPC(ctx)
		reply, err := api.BatchReferences(ctx, &pb.BatchReferencesRequest{References: []*pb.BatchReference{
			{Name: "next", FromCollection: "Doc", FromUuid: o.ID, ToCollection: proto.String("Doc"), ToUuid: harness.ID(0)},
		}})
		if len(reply.GetErrors()) > 0 {
			return fmt.Errorf("the reference failed: %v", reply.GetErrors())
		}
		return err
	})
	for name, remove := range map[string]func(context.Context, *harness.Client, string) error{"REST batch delete": deleteByREST, "gRPC batch delete": deleteByGRPC} {
		add(name, func(o harness.Object, n int) error {
			return errors.Join(create(user, "Doc")(o, n), remove(ctx, user, o.ID))
		})
		all[len(all)-1].leavesNothing = true
	}
	return all
}

func deleteByREST(ctx context.Context, client *harness.Client, id string) error {
	return client.Do(ctx, http.MethodDelete, "/v1/batch/objects", models.BatchDelete{Match: &models.BatchDeleteMatch{
		Class: "Doc", Where: &models.WhereFilter{Operator: "Equal", Path: []string{"id"}, ValueText: &id},
	}}, nil)
}

func deleteByGRPC(ctx context.Context, client *harness.Client, id string) error {
	ctx, api := client.GRPC(ctx)
	_, err := api.BatchDelete(ctx, &pb.BatchDeleteRequest{Collection: "Doc", Filters: &pb.Filters{
		Operator:  pb.Filters_OPERATOR_EQUAL,
		Target:    &pb.FilterTarget{Target: &pb.FilterTarget_Property{Property: "_id"}},
		TestValue: &pb.Filters_ValueText{ValueText: id},
	}})
	return err
}

func foundWithReference(t *testing.T, cluster *harness.Cluster, namespace string) string {
	t.Helper()
	key := found(t, cluster, namespace)
	require.NoError(t, cluster.Client(key).Do(t.Context(), http.MethodPost, "/v1/schema/Doc/properties", models.Property{Name: "next", DataType: []string{"Doc"}}, nil))
	require.NoError(t, cluster.Settle(t.Context()))
	return key
}

// mcpSession has the form that the host asks of a session's id.
const mcpSession = "mcp-session-0b0c1d2e-0000-4000-8000-000000000000"

func upsertByMCP(ctx context.Context, client *harness.Client, o harness.Object) error {
	answer, err := raw(ctx, http.MethodPost, client.URL+"/v1/mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{
		"name":"weaviate-objects-upsert","arguments":{"collection_name":%q,"objects":[{"uuid":%q,"properties":{"text":%q}}]}}}`, o.Collection, o.ID, o.Properties["text"]),
		"Authorization", "Bearer "+client.Key, "Content-Type", "application/json", "Mcp-Session-Id", mcpSession)
	if err = succeeded(answer, err); err == nil && !strings.Contains(string(answer.Body), o.ID) {
		return fmt.Errorf("the tool answered %s", answer.Body)
	}
	return err
}

func batchByGRPCWeb(ctx context.Context, client *harness.Client, o harness.Object) error {
	object, err := o.Proto()
	if err != nil {
		return err
	}
	message, err := proto.Marshal(&pb.BatchObjectsRequest{Objects: []*pb.BatchObject{object}})
	if err != nil {
		return err
	}
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	answer, err := raw(ctx, http.MethodPost, client.URL+"/v1/grpc-web"+pb.Weaviate_BatchObjects_FullMethodName, string(framed),
		"Authorization", "Bearer "+client.Key, "Content-Type", "application/grpc-web+proto")
	if err = succeeded(answer, err); err == nil && !strings.Contains(strings.ToLower(string(answer.Body)), "grpc-status: 0") {
		return fmt.Errorf("grpc-web answered %q with %v", answer.Body, answer.Header)
	}
	return err
}

func TestWritesRacingTheFenceByEveryDoorArrive(t *testing.T) {
	t.Parallel()
	key := foundWithReference(t, east(), "racer")
	writers := doors(t.Context(), east().Nodes[1], "racer", key, oidcUser(t, east(), "racer"))
	writers = append(writers, writer{name: "grpc-web through the proxy", write: func(n int) error {
		return batchByGRPCWeb(t.Context(), proxy().Client(key), doc("Doc", n, "grpc-web through the proxy"))
	}})

	written := race(t, writers, func(func()) { move(t, "racer", west()) })

	for _, object := range requireWritten(t, west().Client(key), written) {
		if strings.HasPrefix(written.texts[object.ID], "reference") {
			assert.Len(t, object.Properties["next"], 1, "the references of %s", object.ID)
		}
	}
}

func TestCursorAcrossTheCutoverSeesEveryObjectOnce(t *testing.T) {
	t.Parallel()
	const objects, page = 400, 4
	ctx, key := t.Context(), found(t, east(), "pager")
	want, batch := []string{harness.ID(0)}, []harness.Object(nil)
	for n := 1; n < objects; n++ {
		want, batch = append(want, harness.ID(n)), append(batch, doc("Doc", n, "page"))
	}
	require.NoError(t, east().Client(key).Batch(ctx, batch))
	name := moveUntilReady(t, "pager", west())

	// One cursor is REST's at the origin, the other gRPC's through the proxy.
	byREST, byGRPC := []string{harness.ID(0)}, []string{harness.ID(0)}
	turn := func() bool {
		var listed struct{ Objects []harness.Object }
		require.NoError(t, east().Client(key).Do(ctx, http.MethodGet, fmt.Sprintf("/v1/objects?class=Doc&limit=%d&after=%s", page, byREST[len(byREST)-1]), nil, &listed))
		for _, object := range listed.Objects {
			byREST = append(byREST, object.ID)
		}
		ids, err := proxy().Client(key).SearchIDs(ctx, &pb.SearchRequest{Collection: "Doc", Limit: page, After: byGRPC[len(byGRPC)-1]})
		require.NoError(t, err)
		byGRPC = append(byGRPC, ids...)
		return len(ids)+len(listed.Objects) > 0
	}
	require.True(t, turn())
	require.NoError(t, east().Root().Cutover(ctx, name))
	for len(byREST) < objects*3/4 && turn() {
	}
	awaitCompleted(t, name)
	require.True(t, turn(), "pages are left for the destination")
	for turn() {
	}
	assert.Equal(t, want, byREST)
	assert.Equal(t, want, byGRPC)
}
