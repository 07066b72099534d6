package namespacesnapshot

import (
	"cmp"
	"context"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/allowed"
	"github.com/droverdb/drover/internal/snapshot"
)

// policyFor returns the policy that a restore must heed and its namespace takes on,
// with a blocker if that does not allow this cluster. While the source lives its
// policy of today counts, and otherwise the one that the snapshot carries.
func (n *node) policyFor(ctx context.Context, r snapshot.Restore) (fleet.Policy, migration.Blockers, error) {
	policy, lives, err := n.livePolicy(ctx, r)
	switch {
	case err != nil:
		return policy, nil, err
	case lives && r.Request.AllowedClusters != "":
		return policy, nil, fault.Invalid.Errorf("allowed_clusters is for a namespace that is gone, and %s is not: change its policy with drover allow", r.Source.Namespace)
	case !lives:
		policy = r.Source.Policy
		policy.AllowedClusters = cmp.Or(r.Request.AllowedClusters, policy.AllowedClusters)
	}
	blockers := allowed.Blockers(cmp.Or(r.Source.Namespace, r.Namespace), policy, n.Self.Cluster)
	if len(blockers) > 0 && !lives {
		blockers[0].Remedy = "choose a cluster that it allows, or give a new list in allowed_clusters, which is drover restore --allow-clusters"
	}
	if !underOwnName(r) {
		// It is another customer, with the same data.
		policy = fleet.Policy{AllowedClusters: policy.AllowedClusters}
	}
	return policy, blockers, nil
}

// checkAllowed is the last look before a restore opens. It returns the policy to open with.
func (n *node) checkAllowed(ctx context.Context, r snapshot.Restore) (fleet.Policy, error) {
	// What was learnt at the request stands if the source is silent now, or has gone.
	r.Source.Policy = r.Policy
	policy, blockers, err := n.policyFor(ctx, r)
	return policy, cmp.Or(err, blocked(blockers))
}

// livePolicy finds the source in the fleet. Only a clone that has no snapshot yet needs
// its cluster to answer: a snapshot may be restored because that cluster is lost.
func (n *node) livePolicy(ctx context.Context, r snapshot.Restore) (_ fleet.Policy, lives bool, _ error) {
	if r.Source.Namespace == "" {
		return fleet.Policy{}, false, nil
	}
	// A clone has no snapshot at first, and a backup names no incarnation.
	untaken := isClone(r) && r.Source.Incarnation == ""
	byName, clusters := untaken || fromBackup(r.Request), append(n.otherClusters(), n.Self.Cluster)
	if untaken {
		clusters = []string{r.Source.Origin.Cluster}
	}
	for _, o := range askAll(ctx, n.Peers.Standing, leadersOf(clusters), askLimit, r.Source.Namespace) {
		record := o.Value.Record
		switch {
		case o.Err != nil && untaken:
			return fleet.Policy{}, false, fault.Unavailable.Errorf("cluster %s does not say where %s may be: %w", o.From.Cluster, r.Source.Namespace, o.Err)
		case o.Err != nil || !o.Value.State.Live():
		case record.Role() == custody.RoleServing && record.Tenure != nil && (byName || record.Tenure.Incarnation == r.Source.Incarnation):
			return record.Policy(), true, nil
		case record.Role() == custody.RoleSuperseded && record.Migration.Active() && (byName || record.Migration.Incarnation == r.Source.Incarnation):
			return record.Migration.Policy, true, nil // Its next cluster may not serve it yet.
		}
	}
	return fleet.Policy{}, untaken, context.Cause(ctx)
}
