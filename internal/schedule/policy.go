package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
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

// Policy is a namespace's own schedule, and the default of its cluster.
type Policy struct {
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
	return Policy{Own: ownSchedule(r), Default: p.Default}, err
}

// change gives a namespace that has never needed an identity the incarnation fresh.
func (p *Policies) change(ctx context.Context, r *custody.Record, c Change, fresh string) error {
	if !(owner.Standing{Record: *r, State: p.State(c.Namespace)}).Serves() {
		return fault.Conflict.Errorf("cluster %s no longer serves namespace %s, and nothing was changed: it was deleted, or has moved", p.Owners.Self, c.Namespace)
	}
	s, err := c.applyTo(ownSchedule(*r))
	if err != nil || s == ownSchedule(*r) {
		return err
	}
	if s.Store != "" && !slices.Contains(p.Stores, s.Store) {
		return fault.Invalid.Errorf("cluster %s has no store %q; its stores are %s", p.Owners.Self, s.Store, strings.Join(p.Stores, ", "))
	}
	if m := r.Migration; m.Active() && !m.BetweenNodes() {
		if m.Undo == nil {
			if err := p.Owners.Require(ctx, m.Destination.Cluster); err != nil {
				return fault.Conflict.Errorf("namespace %s is moving to %s, which must be able to take its policy: %w", c.Namespace, m.Destination.Cluster, err)
			}
		}
		m.Schedule, fresh = s, m.Incarnation
	}
	if r.Tenure == nil {
		r.Namespace, r.Tenure = c.Namespace, &custody.Tenure{Incarnation: fresh}
	}
	r.Tenure.Schedule = s
	return nil
}

func ownSchedule(r custody.Record) fleet.Schedule {
	if r.Tenure == nil {
		return fleet.Schedule{}
	}
	return r.Tenure.Schedule
}
