package snapshot_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
)

func startAlone(t *testing.T) *harness.Node {
	t.Parallel()
	harness.Slow(t)
	// So that closing a tenant writes a segment, however little it has.
	env := harness.Env{"PERSISTENCE_MAX_REUSE_WAL_SIZE": "0"}
	return harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1, Env: env}}, Prepare: withVault}).Cluster("east").Nodes[0]
}

func TestACloneSharesSealedFilesAndNothingElse(t *testing.T) {
	node := startAlone(t)
	ctx, east := t.Context(), node.Cluster
	s := newShop(t, node, "source")
	s.addSealedFiles()
	before := viewOf(t, s.owner)
	finish(t, node.Root(), "restores", `{"from":{"namespace":"source"},"namespace":"twin"}`)
	twin := node.Client(adopt(t, east, "twin"))
	assert.Equal(t, before, viewOf(t, twin))

	segments, err := filepath.Glob(filepath.Join(node.DataDir, "source:*", "*", "lsm", "*", "*"))
	require.NoError(t, err)
	linked := 0
	for _, segment := range segments {
		ours, _ := os.Stat(segment)
		theirs, _ := os.Stat(strings.Replace(segment, "source:", "twin:", 1))
		if os.SameFile(ours, theirs) {
			linked++
			assert.NotEqual(t, ".wal", filepath.Ext(segment))
		}
	}
	assert.Positive(t, linked)
	kept, err := os.ReadDir(filepath.Join(node.DataDir, ".drover", "snapshots"))
	require.NoError(t, err)
	assert.Empty(t, kept, "the clone's own snapshot")

	_, err = twin.CreateObject(ctx, s.object("Item", "", shopObjects))
	require.NoError(t, err)
	require.NoError(t, s.owner.DeleteObject(ctx, "Item", "", harness.ID(0)))
	ofSource, ofTwin := viewOf(t, s.owner), viewOf(t, twin)
	assert.Equal(t, before.Items[1:], ofSource.Items)
	assert.Equal(t, before.Items, ofTwin.Items[:shopObjects])
	require.NoError(t, node.Kill(ctx))
	require.NoError(t, node.Start(ctx))
	assert.Equal(t, ofSource, viewOf(t, s.owner))

	// The source compacts a segment that the two share, and a second clone comes and goes.
	bulk, err := filepath.Glob(filepath.Join(node.DataDir, "source:bulk", "all", "lsm", "objects", "*.db"))
	require.NoError(t, err)
	require.NotEmpty(t, bulk)
	segment, err := os.Stat(strings.Replace(bulk[0], "source:", "twin:", 1))
	require.NoError(t, err)
	inBulk := func(owner *harness.Client) int {
		require.NoError(t, owner.SetTenants(ctx, "Bulk", models.TenantActivityStatusACTIVE, "all"))
		objects, err := owner.Objects(ctx, "Bulk", "all")
		require.NoError(t, err)
		return len(objects)
	}
	whole := inBulk(s.owner)
	require.NoError(t, s.owner.DeleteObject(ctx, "Bulk", "all", harness.ID(0)))
	require.NoError(t, s.owner.SetTenants(ctx, "Bulk", models.TenantActivityStatusINACTIVE, "all"))
	require.Equal(t, whole-1, inBulk(s.owner))
	require.NoError(t, harness.Await(ctx, "the segment to be compacted", func() error {
		if now, _ := os.Stat(bulk[0]); os.SameFile(segment, now) {
			return errors.New("it is there")
		}
		return nil
	}))
	finish(t, node.Root(), "restores", `{"from":{"namespace":"source"},"namespace":"brief"}`)
	remove(t, east, "brief")
	assert.Equal(t, whole-1, inBulk(s.owner))
	assert.Equal(t, whole, inBulk(twin))

	remove(t, east, s.name)
	assert.Equal(t, ofTwin, viewOf(t, twin))
	_, err = s.owner.Collections(ctx)
	assert.Equal(t, http.StatusUnauthorized, harness.StatusOf(err))
}

func TestAnUploadAndARestoreOutliveAKill(t *testing.T) {
	node := startAlone(t)
	ctx := t.Context()
	s := newShop(t, node, "acme")
	before := viewOf(t, s.owner)
	// The node's limit holds each in the middle, and is gone when it starts again.
	killDuring := func(phase, kind, body string, meanwhile func()) {
		node.Env["DROVER_NODE_MAX_BYTES_PER_SECOND"] = "1024"
		require.NoError(t, node.Restart(ctx))
		path, err := begin(t, node.Root(), kind, "%s", body)
		require.NoError(t, err)
		awaitWork(t, node.Root(), path, func(w work) bool { return w.Phase == phase && w.Progress.BytesSent > 0 })
		meanwhile()
		require.NoError(t, node.Kill(ctx))
		delete(node.Env, "DROVER_NODE_MAX_BYTES_PER_SECOND")
		require.NoError(t, node.Start(ctx))
		awaitWork(t, node.Root(), path, inPhase("Completed"))
	}
	killDuring("Uploading", "snapshots", `{"namespace":"acme","store":"vault","name":"last"}`, func() { remove(t, node.Cluster, s.name) })
	s.awaitErased(node.Cluster)
	killDuring("Copying", "restores", `{"from":{"snapshot":"last"}}`, func() {})
	assert.Equal(t, before, viewOf(t, s.owner))
}
