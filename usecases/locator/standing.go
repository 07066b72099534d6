package locator

import (
	"context"

	"github.com/droverdb/drover/entities/fault"
)

// Standing is what one cluster would do with a request that names it and a namespace.
type Standing struct {
	// Left says that the cluster has only pointers to where the namespace went.
	Left bool
	// Copy says that it has only a move's incoming copy, or the one left behind.
	Copy bool
	// HeedsCluster is as in Answer.
	HeedsCluster bool
}

// StandingIn asks one cluster, and no other. It fails with fault.Unavailable.
func (l *Locator) StandingIn(ctx context.Context, cluster, namespace string) (Standing, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answer, err := l.fleet.Ask(ctx, cluster, Question{Namespace: namespace})
	if err == nil && !answer.HeedsCluster {
		// Nothing else will stop the request, so the answer must be current.
		answer, err = l.fleet.Ask(ctx, cluster, Question{Namespace: namespace, Fresh: true})
	}
	if err != nil {
		return Standing{}, fault.Unavailable.Errorf("cluster %s cannot be reached or has no leader; nothing was applied, so send the request again", cluster)
	}
	return Standing{
		Left:         answer.Resident == nil && len(answer.Pointers) > 0,
		Copy:         answer.Resident != nil && answer.Resident.Owner.Cluster != cluster,
		HeedsCluster: answer.HeedsCluster,
	}, nil
}
