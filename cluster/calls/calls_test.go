package calls_test

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/cluster/calls"
	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/locator"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

// leader is a node that leads, and notes the calls that it sends.
type leader struct {
	peer.Observer
	self fleet.Place
	sent []string
}

func (l *leader) Leader() string { return l.self.Node }
func (*leader) IsLeader() bool   { return true }
func (*leader) Panicked()        {}

func (l *leader) Called(_, method string, _ time.Duration, _ error) { l.sent = append(l.sent, method) }

func startLeader(t *testing.T, declare func(calls.Wire)) (*leader, calls.Wire) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &leader{self: fleet.Place{Cluster: "east", Node: "e1"}}
	logger, _ := test.NewNullLogger()
	config := peer.Config{
		Self: l.self, Logger: logger, Observer: l,
		Secrets:   func() ([]string, error) { return []string{"a-secret-of-sixteen"}, nil },
		Addresses: []peer.Address{{Cluster: "east", Host: "127.0.0.1", Port: netip.MustParseAddrPort(listener.Addr().String()).Port()}},
	}
	wire := calls.Wire{Server: peer.NewServer(config, l), Client: peer.NewClient(config)}
	declare(wire)
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, wire.Server.Serve(t.Context(), listener)) })
	t.Cleanup(serving.Wait)
	t.Cleanup(wire.Client.Close)
	require.Eventually(t, func() bool { return wire.Probe(t.Context())[0].Defect == "" }, time.Minute, 10*time.Millisecond)
	return l, wire
}

func TestOnlyCallsThatProveTheListenerLeaveTheirOwnNode(t *testing.T) {
	var peers namespacemigration.Peers
	// The handlers have no parts, so each that runs says so by a contained panic.
	l, _ := startLeader(t, func(w calls.Wire) { w.Migration(&peers, nil, nil, nil) })

	_, err := peers.Standing(t.Context(), fleet.Place{Cluster: "east"}, "acme")
	require.ErrorContains(t, err, "panic in Drover")
	_, err = peers.Reach(t.Context(), l.self, 1)
	require.ErrorContains(t, err, "panic in Drover")
	_, err = peers.Facts(t.Context(), l.self, "acme")
	require.ErrorContains(t, err, "panic in Drover")
	_, err = peers.Progress(t.Context(), l.self, namespacemigration.Ticket{})
	require.ErrorContains(t, err, "panic in Drover")

	assert.Equal(t, []string{"node.facts", "node.progress"}, l.sent)
}

func TestALookupThatOneNodeCannotAnswerGoesToTheLeader(t *testing.T) {
	starting := make(chan error, 1)
	starting <- fault.Unavailable.Errorf("still starting")
	close(starting)
	l, wire := startLeader(t, func(w calls.Wire) {
		w.Lookups(func(_ context.Context, q locator.Question) (locator.Answer, error) {
			return locator.Answer{Namespace: q.Namespace}, <-starting
		})
	})
	answer, err := wire.Fleet().Ask(t.Context(), "east", locator.Question{Namespace: "acme"})
	require.NoError(t, err)
	assert.Equal(t, "acme", answer.Namespace)
	assert.Equal(t, []string{"locate", "locate"}, l.sent)
}
