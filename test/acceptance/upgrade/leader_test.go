package upgrade_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// journalEntry is what GET /v1/tasks shows of one entry.
type journalEntry struct {
	Format int
	Key    string
	Seq    int
	Value  json.RawMessage
}

// journalOf returns the entries whose keys begin so.
func journalOf(t *testing.T, node *harness.Node, prefix string) (entries []journalEntry) {
	var tasks struct {
		Drover []struct{ Payload journalEntry }
	}
	require.NoError(t, node.Root().Do(t.Context(), http.MethodGet, "/v1/tasks", nil, &tasks))
	for _, task := range tasks.Drover {
		if strings.HasPrefix(task.Payload.Key, prefix) {
			entries = append(entries, task.Payload)
		}
	}
	return entries
}

func TestUnderAReleasedLeaderNothingNewIsAcceptedLostOrMisread(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{releasedCluster("east", 3), releasedCluster("west", 1)}})
	east := fleet.Cluster("east")
	leader, err := east.Leader(ctx)
	require.NoError(t, err)
	followers := slices.DeleteFunc(slices.Clone(east.Nodes), func(n *harness.Node) bool { return n == leader })
	upgraded, drained := followers[0], followers[1]
	drover := func(args ...string) (string, error) {
		cmd, err := fleet.Command(ctx, upgraded.Root(), args...)
		require.NoError(t, err)
		printed, err := cmd.CombinedOutput()
		return string(printed), err
	}
	printed, err := drover("drain", drained.Name)
	require.NoError(t, err, printed)

	// One follower is upgraded, so the other two keep the quorum and their leader.
	upgradeNodes(t, upgraded)
	stillLeads, err := east.Leader(ctx)
	require.NoError(t, err)
	require.NotEqual(t, upgraded, stillLeads)
	require.NoError(t, harness.Await(ctx, "the upgraded node's report", func() error {
		if len(journalOf(t, leader, "node/")) == 0 {
			return fmt.Errorf("%s has not journalled its features", upgraded.Name)
		}
		return nil
	}))
	report := journalOf(t, leader, "node/")

	t.Run("a new request is refused, naming the released nodes", func(t *testing.T) {
		last := func() journalEntry {
			return slices.MaxFunc(journalOf(t, leader, "placement/"), func(a, b journalEntry) int { return a.Seq - b.Seq })
		}
		before := last()
		printed, err := drover("drain", drained.Name, "--undo", "--return")
		require.Error(t, err, printed)
		assert.Contains(t, printed, "needs a newer Drover on")
		assert.Contains(t, printed, "east/"+leader.Name)
		assert.Contains(t, printed, "east/"+drained.Name)
		assert.NotContains(t, printed, "east/"+upgraded.Name)
		assert.Equal(t, before, last())
	})

	t.Run("a snapshot and a kept origin are refused, and nothing is journalled", func(t *testing.T) {
		_, err := east.CreateNamespace(ctx, "unkept", upgraded.Name)
		require.NoError(t, err)
		for _, args := range [][]string{{"snapshot", "create", "unkept"}, {"clone", "unkept", "other"}, {"move", "unkept", "--to", "west", "--keep-origin", "1h"}} {
			printed, err := drover(args...)
			require.Error(t, err, printed)
			assert.Contains(t, printed, "snapshots needs a newer Drover on")
		}
		for _, prefix := range []string{"snapshot/", "restore/", "namespace/unkept"} {
			assert.Empty(t, journalOf(t, leader, prefix))
		}
	})

	t.Run("doctor says what is left and what waits", func(t *testing.T) {
		printed, err := drover("doctor")
		require.Error(t, err, printed)
		left := []string{"east/" + leader.Name, "east/" + drained.Name}
		slices.Sort(left)
		assert.Contains(t, printed, "left to upgrade in east: "+strings.Join(left, ", ")+". Waiting for that: ")
		assert.Contains(t, printed, "left to upgrade in west: west/west-0")
		assert.Contains(t, printed, "moving namespaces back after a drain")
	})

	t.Run("what the release could do goes on, asked of the upgraded node", func(t *testing.T) {
		for _, name := range []string{"moved", "deleted"} {
			key, err := east.CreateNamespace(ctx, name, leader.Name)
			require.NoError(t, err)
			require.NoError(t, leader.Client(key).CreateCollection(ctx, harness.Collection("Notes")))
			_, err = leader.Client(key).CreateObject(ctx, harness.Object{Collection: "Notes", ID: harness.ID(1)})
			require.NoError(t, err)
		}
		// The leader drops the origin's name from the request, which must not make it another request.
		for range 2 {
			printed, err := drover("move", "moved", "--to", "west", "--cluster", "east", "--name", "once")
			require.NoError(t, err, printed)
		}
		status, err := upgraded.Root().WaitForPhase(ctx, "once", migration.Completed)
		require.NoError(t, err)
		assert.EqualValues(t, 1, status.Receipt.Objects)
		require.NoError(t, upgraded.Root().DeleteNamespace(ctx, "deleted"))
		require.NoError(t, upgraded.Root().WaitUntilGone(ctx, "deleted"))
	})

	t.Run("the journal holds only what the release reads, and the leader's compaction keeps the report", func(t *testing.T) {
		require.NoError(t, harness.Await(ctx, "a compaction", func() error {
			if links := len(journalOf(t, leader, "namespace/moved")); links > 1 {
				return fmt.Errorf("the record has %d entries", links)
			}
			return nil
		}))
		for _, entry := range journalOf(t, leader, "") {
			assert.Equal(t, 1, entry.Format, entry.Key)
		}
		assert.Equal(t, report, journalOf(t, leader, "node/"))
	})

	t.Run("the request is accepted once the last node is upgraded", func(t *testing.T) {
		upgradeNodes(t, drained, leader)
		_, err := east.Leader(ctx)
		require.NoError(t, err)
		printed, err := drover("drain", drained.Name, "--undo", "--return")
		require.NoError(t, err, printed)
	})
}
