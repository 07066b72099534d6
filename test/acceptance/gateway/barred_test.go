package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// It backs west up, which holds up other moves, so it does not run beside them.
func TestCopyThatIsStillArrivingCanBeNeitherReadNorTouched(t *testing.T) {
	ctx, root := t.Context(), west().Root()
	key := found(t, east(), "barred")
	found(t, west(), "resident")
	name := moveUntilReady(t, "barred", west())

	requireSameRefusal(t, west().Client(unknownKey()), west().Client(key), "Doc")
	requireSameRefusal(t, west().Client(unknownKey()), west().Client(oidcToken(t, "barred")), "Doc")
	requireText(t, proxy().Client(key), "Doc", "barred in east")
	requireText(t, proxy().Root(), "barred:Doc", "barred in east")

	for _, c := range []struct {
		at                 *harness.Client
		method, path, body string
		want               int
	}{
		{root, http.MethodGet, "/v1/schema/barred:Doc", "", http.StatusNotFound},
		{root, http.MethodGet, "/v1/objects/barred%3Adoc/" + harness.ID(0), "", http.StatusNotFound},
		{root, http.MethodGet, "/v1/objects?class=barred:Doc", "", http.StatusNotFound},
		{root, http.MethodGet, "/v1/users/db/barred:owner", "", http.StatusNotFound},
		{root, http.MethodGet, "/v1/namespaces/barred", "", http.StatusNotFound},
		{root, http.MethodDelete, "/v1/schema/barred:Doc", "", http.StatusConflict},
		{root, http.MethodPost, "/v1/objects", `{"CLASS":"barred:Doc"}`, http.StatusConflict},
		{root, http.MethodPost, "/v1/users/db/barred:intruder", `{}`, http.StatusConflict},
		{root, http.MethodPost, "/v1/namespaces/barred", `{}`, http.StatusConflict},
		{root, http.MethodPost, "/v1/backups/filesystem", `{"id":"named","include":["barred:Doc"]}`, http.StatusConflict},
		{root, http.MethodPost, "/v1/backups/filesystem/any/restore", `{}`, http.StatusConflict},
		{east().Root(), http.MethodPut, "/v1/namespaces/barred", `{"home_node":"east-1"}`, http.StatusConflict},
		{east().Root(), http.MethodPost, "/v1/replication/replicate", `{"collection":"barred:Doc","shard":"s","sourceNode":"east-0","targetNode":"east-1"}`, http.StatusConflict},
	} {
		answer := send(t, c.at, c.method, c.path, c.body)
		assert.Equal(t, c.want, answer.Status, "%s %s: %s", c.method, c.path, answer.Body)
	}
	_, err := root.Nearest(ctx, "barred:Doc", "", []float32{1, 0}, 1)
	assert.Equal(t, codes.NotFound, status.Code(err))
	assert.Equal(t, codes.FailedPrecondition, status.Code(root.Batch(ctx, []harness.Object{doc("barred:Doc", 1, "")})))

	for id, include := range map[string][]string{"everything": nil, "pattern": {"*:Doc"}} {
		var backup models.BackupCreateResponse
		require.NoError(t, root.Do(ctx, http.MethodPost, "/v1/backups/filesystem", models.BackupCreateRequest{ID: id, Include: include}, &backup))
		assert.Contains(t, backup.Classes, "resident:Doc", id)
		assert.NotContains(t, backup.Classes, "barred:Doc", id)
		require.NoError(t, harness.Await(ctx, "the backup to end", func() error {
			if answer := send(t, root, http.MethodGet, "/v1/backups/filesystem/"+id, ""); !strings.Contains(string(answer.Body), `"SUCCESS"`) {
				return fmt.Errorf("its status is %s", answer.Body)
			}
			return nil
		}))
	}

	// A deletion that is sent to the destination is the origin's to make.
	require.NoError(t, root.DeleteNamespace(ctx, "barred"))
	require.NoError(t, east().Root().WaitUntilGone(ctx, "barred"))
	_, err = root.WaitForPhase(ctx, name, migration.Cancelled, migration.Failed)
	require.NoError(t, err)
}
