package leadership_test

import (
	"context"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/cluster/leadership"
	"github.com/droverdb/drover/entities/fault"
)

// pair is two Raft nodes in memory, which hand the lead to each other.
func pair(t *testing.T) (nodes [2]*raft.Raft) {
	var members raft.Configuration
	var transports [2]*raft.InmemTransport
	for i, name := range []string{"a", "b"} {
		_, transports[i] = raft.NewInmemTransport(raft.ServerAddress(name))
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(name), Address: raft.ServerAddress(name)})
	}
	for i, transport := range transports {
		transport.Connect(transports[1-i].LocalAddr(), transports[1-i])
		config := raft.DefaultConfig()
		config.LocalID, config.LogOutput = members.Servers[i].ID, io.Discard
		config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 200*time.Millisecond, 200*time.Millisecond, 200*time.Millisecond
		store, snapshots := raft.NewInmemStore(), raft.NewInmemSnapshotStore()
		require.NoError(t, raft.BootstrapCluster(config, store, store, snapshots, transport, members))
		node, err := raft.NewRaft(config, new(raft.MockFSM), store, store, snapshots, transport)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, node.Shutdown().Error()) })
		nodes[i] = node
	}
	return nodes
}

// handOver has a node give up the lead whenever it has it, until done.
func handOver(t *testing.T, from *raft.Raft, done func() bool) {
	t.Helper()
	require.Eventually(t, func() bool {
		if done() {
			return true
		}
		_ = from.LeadershipTransfer().Error() // It fails while the node does not lead.
		return false
	}, time.Minute, 10*time.Millisecond)
}

func TestWorkOfAnEarlierTermMayNotWriteThoughItsNodeLeadsAgain(t *testing.T) {
	var tracker leadership.Tracker
	require.Equal(t, fault.NotLeader, fault.KindOf(tracker.Check(t.Context())))

	nodes := pair(t)
	var mu sync.Mutex
	var works []context.Context
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { tracker.Run(t.Context(), nodes[0]) })
	running.Go(func() {
		tracker.WhileLeading(t.Context(), func(ctx context.Context) {
			mu.Lock()
			works = append(works, ctx)
			mu.Unlock()
			<-ctx.Done()
		})
	})
	// current is the latest work that was seen to have the right to write.
	var current context.Context
	mayWrite := func() bool {
		mu.Lock()
		defer mu.Unlock()
		if len(works) == 0 || tracker.Check(works[len(works)-1]) != nil {
			return false
		}
		current = works[len(works)-1]
		return true
	}

	handOver(t, nodes[1], mayWrite)
	first := current
	handOver(t, nodes[0], func() bool { return first.Err() != nil })
	handOver(t, nodes[1], mayWrite)
	require.Equal(t, fault.NotLeader, fault.KindOf(tracker.Check(context.WithoutCancel(first))))
}
