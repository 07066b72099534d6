package namespacemigration

import (
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// graceBlockers keeps a deleted namespace in its cluster, whose record has its
// deadline. Between nodes that record stays, so it may move.
func (c *Controller) graceBlockers(r custody.Record, cluster string) migration.Blockers {
	if !r.Deletion.InGrace() || cluster == c.Self.Cluster {
		return nil
	}
	return migration.Blockers{{
		Code:    "being_deleted",
		Message: fmt.Sprintf("namespace %s is deleted, and stays on %s until its grace period ends at %s", r.Namespace, c.Self.Cluster, r.Deletion.DueAt.Format(time.RFC3339)),
		Remedy:  fmt.Sprintf("run drover undelete %s, or drover delete %[1]s --grace 0", r.Namespace),
	}}
}

// policyBlockers refuses a destination with a node that would drop or ignore the namespace's policy.
func (c *Controller) policyBlockers(ctx context.Context, r custody.Record, cluster string) migration.Blockers {
	if r.Policy() == (fleet.Policy{}) || cluster == c.Self.Cluster || c.RequirePolicies == nil {
		return nil
	}
	err := c.RequirePolicies(ctx, cluster)
	if err == nil {
		return nil
	}
	return migration.Blockers{{
		Code: "policy_unsupported", Passing: fault.KindOf(err) == fault.Unavailable,
		Message: fmt.Sprintf("the policy of %s must move with it: %v", r.Namespace, err),
		Remedy:  fmt.Sprintf("upgrade every node of %s, or remove the namespace's protection and allowed_clusters", cluster),
	}}
}

// checkAsPlanned refuses a move whose plan was made before a deletion or a change of policy.
func checkAsPlanned(m *migration.Migration, planned fleet.Policy, r custody.Record) error {
	if !m.BetweenNodes() && (r.Closed() || r.Policy() != planned) {
		return fault.Conflict.Errorf("namespace %s was deleted or got another policy while its move was planned, and nothing was changed: send the request again", m.Namespace)
	}
	return nil
}
