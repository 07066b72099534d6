package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// session is the part of a batch stream that one host serves without a break.
type session struct {
	stream *batchStream
	// evicted is closed when a drain wants the session to end. It may be nil.
	evicted <-chan struct{}
	// covers says whether a message for these namespaces may join the session.
	covers func(namespaces []string) bool
	// took hears of each further message that does.
	took func(namespaces []string)

	begun bool
	// cut is set once next has said EOF though the client has not.
	cut atomic.Bool
}

// next returns the session's next message. One goroutine calls it at a time.
func (s *session) next(ctx context.Context) (*pb.BatchStreamRequest, error) {
	stream, first := s.stream, !s.begun
	s.begun = true
	if first && stream.start != nil {
		return stream.start, nil
	}
	// The session was routed for the pending message, so it always takes that one.
	if message := stream.pending; message != nil {
		stream.pending = nil
		return message, nil
	}
	message, err := s.receive(ctx)
	switch {
	case err != nil:
		return nil, err
	case first:
		stream.start = message // If it is no Start, the host says so.
	default:
		names := stream.names(message)
		if len(names) > 0 && !s.covers(names) {
			stream.pending = message
			return nil, s.end()
		}
		s.took(names)
	}
	return message, nil
}

func (s *session) receive(ctx context.Context) (*pb.BatchStreamRequest, error) {
	for {
		inbox, room := s.stream.inbox, s.stream.outbox.changed.Next()
		if s.stream.outbox.full() || isClosed(s.evicted) {
			inbox = nil
		}
		select {
		case message, open := <-inbox:
			if !open {
				return nil, s.stream.readErr
			}
			return message, nil
		case <-room:
		case <-s.evicted:
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			return nil, s.end()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *session) end() error {
	s.cut.Store(true)
	return io.EOF
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// sendAll passes the session's messages to an owner elsewhere.
func (s *session) sendAll(ctx context.Context, upstream grpc.ClientStream) error {
	for {
		message, err := s.next(ctx)
		if errors.Is(err, io.EOF) {
			return upstream.CloseSend()
		} else if err != nil {
			return err
		}
		if err := upstream.SendMsg(message); errors.Is(err, io.EOF) {
			return nil // The owner has ended the call, and its last replies are still to be read.
		} else if err != nil {
			return err
		}
	}
}

// localSession is the stream that the host's own handler sees.
type localSession struct {
	grpc.ServerStream
	session
	ctx context.Context // grpc.ServerStream has one.
}

func (l *localSession) Context() context.Context { return l.ctx }

func (l *localSession) RecvMsg(into any) error {
	request, ok := into.(*pb.BatchStreamRequest)
	if !ok {
		return fmt.Errorf("a batch stream cannot be read into a %T", into)
	}
	message, err := l.next(l.ctx)
	if err == nil {
		request.Message = message.Message
	}
	return err
}

func (l *localSession) SendMsg(message any) error {
	reply, ok := message.(*pb.BatchStreamReply)
	if !ok {
		return fmt.Errorf("a batch stream cannot send a %T", message)
	}
	l.stream.outbox.put(proto.CloneOf(reply)) // The host uses a reply's slices again.
	return nil
}
