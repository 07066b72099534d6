package deletion_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

func TestTheNextLeaderFinishesWhenTheLeaderAndHomeNodeIsKilledMidDrop(t *testing.T) {
	// With metrics on, dropping this many takes seconds, and a kill far less.
	const tenants = 400
	ctx := t.Context()
	leader := leaderOf(t, trio())
	c := newCustomer(t, "halfway", leader, tenants, 1)
	c.delete(t, leader)
	awaitStatus(t, leader, c.name, "to have dropped tenants", func(s payload.Deletion) bool { return s.Remaining.Tenants < tenants })
	require.NoError(t, leader.Kill(ctx))
	c.requireOnDisk(t)

	next := leaderOf(t, trio())
	c.requireHeld(t, next)
	assert.Len(t, linesWith(next, "namespace removed", `"namespace":"halfway"`), 1, "the next leader's coordinator removes the entry")

	require.NoError(t, leader.Start(ctx))
	assert.EqualValues(t, tenants, c.requireErased(t).Removed.Tenants, "the receipt counts both leaders' work")
	c.tenants = c.tenants[:30]
	c.requireReusable(t)
}

// passSnapshot writes until the log that a stopped node lacks has been compacted.
func passSnapshot(t *testing.T, scratch string) {
	t.Helper()
	leader := leaderOf(t, trio())
	ctx, root := t.Context(), leader.Root()
	home := models.Namespace{HomeNode: leader.Name}
	require.NoError(t, root.Do(ctx, http.MethodPost, "/v1/namespaces/"+scratch, home, nil))
	start, err := leader.RaftView(ctx)
	require.NoError(t, err)
	await(t, "a snapshot on every live node", func() error {
		for range 8 {
			require.NoError(t, root.Do(ctx, http.MethodPut, "/v1/namespaces/"+scratch, home, nil))
		}
		for _, node := range trio().Live() {
			if view, err := node.RaftView(ctx); err != nil || view.Snapshot < start.Committed+32 {
				return fmt.Errorf("%s has %+v, with error %w", node.Name, view, err)
			}
		}
		return nil
	})
}

func TestAHomeNodeThatCatchesUpBySnapshotSweepsItsDisk(t *testing.T) {
	harness.Slow(t)
	for _, absence := range []struct {
		name        string
		leave, back func(*harness.Node, *testing.T) error
	}{
		{
			"down",
			func(n *harness.Node, t *testing.T) error { return n.Kill(t.Context()) },
			func(n *harness.Node, t *testing.T) error { return n.Start(t.Context()) },
		},
		{
			"paused",
			func(n *harness.Node, t *testing.T) error { return n.Pause(t.Context()) },
			func(n *harness.Node, t *testing.T) error { return n.Resume(t.Context()) },
		},
	} {
		t.Run(absence.name, func(t *testing.T) {
			leader := leaderOf(t, trio())
			c := newCustomer(t, absence.name, followerOf(t, trio()), 3, 1)
			c.requireIntact(t)
			require.NoError(t, absence.leave(c.home, t))
			// Entries sent to a paused node wait in its socket, so it must be out of
			// the leader's reach before the deletion is written.
			passSnapshot(t, absence.name+"-before")
			c.delete(t, leader)
			c.requireHeld(t, leader)
			passSnapshot(t, absence.name+"-after")
			c.requireOnDisk(t)

			require.NoError(t, absence.back(c.home, t))
			c.requireErased(t)
			assert.NotEmpty(t, linesWith(c.home, "had left on this node", `"namespace":"`+c.name+`"`), "the host alone leaves these files")
			c.requireReusable(t)
		})
	}
}

