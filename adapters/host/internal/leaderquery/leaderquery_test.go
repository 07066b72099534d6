package leaderquery

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// deposed is a leader that never answers, and the cluster that has a new one.
type deposed struct {
	api.UnimplementedClusterServiceServer
	meanwhile func()
}

func (d *deposed) Query(ctx context.Context, _ *api.QueryRequest) (*api.QueryResponse, error) {
	d.meanwhile()
	<-ctx.Done()
	return nil, ctx.Err()
}

func (d *deposed) Apply(ctx context.Context, _ *api.ApplyRequest) (*api.ApplyResponse, error) {
	_, err := d.Query(ctx, nil)
	return nil, err
}

type elected struct {
	changed atomic.Bool
	asked   int
}

func (e *elected) LeaderWithID() (address, id string) {
	if e.changed.Load() {
		return "", "new"
	}
	return "", "old"
}

func (e *elected) Query(context.Context, *api.QueryRequest) (*api.QueryResponse, error) {
	e.asked++
	return &api.QueryResponse{Payload: []byte("from the new leader")}, nil
}

func connect(t *testing.T, cluster Cluster, meanwhile func(*grpc.ClientConn)) api.ClusterServiceClient {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(Interceptor(func() Cluster { return cluster })))
	require.NoError(t, err)
	server := grpc.NewServer()
	api.RegisterClusterServiceServer(server, &deposed{meanwhile: func() { meanwhile(conn) }})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = conn.Close()
		server.Stop()
	})
	return api.NewClusterServiceClient(conn)
}

func TestAQueryThatAChangeOfLeaderInterruptsIsAskedAgain(t *testing.T) {
	for name, meanwhile := range map[string]func(*elected, *grpc.ClientConn){
		"its connection is closed": func(_ *elected, conn *grpc.ClientConn) { _ = conn.Close() },
		"it is left waiting":       func(cluster *elected, _ *grpc.ClientConn) { cluster.changed.Store(true) },
	} {
		cluster := new(elected)
		answer, err := connect(t, cluster, func(conn *grpc.ClientConn) { meanwhile(cluster, conn) }).Query(t.Context(), new(api.QueryRequest))
		require.NoError(t, err, name)
		require.Equal(t, "from the new leader", string(answer.GetPayload()), name)
	}
}

func TestNeitherACommandNorAQueryThatItsCallerGaveUpIsRepeated(t *testing.T) {
	cluster := new(elected)
	_, err := connect(t, cluster, func(conn *grpc.ClientConn) { _ = conn.Close() }).Apply(t.Context(), new(api.ApplyRequest))
	require.Equal(t, codes.Canceled, status.Code(err))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = connect(t, cluster, func(*grpc.ClientConn) { cancel() }).Query(ctx, new(api.QueryRequest))
	require.Equal(t, codes.Canceled, status.Code(err))
	require.Zero(t, cluster.asked)
}

func TestOnlyACallThatLostItsConnectionIsRepeated(t *testing.T) {
	closing := fmt.Errorf("apply: %w", status.Error(codes.Canceled, "grpc: the client connection is closing"))
	for _, c := range []struct {
		err             error
		failures, calls int
	}{{closing, 1, 2}, {closing, 9, 1 + maxRepeats}, {status.Error(codes.Unavailable, "no leader"), 9, 1}} {
		calls := 0
		err := Repeat(t.Context(), func() error {
			if calls++; calls <= c.failures {
				return c.err
			}
			return nil
		})
		require.Equal(t, c.calls, calls)
		require.Equal(t, c.calls <= c.failures, err != nil)
	}
}
