// Package history_test checks that a cluster keeps all that it knows of past moves.
package history_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

const moves = 7

// A node keeps the journal apart from the host's tasks, and Raft's snapshots must
// have it all the same.
func TestPastMovesSurviveRaftSnapshots(t *testing.T) {
	harness.Slow(t)
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{
		{Name: "east", Nodes: 3, Env: harness.Env{"RAFT_SNAPSHOT_INTERVAL": "1", "RAFT_SNAPSHOT_THRESHOLD": "8", "RAFT_TRAILING_LOGS": "8"}},
		{Name: "west", Nodes: 1},
	}})
	east := fleet.Cluster("east")
	leader, err := east.Leader(ctx)
	require.NoError(t, err)
	followers := slices.DeleteFunc(slices.Clone(east.Nodes), func(n *harness.Node) bool { return n == leader })
	late, stock := followers[0], followers[1]

	keys := map[string]string{}
	var newestFirst []string
	for i := range moves {
		name := fmt.Sprint("moved", i)
		keys[name], err = east.CreateNamespace(ctx, name, leader.Name)
		require.NoError(t, err)
		_, err = leader.Root().MoveAndWait(ctx, harness.MoveRequest{Namespace: name, Destination: harness.Place{Cluster: "west"}})
		require.NoError(t, err)
		newestFirst = slices.Insert(newestFirst, 0, name)
	}
	remembers := func(t *testing.T, node *harness.Node) {
		t.Helper()
		requireListed(t, node, newestFirst)
		for name, key := range keys {
			require.NoError(t, harness.Await(ctx, "the old address of "+name+" at "+node.Name, func() error {
				_, err := node.Client(key).Collections(ctx)
				return err
			}))
			var receipt payload.Deletion
			require.NoError(t, node.Root().Do(ctx, http.MethodGet, "/v1/drover/deletions/"+name+"?cluster=east", nil, &receipt))
			require.NotNil(t, receipt.Receipt)
		}
	}

	t.Run("a page and the overview have the newest moves", func(t *testing.T) {
		var paged []payload.Migration
		for cursor, more := "", true; more; more = cursor != "" {
			var page payload.MigrationPage
			require.NoError(t, stock.Root().Do(ctx, http.MethodGet, harness.MigrationsPath+"?limit=2&cursor="+url.QueryEscape(cursor), nil, &page))
			paged, cursor = append(paged, page.Migrations...), page.NextCursor
		}
		require.Equal(t, newestFirst, namespacesOf(t, paged))
		var overview payload.Overview
		require.NoError(t, stock.Root().Do(ctx, http.MethodGet, "/v1/drover/overview", nil, &overview))
		require.Equal(t, newestFirst[:5], namespacesOf(t, overview.Migrations))
	})

	t.Run("a follower installs the leader's snapshot", func(t *testing.T) {
		require.NoError(t, late.Pause(ctx))
		// Entries sent to a paused node wait in its socket, so it must be out of reach first.
		passSnapshot(t, east, "missed")
		require.NoError(t, leader.Root().DeleteNamespace(ctx, "missed"))
		require.NoError(t, leader.Root().WaitUntilGone(ctx, "missed"))
		passSnapshot(t, east, "first")
		require.NoError(t, late.Resume(ctx))
		// The node sweeps only once it has read the deletion in the journal.
		require.NoError(t, harness.Await(ctx, "the late node's sweep", func() error {
			var missed payload.Deletion
			if err := leader.Root().Do(ctx, http.MethodGet, "/v1/drover/deletions/missed", nil, &missed); err != nil || missed.Step != "done" {
				return fmt.Errorf("the deletion is %+v, with error %w", missed, err)
			}
			return nil
		}))
		require.Contains(t, late.Logs(), "Installed remote snapshot")
		remembers(t, late)
	})

	t.Run("a follower without Drover is told the journal", func(t *testing.T) {
		require.NoError(t, stock.Kill(ctx))
		stock.Env = harness.Env{"DROVER_ENABLED": "false"}
		require.NoError(t, stock.Start(ctx))
		requireListed(t, stock, newestFirst)
		stock.Env = nil
	})

	t.Run("every node starts from its own snapshot", func(t *testing.T) {
		passSnapshot(t, east, "second")
		for _, node := range east.Nodes {
			require.NoError(t, node.Kill(ctx))
		}
		require.NoError(t, east.Start(ctx))
		for _, node := range east.Nodes {
			remembers(t, node)
		}
	})
}

func namespacesOf(t *testing.T, moves []payload.Migration) (names []string) {
	for _, m := range moves {
		require.Equal(t, &payload.Location{State: "present", Cluster: "west", Node: "west-0"}, m.Location)
		names = append(names, m.Namespace)
	}
	return names
}

// requireListed checks the host's own route.
func requireListed(t *testing.T, node *harness.Node, namespaces []string) {
	t.Helper()
	var tasks struct {
		Drover []struct{ Payload struct{ Key string } }
	}
	require.NoError(t, harness.Await(t.Context(), "the tasks of "+node.Name, func() error {
		return node.Root().Do(t.Context(), http.MethodGet, "/v1/tasks", nil, &tasks)
	}))
	var keys []string
	for _, task := range tasks.Drover {
		keys = append(keys, task.Payload.Key)
	}
	for _, name := range namespaces {
		require.Contains(t, keys, "namespace/"+name, node.Name)
	}
}

// passSnapshot writes until no live node has the present entries in its log.
func passSnapshot(t *testing.T, cluster *harness.Cluster, scratch string) {
	t.Helper()
	ctx := t.Context()
	leader, err := cluster.Leader(ctx)
	require.NoError(t, err)
	home := models.Namespace{HomeNode: leader.Name}
	require.NoError(t, leader.Root().Do(ctx, http.MethodPost, "/v1/namespaces/"+scratch, home, nil))
	start, err := leader.RaftView(ctx)
	require.NoError(t, err)
	require.NoError(t, harness.Await(ctx, "a snapshot on every live node", func() error {
		for range 8 {
			require.NoError(t, leader.Root().Do(ctx, http.MethodPut, "/v1/namespaces/"+scratch, home, nil))
		}
		for _, node := range cluster.Live() {
			if view, err := node.RaftView(ctx); err != nil || view.Snapshot < start.Committed+16 {
				return fmt.Errorf("%s has %+v, with error %w", node.Name, view, err)
			}
		}
		return nil
	}))
}