// The host refuses to drop a collection that is being reindexed, and a reindex
// cannot end while the node with the shard is away.
func TestAStepThatKeepsFailingIsNamedAndHoldsUpNoOtherDeletion(t *testing.T) {
	ctx := t.Context()
	leader := leaderOf(t, trio())
	stuck := newCustomer(t, "stuck", followerOf(t, trio()), 1, 1)
	other := newCustomer(t, "other", leader, 1, 1)
	require.NoError(t, stuck.home.Pause(ctx))
	require.NoError(t, leader.Client(stuck.key).Do(ctx, http.MethodPost, "/v1/schema/Doc/properties/text/index/filterable/rebuild", struct{}{}, nil))

	stuck.delete(t, leader)
	status := awaitStatus(t, followerOf(t, trio()), stuck.name, "to fail twice", func(s payload.Deletion) bool { return s.Attempts >= 2 })
	assert.Equal(t, "collections", status.Step)
	assert.Contains(t, status.LastError, `delete collection "stuck:Doc"`)
	assert.Contains(t, status.LastError, "reindex")
	assert.NotNil(t, status.NextRetry)
	assert.Equal(t, payload.Contents{Collections: 1, Assignments: 1}, status.Remaining)
	other.delete(t, leader)
	require.NoError(t, leader.Root().WaitUntilGone(ctx, other.name))

	require.NoError(t, stuck.home.Resume(ctx))
	stuck.requireErased(t)
	other.requireErased(t)
}

func TestUnloadedShardsAndInactiveTenantsAreErased(t *testing.T) {
	node := solo().Nodes[0]
	c := newCustomer(t, "asleep", node, 8, 1)
	require.NoError(t, c.owner().SetTenants(t.Context(), "Note", models.TenantActivityStatusINACTIVE, c.tenants[:2]...))
	require.NoError(t, node.Restart(t.Context()))
	await(t, "the node to take the deletion", func() error { return node.Root().DeleteNamespace(t.Context(), c.name) })
	assert.EqualValues(t, 8, c.requireErased(t).Removed.Tenants)
	c.requireReusable(t)
}

func TestAFailedRestoreIsErasedAndTheReceiptNamesTheBackup(t *testing.T) {
	ctx := t.Context()
	node := solo().Nodes[0]
	root := node.Root()
	c := newCustomer(t, "saved", node, 1, 1)
	newCustomer(t, "saved2", node, 1, 1)
	awaitEnd := func(path, wanted string) {
		await(t, path+" to end as "+wanted, func() error {
			var state struct{ Status, Error string }
			if err := root.Do(ctx, http.MethodGet, path, nil, &state); err != nil || state.Status != wanted {
				return fmt.Errorf("%+v, with error %w", state, err)
			}
			return nil
		})
	}
	for id, collection := range map[string]string{"theirs": "saved:Doc", "neighbours": "saved2:Doc"} {
		await(t, "backup "+id+" to start", func() error {
			return root.Do(ctx, http.MethodPost, "/v1/backups/filesystem", models.BackupCreateRequest{ID: id, Include: []string{collection}}, nil)
		})
		awaitEnd("/v1/backups/filesystem/"+id, "SUCCESS")
	}
	// The host fetches the files, and then refuses a collection that exists.
	require.NoError(t, root.Do(ctx, http.MethodPost, "/v1/backups/filesystem/theirs/restore", struct{}{}, nil))
	awaitEnd("/v1/backups/filesystem/theirs/restore", "FAILED")
	left, err := node.FindPaths(".backup.tmp/saved:")
	require.NoError(t, err)
	require.NotEmpty(t, left)
	// A backup's staging folder, as one whose release failed leaves it.
	staging := filepath.Join(node.DataDir, ".backup-staging-theirs-saved:doc-0123456789ab", "saved:doc")
	require.NoError(t, os.MkdirAll(staging, 0o750))
	require.NoError(t, os.WriteFile(filepath.Join(staging, "objects"), []byte(c.text), 0o600))

	c.delete(t, node)
	backups := c.requireErased(t).Backups
	require.NotNil(t, backups)
	require.Len(t, backups.Holding, 1)
	assert.Equal(t, "theirs", backups.Holding[0].ID)
	c.requireReusable(t)
}
