// Package harness_test checks that the faults which other tests rely on really happen.
package harness_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

func TestClusterSurvivesWhatTheHarnessDoesToIt(t *testing.T) {
	harness.Slow(t)
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 3, Spares: 1, Metrics: true}}})
	east := fleet.Cluster("east")
	leader, err := east.Leader(ctx)
	require.NoError(t, err)

	key, err := east.CreateNamespace(ctx, "acme", leader.Name)
	require.NoError(t, err)
	owner := east.Client(key)
	require.NoError(t, owner.CreateCollection(ctx, harness.Collection("Doc")))
	require.NoError(t, east.Settle(ctx))
	view, err := leader.RaftView(ctx)
	require.NoError(t, err)
	require.Positive(t, view.Applied, "Settle relies on this index")
	for id, vector := range [][]float32{1: {1, 0}, 2: {0, 1}} {
		_, err := owner.CreateObject(ctx, harness.Object{Collection: "Doc", ID: harness.ID(id), Vector: vector, Properties: harness.Properties{"text": "a-marker"}})
		require.NoError(t, err)
	}
	found, err := east.FindText("a-marker")
	require.NoError(t, err)
	require.NotEmpty(t, found)

	require.NoError(t, leader.Pause(ctx))
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	_, err = leader.RaftView(brief)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	next, err := east.Leader(ctx)
	require.NoError(t, err)
	require.NotEqual(t, leader.Name, next.Name)

	pid := leader.PID()
	require.NoError(t, leader.Restart(ctx))
	require.NotEqual(t, pid, leader.PID())
	added, err := east.AddNode(ctx)
	require.NoError(t, err)
	require.NoError(t, east.Settle(ctx))

	nearest, err := added.Client(key).Nearest(ctx, "Doc", "", []float32{0, 1}, 2)
	require.NoError(t, err)
	require.Equal(t, []string{harness.ID(2), harness.ID(1)}, nearest)
	objects, err := added.Client(key).Objects(ctx, "Doc", "")
	require.NoError(t, err)
	require.Len(t, objects, 3)
	metrics, err := added.Metrics(ctx)
	require.NoError(t, err)
	require.Positive(t, metrics.Sum("go_goroutines"))

	require.NoError(t, added.Stop(ctx))
	require.False(t, added.Running())
}
