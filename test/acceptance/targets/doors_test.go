package targets_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/test/harness"
)

func TestAdministratorsGRPCWebCallReachesTheOwner(t *testing.T) {
	t.Parallel()
	create(t, west(), "browser")
	message, err := proto.Marshal(&pb.SearchRequest{Collection: "browser:Doc", Metadata: &pb.MetadataRequest{Uuid: true}, Properties: &pb.PropertiesRequest{}})
	require.NoError(t, err)
	direct := &http.Client{Transport: new(http.Transport)}
	defer direct.CloseIdleConnections()
	for kind, body := range map[string][]byte{
		"application/grpc-web+proto": append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...),
		"application/json":           []byte(`{"collection":"browser:Doc","metadata":{"uuid":true},"properties":{}}`),
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, proxy().URL+"/v1/grpc-web"+pb.Weaviate_Search_FullMethodName, bytes.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + fleet.RootKey}, "Content-Type": {kind}, "Connect-Protocol-Version": {"1"}}
		response, err := direct.Do(request)
		require.NoError(t, err)
		answer, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Contains(t, string(answer), harness.ID(0), "%s: %v", kind, response.Header)
	}
}

func TestProxyTakesTheNodesLimitOnMessages(t *testing.T) {
	create(t, west(), "bulky")
	batch := []harness.Object{{Collection: "bulky:Doc", ID: harness.ID(1), Properties: harness.Properties{"text": strings.Repeat("x ", 4096)}}}
	restartProxy(t, harness.Env{"GRPC_MAX_MESSAGE_SIZE": "4096"})
	assert.Equal(t, codes.ResourceExhausted, status.Code(proxy().Root().Batch(t.Context(), batch)))
	restartProxy(t, nil)
	assert.NoError(t, proxy().Root().Batch(t.Context(), batch))
}

func TestSearchesAndUsersCredentialsFollowAMove(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	create(t, east(), "seeker")
	key, err := east().Root().CreateUser(ctx, "seeker:reader")
	require.NoError(t, err)
	exported := func(cluster *harness.Cluster) []*models.DBUserCredential {
		var export models.UserExportResponse
		require.NoError(t, cluster.Root().Do(ctx, http.MethodPost, "/v1/experimental/export-db-users", nil, &export))
		return slices.DeleteFunc(export.Users, func(user *models.DBUserCredential) bool { return user.Namespace != "seeker" })
	}
	searches := map[string]string{
		"POST /v1/aggregate/seeker:Doc":          `{}`,
		"POST /v1/search/seeker:Doc/bm25":        `{"query":"east"}`,
		"POST /v1/search/seeker:Doc/hybrid":      `{"query":"east","alpha":0}`,
		"POST /v1/search/seeker:Doc/near-object": `{"id":"` + harness.ID(0) + `"}`,
	}
	move(t, "seeker", west(), true)
	users := exported(east())
	require.Len(t, users, 1)
	reimport, err := json.Marshal(models.UserImportRequest{Namespace: "seeker", Users: users})
	require.NoError(t, err)

	assert.Empty(t, exported(west()), "the copy is still arriving")
	send(t, west().Root(), http.StatusConflict, "POST /v1/experimental/import-db-users", string(reimport))
	for line, body := range searches {
		send(t, west().Root(), http.StatusNotFound, line, body)
	}

	drover(t, 0, "cutover seeker")
	for _, at := range []*harness.Client{east().Root(), proxy().Root()} {
		for line, body := range searches {
			assert.Regexp(t, harness.ID(0)+`|"count":1`, send(t, at, http.StatusOK, line, body))
		}
		send(t, west().Root(), http.StatusNoContent, "DELETE /v1/users/db/seeker:reader", "")
		assert.Contains(t, send(t, at, http.StatusOK, "POST /v1/experimental/import-db-users", string(reimport)), "created")
		send(t, west().Client(key), http.StatusOK, "GET /v1/users/own-info", "")
	}
}

func TestBackupAskedOfAStartingNodeLeavesOutWhatIsArriving(t *testing.T) {
	ctx, node := t.Context(), west().Nodes[0]
	create(t, west(), "resident")
	create(t, east(), "arriving")
	held := move(t, "arriving", west(), true)
	require.NoError(t, node.Kill(ctx))
	require.NoError(t, node.Launch(ctx))

	var backup models.BackupCreateResponse
	tries := 0
	require.NoError(t, harness.Await(ctx, "the node to take a backup", func() error {
		tries++
		return node.Root().Do(ctx, http.MethodPost, "/v1/backups/filesystem", models.BackupCreateRequest{ID: fmt.Sprint("early-", tries)}, &backup)
	}))
	assert.Contains(t, backup.Classes, "resident:Doc")
	assert.NotContains(t, backup.Classes, "arriving:Doc")
	require.NoError(t, harness.Await(ctx, "the backup to end", func() error {
		var state models.BackupCreateStatusResponse
		if err := node.Root().Do(ctx, http.MethodGet, "/v1/backups/filesystem/"+backup.ID, nil, &state); err != nil || *state.Status == "SUCCESS" {
			return err
		}
		return fmt.Errorf("it is %s: %s", *state.Status, state.Error)
	}))
	require.NoError(t, node.AwaitReady(ctx))
	drover(t, 0, "cancel "+held.Name)
}
