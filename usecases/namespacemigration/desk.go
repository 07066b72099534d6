package namespacemigration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// deskLimit bounds a question to every cluster.
const deskLimit = 8 * time.Second

// Desk takes operators' requests on any node, for any cluster. Its errors have
// a fault.Kind, or are migration.Blockers.
type Desk struct {
	cluster string
	peers   *Peers
}

// NewDesk returns the desk of a node of that cluster.
func NewDesk(cluster string, peers *Peers) *Desk { return &Desk{cluster: cluster, peers: peers} }

func (d *Desk) leaders() []fleet.Place {
	places := make([]fleet.Place, len(d.peers.Clusters))
	for i, cluster := range d.peers.Clusters {
		places[i] = fleet.Place{Cluster: cluster}
	}
	return places
}

// Create returns the migration once it is durable. The same name and request
// again return the same migration.
func (d *Desk) Create(ctx context.Context, request migration.Request) (migration.Status, error) {
	if err := request.Check(); err != nil {
		return migration.Status{}, err
	}
	origin, err := d.originOf(ctx, request)
	// The name is looked up second, so that a twin of this request that made the
	// namespace "already moving" is found.
	if request.Name != "" {
		if same, findErr := d.find(ctx, request.Name); findErr == nil {
			return same.Status, sameRequest(&same.Status.Migration, request)
		}
	}
	if err != nil {
		return migration.Status{}, err
	}
	admission, err := d.peers.Begin(ctx, origin, request)
	if err == nil && len(admission.Blockers) > 0 {
		err = admission.Blockers
	}
	return admission.Status, err
}

// Plan says what a request would do, with its blockers, and changes nothing.
func (d *Desk) Plan(ctx context.Context, request migration.Request) (migration.Plan, error) {
	if err := request.Check(); err != nil {
		return migration.Plan{}, err
	}
	origin, err := d.originOf(ctx, request)
	if err != nil {
		return migration.Plan{}, err
	}
	return d.peers.Plan(ctx, origin, request)
}

