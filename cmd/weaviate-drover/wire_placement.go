package main

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/droverdb/drover/adapters/metrics"
	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/features"
	"github.com/droverdb/drover/usecases/locator"
	"github.com/droverdb/drover/usecases/placement"
)

// wireReturns also runs on a node with no peer listener, which may lead a deletion.
func (p *plugin) wireReturns() error {
	p.returns = &placement.Returns{
		Ledger: p.cordons, Surveyor: p.inventory, Departures: journal.NewTable[placement.Departures](p.journal, "departures"),
		Migrations: p.keptMigrations, Deletions: p.deletions.List,
		Incarnation: func(ctx context.Context, cluster, namespace string) (string, error) {
			answer, err := p.wire().Fleet().Ask(ctx, cluster, locator.Question{Namespace: namespace, Fresh: true})
			if err != nil || answer.Resident == nil {
				return "", err
			}
			return answer.Resident.Incarnation, nil
		},
	}
	return nil
}

// keptMigrations reads the records first, since a migration is archived before it is replaced.
func (p *plugin) keptMigrations() (kept []migration.Migration) {
	for _, record := range p.records.List() {
		if record.Migration != nil {
			kept = append(kept, *record.Migration)
		}
	}
	return append(kept, p.cluster.Journal.Archive.List()...)
}

// returnClients reaches the returns of a cluster only if all its nodes know of them.
func (p *plugin) returnClients() func(context.Context, string) (placement.ReturnClient, error) {
	client := p.wire().Returns(p.settings.Cluster, p.returns)
	return func(ctx context.Context, cluster string) (placement.ReturnClient, error) {
		return client(cluster), p.features.Require(ctx, features.DrainReturn, cluster)
	}
}

func (p *plugin) requireExclusions(ctx context.Context, cluster string) error {
	return p.features.Require(ctx, features.DrainExclude, cluster)
}

// watchOperations reports from the leader only, so that the sum over a cluster's nodes is right.
func (p *plugin) watchOperations() {
	metrics.WatchOperations(prometheus.DefaultRegisterer, func() (operations []placement.Operation) {
		if p.host.IsLeader() {
			operations, _ = p.cordons.Operations(context.Background()) // A node that is starting has none to report.
		}
		return operations
	})
}

func (p *plugin) takeover() *placement.Takeover {
	return &placement.Takeover{
		Self: p.cluster.Self, Ledger: p.cordons, Surveyor: p.inventory,
		Upgraded: func() bool { return p.features.Has(features.DrainReturn) },
		IsLeader: p.host.IsLeader, Lead: p.host.TakeLeadership, Changed: p.journal.Changed, Logger: p.logger,
	}
}
