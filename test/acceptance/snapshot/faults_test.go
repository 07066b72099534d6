package snapshot_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

func startAlone(t *testing.T) *harness.Node {
	t.Parallel()
	harness.Slow(t)
	return harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1}}, Prepare: withVault}).Cluster("east").Nodes[0]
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
