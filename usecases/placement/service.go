package placement

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
)

// askLimit is how long a cluster has to list its operations.
const askLimit = 5 * time.Second

// Service takes operators' requests on any node, for any cluster.
type Service struct {
	surveyor Surveyor
	client   func(cluster string) ClusterClient
	returns  func(ctx context.Context, cluster string) (ReturnClient, error)
	// mayExclude is nil until AllowExclusions.
	mayExclude func(ctx context.Context, cluster string) error
}

// NewService returns a service that reaches each cluster through client.
func NewService(surveyor Surveyor, client func(cluster string) ClusterClient) *Service {
	return &Service{surveyor: surveyor, client: client}
}

// AllowReturns lets the service take returns. client refuses a cluster whose nodes cannot all honour one.
func (s *Service) AllowReturns(client func(ctx context.Context, cluster string) (ReturnClient, error)) {
	s.returns = client
}

func (s *Service) returnsOf(ctx context.Context, cluster string) (ReturnClient, error) {
	if s.returns == nil {
		return nil, fault.Invalid.Errorf("this node cannot move namespaces back: %s", undoWithoutReturn)
	}
	client, err := s.returns(ctx, cluster)
	if err != nil {
		return nil, fmt.Errorf("%w. Nothing was changed: --undo without --return works now", err)
	}
	return client, nil
}

// Plan says what a request would do now, and changes nothing.
func (s *Service) Plan(ctx context.Context, request Request) (Plan, error) {
	request, clusters, err := s.resolve(ctx, request)
	if err != nil {
		return Plan{}, err
	}
	if request.Kind == Return {
		client, err := s.returnsOf(ctx, request.Subject.Cluster)
		if err != nil {
			return Plan{}, err
		}
		return client.Plan(ctx, request)
	}
	if err := s.checkExcluded(ctx, request, clusters[0]); err != nil {
		return Plan{}, err
	}
	if silent := firstSilent(clusters[0]); silent != "" {
		return Plan{}, fault.Unavailable.Errorf("cannot plan, because %s", silent)
	}
	return planRemaining(&Operation{Request: request}, clusters, time.Now()).plan, nil
}

// Start returns once the operation is durable, and every node that answers
// knows of its cordon.
func (s *Service) Start(ctx context.Context, request Request) (Operation, error) {
	request, clusters, err := s.resolve(ctx, request)
	if err != nil {
		return Operation{}, err
	}
	repeated := false
	if request.Name != "" {
		other, err := s.Get(ctx, request.Name)
		if err == nil && other.Subject.Cluster != request.Subject.Cluster {
			return Operation{}, fault.Conflict.Errorf("the name %s belongs to a %s of %s: choose a new name", other.Name, other.Kind, other.Subject)
		}
		repeated = err == nil && other.Request == request
	}
	// What the first request excluded may have gone since.
	if !repeated {
		if err := s.checkExcluded(ctx, request, clusters[0]); err != nil {
			return Operation{}, err
		}
	}
	start := s.client(request.Subject.Cluster).Start
	if request.Kind == Return {
		client, err := s.returnsOf(ctx, request.Subject.Cluster)
		if err != nil {
			return Operation{}, err
		}
		start = client.Start
	}
	o, err := start(ctx, request)
	if err == nil {
		s.surveyor.Announce(ctx, request.Subject.Cluster)
	}
	return o, err
}

// Undo lets a drained node or cluster take namespaces again, and returns its full name.
func (s *Service) Undo(ctx context.Context, place fleet.Place) (fleet.Place, error) {
	if place == (fleet.Place{}) {
		return place, errNothingNamed
	}
	place, err := locateSubject(s.surveyor.SurveyAll(ctx), place, s.surveyor.Clusters()[0])
	if err != nil {
		return place, err
	}
	if err := s.client(place.Cluster).Undo(ctx, place.Node); err != nil {
		return place, err
	}
	s.surveyor.Announce(ctx, place.Cluster)
	return place, nil
}

