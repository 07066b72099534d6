package gateway

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/routing"
)

// batchStream is one client's batch stream. It is served as a row of sessions,
// each with the local host or with an owner elsewhere. A session is cut by giving
// it EOF, upon which a host finishes and reports all that it took. The next begins
// with the client's Start again, and then the first message that none has taken.
//
// A client is told nothing of a cut. ShuttingDown is for a process that is going
// away: the TypeScript client takes no more objects once it has heard it.
type batchStream struct {
	*Gateway
	rpc
	client grpc.ServerStream
	host   func(grpc.ServerStream) error
	outbox outbox

	// inbox is closed once readErr says why the client sends no more.
	inbox   chan *pb.BatchStreamRequest
	readErr error

	// These pass from session to session.
	start, pending  *pb.BatchStreamRequest
	toldMisdirected bool
}

func (g *Gateway) serveBatchStream(client grpc.ServerStream, host func(grpc.ServerStream) error) error {
	ctx, c := g.readRPC(client.Context(), pb.Weaviate_BatchStream_FullMethodName)
	if err := c.checkMetadata(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &batchStream{Gateway: g, rpc: c, client: client, host: host, inbox: make(chan *pb.BatchStreamRequest)}
	s.call.Lasting = s.mayBeValid

	// Only this handler's return ends a RecvMsg, so it cannot wait for the reader.
	go func() {
		defer close(s.inbox)
		s.readErr = fault.Contain(func() error { return s.read(ctx) })
	}()
	var writer sync.WaitGroup
	defer writer.Wait()
	defer s.outbox.close()
	writer.Go(func() {
		send := func(reply *pb.BatchStreamReply) error { return client.SendMsg(reply) }
		if fault.Contain(func() error { return s.outbox.deliver(send) }) != nil {
			cancel()
		}
	})

	for {
		if cut, err := s.runSession(ctx); err != nil || !cut || s.outbox.overloaded() {
			return err
		}
	}
}

func (s *batchStream) read(ctx context.Context) error {
	for {
		message := new(pb.BatchStreamRequest)
		if err := s.client.RecvMsg(message); err != nil {
			return err
		}
		select {
		case s.inbox <- message:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// runSession reports whether the session was cut, so that the stream goes on.
func (s *batchStream) runSession(ctx context.Context) (cut bool, err error) {
	pending := s.pending
	s.call.Namespaces = s.names(pending)
	s.call.Bytes = func() int64 { return int64(proto.Size(pending)) }
	decision, err := s.route(ctx, s.token, s.call)
	if err != nil {
		return false, refusal(err)
	}
	defer decision.Ticket.Release()
	if s.call.Claims != nil && decision.Misdirected() {
		s.markMisdirected()
	}
	switch decision.Action {
	case gate.Forward:
		return s.relay(ctx, decision)
	case gate.Absent:
		return false, refusal(absent(decision, true))
	case gate.RejectKey:
		ctx = withUnknownKey(ctx)
	case gate.Serve:
	}
	return s.serveLocally(ctx, decision)
}

// streamCounter is a Router that counts the messages of a stream as requests.
type streamCounter interface {
	Continue(call routing.Call, decision gate.Decision)
}

func (s *batchStream) counter(decision gate.Decision) func(namespaces []string) {
	router, counts := s.options.Router.(streamCounter)
	call := s.call
	return func(namespaces []string) {
		if call.Namespaces = namespaces; counts {
			router.Continue(call, decision)
		}
	}
}

func (s *batchStream) markMisdirected() {
	if s.toldMisdirected {
		return
	}
	s.toldMisdirected = true
	_ = s.client.SetHeader(misdirected()) // It is too late after the first reply.
	s.client.SetTrailer(misdirected())
}

func (s *batchStream) serveLocally(ctx context.Context, decision gate.Decision) (cut bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	local := &localSession{ServerStream: s.client, ctx: ctx, session: session{stream: s, took: s.counter(decision), covers: func([]string) bool { return true }}}
	if permit := decision.Ticket; permit != nil {
		local.evicted = permit.Context().Done()
		local.covers = func(names []string) bool { return permit.Extend(names, s.call.Claims) }
	}
	err = s.host(local)
	if cut = local.cut.Load(); cut && s.start == nil && ctx.Err() == nil {
		return true, nil // The host complains that it got no Start.
	}
	return cut, err
}

func (s *batchStream) relay(ctx context.Context, decision gate.Decision) (cut bool, err error) {
	var sender sync.WaitGroup
	defer sender.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	upstream, err := s.open(ctx, s.rpc, decision, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true})
	if err != nil {
		return false, err
	}
	defer context.AfterFunc(s.retiring, s.outbox.warn)()

	relayed := &session{stream: s, took: s.counter(decision), covers: func(names []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(s.call.Namespaces, name) })
	}}
	sender.Go(func() {
		if fault.Contain(func() error { return relayed.sendAll(ctx, upstream) }) != nil {
			cancel()
		}
	})
	if header, err := upstream.Header(); err == nil {
		s.stripMetadata(s.rpc, header)
	}
	for err == nil {
		reply := new(pb.BatchStreamReply)
		if err = upstream.RecvMsg(reply); err == nil {
			s.outbox.put(reply)
		}
	}
	s.stripMetadata(s.rpc, upstream.Trailer())
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if lostConnection(err) {
		_ = s.countResult(err) // It is counted and logged.
		return false, refusal(errStreamBroken)
	}
	return relayed.cut.Load(), s.countResult(err)
}
