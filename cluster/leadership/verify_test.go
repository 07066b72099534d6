package leadership_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/cluster/leadership"
	"github.com/droverdb/drover/entities/fault"
)

func TestALeaderIsVerifiedWithoutAWriteAndOnlyWithAQuorum(t *testing.T) {
	var tracker leadership.Tracker
	nodes := pair(t)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { tracker.Run(t.Context(), nodes[0]) })
	// An election in between would write too, so one quiet try is what counts.
	handOver(t, nodes[1], func() bool {
		before := nodes[0].LastIndex()
		return tracker.Verify(t.Context()) == nil && nodes[0].LastIndex() == before
	})

	require.NoError(t, nodes[1].Shutdown().Error())

	// A heartbeat that was in flight may confirm one more call.
	_ = tracker.Verify(t.Context())
	require.Equal(t, fault.NotLeader, fault.KindOf(tracker.Verify(t.Context())))
}
