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
	"github.com/droverdb/drover/internal/namelist"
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
		if err := fleet.CheckCluster(request.OriginCluster, s.peers.ClusterNames()); err != nil {
			return origin, s.leaders(), err
		}
	}
	replies := s.standings(ctx, request)
	responsive = slices.DeleteFunc(s.leaders(), func(leader fleet.Place) bool {
		return slices.ContainsFunc(replies, func(r standingReply) bool { return r.From == leader && r.Err != nil })
	})
	origin, err = s.chooseOrigin(replies, request)
	return origin, responsive, err
}

type standingReply = fanout.Reply[fleet.Place, Standing]

// standings asks the clusters whose namespace a request may mean.
func (s *Service) standings(ctx context.Context, request migration.Request) []standingReply {
	leaders := s.leaders()
	if request.OriginCluster != "" {
		leaders = []fleet.Place{{Cluster: request.OriginCluster}}
	}
	cutoff := s.newCutoff(ctx, request)
	defer cutoff.stop()
	return fanout.Ask(cutoff.ctx, leaders, 0, func(ctx context.Context, leader fleet.Place) (Standing, error) {
		there, err := s.peers.Standing(ctx, leader, request.Namespace)
		cutoff.heard(leader.Cluster, err == nil && there.State.Live() && there.Record.Role() == custody.RoleServing)
		return there, err
	})
}

// cutoff ends the wait for clusters that have no part in a move. The parts are this
// cluster, the destination, and one that has the namespace.
type cutoff struct {
	ctx    context.Context
	cancel context.CancelFunc
	began  time.Time

	mu      sync.Mutex
	awaited map[string]bool
	found   bool
	timer   *time.Timer
}

func (s *Service) newCutoff(ctx context.Context, request migration.Request) *cutoff {
	c := &cutoff{began: time.Now(), found: request.OriginCluster != "", awaited: map[string]bool{
		s.cluster: true, cmp.Or(request.Destination.Cluster, s.cluster): true, cmp.Or(request.OriginCluster, s.cluster): true,
	}}
	c.ctx, c.cancel = context.WithTimeout(ctx, fleetLimit)
	return c
}

// heard notes that a cluster has answered or failed, and whether it has the namespace.
func (c *cutoff) heard(cluster string, has bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.awaited, cluster)
	if c.found = c.found || has; c.found && len(c.awaited) == 0 && c.timer == nil {
		c.timer = time.AfterFunc(max(bystanderWait, bystanderFactor*time.Since(c.began)), c.cancel)
	}
}

// stop is called once nobody calls heard any more.
func (c *cutoff) stop() {
	if c.cancel(); c.timer != nil {
		c.timer.Stop()
	}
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
		return fleet.Place{}, fault.Conflict.Errorf("clusters %s each have a namespace named %s: say which with origin_cluster, or drover move --cluster", namelist.Join(holders), request.Namespace)
	case silent != nil:
		return fleet.Place{}, fault.Unavailable.Errorf("namespace %s is on none of the clusters that answer: %w", request.Namespace, silent)
	}
	return fleet.Place{}, fault.NotFound.Errorf("namespace %s does not exist on any of the clusters: %s", request.Namespace, namelist.Join(s.peers.ClusterNames()))
}
