package main

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/adapters/host"
	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/features"
	"github.com/droverdb/drover/internal/grace"
	"github.com/droverdb/drover/internal/index"
	"github.com/droverdb/drover/internal/owner"
	"github.com/droverdb/drover/internal/schedule"
)

// enforceLimit is how long an answer waits for gates to close or open a namespace.
// A node that is later does so by itself.
const enforceLimit = time.Second

// wireGrace begins wireDeletion. It also runs on a node with no peer listener.
func (p *plugin) wireGrace() {
	inUse := p.featureUse(features.DeletionGrace)
	p.policiesInUse = p.featureUse(features.Policies)
	resumed := p.wireResumed()
	enforceHere := func(ctx context.Context, namespace string) { p.enforce(ctx, namespace, resumed) }
	p.graces = grace.New(grace.Ports{
		Cluster: p.settings.Cluster, Default: p.settings.DeletionGrace, Host: p.host.States(), Records: p.records,
		Refresh: p.journal.Refresh, Changed: p.journal.Changed, IsLeader: p.host.IsLeader, Now: time.Now, Logger: p.logger,
		Require: inUse.require, Enforce: enforceHere,
		// A node that has just joined has no report yet, and cannot be older than a feature that is in use.
		Everywhere: func() bool { return inUse.noted() || p.policiesInUse.noted() || p.features.Has(features.DeletionGrace) },
		CatchUp: func(ctx context.Context) error {
			defer p.journal.Refresh()
			return p.deletions.CatchUp(ctx)
		},
		Contents: func(namespace string) (deletion.Contents, error) { return p.deletions.Contents(namespace) },
		Removed: func(ctx context.Context, namespace string) (bool, error) {
			found, err := p.deletions.ListOf(ctx, []string{namespace})
			return len(found) > 0 && found[0].Reason == deletion.Deleted, err
		},
	})
	undo, enforce := p.wire().Grace(p.graces)
	p.undoer = grace.Fleet{Clusters: func() []string { return p.inventory.Clusters() }, Ask: undo}
	p.graces.Announce = func(ctx context.Context, namespace string) {
		p.host.Announce()
		enforceHere(ctx, namespace)
		others := slices.DeleteFunc(p.host.Nodes(), func(node string) bool { return node == p.host.Node() })
		fanout.Ask(ctx, others, enforceLimit, func(ctx context.Context, node string) (struct{}, error) {
			return enforce(ctx, fleet.Place{Cluster: p.settings.Cluster, Node: node}, namespace)
		})
	}
	p.run("grace periods", func(ctx context.Context) error {
		if err := event.Poll(ctx, func() bool { return p.registry.Trusted("") }); err != nil {
			return err
		}
		return p.graces.Run(ctx)
	})

	p.cluster.RequirePolicies = func(ctx context.Context, cluster string) error {
		return p.features.Require(ctx, features.Policies, cluster)
	}
	p.lead("policies in use", p.noteArrivedPolicies)
}

func (p *plugin) wireResumed() *host.Resumed {
	resumed := p.host.Resumed()
	p.run("shards of resumed namespaces", func(ctx context.Context) error {
		if err := event.Poll(ctx, func() bool { return p.registry.Trusted("") }); err != nil {
			return err
		}
		deleted := func(namespace string) bool { return p.graces.Record(namespace).Deletion != nil }
		return resumed.Run(ctx, deleted, func(namespace string) bool {
			r := p.graces.Record(namespace)
			return r.Role() == custody.RoleServing && !r.Moving()
		}, p.logger)
	})
	return resumed
}

// enforce waits for the registry, which trails the journal, and after an undo for the shards.
func (p *plugin) enforce(ctx context.Context, namespace string, resumed *host.Resumed) {
	ctx, cancel := context.WithTimeout(ctx, enforceLimit)
	defer cancel()
	agrees := func() bool {
		closed := p.graces.Record(namespace).Closed()
		return p.registry.Get(namespace).Closed() == closed && (closed || !resumed.Owes(namespace))
	}
	if event.Poll(ctx, agrees) == nil && p.registry.Get(namespace).Closed() {
		// This ends streams, and waits for nothing: the DELETE itself has a permit.
		cancel()
		_ = p.gate.Drain(ctx, namespace)
	}
}

// noteArrivedPolicies covers the policy that a move or a restore brings.
func (p *plugin) noteArrivedPolicies(ctx context.Context) error {
	withPolicy := index.New(p.records, func(r *custody.Record) string {
		if r.Policy() == (fleet.Policy{}) {
			return ""
		}
		return r.Namespace
	})
	for !p.policiesInUse.noted() {
		changed := p.journal.Changed()
		if len(withPolicy.After("", 1)) > 0 {
			return p.policiesInUse.require(ctx)
		}
		if err := event.Wait(ctx, changed, time.Hour); err != nil {
			return err
		}
	}
	return nil
}

// protectionAlone serves the policy on a node with no peer listener, which has no snapshots to schedule.
func (p *plugin) protectionAlone() *schedule.Policies {
	self := p.inventory.Clusters()[0]
	policies := &schedule.Policies{Update: p.records.Update, State: p.cluster.Catalogs.State, Use: p.policiesInUse.require}
	policies.Owners = owner.Finder{
		Self: self, Clusters: p.inventory.Clusters,
		Ask: func(ctx context.Context, _, namespace string) (owner.Standing, error) {
			err := p.graces.CatchUp(ctx)
			return owner.Standing{State: p.cluster.Catalogs.State(namespace), Record: p.graces.Record(namespace)}, err
		},
		Require: func(context.Context, string) error { return nil },
	}
	policies.Ask = func(ctx context.Context, _ fleet.Place, c schedule.Change) (schedule.Policy, error) {
		return policies.Answer(ctx, c)
	}
	return policies
}

// featureUse is the journal's note that a feature's fields are in records which an
// older node can read. That node cannot read the note, and so serves nothing.
type featureUse struct {
	feature features.Feature
	checker *features.Checker
	table   *journal.Table[firstUse]
}

type firstUse struct {
	At time.Time `json:"at"`
}

const firstUseKey = "first"

func (p *plugin) featureUse(feature features.Feature) featureUse {
	return featureUse{feature, p.features, journal.NewFeatureTable[firstUse](p.journal, "use-"+string(feature), feature, p.features.Has)}
}

func (u featureUse) noted() bool {
	_, noted := u.table.Get(firstUseKey)
	return noted
}

// require returns once the note is durable, or names the nodes that lack the feature.
func (u featureUse) require(ctx context.Context) error {
	if u.noted() {
		return nil
	}
	if err := u.checker.Require(ctx, u.feature, ""); err != nil {
		return err
	}
	_, err := u.table.Update(ctx, firstUseKey, func(first *firstUse) error {
		if first.At.IsZero() {
			first.At = time.Now().UTC()
		}
		return nil
	})
	return err
}
