// Package allowed words the refusal of a policy's allowed_clusters, for moves,
// restores and the plans of drains alike.
package allowed

import (
	"fmt"
	"strings"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// Blockers has one blocker if a namespace's policy does not allow a cluster.
func Blockers(namespace string, policy fleet.Policy, cluster string) migration.Blockers {
	if policy.Allows(cluster) {
		return nil
	}
	names := policy.AllowedClusters.Names()
	return migration.Blockers{{
		Code:    "cluster_not_allowed",
		Message: fmt.Sprintf("the policy of %s does not allow %s, only %s", namespace, cluster, strings.Join(names, ", ")),
		Remedy:  fmt.Sprintf("choose a cluster that it allows, or run: drover allow %s %s %s", namespace, strings.Join(names, " "), cluster),
	}}
}
