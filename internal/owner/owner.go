// Package owner finds the cluster that serves a namespace.
package owner

import (
	"context"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// askLimit is how long a cluster's leader has to answer.
const askLimit = 5 * time.Second

// Standing is what a cluster knows of a name.
type Standing struct {
	Record custody.Record
	State  catalog.State
}

// Serves reports whether the cluster has a live namespace of that name as its own.
func (s Standing) Serves() bool { return s.State.Live() && s.Record.Role() == custody.RoleServing }

// Finder asks the clusters' leaders.
type Finder struct {
	// Self is this node's cluster, which Clusters includes.
	Self     string
	Clusters func() []string
	Ask      func(ctx context.Context, cluster, namespace string) (Standing, error)
	// Require fails unless every node of a cluster would honour the request.
	Require func(ctx context.Context, cluster string) error
}

// Find returns the cluster that serves a namespace. If one is named, no other is asked.
func (f Finder) Find(ctx context.Context, namespace, cluster string) (fleet.Place, error) {
	clusters := f.Clusters()
	if cluster != "" {
		if err := fleet.CheckCluster(cluster, clusters); err != nil {
			return fleet.Place{}, err
		}
		clusters = []string{cluster}
	}
	var owners, silent []string
	moving, deleting := false, false
	for _, r := range fanout.Ask(ctx, clusters, askLimit, func(ctx context.Context, cluster string) (Standing, error) { return f.Ask(ctx, cluster, namespace) }) {
		switch {
		case r.Err != nil && r.From == f.Self:
			// Another cluster's namespace of this name may be somebody else's.
			return fleet.Place{}, fault.Unavailable.Errorf("cluster %s cannot say whether it has namespace %s: %w", f.Self, namespace, r.Err)
		case r.Err != nil:
			silent = append(silent, r.From)
		case r.Value.Serves():
			owners = append(owners, r.From)
		}
		moving, deleting = moving || r.Value.Record.Moving(), deleting || r.Value.State == catalog.Deleting
	}
	switch {
	case len(owners) == 1:
		return fleet.Place{Cluster: owners[0]}, f.Require(ctx, owners[0])
	case len(owners) > 1:
		return fleet.Place{}, fault.Conflict.Errorf("clusters %s and %s each have a namespace named %s: say which with cluster", owners[0], owners[1], namespace)
	case len(silent) > 0:
		return fleet.Place{}, fault.Unavailable.Errorf("namespace %s is on none of the clusters that answer, and these do not: %s", namespace, strings.Join(silent, ", "))
	case moving:
		return fleet.Place{}, fault.Conflict.Errorf("namespace %s is being moved or restored, and is not served by %s now: see `drover status`", namespace, strings.Join(clusters, " or "))
	case deleting:
		return fleet.Place{}, fault.Conflict.Errorf("namespace %s is being deleted", namespace)
	}
	return fleet.Place{}, fault.NotFound.Errorf("namespace %s does not exist on any of the clusters: %s", namespace, strings.Join(clusters, ", "))
}
