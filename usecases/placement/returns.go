package placement

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
)

const undoWithoutReturn = "undo the drain without --return, and use `drover rebalance` or `drover move`"

// Returns starts and plans this cluster's returns, from any of its nodes.
type Returns struct {
	Ledger     *LocalCluster
	Surveyor   Surveyor
	Departures DepartureJournal
	// Migrations returns those that started in this cluster and are still kept.
	Migrations func() []migration.Migration
	// Deletions returns this cluster's latest deletion of each name, while it is kept.
	Deletions func(context.Context) ([]deletion.Status, error)
	// Incarnation asks a cluster whose survey does not tell.
	Incarnation func(ctx context.Context, cluster, namespace string) (string, error)
}

// Start implements ReturnClient. It lifts the cordon and adds the operation in one write.
func (r *Returns) Start(ctx context.Context, request Request) (Operation, error) {
	o := newOperation(request)
	return r.Ledger.update(ctx, o.Name, func(s *State) error {
		if s.operation(o.Name) != nil {
			return s.start(o)
		}
		return r.start(ctx, s, o)
	})
}

func (r *Returns) start(ctx context.Context, s *State, o Operation) error {
	if o.Kind != Return {
		return fault.Invalid.Errorf("a %.40s is no return", o.Kind)
	}
	o.Drains = s.drainsToReturn(o.Subject.Node)
	forgotten, whole := s.forgottenDrains(o.Subject), s.ClusterDrained
	if err := s.undo(o.Subject.Node); err != nil {
		return err
	}
	if len(o.Drains) == 0 {
		return fault.Conflict.Errorf("no drain of %s is on record, so it is not known what to move back: %s", o.Subject, undoWithoutReturn)
	}
	if len(forgotten) > 0 {
		remedy := "open what is named with `drover drain --undo`, and run this again for the rest"
		if whole {
			remedy = undoWithoutReturn
		}
		return fault.Conflict.Errorf("the record of the drain of %s has expired, so it is not known what to move back there: %s", strings.Join(forgotten, ", "), remedy)
	}
	departed, err := r.departures(ctx, o.Drains)
	if err != nil {
		return err
	}
	if err := checkRemembered(s, o.Drains, departed); err != nil {
		return err
	}
	return s.start(o)
}

// Plan implements ReturnClient.
func (r *Returns) Plan(ctx context.Context, request Request) (Plan, error) {
	s := r.Ledger.state()
	s.DrainedNodes, s.Operations = slices.Clone(s.DrainedNodes), slices.Clone(s.Operations)
	request.Name = ""
	o := newOperation(request)
	if err := r.start(ctx, &s, o); err != nil {
		return Plan{}, err
	}
	rest, err := r.planRemaining(ctx, s.operation(o.Name), time.Now())
	return rest.plan, err
}

// planRemaining fails if a cluster or a node that it needs does not answer.
func (r *Returns) planRemaining(ctx context.Context, o *Operation, now time.Time) (remainingPlan, error) {
	departed, err := r.departures(ctx, o.Drains)
	if err != nil {
		return remainingPlan{}, err
	}
	var trips []trip
	names := []string{o.Subject.Cluster}
	for _, namespace := range slices.Sorted(maps.Keys(departed)) {
		if t, ok := tripOf(departed[namespace]); ok {
			if trips = append(trips, t); !slices.Contains(names, t.last.To.Cluster) {
				names = append(names, t.last.To.Cluster)
			}
		}
	}
	var clusters []survey.Cluster
	for _, name := range names {
		cluster, err := r.Surveyor.Survey(ctx, name)
		if err != nil {
			return remainingPlan{}, err
		}
		if silent := firstSilent(cluster); silent != "" {
			return remainingPlan{}, fault.Unavailable.Errorf("%s", silent)
		}
		if name != o.Subject.Cluster && !cluster.TellsIncarnations {
			if err := r.askIncarnations(ctx, cluster, departed); err != nil {
				return remainingPlan{}, err
			}
		}
		clusters = append(clusters, cluster)
	}
	return planReturn(o, trips, clusters, now), nil
}

func (r *Returns) askIncarnations(ctx context.Context, cluster survey.Cluster, departed map[string]*Departures) (err error) {
	for i, namespace := range cluster.Namespaces {
		if departed[namespace.Name] == nil {
			continue
		}
		if cluster.Namespaces[i].Incarnation, err = r.Incarnation(ctx, cluster.Name, namespace.Name); err != nil {
			return fault.Unavailable.Errorf("ask cluster %s about namespace %s: %w", cluster.Name, namespace.Name, err)
		}
	}
	return nil
}

// remaining is planRemaining for a return that runs. It waits for its drains to
// end, since a move that had committed when they were cancelled still arrives.
func (r *Returns) remaining(ctx context.Context, o *Operation, now time.Time) (remainingPlan, error) {
	for _, other := range r.Ledger.state().Operations {
		if !other.Phase.Ended() && slices.Contains(o.Drains, other.Tag) {
			return remainingPlan{}, fmt.Errorf("drain %s is being cancelled", other.Name)
		}
	}
	return r.planRemaining(ctx, o, now)
}
