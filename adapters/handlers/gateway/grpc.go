package gateway

import (
	"context"
	"errors"
	"strings"

	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/routing"
)

// rpc is one gRPC call on its way through the gateway.
type rpc struct {
	method string
	token  string
	call   routing.Call
	// mayBeValid is false if the host will refuse the token.
	mayBeValid bool
}

// readRPC reads a call's metadata, and returns its context without what peers added.
func (g *Gateway) readRPC(ctx context.Context, method string) (context.Context, rpc) {
	c := rpc{method: method}
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 && strings.HasPrefix(values[0], bearerPrefix) {
		c.token = values[0][len(bearerPrefix):]
	}
	c.call.Caller, c.mayBeValid = g.identify(c.token)
	c.call.Describe = describeRPC(ctx, method)

	tokens, claims := metadata.ValueFromIncomingContext(ctx, tokenKey), metadata.ValueFromIncomingContext(ctx, claimKey)
	if len(tokens) == 1 && g.options.Peers.Accepts(tokens[0]) {
		c.call.Claims = decodeClaims(claims)
	}
	if len(tokens)+len(claims) > 0 {
		md, _ := metadata.FromIncomingContext(ctx)
		md.Delete(tokenKey)
		md.Delete(claimKey)
		ctx = metadata.NewIncomingContext(ctx, md)
	}
	return ctx, c
}

func (c rpc) changes() bool { return strings.HasPrefix(c.method, service+"Batch") }

// names returns the namespaces that a message adds to its call.
func (c rpc) names(message proto.Message) []string {
	if !c.mayBeValid || !c.call.Global() {
		return nil
	}
	var s scope
	s.addMessage(c.method, message)
	return s.list()
}

// Unary is the interceptor for the host's unary methods.
func (g *Gateway) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, host grpc.UnaryHandler) (reply any, err error) {
	err = g.contain(func() error {
		reply, err = g.unary(ctx, request, info, host)
		return err
	})
	return reply, err
}

// contain keeps a panic from ending the process, as gRPC's server would let it.
func (g *Gateway) contain(call func() error) error {
	err := fault.Contain(call)
	if contained, ok := errors.AsType[*fault.Panic](err); ok {
		g.options.Panicked()
		g.options.Logger.WithError(err).WithField("stack", contained.Stack).Error("a gRPC call panicked")
		return status.Error(codes.Internal, "the server failed, perhaps after it applied the request: see its log")
	}
	return err
}

func (g *Gateway) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, host grpc.UnaryHandler) (any, error) {
	message, ok := request.(proto.Message)
	if !ok {
		return nil, status.Errorf(codes.Internal, "the request of %s is no protobuf message", info.FullMethod)
	}
	ctx, c := g.readRPC(ctx, info.FullMethod)
	if err := c.checkMetadata(ctx); err != nil {
		return nil, err
	}
	c.call.Namespaces, c.call.Batch = c.names(message), c.changes()
	c.call.Destructive = c.call.Global() && c.method == pb.Weaviate_BatchDelete_FullMethodName
	c.call.Bytes = func() int64 { return int64(proto.Size(message)) }

	decision, err := g.route(ctx, c.token, c.call)
	if err != nil {
		return nil, refusal(err)
	}
	defer decision.Ticket.Release()
	if c.call.Claims != nil && decision.Misdirected() {
		_ = grpc.SetHeader(ctx, misdirected()) // It fails only if the caller has left.
	}
	switch decision.Action {
	case gate.Forward:
		return g.forwardUnary(ctx, c, decision, message)
	case gate.Absent:
		return nil, refusal(absent(decision, c.changes()))
	case gate.RejectKey:
		ctx = withUnknownKey(ctx)
	case gate.Serve:
	}
	return host(ctx, request)
}

// Stream is the interceptor for the host's one streaming method.
func (g *Gateway) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, host grpc.StreamHandler) error {
	if info.FullMethod != pb.Weaviate_BatchStream_FullMethodName {
		return status.Errorf(codes.Unimplemented, "Drover cannot route the stream %s", info.FullMethod)
	}
	return g.contain(func() error {
		return g.serveBatchStream(stream, func(session grpc.ServerStream) error { return host(server, session) })
	})
}

// Relay is a proxy's handler for the host's whole service. It leaves unary
// messages undecoded, unless a global principal's namespaces are in them.
func (g *Gateway) Relay(_ any, stream grpc.ServerStream) error {
	return g.contain(func() error { return g.relayCall(stream) })
}

func (g *Gateway) relayCall(stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	switch {
	case method == pb.Weaviate_BatchStream_FullMethodName:
		return g.serveBatchStream(stream, nil)
	case !strings.HasPrefix(method, service):
		return status.Errorf(codes.Unimplemented, "the proxy serves %s* only", service)
	}
	request := new(frame)
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	reply, err := g.unary(stream.Context(), request, &grpc.UnaryServerInfo{FullMethod: method}, nil)
	if err != nil {
		return err
	}
	return stream.SendMsg(reply)
}

func misdirected() metadata.MD { return metadata.Pairs(misdirectedKey, "true") }

func withUnknownKey(ctx context.Context) context.Context {
	md, _ := metadata.FromIncomingContext(ctx)
	md.Set("authorization", unknownKey())
	return metadata.NewIncomingContext(ctx, md)
}
