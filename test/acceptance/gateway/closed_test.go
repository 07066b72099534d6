package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
)

// It backs west up, which holds up other moves, so it does not run beside them.
func TestNamespaceInAGracePeriodIsClosedAtEveryDoor(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	node, root := west().Nodes[0], west().Root()
	key := foundWithReference(t, west(), "closed")
	found(t, west(), "neighbour")
	ways := doors(ctx, node, "closed", key, oidcUser(t, west(), "closed"))
	open := openStream(t, node.Client(key))
	require.NoError(t, harness.Await(ctx, "the stream to start", func() error {
		open.mu.Lock()
		defer open.mu.Unlock()
		if open.heard.started == 0 {
			return fmt.Errorf("it has heard %+v", open.heard)
		}
		return nil
	}))

	require.Equal(t, http.StatusAccepted, send(t, root, http.MethodDelete, "/v1/namespaces/closed?grace=1h", "").Status)
	_ = open.write(doc("Doc", 99, "on a stream from before")) // It may have ended already.
	for i, way := range ways {
		assert.Error(t, way.write(i+1), way.name)
	}
	requireSameRefusal(t, node.Client(unknownKey()), node.Client(key), "Doc")
	requireSameRefusal(t, proxy().Client(unknownKey()), proxy().Client(key), "Doc")
	for _, request := range [][3]string{
		{http.MethodGet, "/v1/objects/closed:Doc/" + harness.ID(0)},
		{http.MethodGet, "/v1/objects/closed:Doc/" + harness.ID(0) + "?cluster=west"},
		{http.MethodGet, "/v1/objects/" + harness.ID(0)},
		{http.MethodDelete, "/v1/objects/" + harness.ID(0)},
		{http.MethodDelete, "/v1/schema/closed:Doc"},
		{http.MethodDelete, "/v1/users/db/closed:owner"},
		{http.MethodPost, "/v1/users/db/closed:owner/rotate-key"},
		{http.MethodPost, "/v1/backups/filesystem", `{"id":"of-closed","include":["closed:Doc"]}`},
		{http.MethodPost, "/v1/backups/filesystem/any/restore", `{"include":["closed:Old"]}`},
	} {
		answer := send(t, root, request[0], request[1], request[2])
		assert.Equal(t, 4, answer.Status/100, "%v: %d %s", request, answer.Status, answer.Body)
	}
	assert.NotContains(t, string(send(t, root, http.MethodGet, "/v1/objects", "").Body), "closed in west")

	var backup models.BackupCreateResponse
	require.NoError(t, root.Do(ctx, http.MethodPost, "/v1/backups/filesystem", models.BackupCreateRequest{ID: "beside-closed"}, &backup))
	assert.Contains(t, backup.Classes, "neighbour:Doc")
	assert.NotContains(t, backup.Classes, "closed:Doc")
	require.NoError(t, harness.Await(ctx, "the backup to end", func() error {
		if answer := send(t, root, http.MethodGet, "/v1/backups/filesystem/beside-closed", ""); !strings.Contains(string(answer.Body), `"SUCCESS"`) {
			return fmt.Errorf("its status is %s", answer.Body)
		}
		return nil
	}))

	require.Equal(t, http.StatusOK, send(t, root, http.MethodPost, "/v1/drover/deletions/closed/undo", "").Status)
	objects, err := node.Client(key).Objects(ctx, "Doc", "")
	require.NoError(t, err)
	require.Len(t, objects, 1)
	for i, way := range ways {
		assert.NoError(t, way.write(i+1), way.name)
	}
}
