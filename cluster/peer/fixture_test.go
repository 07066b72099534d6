package peer

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fleet"
)

const (
	testSecret = "a-secret-of-sixteen"
	// patience bounds a wait for something that should happen.
	patience = 20 * time.Second
)

type note struct {
	Text string `json:"text"`
}

// who answers with the name of the node that ran it.
var who = Method[note, note]{Name: "who"}

func place(node string) fleet.Place { return fleet.Place{Cluster: "east", Node: node} }

func secrets(all ...string) func() ([]string, error) {
	return func() ([]string, error) { return all, nil }
}

type option func(*Config)

// impatient notices silence soon, for the tests that cause it.
func impatient(c *Config) {
	c.waits.dial, c.waits.pingAfter, c.waits.pingAnswer = time.Second, 100*time.Millisecond, time.Second
}

func newConfig(options []option) Config {
	logger, _ := test.NewNullLogger()
	config := Config{Secrets: secrets(testSecret), Logger: logger, waits: defaultWaits()}
	// A busy machine must not look like a dead peer.
	config.waits.dial, config.waits.pingAnswer = patience, patience
	config.waits.grace = 100 * time.Millisecond
	for _, apply := range options {
		apply(&config)
	}
	return config
}

// node is a server on a real loopback listener.
type node struct {
	*Server
	name    string
	address Address
	leader  atomic.Value
	// asked counts the requests that only a leader may run; runs, those of who.
	asked, runs atomic.Int64
	stop        func()
}

func (n *node) Leader() string {
	leader, _ := n.leader.Load().(string)
	return leader
}

func (n *node) IsLeader() bool {
	n.asked.Add(1)
	return n.Leader() == n.name
}

func newNode(name string, options ...option) *node {
	config := newConfig(options)
	config.Self, config.Version = place(name), "v1"
	n := &node{name: name}
	n.Server = NewServer(config, n)
	who.Handle(n.Server, func(context.Context, note) (note, error) {
		n.runs.Add(1)
		return note{Text: name}, nil
	})
	return n
}

func (n *node) start(t testing.TB) *node { return n.startOn(t, "127.0.0.1:0") }

func (n *node) startOn(t testing.TB, at string) *node {
	listener := listen(t, at)
	n.address = addressOf(listener)
	n.address.TLS = n.config.TLS.Certificate != nil
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- n.Serve(ctx, listener) }()
	n.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, receive(t, served))
	})
	t.Cleanup(n.stop)
	return n
}

func listen(t testing.TB, at string) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", at)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func addressOf(listener net.Listener) Address {
	at := netip.MustParseAddrPort(listener.Addr().String())
	return Address{Cluster: "east", Host: at.Addr().String(), Port: at.Port()}
}

func newTestClient(t testing.TB, addresses []Address, options ...option) *Client {
	config := newConfig(options)
	config.Addresses = addresses
	c := NewClient(config)
	t.Cleanup(c.Close)
	return c
}

func clientOf(t testing.TB, nodes ...*node) *Client {
	var addresses []Address
	for _, n := range nodes {
		addresses = append(addresses, n.address)
	}
	return newTestClient(t, addresses)
}

func ask(t testing.TB, c *Client, to Target) string {
	t.Helper()
	answer, err := who.Call(t.Context(), c, to, note{})
	require.NoError(t, err)
	return answer.Text
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("it did not happen in time")
	}
	return value
}

// relay stands before a node, and can act as the network or a pause would.
type relay struct {
	address  Address
	target   atomic.Pointer[Address]
	accepted atomic.Int64
	// frozen swallows all bytes, both ways.
	frozen atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

func newRelay(t testing.TB, to *node) *relay {
	listener := listen(t, "127.0.0.1:0")
	r := &relay{address: addressOf(listener)}
	r.target.Store(&to.address)
	t.Cleanup(r.reset)
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			r.accepted.Add(1)
			back, err := new(net.Dialer).DialContext(t.Context(), "tcp", r.target.Load().hostPort())
			if err != nil {
				_ = front.Close()
				continue
			}
			r.mu.Lock()
			r.conns = append(r.conns, front, back)
			r.mu.Unlock()
			go r.pump(front, back)
			go r.pump(back, front)
		}
	}()
	return r
}

func (r *relay) pump(to, from net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if r.frozen.Load() && err != nil {
			return
		} else if r.frozen.Load() {
			continue
		}
		if _, _ = to.Write(buffer[:n]); err != nil {
			_ = to.Close()
			return
		}
	}
}

// reset closes every connection.
func (r *relay) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
}

// watchedBody says whether anything has read or closed it.
type watchedBody struct {
	io.Reader
	read, closed atomic.Bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.read.Store(true)
	return b.Reader.Read(p)
}

func (b *watchedBody) Close() error {
	b.closed.Store(true)
	return nil
}

type tally struct {
	unobserved
	panics atomic.Int64
}

func (o *tally) Panicked() { o.panics.Add(1) }
