package routing

import (
	"context"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/locator"
	"github.com/droverdb/drover/usecases/ownership"
)

// standings is a Locator that can also ask one cluster alone.
type standings interface {
	StandingIn(ctx context.Context, cluster, namespace string) (locator.Standing, error)
}

var _ standings = (*locator.Locator)(nil)

// forwardToNamed sends a call to the cluster that it names. A node of the first
// release ignores the name and follows its pointers, so it gets no call that it would
// pass on. Nor does a call go back that has come along a pointer: it would circle.
func forwardToNamed(ctx context.Context, l Locator, call Call) (gate.Decision, error) {
	asker, able := l.(standings)
	if !able || call.Rule == gate.Creating || call.Rule == gate.Partial {
		return forwardTo(call.Cluster), nil
	}
	for i, namespace := range call.Namespaces {
		if i == maxNames {
			return gate.Decision{}, fault.Conflict.Errorf("the request names %d namespaces, and %d at most are passed on to cluster %s: split it, or send it there", len(call.Namespaces), maxNames, call.Cluster)
		}
		switch standing, err := asker.StandingIn(ctx, call.Cluster, namespace); {
		case err != nil:
			return gate.Decision{}, err
		case standing.HeedsCluster && len(call.Claims) == 0:
			return forwardTo(call.Cluster), nil
		case standing.Left:
			return gate.Decision{}, fault.NotFound.Errorf("cluster %s does not have namespace %s, and nothing was changed", call.Cluster, namespace)
		case standing.Copy:
			return gate.Decision{}, ownership.NotServed(call.Cluster, namespace)
		}
	}
	return forwardTo(call.Cluster), nil
}
