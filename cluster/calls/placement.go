package calls

import (
	"context"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/placement"
)

// Placement has the server answer with the local cluster, whose name is self,
// and returns the way to every cluster.
func (w Wire) Placement(self string, local placement.ClusterClient) func(cluster string) placement.ClusterClient {
	undo := func(ctx context.Context, node string) (none, error) { return none{}, local.Undo(ctx, node) }
	remote := remoteCluster{
		start:  declare(w, toAny, "placement.start", defaultBytes, anyCaller(local.Start)),
		list:   w.listOperations(noRequest(local.Operations)),
		cancel: declare(w, toAny, "placement.cancel", defaultBytes, anyCaller(local.Cancel)),
		undo:   declare(w, toAny, "placement.undo", defaultBytes, anyCaller(undo)),
	}
	return func(cluster string) placement.ClusterClient {
		if cluster == self {
			return local
		}
		other := remote
		other.at.Cluster = cluster
		return other
	}
}

// Returns is Placement for returns. They have calls of their own, which an earlier
// release refuses: sent as placement.start, it would run one as a rebalance.
func (w Wire) Returns(self string, local placement.ReturnClient) func(cluster string) placement.ReturnClient {
	remote := remoteReturns{
		start: declare(w, toAny, "placement.return", defaultBytes, anyCaller(local.Start)),
		plan:  declare(w, toAny, "placement.return-plan", listBytes, anyCaller(local.Plan)),
	}
	return func(cluster string) placement.ReturnClient {
		if cluster == self {
			return local
		}
		other := remote
		other.at.Cluster = cluster
		return other
	}
}

type remoteReturns struct {
	at    fleet.Place
	start call[placement.Request, placement.Operation]
	plan  call[placement.Request, placement.Plan]
}

func (r remoteReturns) Start(ctx context.Context, request placement.Request) (placement.Operation, error) {
	return r.start(ctx, r.at, request)
}

func (r remoteReturns) Plan(ctx context.Context, request placement.Request) (placement.Plan, error) {
	return r.plan(ctx, r.at, request)
}

// Operations lists a cluster's drains, returns and rebalances.
func (f Fleet) Operations(ctx context.Context, cluster string) ([]placement.Operation, error) {
	return Wire{Client: f.client}.listOperations(nil)(ctx, fleet.Place{Cluster: cluster}, none{})
}

func (w Wire) listOperations(handler call[none, []placement.Operation]) call[none, []placement.Operation] {
	return declare(w, toAny, "placement.list", defaultBytes, handler)
}

type remoteCluster struct {
	at     fleet.Place
	start  call[placement.Request, placement.Operation]
	list   call[none, []placement.Operation]
	cancel call[string, placement.Operation]
	undo   call[string, none]
}

func (r remoteCluster) Start(ctx context.Context, request placement.Request) (placement.Operation, error) {
	return r.start(ctx, r.at, request)
}

func (r remoteCluster) Operations(ctx context.Context) ([]placement.Operation, error) {
	return r.list(ctx, r.at, none{})
}

func (r remoteCluster) Cancel(ctx context.Context, name string) (placement.Operation, error) {
	return r.cancel(ctx, r.at, name)
}

func (r remoteCluster) Undo(ctx context.Context, node string) error {
	_, err := r.undo(ctx, r.at, node)
	return err
}
