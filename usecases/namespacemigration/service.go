package namespacemigration

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/hostversion"
	"github.com/droverdb/drover/internal/namelist"
)

// fleetLimit bounds a question to every cluster.
const fleetLimit = 8 * time.Second

// Service takes operators' requests on any node, for any cluster. Its errors have
// a fault.Kind, or are migration.Blockers.
type Service struct {
	cluster string
	peers   *Peers
	// requireTimed is nil until AllowTimedCutovers. The pointer keeps Service comparable.
	requireTimed *func(ctx context.Context, cluster string) error
}

// NewService returns the service of a node of that cluster.
func NewService(cluster string, peers *Peers) *Service {
	return &Service{cluster: cluster, peers: peers}
}

func (s *Service) leaders() []fleet.Place {
	clusters := s.peers.ClusterNames()
	places := make([]fleet.Place, len(clusters))
	for i, cluster := range clusters {
		places[i] = fleet.Place{Cluster: cluster}
	}
	return places
}

// Create returns the migration once it is durable. The same name and request
// again return the same migration.
func (s *Service) Create(ctx context.Context, request migration.Request) (migration.Status, error) {
	if err := request.Check(); err != nil {
		return migration.Status{}, err
	}
	origin, answered, err := s.originOf(ctx, request)
	// The name is looked up second, so that a twin of this request that made the
	// namespace "already moving" is found.
	if request.Name != "" {
		if same, found := s.findRepeated(ctx, request, answered); found {
			return same.Status, sameRequest(&same.Status.Migration, request)
		}
	}
	if err != nil {
		return migration.Status{}, err
	}
	if err := s.peers.mayKeep(ctx, origin.Cluster, request.KeepOrigin); err != nil {
		return migration.Status{}, err
	}
	if err := s.mayTime(ctx, origin.Cluster, request); err != nil {
		return migration.Status{}, err
	}
	admission, err := s.peers.Begin(ctx, origin, request)
	if err == nil && len(admission.Blockers) > 0 {
		correctRemedies(admission.Blockers)
		err = admission.Blockers
	}
	return admission.Status, err
}

// Plan says what a request would do, with its blockers, and changes nothing.
func (s *Service) Plan(ctx context.Context, request migration.Request) (migration.Plan, error) {
	if err := request.Check(); err != nil {
		return migration.Plan{}, err
	}
	origin, _, err := s.originOf(ctx, request)
	if err != nil {
		return migration.Plan{}, err
	}
	if err := s.peers.mayKeep(ctx, origin.Cluster, request.KeepOrigin); err != nil {
		return migration.Plan{}, err
	}
	if err := s.mayTime(ctx, origin.Cluster, request); err != nil {
		return migration.Plan{}, err
	}
	plan, err := s.peers.Plan(ctx, origin, request)
	correctRemedies(plan.Blockers)
	// A leader that does not give its limit runs a release that warns of nothing.
	if err == nil && plan.HeldLimit == 0 && plan.Shards > 0 && plan.Destination.Node != "" {
		if from, to, ok := s.peers.versionsOf(ctx, plan.Namespace, plan.Origin, plan.Destination); ok && hostversion.IsUpgrade(from.version, to.version) {
			plan.Warnings = append(plan.Warnings, hostversion.Warning(from.version, to.version))
		}
	}
	return plan, err
}

// Get returns one migration.
func (s *Service) Get(ctx context.Context, name string) (migration.Status, error) {
	found, err := s.find(ctx, name, s.leaders())
	return found.Status, err
}

// located is a listing, and the cluster that gave it.
type located struct {
	Listing
	at fleet.Place
	// next says what becomes of an arriving migration whose origin is not silent.
	next string
}

func (s *Service) find(ctx context.Context, name string, leaders []fleet.Place) (located, error) {
	if fleet.CheckName("name", name) != nil {
		return located{}, noSuchMigration(name)
	}
	found, silent := s.gather(ctx, leaders, Query{Name: name}, s.peers.Migrations)
	if len(found) > 0 {
		return found[0], nil
	}
	if len(silent) > 0 {
		return located{}, fault.Unavailable.Errorf("migration %s is on none of the clusters that answer, and these do not: %s", name, namelist.Join(silent))
	}
	return located{}, noSuchMigration(name)
}

// findRepeated finds the migration that has a request's name.
func (s *Service) findRepeated(ctx context.Context, request migration.Request, leaders []fleet.Place) (located, bool) {
	list := s.peers.Migrations
	if request.OriginCluster != "" {
		// The other clusters have not been asked yet, and one may be down.
		cutoff := s.newCutoff(ctx, request)
		defer cutoff.stop()
		list = func(ctx context.Context, leader fleet.Place, query Query) ([]Listing, error) {
			defer cutoff.heard(leader.Cluster, false)
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(cutoff.ctx, cancel)()
			return s.peers.Migrations(ctx, leader, query)
		}
	}
	if found, _ := s.gather(ctx, leaders, Query{Name: request.Name}, list); len(found) > 0 {
		return found[0], true
	}
	return located{}, false
}

