package calls

import (
	"context"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/grace"
)

// Grace has the server answer with the service. It returns the way to any cluster's
// Undo, and the way to have a node's gate agree with a namespace's record.
func (w Wire) Grace(service *grace.Service) (undo func(context.Context, string, grace.Undo) (grace.Undone, error), enforce func(context.Context, fleet.Place, string) (none, error)) {
	ask := declare(w, toLeader, "deletion.undo", questionBytes, anyCaller(service.Undo))
	undo = func(ctx context.Context, cluster string, u grace.Undo) (grace.Undone, error) {
		if cluster == service.Cluster {
			return service.Undo(ctx, u)
		}
		return ask(ctx, fleet.Place{Cluster: cluster}, u)
	}
	enforce = declare(w, toNode, "deletion.enforce", questionBytes, anyCaller(func(ctx context.Context, namespace string) (none, error) {
		if err := service.CatchUp(ctx); err != nil {
			return none{}, err
		}
		service.Enforce(ctx, namespace)
		return none{}, nil
	}))
	return undo, enforce
}