// List returns the operations of every cluster that answers, and names the others.
func (s *Service) List(ctx context.Context) (operations []Operation, unreachable []string) {
	return s.list(ctx, s.surveyor.Clusters())
}

func (s *Service) list(ctx context.Context, clusters []string) (operations []Operation, unreachable []string) {
	replies := fanout.Ask(ctx, clusters, askLimit, func(ctx context.Context, cluster string) ([]Operation, error) {
		return s.client(cluster).Operations(ctx)
	})
	for _, reply := range replies {
		if reply.Err != nil {
			unreachable = append(unreachable, reply.From)
		}
		operations = append(operations, reply.Value...)
	}
	return operations, unreachable
}

// Get returns one operation. It looks in this cluster first.
func (s *Service) Get(ctx context.Context, name string) (Operation, error) {
	clusters := s.surveyor.Clusters()
	var silent []string
	for _, asked := range [][]string{clusters[:1], clusters[1:]} {
		operations, unreachable := s.list(ctx, asked)
		if i := slices.IndexFunc(operations, func(o Operation) bool { return o.Name == name }); i >= 0 {
			return operations[i], nil
		}
		silent = append(silent, unreachable...)
	}
	if len(silent) > 0 {
		return Operation{}, fault.Unavailable.Errorf("found no drain or rebalance %s, but %s did not answer", name, strings.Join(silent, ", "))
	}
	return Operation{}, fault.NotFound.Errorf("there is no drain or rebalance %s", name)
}

// Problems reports the running operations that wait, or have left a namespace behind.
func (s *Service) Problems(ctx context.Context) (problems []survey.Problem) {
	operations, _ := s.List(ctx)
	for _, o := range operations {
		cause := o.Waiting
		if len(o.Stuck) > 0 {
			cause = fmt.Sprintf("namespace %s is stuck: %s", o.Stuck[0].Namespace, o.Stuck[0].Reason)
		}
		if cause != "" && !o.Phase.Ended() {
			problems = append(problems, survey.Problem{Message: fmt.Sprintf("%s %s: %s", o.Kind, o.Name, cause), Remedy: "see `drover status " + o.Name + "`"})
		}
	}
	return problems
}

// Cancel stops an operation. A drain's cordon stays.
func (s *Service) Cancel(ctx context.Context, name string) (Operation, error) {
	o, err := s.Get(ctx, name)
	if err != nil {
		return o, err
	}
	return s.client(o.Subject.Cluster).Cancel(ctx, name)
}

// resolve completes a request's places, and returns the surveys that it is planned from.
func (s *Service) resolve(ctx context.Context, request Request) (Request, []survey.Cluster, error) {
	r, err := request.normal()
	if err != nil {
		return r, nil, err
	}
	all := s.surveyor.SurveyAll(ctx)
	if r.Subject, err = locateSubject(all, r.Subject, all[0].Name); err != nil {
		return r, nil, err
	}
	if r.Destination != (fleet.Place{}) {
		if r.Destination, err = locate(all, r.Destination, r.Subject.Cluster); err != nil {
			return r, nil, err
		}
	}
	clusters := []survey.Cluster{named(all, r.Subject.Cluster)}
	if r.target().Cluster != r.Subject.Cluster {
		clusters = append(clusters, named(all, r.target().Cluster))
	}
	if r.Kind == Drain {
		err = checkWayOut(r, clusters[len(clusters)-1])
	}
	return r, clusters, err
}

func checkWayOut(r Request, target survey.Cluster) error {
	if r.Subject.Node == "" && target.Name == r.Subject.Cluster {
		return fault.Invalid.Errorf("draining cluster %s needs another cluster as its destination", r.Subject.Cluster)
	}
	for _, node := range target.Nodes {
		place := fleet.Place{Cluster: target.Name, Node: node.Name}
		if node.Storage && !node.Drained && covers(r.target(), place) && !covers(r.Subject, place) {
			return nil
		}
	}
	return fault.Invalid.Errorf("no node of %s could take the namespaces of %s: add a node, undo another drain, or name another destination", r.target(), r.Subject)
}
