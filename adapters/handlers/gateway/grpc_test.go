package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/routing"
)

// scribe is a host that notes the ids it is sent, and acknowledges each.
type scribe struct {
	pb.UnimplementedWeaviateServer
	// padding makes acknowledgements large.
	padding string

	mu       sync.Mutex
	ids      []string
	sessions int
}

func (s *scribe) Search(ctx context.Context, _ *pb.SearchRequest) (*pb.SearchReply, error) {
	md, _ := metadata.FromIncomingContext(ctx)
	if len(md[tokenKey])+len(md[claimKey]) > 0 {
		return nil, errors.New("the host saw what peers add")
	}
	return &pb.SearchReply{Took: 7}, nil
}

func (s *scribe) BatchStream(stream pb.Weaviate_BatchStreamServer) error {
	if first, err := stream.Recv(); err != nil || first.GetStart() == nil {
		return errors.New("first message must be a start message")
	}
	s.mu.Lock()
	s.sessions++
	s.mu.Unlock()
	err := stream.Send(&pb.BatchStreamReply{Message: &pb.BatchStreamReply_Started_{Started: &pb.BatchStreamReply_Started{}}})
	for err == nil {
		var message *pb.BatchStreamRequest
		if message, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			id := message.GetData().GetObjects().GetValues()[0].GetUuid()
			s.mu.Lock()
			s.ids = append(s.ids, id)
			s.mu.Unlock()
			err = stream.Send(&pb.BatchStreamReply{Message: &pb.BatchStreamReply_Acks_{Acks: &pb.BatchStreamReply_Acks{Uuids: []string{id}, Beacons: []string{s.padding}}}})
		}
	}
	return err
}

// serve runs a host behind the stage's gateway, and returns the way to it.
func (s *stage) serve(t *testing.T, host *scribe) func(context.Context) (net.Conn, error) {
	t.Helper()
	return serveBehind(t, s.gateway(t), host)
}

func serveBehind(t *testing.T, g *Gateway, host *scribe) func(context.Context) (net.Conn, error) {
	t.Helper()
	listener := bufconn.Listen(64 << 10)
	server := grpc.NewServer(grpc.UnaryInterceptor(g.Unary), grpc.StreamInterceptor(g.Stream))
	pb.RegisterWeaviateServer(server, host)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.DialContext
}

func connect(t *testing.T, dial func(context.Context) (net.Conn, error), token string) (context.Context, pb.WeaviateClient) {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///test", grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithInitialWindowSize(64<<10),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", bearerPrefix+token), pb.NewWeaviateClient(conn)
}

// calm is a cluster in which nothing moves.
type calm struct{}

func (calm) Get(string) custody.Record  { return custody.Record{} }
func (calm) Trusted(string) bool        { return true }
func (calm) Changed() <-chan struct{}   { return nil }
func (calm) Home(string) (string, bool) { return "", true }

// gated admits through a real gate, until acme has moved.
func gated(moved *atomic.Bool) (*stage, *gate.Gate) {
	g := gate.New(calm{}, calm{}, gate.Limits{}, nil)
	return &stage{route: func(ctx context.Context, call routing.Call) (gate.Decision, error) {
		if !call.Global() {
			call.Namespaces = []string{"acme"}
		}
		decision, err := g.Admit(ctx, call.Request)
		if moved.Load() && len(call.Namespaces) > 0 && call.Namespaces[0] == "acme" {
			decision.Ticket.Release()
			return forwardTo("west"), nil
		}
		return gate.Decision{Ticket: decision.Ticket}, err
	}}, g
}

func start() *pb.BatchStreamRequest {
	return &pb.BatchStreamRequest{Message: &pb.BatchStreamRequest_Start_{Start: &pb.BatchStreamRequest_Start{}}}
}

func data(collection, id string) *pb.BatchStreamRequest {
	return &pb.BatchStreamRequest{Message: &pb.BatchStreamRequest_Data_{Data: &pb.BatchStreamRequest_Data{
		Objects: &pb.BatchStreamRequest_Data_Objects{Values: []*pb.BatchObject{{Collection: collection, Uuid: id}}},
	}}}
}

