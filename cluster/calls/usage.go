package calls

import (
	"context"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/usage"
)

// Usage has the server answer with the node, and returns the way to every other.
func (w Wire) Usage(node *usage.Node) usage.Calls {
	members := declare(w, toAnyThenLeader, "usage.members", questionBytes, noRequest(node.Members))
	return usage.Calls{
		Members:    func(ctx context.Context, at fleet.Place) ([]string, error) { return members(ctx, at, none{}) },
		Count:      declare(w, toNode, "usage.count", questionBytes, anyCaller(node.Count)),
		Uses:       declare(w, toNode, "usage.uses", listBytes, anyCaller(node.Uses)),
		Dependence: declare(w, toNode, "usage.dependence", listBytes, anyCaller(node.Dependence)),
	}
}