// originOf finds the cluster that has the namespace. It refuses a name that
// several have, unless the only other one is the destination: preflight then
// says that the name is taken.
func (d *Desk) originOf(ctx context.Context, request migration.Request) (fleet.Place, error) {
	ctx, cancel := context.WithTimeout(ctx, deskLimit)
	defer cancel()
	var holders, deleting, arriving []string
	var silent error
	asked := d.leaders()
	if request.OriginCluster != "" {
		if err := fleet.CheckCluster(request.OriginCluster, d.peers.Clusters); err != nil {
			return fleet.Place{}, err
		}
		asked = []fleet.Place{{Cluster: request.OriginCluster}}
	}
	for _, r := range d.peers.Standing.all(ctx, asked, 0, request.Namespace) {
		switch {
		case r.Err != nil && r.From.Cluster == d.cluster:
			// Another cluster's namespace of this name may be somebody else's.
			return fleet.Place{}, fault.Unavailable.Errorf("cluster %s cannot say whether it has namespace %s: %w", d.cluster, request.Namespace, r.Err)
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
	return fleet.Place{}, fault.NotFound.Errorf("namespace %s does not exist on any of the clusters: %s", request.Namespace, named(d.peers.Clusters))
}

// Get returns one migration.
func (d *Desk) Get(ctx context.Context, name string) (migration.Status, error) {
	found, err := d.find(ctx, name)
	return found.Status, err
}

// sighting is a listing, and the cluster that gave it.
type sighting struct {
	Listing
	at fleet.Place
	// next says what becomes of an arriving migration whose origin is not silent.
	next string
}

func (d *Desk) find(ctx context.Context, name string) (sighting, error) {
	if fleet.CheckName("name", name) != nil {
		return sighting{}, noSuchMigration(name)
	}
	found, silent := d.gather(ctx, Query{Name: name})
	if len(found) > 0 {
		return found[0], nil
	}
	if len(silent) > 0 {
		return sighting{}, fault.Unavailable.Errorf("migration %s is on none of the clusters that answer, and these do not: %s", name, named(silent))
	}
	return sighting{}, noSuchMigration(name)
}

// List returns every migration that is kept, newest first, and the clusters
// that did not answer.
func (d *Desk) List(ctx context.Context) (statuses []migration.Status, unreachableClusters []string, err error) {
	found, silent := d.gather(ctx, Query{})
	for _, s := range found {
		statuses = append(statuses, s.Status)
	}
	return statuses, silent, context.Cause(ctx)
}

// gather asks every leader. A migration's origin speaks for it if it answers.
func (d *Desk) gather(ctx context.Context, query Query) (found []sighting, silent []string) {
	asking, cancel := context.WithTimeout(ctx, deskLimit)
	defer cancel()
	ask := func(ctx context.Context, leader fleet.Place) ([]Listing, error) {
		listings, err := d.peers.Migrations(ctx, leader, query)
		if query.Name != "" && len(listings) > 0 && listings[0].Status.Origin.Cluster == leader.Cluster {
			cancel() // No need to wait for a cluster that is down.
		}
		return listings, err
	}
	best := map[string]sighting{}
	for _, r := range fanout.Ask(asking, d.leaders(), 0, ask) {
		if r.Err != nil {
			silent = append(silent, r.From.Cluster)
		}
		for _, listing := range r.Value {
			if _, seen := best[listing.Status.UID]; !seen || listing.Status.Origin.Cluster == r.From.Cluster {
				best[listing.Status.UID] = sighting{Listing: listing, at: r.From}
			}
		}
	}
	for _, s := range best {
		if s.Arriving && !slices.Contains(silent, s.Status.Origin.Cluster) {
			d.explain(ctx, &s)
		}
		found = append(found, s)
	}
	slices.SortFunc(found, func(a, b sighting) int {
		return cmp.Or(b.Status.CreatedAt().Compare(a.Status.CreatedAt()), cmp.Compare(a.Status.UID, b.Status.UID))
	})
	return found, silent
}

// explain replaces the destination's condition, which is written for an origin
// that is silent, when the origin is not.
func (d *Desk) explain(ctx context.Context, s *sighting) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	m := &s.Status.Migration
	if !slices.Contains(d.peers.Clusters, m.Origin.Cluster) {
		s.next = fmt.Sprintf("this node's DROVER_PEERS does not list the origin, %s, so this is the destination's view: ask a node that lists it", m.Origin.Cluster)
	} else {
		s.next = m.Origin.Cluster + " answers, and no longer lists this move: look again in a moment"
		both := d.peers.Standing.all(ctx, []fleet.Place{{Cluster: m.Origin.Cluster}, s.at}, 0, m.Namespace)
		origin, destination := both[0], both[1]
		if arriving := destination.Value.Record.Arriving(); origin.Err == nil && arriving != nil && arriving.UID == m.UID {
			s.next = whatFollows(destination.Value.Record, origin.Value)
		}
	}
	s.Status.Conditions = []migration.Condition{{Type: migration.Waiting, Message: s.next}}
}

// Amend applies an operator's action, and returns the migration after it.
func (d *Desk) Amend(ctx context.Context, name string, amendment migration.Amendment) (migration.Status, error) {
	if err := amendment.Check(); err != nil {
		return migration.Status{}, err
	}
	found, err := d.find(ctx, name)
	switch {
	case err != nil:
		return migration.Status{}, err
	case !found.Arriving:
		return d.peers.Amend(ctx, found.at, Amendment{Name: name, Amendment: amendment})
	case amendment.Action == migration.Settle:
		return d.peers.Settle(ctx, found.at, Amendment{Name: name, Amendment: amendment})
	case found.next != "":
		return migration.Status{}, fault.Conflict.Errorf("migration %s takes no %s: %s", name, amendment.Action, found.next)
	}
	return migration.Status{}, fault.Unavailable.Errorf("migration %s is decided on %s, which does not answer: try again, or use drover settle if it is gone for good", name, found.Status.Origin.Cluster)
}
