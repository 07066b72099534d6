package main

import (
	"context"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/internal/membership"
	"github.com/droverdb/drover/internal/snapshot"
)

// wireMembership is part of wireSnapshots, since a node is not removed with its snapshots.
func (p *plugin) wireMembership(local snapshot.Store, snapshots *journal.Table[snapshot.Snapshot], restores *journal.Table[snapshot.Restore]) {
	service := &membership.Service{Clusters: p.inventory.Clusters, Survey: p.inventory.SurveyAll}
	p.wire().Membership(service, &membership.Leader{
		Self: p.cluster.Self, Raft: p.raft, Catalog: p.host, Drained: p.cordons.Drained,
		Records: p.records.List, Snapshots: snapshots.List, Restores: restores.List,
		Deletions: func(ctx context.Context) ([]deletion.Status, error) { return p.deletions.ListRecent(ctx, 0) },
	}, &membership.Member{
		Following:     p.host.InTouch,
		Local:         func(ctx context.Context) ([]snapshot.Entry, error) { return local.List(ctx, "") },
		CloseListener: p.leaving.Fire,
		CloseGate:     p.closeGate,
	})
	p.api.Nodes = service
}

// closeGate makes this node one that has not read the journal: it is not ready, and serves no namespace.
func (p *plugin) closeGate(ctx context.Context) error {
	p.logger.Warn("this node is being removed from its cluster, and serves nothing more: take it out of the list of peers, and stop it")
	p.registry.Pause("")
	for _, namespace := range p.host.Namespaces() {
		if err := p.gate.Drain(ctx, namespace.Name); err != nil {
			return err
		}
	}
	return nil
}
