package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/owner"
	"github.com/droverdb/drover/internal/snapshot"
)

// Change changes the fields that it gives. With none, it only asks.
type Change struct {
	Namespace string `json:"namespace"`
	// Cluster says whose namespace is meant. Empty means whichever has it.
	Cluster string `json:"cluster,omitempty"`
	// Clear removes the namespace's own schedule. An Every of 0 turns snapshots off.
	Clear   bool           `json:"clear,omitempty"`
	Store   *string        `json:"store,omitempty"`
	Every   *time.Duration `json:"every,omitempty"`
	KeepFor *time.Duration `json:"keep_for,omitempty"`

	Protected       *bool             `json:"protected,omitempty"`
	AllowedClusters *fleet.ClusterSet `json:"allowed_clusters,omitempty"`
}

func (c Change) applyTo(s fleet.Schedule) (fleet.Schedule, error) {
	switch {
	case c.Clear:
		return fleet.Schedule{}, nil
	case c.Store == nil && c.Every == nil && c.KeepFor == nil:
		return s, nil
	case c.Every != nil && *c.Every == 0:
		return fleet.Schedule{Off: true}, nil
	case c.Every == nil && s.Every == 0:
		return s, fault.Invalid.Errorf("namespace %s has no schedule of its own to change: give every, such as 1h", c.Namespace)
	}
	s = fleet.Schedule{Store: cmp.Or(*cmp.Or(c.Store, &s.Store), snapshot.Local), Every: *cmp.Or(c.Every, &s.Every), KeepFor: *cmp.Or(c.KeepFor, &s.KeepFor)}
	return s, s.Check()
}

func (c Change) restrict(p fleet.Policy) fleet.Policy {
	return fleet.Policy{Protected: *cmp.Or(c.Protected, &p.Protected), AllowedClusters: *cmp.Or(c.AllowedClusters, &p.AllowedClusters)}
}

// Policy is a namespace's policy, its own schedule, and the default of its cluster.
type Policy struct {
	fleet.Policy
	Own     fleet.Schedule `json:"own,omitzero"`
	Default fleet.Schedule `json:"default,omitzero"`
}

// Policies reads and changes the policies of the fleet's namespaces.
type Policies struct {
	Owners  owner.Finder
	Default fleet.Schedule
	// Stores names this node's stores.
	Stores []string
	// Update changes a record of this cluster's by compare-and-set.
	Update func(ctx context.Context, namespace string, change func(*custody.Record) error) (custody.Record, error)
	State  func(namespace string) catalog.State
	// Use fails unless every node of this cluster honours a fleet.Policy, and keeps out
	// any that would not. Require asks the same of another cluster.
	Use     func(context.Context) error
	Require func(ctx context.Context, cluster string) error
	// Ask reaches Answer on a cluster's leader.
	Ask func(context.Context, fleet.Place, Change) (Policy, error)
}

// Apply returns the policy after the change, on whichever cluster has the namespace.
func (p *Policies) Apply(ctx context.Context, c Change) (Policy, error) {
	at, err := p.Owners.Find(ctx, c.Namespace, c.Cluster)
	if err != nil {
		return Policy{}, err
	}
	return p.Ask(ctx, at, c)
}

// Answer applies a change to a namespace of this cluster.
func (p *Policies) Answer(ctx context.Context, c Change) (Policy, error) {
	if err := fleet.CheckNamespace(c.Namespace); err != nil {
		return Policy{}, err
	}
	if c.restrict(fleet.Policy{}) != (fleet.Policy{}) {
		if err := p.Use(ctx); err != nil {
			return Policy{}, err
		}
	}
	fresh := strings.ToLower(rand.Text())
	r, err := p.Update(ctx, c.Namespace, func(r *custody.Record) error { return p.change(ctx, r, c, fresh) })
	if err == nil && r.Tenure != nil && r.Tenure.Incarnation == fresh && !p.State(c.Namespace).Live() {
		// A deletion has overtaken the write, and the next namespace of this name is another.
		_, err = p.Update(ctx, c.Namespace, func(r *custody.Record) error {
			if r.Tenure != nil && r.Tenure.Incarnation == fresh {
				r.Tenure = nil
			}
			return nil
		})
		err = errors.Join(fault.Conflict.Errorf("namespace %s is being deleted", c.Namespace), err)
	}
	return Policy{Policy: r.Policy(), Own: ownSchedule(r), Default: p.Default}, err
}

// change gives a namespace that has never needed an identity the incarnation fresh.
func (p *Policies) change(ctx context.Context, r *custody.Record, c Change, fresh string) error {
	if !(owner.Standing{Record: *r, State: p.State(c.Namespace)}).Serves() {
		return fault.Conflict.Errorf("cluster %s no longer serves namespace %s, and nothing was changed: it was deleted, or has moved", p.Owners.Self, c.Namespace)
	}
	s, err := c.applyTo(ownSchedule(*r))
	policy := c.restrict(r.Policy())
	if err != nil || s == ownSchedule(*r) && policy == r.Policy() {
		return err
	}
	// This write and a DELETE's are to one record, so a namespace that is called protected is not deleted.
	if err := cmp.Or(r.CheckOpen(), p.checkClusters(policy, r.Policy())); err != nil {
		return err
	}
	if r.Deletion != nil {
		return fault.Conflict.Errorf("namespace %s is being deleted", c.Namespace)
	}
	if s != ownSchedule(*r) && s.Store != "" && !slices.Contains(p.Stores, s.Store) {
		return fault.Invalid.Errorf("cluster %s has no store %q; its stores are %s", p.Owners.Self, s.Store, strings.Join(p.Stores, ", "))
	}
	if m := r.Migration; m.Active() && !m.BetweenNodes() {
		if m.Undo == nil {
			if err := p.checkTakes(ctx, m.Destination.Cluster, s, policy); err != nil {
				return fault.Conflict.Errorf("namespace %s is moving to %s, which must be able to take its policy: %w", c.Namespace, m.Destination.Cluster, err)
			}
		}
		m.Schedule, m.Policy, fresh = s, policy, m.Incarnation
	}
	if r.Tenure == nil {
		r.Namespace, r.Tenure = c.Namespace, &custody.Tenure{Incarnation: fresh}
	}
	r.Tenure.Schedule, r.Tenure.Policy = s, policy
	return nil
}

// checkClusters catches a slip in a name. One that the list had before may have been retired since.
func (p *Policies) checkClusters(policy, before fleet.Policy) error {
	for _, name := range policy.AllowedClusters.Names() {
		if err := fleet.CheckCluster(name, p.Owners.Clusters()); err != nil && !slices.Contains(before.AllowedClusters.Names(), name) {
			return fmt.Errorf("allowed_clusters: %w", err)
		}
	}
	return nil
}

// checkTakes refuses what a move's destination would drop. A move that the policy forbids is undone instead.
func (p *Policies) checkTakes(ctx context.Context, cluster string, s fleet.Schedule, policy fleet.Policy) error {
	switch {
	case !policy.Allows(cluster):
		return nil
	case policy != fleet.Policy{}:
		return p.Require(ctx, cluster)
	case s != fleet.Schedule{}:
		return p.Owners.Require(ctx, cluster)
	}
	return nil
}

func ownSchedule(r custody.Record) fleet.Schedule {
	if r.Tenure == nil {
		return fleet.Schedule{}
	}
	return r.Tenure.Schedule
}
