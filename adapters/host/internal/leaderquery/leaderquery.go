// Package leaderquery keeps a change of leader from failing clients' requests.
//
// A follower asks its leader for the schema in most requests, over one gRPC
// connection. When the leader changes, the host closes that connection under the
// queries that are in flight, and they fail. One that was sent to a leader which
// has stopped waits until that happens. A query changes nothing, so it is asked again.
package leaderquery

import (
	"context"
	"time"

	"github.com/weaviate/weaviate/cluster/proto/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/entities/event"
)

const (
	maxRepeats = 3
	// lookEvery is how often a query that waits looks whether the leader has changed.
	lookEvery = 250 * time.Millisecond
)

// Cluster is the host's Raft.
type Cluster interface {
	// LeaderWithID returns empty strings while none is known.
	LeaderWithID() (address, id string)
	// Query asks the present leader, and waits for there to be one.
	Query(ctx context.Context, request *api.QueryRequest) (*api.QueryResponse, error)
}

type repeatsKey struct{}

// Interceptor leaves every other call alone, and all calls while cluster returns nil.
func Interceptor(cluster func() Cluster) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		query, isQuery := request.(*api.QueryRequest)
		answer, isAnswer := reply.(*api.QueryResponse)
		repeats, _ := ctx.Value(repeatsKey{}).(int)
		c := cluster()
		if !isQuery || !isAnswer || c == nil || repeats >= maxRepeats {
			return invoke(ctx, method, request, reply, conn, options...)
		}
		attempt, stop := untilAnotherLeads(ctx, c)
		err := invoke(attempt, method, request, reply, conn, options...)
		stop()
		if status.Code(err) != codes.Canceled || ctx.Err() != nil {
			return err
		}
		again, err := c.Query(context.WithValue(ctx, repeatsKey{}, repeats+1), query)
		if err == nil {
			proto.Merge(answer, again)
		}
		return err
	}
}

// Repeat makes a call to the leader that changes nothing, and makes it again if the
// host closes the connection under it.
func Repeat(ctx context.Context, call func() error) error {
	err := call()
	for repeats := 0; repeats < maxRepeats && status.Code(err) == codes.Canceled && ctx.Err() == nil; repeats++ {
		err = call()
	}
	return err
}

// untilAnotherLeads costs a query that is answered promptly no goroutine.
func untilAnotherLeads(parent context.Context, c Cluster) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	_, asked := c.LeaderWithID()
	watch := time.AfterFunc(lookEvery, func() {
		defer cancel()
		for _, now := c.LeaderWithID(); now == asked || now == ""; _, now = c.LeaderWithID() {
			if event.Wait(ctx, nil, lookEvery) != nil {
				return
			}
		}
	})
	return ctx, func() {
		watch.Stop()
		cancel()
	}
}