// List returns every migration that is kept, newest first, and the clusters
// that did not answer.
func (s *Service) List(ctx context.Context) (statuses []migration.Status, unreachableClusters []string, err error) {
	return s.Select(ctx, Query{})
}

// Select is List for a caller that needs only some. It may return more.
func (s *Service) Select(ctx context.Context, query Query) (statuses []migration.Status, unreachableClusters []string, err error) {
	found, silent := s.gather(ctx, s.leaders(), query, s.peers.Migrations)
	for _, l := range found {
		statuses = append(statuses, l.Status)
	}
	return statuses, silent, context.Cause(ctx)
}

// gather asks the leaders. A migration's origin speaks for it if it answers.
func (s *Service) gather(ctx context.Context, leaders []fleet.Place, query Query, list Call[Query, []Listing]) (found []located, silent []string) {
	asking, cancel := context.WithTimeout(ctx, fleetLimit)
	defer cancel()
	ask := func(ctx context.Context, leader fleet.Place) ([]Listing, error) {
		listings, err := list(ctx, leader, query)
		if query.Name != "" && len(listings) > 0 && listings[0].Status.Origin.Cluster == leader.Cluster {
			cancel() // No need to wait for a cluster that is down.
		}
		return listings, err
	}
	best := map[string]located{}
	for _, r := range fanout.Ask(asking, leaders, 0, ask) {
		if r.Err != nil {
			silent = append(silent, r.From.Cluster)
		}
		for _, listing := range r.Value {
			if _, seen := best[listing.Status.UID]; !seen || listing.Status.Origin.Cluster == r.From.Cluster {
				best[listing.Status.UID] = located{Listing: listing, at: r.From}
			}
		}
	}
	for _, l := range best {
		originAnswers := !slices.Contains(silent, l.Status.Origin.Cluster)
		if l.Arriving && originAnswers && query.Ended > 0 {
			l = s.atOrigin(asking, l)
		}
		if l.Arriving && originAnswers {
			s.explain(ctx, &l)
		}
		found = append(found, l)
	}
	slices.SortFunc(found, func(a, b located) int {
		return cmp.Or(b.Status.CreatedAt().Compare(a.Status.CreatedAt()), cmp.Compare(a.Status.UID, b.Status.UID))
	})
	return found, silent
}

// atOrigin returns the origin's own listing of an arriving migration, which it may
// have left out of a short list. If it has none, the destination's stands.
func (s *Service) atOrigin(ctx context.Context, arriving located) located {
	origin := fleet.Place{Cluster: arriving.Status.Origin.Cluster}
	listings, _ := s.peers.Migrations(ctx, origin, Query{Name: arriving.Status.Name})
	if i := slices.IndexFunc(listings, func(l Listing) bool { return l.Status.UID == arriving.Status.UID }); i >= 0 {
		return located{Listing: listings[i], at: origin}
	}
	return arriving
}

// explain replaces the destination's condition, which is written for an origin
// that is silent, when the origin is not.
func (s *Service) explain(ctx context.Context, l *located) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	m := &l.Status.Migration
	if !slices.Contains(s.peers.ClusterNames(), m.Origin.Cluster) {
		l.next = fmt.Sprintf("this node's DROVER_PEERS does not list the origin, %s, so this is the destination's view: ask a node that lists it", m.Origin.Cluster)
	} else {
		l.next = m.Origin.Cluster + " answers, and no longer lists this move: look again in a moment"
		both := s.peers.Standing.all(ctx, []fleet.Place{{Cluster: m.Origin.Cluster}, l.at}, 0, m.Namespace)
		origin, destination := both[0], both[1]
		if arriving := destination.Value.Record.Arriving(); origin.Err == nil && arriving != nil && arriving.UID == m.UID {
			l.next = whatFollows(destination.Value.Record, origin.Value)
		}
	}
	l.Status.Conditions = []migration.Condition{{Type: migration.Waiting, Message: l.next}}
}

// Amend applies an operator's action, and returns the migration after it.
func (s *Service) Amend(ctx context.Context, name string, amendment migration.Amendment) (migration.Status, error) {
	if err := amendment.Check(); err != nil {
		return migration.Status{}, err
	}
	found, err := s.find(ctx, name, s.leaders())
	switch {
	case err != nil:
		return migration.Status{}, err
	case !found.Arriving:
		return s.peers.Amend(ctx, found.at, Amendment{Name: name, Amendment: amendment})
	case amendment.Action == migration.Settle:
		return s.peers.Settle(ctx, found.at, Amendment{Name: name, Amendment: amendment})
	case found.next != "":
		return migration.Status{}, fault.Conflict.Errorf("migration %s takes no %s: %s", name, amendment.Action, found.next)
	}
	return migration.Status{}, fault.Unavailable.Errorf("migration %s is decided on %s, which does not answer: try again, or use drover settle if it is gone for good", name, found.Status.Origin.Cluster)
}
