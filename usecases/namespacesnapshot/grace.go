package namespacesnapshot

import (
	"context"
	"slices"

	"github.com/droverdb/drover/entities/custody"
)

// outsideGrace leaves out the snapshots of a namespace that is in a grace period, on
// whichever cluster. Where that cannot be known they stay too, until the next look.
func (n *node) outsideGrace(ctx context.Context, expired []located) []located {
	spared, silent := map[string]bool{}, map[string]bool{}
	return slices.DeleteFunc(expired, func(s located) bool {
		if _, known := spared[s.Incarnation]; !known {
			spared[s.Incarnation] = n.mayBeInGrace(ctx, s.Namespace, s.Incarnation, silent)
		}
		return spared[s.Incarnation]
	})
}

// mayBeInGrace adds to silent the clusters that need not be asked again.
func (n *node) mayBeInGrace(ctx context.Context, namespace, incarnation string, silent map[string]bool) bool {
	holds := func(r custody.Record) bool { return r.Tenure != nil && r.Tenure.Incarnation == incarnation }
	if !n.Registry.Trusted("") {
		return true // It has yet to read its own journal.
	}
	if r, _ := n.Journal.Records.Get(namespace); holds(r) {
		return r.Closed()
	}
	asked := slices.DeleteFunc(n.otherClusters(), func(cluster string) bool { return silent[cluster] })
	var holders []custody.Record
	for _, r := range askAll(ctx, n.Peers.Standing, leadersOf(asked), askLimit, namespace) {
		if r.Err != nil {
			silent[r.From.Cluster] = true
		} else if holds(r.Value.Record) {
			holders = append(holders, r.Value.Record)
		}
	}
	return slices.ContainsFunc(holders, custody.Record.Closed) || len(holders) == 0 && len(silent) > 0
}
