// Package calls declares every call between Drover's processes, each in one
// line: where it goes, its name, its size limit and its handler. A call's name
// and JSON are the wire format between nodes: add to them, never change them.
package calls

import (
	"context"
	"errors"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
)

// These bound a call's request and its answer, each.
const (
	questionBytes = 64 << 10
	defaultBytes  = 1 << 20
	// recordBytes is for a call that carries at most one journal record.
	recordBytes = 4 << 20
	// listBytes is for some hundred thousand namespaces, shards, users or migrations.
	listBytes = 64 << 20
	// replayBytes is for a batch of writes. As base64 it fits an object of 180 MiB,
	// where the host's gRPC takes 100 by default.
	replayBytes = 256 << 20
)

var errNoListener = errors.New("other nodes cannot be asked, because DROVER_PEER_LISTEN is not set")

// Wire is one process's two ends of the peer protocol. A proxy has no Server,
// and a node without a peer listener has neither.
type Wire struct {
	Server *peer.Server
	Client *peer.Client
}

// A target says who answers a call to a place.
type target int

const (
	// toLeader is the leader of the place's cluster, and toNode the place's node.
	// If that is the caller, the call does not cross the network.
	toLeader target = iota
	toNode
	// toListener is the place's node, always over the network. It is for a call
	// whose answer is taken as proof that the node's listener works.
	toListener
	// toAny is any node of the place's cluster, unless the place names one.
	toAny
	// toAnyThenLeader is any node of the cluster, and its leader if that node
	// cannot answer, such as one that is starting. The call may run twice.
	toAnyThenLeader
)

// A call's place is, for the caller, where it goes, and for the handler, where it came from.
type call[Request, Answer any] = func(context.Context, fleet.Place, Request) (Answer, error)

// declare has the server, if there is one, answer with the handler. It returns
// the call that reaches that handler on any node.
func declare[Request, Answer any](w Wire, to target, name string, maxBytes int64, handler call[Request, Answer]) call[Request, Answer] {
	method := peer.Method[Request, Answer]{Name: name, MaxBytes: maxBytes}
	handle := func(ctx context.Context, request Request) (Answer, error) {
		return handler(ctx, peer.Caller(ctx), request)
	}
	if w.Server != nil {
		method.Handle(w.Server, handle)
	}
	return func(ctx context.Context, place fleet.Place, request Request) (answer Answer, err error) {
		switch {
		case w.Client == nil:
			return answer, errNoListener
		case to == toLeader:
			return method.CallOrRun(ctx, w.Client, peer.Leader(place.Cluster), request, w.Server, handle)
		case to == toNode:
			return method.CallOrRun(ctx, w.Client, peer.Node(place), request, w.Server, handle)
		case to == toListener, place.Node != "":
			return method.Call(ctx, w.Client, peer.Node(place), request)
		}
		answer, err = method.Call(ctx, w.Client, peer.Any(place), request)
		if to == toAnyThenLeader && err != nil && ctx.Err() == nil {
			return method.Call(ctx, w.Client, peer.Leader(place.Cluster), request)
		}
		return answer, err
	}
}

// none is the request or the answer of a call that has none.
type none = struct{}

// anyCaller makes a handler of a function that need not know who calls.
func anyCaller[Request, Answer any](f func(context.Context, Request) (Answer, error)) call[Request, Answer] {
	return func(ctx context.Context, _ fleet.Place, request Request) (Answer, error) { return f(ctx, request) }
}

// noRequest is anyCaller for a function that takes no request.
func noRequest[Answer any](f func(context.Context) (Answer, error)) call[none, Answer] {
	return func(ctx context.Context, _ fleet.Place, _ none) (Answer, error) { return f(ctx) }
}
