package peer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

func startThree(t *testing.T, leader string) []*node {
	nodes := []*node{newNode("e1").start(t), newNode("e2").start(t), newNode("e3").start(t)}
	elect(nodes, leader)
	return nodes
}

func elect(nodes []*node, leader string) {
	for _, n := range nodes {
		n.leader.Store(leader)
	}
}

func TestAWarmCallToTheLeaderIsOneRequestOnOneConnection(t *testing.T) {
	nodes := startThree(t, "e3")
	link := newRelay(t, nodes[2])
	c := newTestClient(t, []Address{nodes[0].address, nodes[1].address, link.address})
	for range 10 {
		require.Equal(t, "e3", ask(t, c, Leader("east")))
	}
	assert.EqualValues(t, 10, nodes[0].asked.Load()+nodes[1].asked.Load()+nodes[2].asked.Load())
	assert.EqualValues(t, 1, link.accepted.Load())
}

func TestACallFollowsTheLeader(t *testing.T) {
	nodes := startThree(t, "e1")
	c := clientOf(t, nodes...)
	require.Equal(t, "e1", ask(t, c, Leader("east")))

	elect(nodes, "e3")
	require.Equal(t, "e3", ask(t, c, Leader("east")))
	assert.EqualValues(t, 1, nodes[0].runs.Load(), "a follower ran the call")

	// The old leader is cut off from its cluster, and knows nobody.
	elect(nodes, "e2")
	nodes[2].leader.Store("")
	require.Equal(t, "e2", ask(t, c, Leader("east")))

	nodes[1].stop()
	elect(nodes, "e1")
	require.Equal(t, "e1", ask(t, c, Leader("east")))
}

func TestNoLeaderIsUnavailable(t *testing.T) {
	nodes := startThree(t, "")
	// Stale views that point at each other must not send a call in circles.
	nodes[0].leader.Store("e2")
	nodes[1].leader.Store("e1")
	_, err := who.Call(t.Context(), clientOf(t, nodes...), Leader("east"), note{})
	require.ErrorIs(t, err, ErrNotSent)
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
	for _, n := range nodes {
		assert.EqualValues(t, 1, n.asked.Load())
	}
}

func TestAnyFailsOverAndComesBack(t *testing.T) {
	nodes := startThree(t, "e1")
	c := clientOf(t, nodes...)
	require.Equal(t, "e2", ask(t, c, Any(place("e2"))))

	nodes[1].stop()
	awaitLoss(t, c, "e2")
	assert.NotEqual(t, "e2", ask(t, c, Any(place("e2"))))
	_, err := who.Call(t.Context(), c, Node(place("e2")), note{})
	require.ErrorIs(t, err, ErrNotSent)
	require.ErrorContains(t, err, nodes[1].address.String())

	newNode("e2").startOn(t, nodes[1].address.hostPort())
	assert.Equal(t, "e2", ask(t, c, Node(place("e2"))))
	assert.Equal(t, "e2", ask(t, c, Any(place("e2"))))
}

// awaitLoss waits until the client has seen its connection to a node close.
func awaitLoss(t *testing.T, c *Client, node string) {
	require.Eventually(t, func() bool {
		d := c.clusters.Load().directories["east"]
		d.mu.Lock()
		defer d.mu.Unlock()
		_, connected := d.choose(Node(place(node)), nil)
		return !connected
	}, patience, time.Millisecond)
}

func TestASilentAddressIsNotWaitedForTwice(t *testing.T) {
	t.Parallel()
	nodes := startThree(t, "e1")
	link := newRelay(t, nodes[1])
	link.frozen.Store(true)
	c := newTestClient(t, []Address{nodes[0].address, link.address}, impatient, func(c *Config) { c.waits.rest = 0 })
	require.Equal(t, "e1", ask(t, c, Any(place("e2"))))

	// Calls that each waited for a dial would each have made one.
	for range 50 {
		require.Equal(t, "e1", ask(t, c, Any(place("e2"))))
		_, err := who.Call(t.Context(), c, Node(place("e2")), note{})
		require.ErrorContains(t, err, "does not answer")
	}
	assert.Less(t, link.accepted.Load(), int64(25))
}

