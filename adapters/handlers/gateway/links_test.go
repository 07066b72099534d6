package gateway

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/test/bufconn"

	"github.com/droverdb/drover/entities/fleet"
)

type agingTunnel struct {
	net.Conn
	old atomic.Bool
}

func (a *agingTunnel) Outdated() bool { return a.old.Load() }

func TestAnOutdatedLinkIsReplacedAndClosedAfterItsCalls(t *testing.T) {
	listener, server := bufconn.Listen(1<<16), grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	var latest atomic.Pointer[agingTunnel]
	g := (&stage{dial: func(ctx context.Context) (net.Conn, error) {
		conn, err := listener.DialContext(ctx)
		latest.Store(&agingTunnel{Conn: conn})
		return latest.Load(), err
	}}).gateway(t)
	call := func(ctx context.Context, conn *grpc.ClientConn) {
		_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		require.NoError(t, err)
	}
	use := func(cluster string) (*grpc.ClientConn, context.CancelFunc) {
		ctx, end := context.WithCancel(t.Context())
		conn, err := g.links.to(ctx, fleet.Place{Cluster: cluster})
		require.NoError(t, err)
		call(ctx, conn)
		return conn, end
	}
	awaitClosed := func(conn *grpc.ClientConn) {
		require.Eventually(t, func() bool { return conn.GetState() == connectivity.Shutdown }, 20*time.Second, time.Millisecond)
	}

	first, endFirst := use("west")
	again, endAgain := use("west")
	endAgain()
	require.Same(t, first, again)

	latest.Load().old.Store(true)
	second, endSecond := use("west")
	endSecond()
	require.NotSame(t, first, second)
	call(t.Context(), first)
	endFirst()
	awaitClosed(first)

	go func() { _ = g.CloseOutdatedLinks(t.Context()) }()
	unlisted, endUnlisted := use("south")
	endUnlisted()
	awaitClosed(unlisted)
	assert.NotEqual(t, connectivity.Shutdown, second.GetState())
}
