package namespacemigration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

const (
	// Once every cluster with a part in a move has answered, the others get
	// bystanderWait more, or on a slow fleet bystanderFactor times what those took.
	bystanderWait   = 500 * time.Millisecond
	bystanderFactor = 4
)

// originOf finds the cluster that has a request's namespace. It also returns the
// leaders that are worth asking again: all but those that have just been silent.
func (s *Service) originOf(ctx context.Context, request migration.Request) (origin fleet.Place, responsive []fleet.Place, err error) {
	if request.OriginCluster != "" {
		if err := fleet.CheckCluster(request.OriginCluster, s.peers.Clusters); err != nil {
			return origin, s.leaders(), err
		}
	}
	replies := s.standings(ctx, request)
	for _, r := range replies {
		if r.Err == nil {
			responsive = append(responsive, r.From)
		}
	}
	replies = slices.DeleteFunc(replies, func(r standingReply) bool { return !means(request, r.From) })
	origin, err = s.chooseOrigin(replies, request)
	return origin, responsive, err
}

// means reports whether a request may be about that cluster's namespace.
func means(request migration.Request, leader fleet.Place) bool {
	return request.OriginCluster == "" || request.OriginCluster == leader.Cluster
}

type standingReply = fanout.Reply[fleet.Place, Standing]

// standings does not wait long for a cluster that has no part in the move. The
// parts are this cluster, the destination, and one that has the namespace.
func (s *Service) standings(ctx context.Context, request migration.Request) []standingReply {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cutoff := time.AfterFunc(fleetLimit, cancel)
	defer cutoff.Stop()
	var mu sync.Mutex
	began, found := time.Now(), false
	awaited := map[string]bool{s.cluster: true, cmp.Or(request.Destination.Cluster, s.cluster): true}
	return fanout.Ask(ctx, s.leaders(), fleetLimit, func(ctx context.Context, leader fleet.Place) (Standing, error) {
		there, err := s.peers.Standing(ctx, leader, request.Namespace)
		mu.Lock()
		defer mu.Unlock()
		wasEnough := found && len(awaited) == 0
		delete(awaited, leader.Cluster)
		found = found || leader.Cluster == request.OriginCluster || err == nil && there.State.Live() && means(request, leader) && there.Record.Role() == custody.RoleServing
		if !wasEnough && found && len(awaited) == 0 {
			cutoff.Reset(max(bystanderWait, bystanderFactor*time.Since(began)))
		}
		return there, err
	})
}

// chooseOrigin refuses a name that several clusters have, unless the only other
// one is the destination: preflight then says that the name is taken, and how to
// move either.
func (s *Service) chooseOrigin(replies []standingReply, request migration.Request) (fleet.Place, error) {
	var holders, deleting, arriving []string
	var silent error
	for _, r := range replies {
		switch {
		case r.Err != nil && r.From.Cluster == s.cluster:
			// Another cluster's namespace of this name may be somebody else's.
			return fleet.Place{}, fault.Unavailable.Errorf("cluster %s cannot say whether it has namespace %s: %w", s.cluster, request.Namespace, r.Err)
		case r.Err != nil:
			silent = errors.Join(silent, fmt.Errorf("cluster %s: %w", r.From.Cluster, r.Err))
		case r.Value.Record.Migration.Active():
			return fleet.Place{}, alreadyMoving(r.Value.Record.Migration)
		case r.Value.Record.Role() == custody.RoleIncoming:
			arriving = append(arriving, r.From.Cluster)
		case r.Value.State == catalog.Deleting:
			deleting = append(deleting, r.From.Cluster)
		case r.Value.State.Live():
			holders = append(holders, r.From.Cluster)
		}
	}
	if len(holders) == 0 {
		holders = slices.Concat(deleting, arriving) // Its leader says why that cannot move.
	}
	if len(holders) == 2 {
		holders = slices.DeleteFunc(holders, func(cluster string) bool { return cluster == request.Destination.Cluster })
	}
	switch {
	case len(holders) == 1:
		return fleet.Place{Cluster: holders[0]}, nil
	case len(holders) > 1:
		return fleet.Place{}, fault.Conflict.Errorf("clusters %s each have a namespace named %s: say which with origin_cluster, or drover move --cluster", named(holders), request.Namespace)
	case silent != nil:
		return fleet.Place{}, fault.Unavailable.Errorf("namespace %s is on none of the clusters that answer: %w", request.Namespace, silent)
	}
	return fleet.Place{}, fault.NotFound.Errorf("namespace %s does not exist on any of the clusters: %s", request.Namespace, named(s.peers.Clusters))
}
