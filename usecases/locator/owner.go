package locator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
)

// Location is a namespace and the claim of its owner.
type Location struct {
	Namespace string
	Claim     custody.Claim
}

// identity tells namespaces apart. One that has never moved has no incarnation,
// and is known by its cluster.
type identity struct{ incarnation, cluster string }

func identify(claim custody.Claim) identity {
	if claim.Incarnation == "" {
		return identity{cluster: claim.Owner.Cluster}
	}
	return identity{incarnation: claim.Incarnation}
}

// winners returns the highest claim to each incarnation. Of equal claims the
// owner's own wins, because it knows the present home node.
func (r round) winners() map[identity]Location {
	winners := map[identity]Location{}
	for cluster, answer := range r.answers {
		claims := slices.Clone(answer.Pointers)
		if answer.Resident != nil {
			claims = append(claims, *answer.Resident)
		}
		for _, claim := range claims {
			best, seen := winners[identify(claim)]
			if !seen || claim.Epoch > best.Claim.Epoch || claim.Epoch == best.Claim.Epoch && claim.Owner.Cluster == cluster {
				winners[identify(claim)] = Location{Namespace: answer.Namespace, Claim: claim}
			}
		}
	}
	return winners
}

// twinsError is the locations of unrelated namespaces of one name.
type twinsError []Location

func (e twinsError) Error() string {
	return fmt.Sprintf("%d clusters each have a namespace named %s: use one of its API keys, or send the request to its cluster", len(e), e[0].Namespace)
}

// Owners returns the clusters behind Locate's fault.Conflict, sorted.
func Owners(err error) (clusters []string) {
	twins, _ := errors.AsType[twinsError](err)
	for _, twin := range twins {
		clusters = append(clusters, twin.Claim.Owner.Cluster)
	}
	slices.Sort(clusters)
	return clusters
}

// silentError is the clusters that a strict lookup has not heard from.
type silentError []string

func (silentError) Error() string {
	return "a cluster that may own the namespace does not answer; nothing was applied, so send the request again"
}

// Silent returns the clusters behind a strict Locate's fault.Unavailable.
func Silent(err error) (clusters []string) {
	silent, _ := errors.AsType[silentError](err)
	return silent
}

func (r round) unanswered(asked []string) error {
	silent := slices.DeleteFunc(slices.Clone(asked), func(cluster string) bool { _, heard := r.answers[cluster]; return heard })
	return &fault.Error{Kind: fault.Unavailable, Err: silentError(silent)}
}

// owner picks the owner from a round. Its errors name no cluster: a client may read them.
func (r round) owner() (Location, error) {
	var living, unheard []Location
	for id, winner := range r.winners() {
		switch answer, heard := r.answers[winner.Claim.Owner.Cluster]; {
		case !heard:
			unheard = append(unheard, winner)
		case answer.Resident != nil && identify(*answer.Resident) == id:
			living = append(living, winner)
		}
	}
	switch all := slices.Concat(living, unheard); {
	case len(living) > 1:
		return Location{}, &fault.Error{Kind: fault.Conflict, Err: twinsError(living)}
	case len(all) == 1:
		return all[0], nil
	case len(all) == 0 && r.complete:
		return Location{}, fault.NotFound.Errorf("no cluster knows the namespace")
	}
	return Location{}, r.unanswered(nil)
}
