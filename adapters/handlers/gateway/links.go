package gateway

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
)

const (
	// connectTimeout bounds the making of a gRPC connection, fail-over included.
	connectTimeout = 10 * time.Second
	// outdatedEvery is well within the time for which a stopping node keeps its tunnels.
	outdatedEvery = time.Second
	// peerAuthority stands where a URL or a gRPC target needs a host. The peer
	// client chooses the address.
	peerAuthority = "drover.invalid"
)

// Peers carries clients' traffic to any node of a cluster, the named one first.
type Peers interface {
	// RoundTripper delivers requests to a handler wrapped in Relayed. An error
	// matches peer.ErrNotSent only if the request has not left.
	RoundTripper(to fleet.Place) http.RoundTripper
	// DialGRPC returns a private stream of bytes to a node's gRPC server.
	DialGRPC(ctx context.Context, to fleet.Place) (net.Conn, error)
	// Token is what Accepts accepts, on every peer.
	Token() string
	Accepts(token string) bool
}

// outdated is a stream from DialGRPC that can tell when a new one would go to
// another node: its own is stopping or unlisted, or stood in for one that is back.
type outdated interface{ Outdated() bool }

// links are the gRPC connections to owners. Places come from journals, so there
// are no more of them than there have been nodes.
type links struct {
	peers Peers
	mu    *sync.Mutex
	conns map[fleet.Place]*link
}

// link is closed once it is out of links.conns and its calls have ended.
type link struct {
	*grpc.ClientConn
	// tunnel is the latest that was dialled.
	tunnel atomic.Pointer[outdated]
	// users counts the calls, and one for links.conns.
	users atomic.Int64
}

func (l *link) outdated() bool {
	tunnel := l.tunnel.Load()
	return tunnel != nil && (*tunnel).Outdated()
}

func (l *link) release() {
	if l.users.Add(-1) == 0 {
		_ = l.Close() // It fails only if closed already.
	}
}

func newLinks(peers Peers) links {
	return links{peers: peers, mu: new(sync.Mutex), conns: map[fleet.Place]*link{}}
}

// to returns a connection that stays open until ctx ends, which it must.
func (l links) to(ctx context.Context, place fleet.Place) (*grpc.ClientConn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.conns[place]
	if current == nil || current.outdated() {
		l.drop(place)
		var err error
		if current, err = l.prepare(place); err != nil {
			return nil, fmt.Errorf("prepare a gRPC connection to %s: %w", place, err)
		}
		l.conns[place] = current
	}
	current.users.Add(1)
	context.AfterFunc(ctx, current.release)
	return current.ClientConn, nil
}

func (l links) prepare(place fleet.Place) (*link, error) {
	var err error
	fresh := new(link)
	fresh.users.Store(1)
	fresh.ClientConn, err = grpc.NewClient("passthrough:///"+peerAuthority,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			conn, err := l.peers.DialGRPC(ctx, place)
			if tunnel, tells := conn.(outdated); tells {
				fresh.tunnel.Store(&tunnel)
			}
			return conn, err
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // The tunnel is as secure as the peer listener.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: connectTimeout,
		}),
		// The owner's own limits decide.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32), grpc.MaxCallSendMsgSize(math.MaxInt32)),
	)
	return fresh, err
}

// drop lets the calls on a link finish. The caller holds the lock.
func (l links) drop(place fleet.Place) {
	if old := l.conns[place]; old != nil {
		delete(l.conns, place)
		old.release()
	}
}

func (l links) dropIf(unwanted func(fleet.Place, *link) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for place, conn := range l.conns {
		if unwanted(place, conn) {
			l.drop(place)
		}
	}
}

func (l links) close() {
	l.dropIf(func(_ fleet.Place, conn *link) bool {
		_ = conn.Close() // It fails only if closed already.
		return true
	})
}

// CloseOutdatedLinks closes the gRPC connections that the next call would not use,
// and those to clusters that are no longer listed. It runs until ctx ends.
func (g *Gateway) CloseOutdatedLinks(ctx context.Context) error {
	for event.Wait(ctx, nil, outdatedEvery) == nil {
		// A dead node's link has no tunnel to ask, and would go on dialling.
		g.links.dropIf(func(place fleet.Place, conn *link) bool { return g.unlisted(place.Cluster) || conn.outdated() })
	}
	return nil
}
