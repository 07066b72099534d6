package calls

import (
	"context"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/features"
)

// Features has the server answer with the checker, and gives that its way to other nodes.
func (w Wire) Features(checker *features.Checker) {
	ask := declare(w, toNode, "node.features", defaultBytes, noRequest(checker.Answer))
	checker.Ask = func(ctx context.Context, node fleet.Place) (features.Answer, error) { return ask(ctx, node, none{}) }
	checker.Listeners = func(ctx context.Context, cluster string) (nodes []string) {
		if w.Client == nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, probeLimit)
		defer cancel()
		for _, listener := range w.Client.Nodes(ctx, cluster) {
			if listener.Node != "" {
				nodes = append(nodes, listener.Node)
			}
		}
		return nodes
	}
}
