package gateway

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/droverdb/drover/entities/fleet"
)

const (
	// connectTimeout bounds the making of a gRPC connection, fail-over included.
	connectTimeout = 10 * time.Second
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

// links are the gRPC connections to owners. Places come from journals, so there
// are no more of them than there have been nodes.
type links struct {
	peers Peers
	mu    *sync.Mutex
	conns map[fleet.Place]*grpc.ClientConn
}

func newLinks(peers Peers) links {
	return links{peers: peers, mu: new(sync.Mutex), conns: map[fleet.Place]*grpc.ClientConn{}}
}

func (l links) to(place fleet.Place) (*grpc.ClientConn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if conn, ok := l.conns[place]; ok {
		return conn, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+peerAuthority,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.peers.DialGRPC(ctx, place) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // The tunnel is as secure as the peer listener.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: connectTimeout,
		}),
		// The owner's own limits decide.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32), grpc.MaxCallSendMsgSize(math.MaxInt32)),
	)
	if err != nil {
		return nil, fmt.Errorf("prepare a gRPC connection to %s: %w", place, err)
	}
	l.conns[place] = conn
	return conn, nil
}

func (l links) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for place, conn := range l.conns {
		_ = conn.Close() // It fails only if closed already.
		delete(l.conns, place)
	}
}