// transcript reads a stream to its end: "started", "leave", or an acknowledged id.
func transcript(stream pb.Weaviate_BatchStreamClient) []string {
	var said []string
	for {
		switch reply, err := stream.Recv(); {
		case errors.Is(err, io.EOF):
			return said
		case err != nil:
			return append(said, err.Error())
		case reply.GetStarted() != nil:
			said = append(said, "started")
		case reply.GetShuttingDown() != nil:
			said = append(said, "leave")
		default:
			said = append(said, reply.GetAcks().GetUuids()...)
		}
	}
}

func TestStreamLosesAndDoublesNothingWheneverItIsEvicted(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			var moved atomic.Bool
			origin, destination, random := new(scribe), new(scribe), rand.New(rand.NewPCG(seed, 0))
			s, g := gated(&moved)
			s.dial = new(stage).serve(t, destination)
			ctx, api := connect(t, s.serve(t, origin), userKey())
			stream, err := api.BatchStream(ctx)
			require.NoError(t, err)
			heard := make(chan []string)
			go func() { heard <- transcript(stream) }()
			synctest.Wait()
			require.NoError(t, g.Drain(ctx, "acme"), "before the Start")
			require.NoError(t, stream.Send(start()))

			var sent []string
			for n := range 200 {
				sent = append(sent, fmt.Sprint(n))
				require.NoError(t, stream.Send(data("Doc", sent[n])))
				if n == 150 {
					synctest.Wait()
					moved.Store(true)
				}
				if n == 150 || random.IntN(5) == 0 {
					time.Sleep(time.Duration(random.IntN(2))) // Lets the stream catch up, or not.
					require.NoError(t, g.Drain(ctx, "acme"))
				}
			}
			require.NoError(t, stream.CloseSend())

			said := strings.Join(<-heard, " ")
			assert.Equal(t, "started "+strings.Join(sent, " "), said, "the client is not asked to leave")
			assert.Equal(t, sent, append(origin.ids, destination.ids...))
			assert.Greater(t, origin.sessions, 5)
			assert.Equal(t, 1, destination.sessions)
		})
	}
}

func TestClientThatDoesNotReadBlocksNoDrainAndFillsNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const messages = 500
		host := &scribe{padding: strings.Repeat("x", 32<<10)}
		s, g := gated(new(atomic.Bool))
		ctx, api := connect(t, s.serve(t, host), userKey())
		stream, err := api.BatchStream(ctx)
		require.NoError(t, err)
		require.NoError(t, stream.Send(start()))
		for n := range messages {
			require.NoError(t, stream.Send(data("Doc", fmt.Sprint(n))))
		}
		require.NoError(t, stream.CloseSend())
		synctest.Wait()

		require.Less(t, len(host.ids), 2*backlog)
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		require.NoError(t, g.Drain(brief, "acme"))
		assert.Len(t, transcript(stream), 1+messages)
	})
}

func TestAdministratorsStreamIsScopedByEachMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin := new(scribe)
		s, g := gated(new(atomic.Bool))
		ctx, api := connect(t, s.serve(t, origin), rootKey)
		stream, err := api.BatchStream(ctx)
		require.NoError(t, err)
		for _, message := range []*pb.BatchStreamRequest{start(), data("other:Doc", "1"), data("acme:Doc", "2")} {
			require.NoError(t, stream.Send(message))
		}
		synctest.Wait()
		require.NoError(t, g.Drain(ctx, "third"))
		synctest.Wait()
		require.Equal(t, 1, origin.sessions, "one session serves both, and another's drain leaves it alone")

		require.NoError(t, g.Drain(ctx, "acme"))
		synctest.Wait()
		assert.Equal(t, 2, origin.sessions)
		assert.Empty(t, s.calls[len(s.calls)-1].Namespaces, "it waits for no namespace until a message names one")
		require.NoError(t, stream.CloseSend())
		assert.Equal(t, []string{"started", "1", "2"}, transcript(stream))
	})
}

