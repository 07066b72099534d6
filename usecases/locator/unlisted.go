package locator

import (
	"context"
	"slices"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

var errUnlisted = fault.Unavailable.Errorf("a cluster that may own the namespace is missing from DROVER_PEERS here; nothing was applied, and an operator must add it: see drover doctor")

func (l *Locator) lists(cluster string) bool { return slices.Contains(l.fleet.Clusters(), cluster) }

// ownerAnywhere is owner, with what the clusters have heard from unlisted ones.
func (r round) ownerAnywhere() (Location, error) {
	location, err := r.owner()
	if err == nil || fault.KindOf(err) == fault.Conflict {
		return location, err
	}
	for _, answer := range r.answers {
		if answer.Elsewhere != nil {
			return Location{Namespace: answer.Namespace, Claim: *answer.Elsewhere}, nil
		}
		if answer.Incomplete {
			err = errUnlisted
		}
	}
	return Location{}, err
}

// formerOwner returns the last listed cluster that the namespace left, with the
// claim that was true before it did. That cluster's gate follows its pointer.
func (l *Locator) formerOwner(ctx context.Context, owner Location) (Location, error) {
	var last custody.Claim
	var epoch uint64
	for cluster, answer := range l.poll(ctx, Question{Namespace: owner.Namespace}).answers {
		for _, pointer := range answer.Pointers {
			if pointer.Incarnation == owner.Claim.Incarnation && pointer.Epoch > epoch {
				epoch = pointer.Epoch
				last = custody.Claim{Incarnation: pointer.Incarnation, Epoch: epoch - 1, Owner: fleet.Place{Cluster: cluster}}
			}
		}
	}
	if epoch == 0 {
		return Location{}, errUnlisted
	}
	return Location{Namespace: owner.Namespace, Claim: last}, nil
}
