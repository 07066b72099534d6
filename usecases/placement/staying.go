package placement

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/allowed"
)

// maxExcluded bounds a drain's list, which its record holds.
const maxExcluded = 100

// Excluding returns the request for a drain that leaves these namespaces where they are.
func (r Request) Excluding(namespaces []string) (Request, error) {
	namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces)))
	if len(namespaces) > maxExcluded {
		return r, fault.Invalid.Errorf("exclude has %d namespaces, and the limit is %d: move the others as a list", len(namespaces), maxExcluded)
	}
	for _, namespace := range namespaces {
		if err := fleet.CheckNamespace(namespace); err != nil {
			return r, fmt.Errorf("exclude: %w", err)
		}
	}
	r.Exclude = strings.Join(namespaces, ",")
	return r, nil
}

// Excluded returns the namespaces that a drain leaves where they are, sorted.
func (r Request) Excluded() []string {
	return strings.FieldsFunc(r.Exclude, func(c rune) bool { return c == ',' })
}

// AllowExclusions lets the service take drains that exclude namespaces. require
// refuses a cluster with a node that would move them all the same.
func (s *Service) AllowExclusions(require func(ctx context.Context, cluster string) error) {
	s.mayExclude = require
}

// checkExcluded refuses a name that the cluster lacks: if it is mistyped, the namespace that was meant would move.
func (s *Service) checkExcluded(ctx context.Context, r Request, cluster survey.Cluster) error {
	switch {
	case r.Exclude == "":
		return nil
	case r.Kind != Drain:
		return fault.Invalid.Errorf("only a drain takes exclude")
	case s.mayExclude == nil:
		return fault.Invalid.Errorf("this node cannot exclude namespaces from a drain")
	}
	for _, name := range r.Excluded() {
		if !slices.ContainsFunc(cluster.Namespaces, func(n survey.Namespace) bool { return n.Name == name }) {
			return fault.Invalid.Errorf("exclude names %s, and cluster %s has no such namespace: see drover list namespaces", name, cluster.Name)
		}
	}
	return s.mayExclude(ctx, cluster.Name)
}

// keepsBack reports whether a namespace has to stay, and notes why. A drain that may
// not move one has not done what was asked, so that one is stuck.
func (rest *remainingPlan) keepsBack(o *Operation, d load, namespace survey.Namespace) bool {
	// One that is being deleted, or has been handed over, goes by itself.
	if namespace.Deleting() || namespace.Shadow {
		return false
	}
	if slices.Contains(o.Excluded(), d.name) {
		rest.plan.LeftBehind = append(rest.plan.LeftBehind, Stuck{Namespace: d.name, Reason: "it is excluded"})
		return true
	}
	reason := whyItStays(namespace, o.Subject.Cluster, o.target().Cluster)
	switch {
	case d.pinned:
		return false
	case reason == "":
		// It is not worth a move for balance: it will be gone soon.
		return o.Kind == Rebalance && !namespace.DueAt.IsZero()
	case o.Kind == Drain:
		rest.plan.Stuck = append(rest.plan.Stuck, Stuck{Namespace: d.name, Reason: reason})
	default:
		rest.plan.LeftBehind = append(rest.plan.LeftBehind, Stuck{Namespace: d.name, Reason: reason})
	}
	return true
}

// whyItStays says why a move between two clusters, or within one, would be refused, or returns "".
func whyItStays(namespace survey.Namespace, from, to string) string {
	if blockers := allowed.Blockers(namespace.Name, namespace.Policy, to); len(blockers) > 0 {
		return brief(blockers[0].Code + ": " + blockers[0].Message)
	}
	if !namespace.DueAt.IsZero() && from != to {
		return fmt.Sprintf("being_deleted: it stays in %s until its grace period ends at %s", from, namespace.DueAt.UTC().Format(time.RFC3339))
	}
	return ""
}