func TestRetiringGatewayAsksAForwardedStreamToLeaveAndLetsItFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := (&stage{route: always(forwardTo("west")), dial: new(stage).serve(t, new(scribe))}).gateway(t)
		ctx, api := connect(t, serveBehind(t, g, new(scribe)), userKey())
		stream, err := api.BatchStream(ctx)
		require.NoError(t, err)
		require.NoError(t, stream.Send(start()))
		synctest.Wait()
		g.Retire()
		synctest.Wait()
		require.NoError(t, stream.Send(data("Doc", "1")))
		require.NoError(t, stream.CloseSend())
		assert.Equal(t, []string{"started", "leave", "1"}, transcript(stream))
	})
}

func TestForwardedCallCarriesThePeerTokenAndHeedsAMisdirectedAnswer(t *testing.T) {
	owner := &stage{route: always(gate.Decision{Action: gate.RejectKey})}
	s := &stage{route: always(forwardTo("west")), dial: owner.serve(t, new(scribe))}
	ctx, api := connect(t, s.serve(t, new(scribe)), userKey())
	var header metadata.MD
	reply, err := api.Search(metadata.AppendToOutgoingContext(ctx, claimKey, "acme/9/forged", tokenKey, "guess"), &pb.SearchRequest{}, grpc.Header(&header))

	require.NoError(t, err)
	assert.InDelta(t, 7, reply.GetTook(), 0)
	assert.Nil(t, s.calls[0].Claims)
	assert.Equal(t, forwardTo("west").Claims, owner.calls[0].Claims)
	assert.Equal(t, 1, s.forgotten)
	assert.NotContains(t, header, misdirectedKey)
}

func TestUnreachableOwnerIsUnavailableAndNotNamed(t *testing.T) {
	s := &stage{route: always(forwardTo("west")), dial: func(context.Context) (net.Conn, error) { return nil, errors.New("west is down") }}
	ctx, api := connect(t, s.serve(t, new(scribe)), userKey())
	_, err := api.Search(ctx, &pb.SearchRequest{})
	require.Equal(t, codes.Unavailable, status.Code(err))
	assert.NotContains(t, err.Error(), "west")
}

func TestLostConnectionIsToldInOurWords(t *testing.T) {
	conns := make(chan net.Conn, 1)
	owner := &stage{route: func(ctx context.Context, _ routing.Call) (gate.Decision, error) {
		_ = (<-conns).Close()
		<-ctx.Done()
		return gate.Decision{}, ctx.Err()
	}}
	dial := owner.serve(t, new(scribe))
	s := &stage{route: always(forwardTo("west")), reroute: new(forwardTo("north")), dial: func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx)
		conns <- conn
		return conn, err
	}}
	ctx, api := connect(t, s.serve(t, new(scribe)), userKey())
	_, err := api.Search(ctx, &pb.SearchRequest{})
	assert.Equal(t, status.Error(codes.Unavailable, errBroken.Error()).Error(), fmt.Sprint(err))
	assert.Len(t, owner.calls, 1, "it is not sent again")
}

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	s := &stage{route: func(context.Context, routing.Call) (gate.Decision, error) { panic("a bug") }}
	_, err := s.gateway(t).Unary(t.Context(), &pb.SearchRequest{}, &grpc.UnaryServerInfo{FullMethod: pb.Weaviate_Search_FullMethodName}, nil)
	assert.Equal(t, codes.Internal, status.Code(err))
	assert.Equal(t, 1, s.panics)
}

func TestStreamWhoseOwnerDiesEndsInWordsThatClientsResumeOn(t *testing.T) {
	conns, dial := make(chan net.Conn, 1), new(stage).serve(t, new(scribe))
	s := &stage{route: always(forwardTo("west")), dial: func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx)
		conns <- conn
		return conn, err
	}}
	ctx, api := connect(t, s.serve(t, new(scribe)), userKey())
	stream, err := api.BatchStream(ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(start()))
	_, err = stream.Recv()
	require.NoError(t, err)
	require.NoError(t, (<-conns).Close())
	_, err = stream.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err))
	assert.ErrorContains(t, err, "Connection reset")
}
