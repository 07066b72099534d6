package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/internal/hostversion"
)

// warnOfUpgrades says if any of an operation's moves has no way back. The operation
// does not depend on it, so nothing is said if the nodes cannot be listed.
func (s *session) warnOfUpgrades(ctx context.Context, moves func(topology) []payload.Move) {
	ctx, cancel := context.WithTimeout(ctx, nowWait)
	defer cancel()
	known, _ := s.topology(ctx)
	var warnings []string
	for _, move := range moves(known) {
		if from, to := known.weaviateOn(move.Origin), known.weaviateOn(move.Destination); hostversion.IsUpgrade(from, to) {
			warnings = append(warnings, fmt.Sprintf("a namespace that goes from Weaviate %s to %s has no way back: it cannot move to a node that runs %[1]s again", from, to))
		}
	}
	slices.Sort(warnings)
	printWarnings(s.notes(), "", slices.Compact(warnings))
}

// possibleMoves pairs each node that an operation may empty with each that it may fill.
func (a topology) possibleMoves(o *payload.Operation) (moves []payload.Move) {
	target := o.Destination
	if target == (payload.Place{}) {
		target.Cluster = o.Subject.Cluster
	}
	for _, to := range a.nodesIn(target, false) {
		for _, from := range a.nodesIn(o.Subject, true) {
			moves = append(moves, payload.Move{Origin: from, Destination: to})
		}
	}
	return moves
}

// nodesIn returns the one node, or those of the cluster.
func (a topology) nodesIn(where payload.Place, withDrained bool) (nodes []payload.Place) {
	for _, c := range a {
		for _, n := range c.Nodes {
			if c.Name == where.Cluster && (where.Node == "" || where.Node == n.Name) && (withDrained || !n.Drained) {
				nodes = append(nodes, payload.Place{Cluster: c.Name, Node: n.Name})
			}
		}
	}
	return nodes
}
