package faults_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

// A fault that silently did nothing would let every other test pass.

func TestIsolationAndLostAnswersAreReal(t *testing.T) {
	if err := fleet.CanDropPackets(); err != nil {
		t.Skip(err)
	}
	healAfter(t)
	leader, muted := leaderOf(t, east()), west().Nodes[0]
	require.NoError(t, leader.Isolate(t.Context()))
	require.NoError(t, muted.Mute(t.Context()))

	// This program is where the links are.
	knock := func(node *harness.Node) error {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+node.PeerAddr, nil)
		require.NoError(t, err)
		response, err := new(http.Transport).RoundTrip(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	require.ErrorIs(t, knock(muted), context.DeadlineExceeded)
	require.NoError(t, knock(leader), "isolation must leave other clusters a way in")
	awaitTrue(t, "the others to elect a leader", func() bool {
		for _, node := range east().Nodes {
			if view, err := node.RaftView(t.Context()); err == nil && view.Leader != "" && view.Leader != leader.Name {
				return true
			}
		}
		return false
	})
	require.NoError(t, muted.Reconnect(t.Context()))
	require.NoError(t, knock(muted))
}

func TestAFullVolumeIsReal(t *testing.T) {
	if errNoVolumes != nil {
		t.Skip(errNoVolumes)
	}
	healAfter(t)
	node := west().Nodes[0]
	file := filepath.Join(node.DataDir, "ballast")
	require.NoError(t, volumes[node].Fill(t.Context(), 0))
	require.ErrorIs(t, os.WriteFile(file, make([]byte, 8<<20), 0o600), syscall.ENOSPC)
	require.NoError(t, volumes[node].Free(t.Context()))
	require.NoError(t, os.WriteFile(file, make([]byte, 8<<20), 0o600))
	require.NoError(t, os.Remove(file))
}
