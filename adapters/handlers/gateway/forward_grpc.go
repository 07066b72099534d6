package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/usecases/gate"
)

func (g *Gateway) forwardUnary(ctx context.Context, c rpc, decision gate.Decision, request proto.Message) (any, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	upstream, err := g.open(ctx, c, decision, &grpc.StreamDesc{})
	if err != nil {
		return nil, err
	}
	// With io.EOF the owner has ended the call, and RecvMsg says how.
	if err := upstream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	reply := new(frame)
	err = upstream.RecvMsg(reply)
	header, _ := upstream.Header()
	// These fail only if the caller has left.
	_ = grpc.SetHeader(ctx, g.stripMetadata(c, header))
	_ = grpc.SetTrailer(ctx, g.stripMetadata(c, upstream.Trailer()))
	if err := g.countResult(err); err != nil {
		return nil, err
	}
	return reply, nil
}

// open starts a call to the owner, or to a later one if that cannot be dialled.
// If it fails, no message has left.
func (g *Gateway) open(ctx context.Context, c rpc, decision gate.Decision, kind *grpc.StreamDesc) (grpc.ClientStream, error) {
	upstream, err := g.dial(ctx, c, decision, kind)
	if err != nil && ctx.Err() == nil {
		if next, ok := g.options.Router.Reroute(ctx, c.call, decision); ok {
			upstream, err = g.dial(ctx, c, next, kind)
		}
	}
	switch {
	case err == nil:
		return upstream, nil
	case ctx.Err() != nil:
		return nil, refusal(ctx.Err())
	}
	g.options.Logger.WithError(err).WithField("owner", decision.To.String()).Debug("could not forward a gRPC call")
	g.options.Observer.Forwarded(protocolGRPC, resultUnreachable)
	return nil, refusal(g.unreachable(decision.To))
}

func (g *Gateway) dial(ctx context.Context, c rpc, decision gate.Decision, kind *grpc.StreamDesc) (grpc.ClientStream, error) {
	conn, err := g.links.to(ctx, decision.To)
	if err != nil {
		return nil, err
	}
	incoming, _ := metadata.FromIncomingContext(ctx)
	md := metadata.MD{}
	for key, values := range incoming {
		// These belong to one hop. grpc-web calls bring HTTP's along.
		switch key {
		case "grpc-accept-encoding", "connection", "content-length", "host":
		default:
			md[key] = values
		}
	}
	md.Set(tokenKey, g.options.Peers.Token())
	md.Set(claimKey, encodeClaims(decision.Claims)...)
	if client, ok := peer.FromContext(ctx); ok {
		if address, _, err := net.SplitHostPort(client.Addr.String()); err == nil {
			md.Append("x-forwarded-for", address)
		}
	}
	return conn.NewStream(metadata.NewOutgoingContext(ctx, md), kind, c.method)
}

// stripMetadata returns the owner's metadata as the client may see it. If that says
// that the call was misdirected, the router is told.
func (g *Gateway) stripMetadata(c rpc, md metadata.MD) metadata.MD {
	if len(md[misdirectedKey]) > 0 {
		g.options.Router.Forget(c.call)
	}
	delete(md, misdirectedKey)
	delete(md, "content-type")
	delete(md, "grpc-accept-encoding")
	return md
}

// countResult counts a call that has ended with err, and returns what the client
// is told. The transport's own errors may name addresses, so they are replaced.
func (g *Gateway) countResult(err error) error {
	if lostConnection(err) {
		g.options.Logger.WithError(err).Debug("a forwarded gRPC call broke")
		g.options.Observer.Forwarded(protocolGRPC, resultBroken)
		return refusal(errBroken)
	}
	g.options.Observer.Forwarded(protocolGRPC, resultAnswered)
	return err
}

// lostConnection tells grpc-go's words for a lost connection from an owner's
// UNAVAILABLE. The status has no other sign of where it was made.
func lostConnection(err error) bool {
	s := status.Convert(err)
	return s.Code() == codes.Unavailable && (strings.Contains(s.Message(), "error reading from server") ||
		strings.Contains(s.Message(), "connection error") || strings.Contains(s.Message(), "transport is closing"))
}
