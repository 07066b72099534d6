package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/droverdb/drover/adapters/host"
	"github.com/droverdb/drover/adapters/metrics"
	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/checkup"
	"github.com/droverdb/drover/internal/features"
	"github.com/droverdb/drover/internal/lostdisk"
	"github.com/droverdb/drover/internal/owner"
	"github.com/droverdb/drover/internal/schedule"
	"github.com/droverdb/drover/internal/snapshot"
)

// wirePolicies ends wireSnapshots. stores is sorted, and includes the local one.
func (p *plugin) wirePolicies(shards *host.Storage, work *journal.Table[snapshot.Snapshot], stores []string) error {
	fallback := p.settings.SnapshotSchedule
	if fallback.Every > 0 && !slices.Contains(stores, fallback.Store) {
		return fmt.Errorf("DROVER_SNAPSHOT_SCHEDULE: there is no store %s; the stores are %s", fallback.Store, strings.Join(stores, ", "))
	}
	policies := &schedule.Policies{Owners: p.owners(), Default: fallback, Stores: stores, Update: p.records.Update, State: p.cluster.Catalogs.State}
	policies.Use, policies.Require = p.policiesInUse.require, p.cluster.RequirePolicies
	p.wire().Policies(policies)
	p.api.Policies = policies

	worker := &schedule.Worker{
		Cluster: p.settings.Cluster, Default: fallback, Snapshots: p.api.Snapshots, Host: p.host,
		Records: p.records, Work: work, Changed: p.journal.Changed, Logger: p.logger,
	}
	metrics.WatchSchedules(prometheus.DefaultRegisterer, worker.Statuses)
	p.lead("schedules", func(ctx context.Context) error {
		if err := event.Poll(ctx, func() bool { return p.registry.Trusted("") }); err != nil {
			return err
		}
		return worker.Take(ctx)
	})
	p.lead("schedule listing", worker.List)

	p.wireDisks(shards)
	p.checkup = &checkup.Doctor{
		Self: p.cluster.Self, Clusters: p.wire().Fleet().Clusters, Members: p.host.Nodes, Disks: p.disks, Worker: worker, Outside: p.host.Disk().Outside,
		Stores: slices.DeleteFunc(slices.Clone(stores), func(name string) bool { return name == snapshot.Local }), Keyed: p.settings.StoreKeyFile != "",
		Refresh: p.journal.Refresh,
	}
	p.wire().Checkup(p.checkup)
	return nil
}

func (p *plugin) wireDisks(shards *host.Storage) {
	disk, losses := p.host.Disk(), journal.NewTable[lostdisk.Loss](p.journal, "loss")
	p.disks = lostdisk.New(lostdisk.Ports{
		Node: p.host.Node(), Disks: journal.NewTable[lostdisk.Disk](p.journal, "disk"), Losses: losses,
		Identify: disk.Identify, Owners: p.owners(), Logger: p.logger,
		// A copy that is arriving is its move's or its restore's to make again.
		Held: func() []string {
			return slices.DeleteFunc(disk.Namespaces(), func(namespace string) bool {
				r, _ := p.records.Get(namespace)
				return !p.cluster.Catalogs.State(namespace).Live() || r.Role() == custody.RoleIncoming || r.Role() == custody.RoleRestoring
			})
		},
	})
	p.wire().Disks(p.disks)
	p.api.Losses = p.disks
	shards.RefuseLost(p.disks.Lost)
	metrics.WatchLosses(prometheus.DefaultRegisterer, func() int { return len(losses.List()) })
	p.run("disk", p.disks.Run)
}

func (p *plugin) owners() owner.Finder {
	return owner.Finder{
		Self: p.settings.Cluster, Clusters: p.wire().Fleet().Clusters,
		Ask: func(ctx context.Context, cluster, namespace string) (owner.Standing, error) {
			there, err := p.cluster.Peers.Standing(ctx, fleet.Place{Cluster: cluster}, namespace)
			return owner.Standing{Record: there.Record, State: there.State}, err
		},
		Require: func(ctx context.Context, cluster string) error {
			return p.features.Require(ctx, features.Snapshots, cluster)
		},
	}
}
