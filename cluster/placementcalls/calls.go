// Package placementcalls carries drains and rebalances to the cluster that runs them.
package placementcalls

import (
	"context"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/placement"
)

type nothing struct{}

var (
	start  = peer.Method[placement.Request, placement.Operation]{Name: "placement.start"}
	list   = peer.Method[nothing, []placement.Operation]{Name: "placement.list"}
	cancel = peer.Method[string, placement.Operation]{Name: "placement.cancel"}
	undo   = peer.Method[string, nothing]{Name: "placement.undo"}
)

// Serve lets peers use this cluster's branch.
func Serve(s *peer.Server, local placement.Branch) {
	start.Handle(s, local.Start)
	list.Handle(s, func(ctx context.Context, _ nothing) ([]placement.Operation, error) { return local.Operations(ctx) })
	cancel.Handle(s, local.Cancel)
	undo.Handle(s, func(ctx context.Context, node string) (nothing, error) { return nothing{}, local.Undo(ctx, node) })
}

// Branches returns each cluster's branch. That of the cluster self is local.
func Branches(client *peer.Client, self string, local placement.Branch) func(cluster string) placement.Branch {
	return func(cluster string) placement.Branch {
		if cluster == self {
			return local
		}
		return remote{client, peer.Any(fleet.Place{Cluster: cluster})}
	}
}

type remote struct {
	client *peer.Client
	target peer.Target
}

func (r remote) Start(ctx context.Context, request placement.Request) (placement.Operation, error) {
	return start.Call(ctx, r.client, r.target, request)
}

func (r remote) Operations(ctx context.Context) ([]placement.Operation, error) {
	return list.Call(ctx, r.client, r.target, nothing{})
}

func (r remote) Cancel(ctx context.Context, name string) (placement.Operation, error) {
	return cancel.Call(ctx, r.client, r.target, name)
}

func (r remote) Undo(ctx context.Context, node string) error {
	_, err := undo.Call(ctx, r.client, r.target, node)
	return err
}
