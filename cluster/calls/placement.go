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
		list:   declare(w, toAny, "placement.list", defaultBytes, noRequest(local.Operations)),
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