func TestNodesThatSwapAddressesAreFoundAgain(t *testing.T) {
	nodes := startThree(t, "e1")
	a, b := newRelay(t, nodes[0]), newRelay(t, nodes[1])
	c := newTestClient(t, []Address{a.address, b.address})
	require.Equal(t, "e1", ask(t, c, Node(place("e1"))))
	require.Equal(t, "e2", ask(t, c, Node(place("e2"))))

	a.target.Store(&nodes[1].address)
	b.target.Store(&nodes[0].address)
	a.reset()
	b.reset()
	awaitLoss(t, c, "e1")
	awaitLoss(t, c, "e2")
	assert.Equal(t, "e1", ask(t, c, Node(place("e1"))))
	assert.Equal(t, "e2", ask(t, c, Node(place("e2"))))
}

func TestMistakesInTheListOfPeersAreNamed(t *testing.T) {
	n := newNode("e1").start(t)
	mislabelled := n.address
	mislabelled.Cluster = "west"
	c := newTestClient(t, []Address{mislabelled, n.address})
	assert.Equal(t, []string{"west", "east"}, c.Clusters())

	for to, want := range map[Target]string{
		Any(fleet.Place{Cluster: "west"}): `this address is east/e1, not "west"`,
		Leader("north"):                   `no cluster "north": it has west, east`,
		Node(place("e9")):                 "the nodes that answer are e1",
		Node(place("")):                   "no node is named",
	} {
		_, err := who.Call(t.Context(), c, to, note{})
		require.ErrorContains(t, err, want)
		require.ErrorIs(t, err, ErrNotSent)
	}
	assert.Zero(t, n.runs.Load())
}

func resolving(to *atomic.Pointer[[]netip.Addr]) option {
	return func(c *Config) {
		c.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
			if ips := to.Load(); ips != nil {
				return *ips, nil
			}
			return nil, errors.New("no such host")
		}
	}
}

func ips(texts ...string) *[]netip.Addr {
	var all []netip.Addr
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return &all
}

func TestANameStandsForAllItsAddresses(t *testing.T) {
	first := newNode("e1").start(t)
	port := first.address.Port
	newNode("e2").startOn(t, fmt.Sprint("127.0.0.2:", port))
	newNode("e3").startOn(t, fmt.Sprint("127.0.0.3:", port))
	var records atomic.Pointer[[]netip.Addr]
	c := newTestClient(t, []Address{{Cluster: "east", Host: "east.test", Port: port}}, resolving(&records))

	_, err := who.Call(t.Context(), c, Node(place("e1")), note{})
	require.ErrorContains(t, err, "no such host")

	records.Store(ips("127.0.0.1", "127.0.0.2"))
	assert.Equal(t, "e2", ask(t, c, Node(place("e2"))))
	assert.Equal(t, "e1", ask(t, c, Node(place("e1"))))

	records.Store(ips("127.0.0.2", "127.0.0.3"))
	assert.Equal(t, "e3", ask(t, c, Node(place("e3"))))
	assert.Equal(t, "e1", ask(t, c, Node(place("e1"))), "a node that still answers was dropped")
	assert.Len(t, c.Nodes(t.Context(), "east"), 3)
}

func TestNodesSaysWhoAnswersAndWhyOthersDoNot(t *testing.T) {
	nodes := startThree(t, "e2")
	other := newNode("e4", func(c *Config) { c.Secrets = secrets("some-other-secret") }).start(t)
	c := clientOf(t, append(nodes, other)...)
	require.Equal(t, "e3", ask(t, c, Node(place("e3"))))
	nodes[2].stop()

	infos := c.Nodes(t.Context(), "east")
	require.Len(t, infos, 4)
	assert.Equal(t, NodeInfo{Address: nodes[0].address.String(), Node: "e1"}, infos[0])
	assert.Equal(t, "e3", infos[2].Node)
	require.Error(t, infos[2].Err)
	require.ErrorContains(t, infos[3].Err, "DROVER_PEER_SECRET")
	assert.Empty(t, c.Nodes(t.Context(), "north"))
}
