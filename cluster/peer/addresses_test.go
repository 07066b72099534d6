package peer

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

func inWest(name string) *node {
	config, n := newConfig(nil), &node{name: name}
	config.Self = fleet.Place{Cluster: "west", Node: name}
	n.Server = NewServer(config, n)
	who.Handle(n.Server, func(context.Context, note) (note, error) { return note{Text: name}, nil })
	return n
}

func linkTo(c *Client, at fleet.Place) *link {
	d := c.clusters.Load().directories[at.Cluster]
	d.mu.Lock()
	defer d.mu.Unlock()
	l, _ := d.choose(Node(at), nil)
	return l
}

func TestAddedAddressesAreUsedAndTheOthersKeepTheirConnections(t *testing.T) {
	t.Parallel()
	e1, e2, w1 := newNode("e1").start(t), newNode("e2").start(t), inWest("w1").start(t)
	w1.address.Cluster = "west"
	front := newRelay(t, e1)
	c := newTestClient(t, []Address{front.address})
	require.Equal(t, "e1", ask(t, c, Node(place("e1"))))

	assert.Empty(t, c.SetAddresses([]Address{w1.address, e2.address, front.address}))
	assert.Equal(t, []string{"west", "east"}, c.Clusters())
	assert.Equal(t, "w1", ask(t, c, Any(fleet.Place{Cluster: "west"})))
	assert.Equal(t, "e2", ask(t, c, Node(place("e2"))))
	assert.Equal(t, "e1", ask(t, c, Node(place("e1"))))
	assert.EqualValues(t, 1, front.accepted.Load())
}

func TestACallOutlivesTheRemovalOfItsClusterAndThenTheConnectionCloses(t *testing.T) {
	t.Parallel()
	slow := Method[note, note]{Name: "slow"}
	arrived, proceed := make(chan struct{}), make(chan struct{})
	e1 := newNode("e1")
	slow.Handle(e1.Server, func(context.Context, note) (note, error) {
		close(arrived)
		<-proceed
		return note{}, nil
	})
	c := clientOf(t, e1.start(t))
	ended := make(chan error, 1)
	go func() {
		_, err := slow.Call(t.Context(), c, Node(place("e1")), note{})
		ended <- err
	}()
	receive(t, arrived)
	used := linkTo(c, place("e1"))

	assert.Equal(t, []string{"east"}, c.SetAddresses(nil))
	assert.Empty(t, c.Clusters())
	_, err := who.Call(t.Context(), c, Any(place("e1")), note{})
	assert.ErrorIs(t, err, ErrNotSent)
	assert.ErrorContains(t, err, "taken out of DROVER_PEERS_FILE")
	assert.Equal(t, fault.Unavailable, fault.KindOf(err), "a move would give up at once")

	close(proceed)
	require.NoError(t, receive(t, ended))
	receive(t, used.life.Done())

	c.SetAddresses([]Address{e1.address})
	assert.Equal(t, "e1", ask(t, c, Node(place("e1"))))
}

func withEchoTunnel(n *node) *node {
	n.TunnelGRPC(func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(far, far) }()
		return near, nil
	})
	return n
}

func dialTunnel(t *testing.T, c *Client, to Target) tunnelConn {
	t.Helper()
	conn, err := c.DialGRPC(t.Context(), to)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(tunnelConn)
}

func requireEcho(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := conn.Write([]byte("x"))
	require.NoError(t, err)
	_, err = io.ReadFull(conn, make([]byte, 1))
	require.NoError(t, err)
}

func TestATunnelIsOutdatedOnceItsNodeIsBackOrUnlisted(t *testing.T) {
	t.Parallel()
	e1, e2 := withEchoTunnel(newNode("e1")).start(t), withEchoTunnel(newNode("e2")).start(t)
	e2.stop()
	c := clientOf(t, e1, e2)
	standIn := dialTunnel(t, c, Any(place("e2")))
	require.False(t, standIn.Outdated())

	withEchoTunnel(newNode("e2")).startOn(t, e2.address.hostPort())
	require.Eventually(t, standIn.Outdated, patience, time.Millisecond)
	direct := dialTunnel(t, c, Any(place("e2")))
	require.False(t, direct.Outdated())

	c.SetAddresses([]Address{e1.address})
	assert.True(t, direct.Outdated())
	requireEcho(t, direct)
}

func TestAStoppingListenerWaitsForItsTunnels(t *testing.T) {
	t.Parallel()
	e1 := withEchoTunnel(newNode("e1", func(c *Config) { c.waits.grace = time.Hour })).start(t)
	c := clientOf(t, e1)
	tunnel := dialTunnel(t, c, Any(place("e1")))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		e1.stop()
	}()
	require.Eventually(t, tunnel.Outdated, patience, time.Millisecond)
	require.Never(t, func() bool { return e1.stopped.Err() != nil }, 2*time.Second, 10*time.Millisecond)
	requireEcho(t, tunnel)
	require.NoError(t, tunnel.Close())
	receive(t, stopped)
}
