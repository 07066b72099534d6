package main

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/droverdb/drover/adapters/host"
	"github.com/droverdb/drover/adapters/metrics"
	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/internal/features"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/internal/stores"
	"github.com/droverdb/drover/internal/stores/location"
	"github.com/droverdb/drover/usecases/namespacecleanup"
	"github.com/droverdb/drover/usecases/namespacesnapshot"
)

// wireSnapshots ends wireMigration, whose storage and preflight it uses.
func (p *plugin) wireSnapshots(shards *host.Storage) error {
	storage, folder, err := shards.ForSnapshots()
	if err != nil {
		return err
	}
	all, err := p.openStores()
	if err != nil {
		return err
	}
	all[snapshot.Local] = stores.NewLocal(folder)
	work := journal.NewFeatureTable[snapshot.Snapshot](p.journal, "snapshot", features.Snapshots, p.features.Has)
	restores := journal.NewFeatureTable[snapshot.Restore](p.journal, "restore", features.Snapshots, p.features.Has)
	metrics.WatchSnapshots(prometheus.DefaultRegisterer, p.host.IsLeader, work.List, restores.List)
	p.wireMembership(all[snapshot.Local], work, restores)
	node := namespacesnapshot.NewNode(namespacesnapshot.Ports{
		Cluster:   p.cluster,
		Snapshots: work,
		Restores:  restores,
		Purges:    journal.NewTable[snapshot.Purge](p.journal, "snapshot-purge"),
		Registry:  p.registry, Gate: p.gate, Storage: storage, Stores: all, Owing: p.deletions.Owing, MaxBytesPerSecond: p.settings.NodeMaxBytesPerSecond,
		LostSince: func(ctx context.Context, since time.Time) (bool, error) { return p.disks.LostSince(ctx, since) },
		Require: func(ctx context.Context, cluster string) error {
			return p.features.Require(ctx, features.Snapshots, cluster)
		},
	}, p.wire().Snapshots)
	p.api.Snapshots, p.snapshotNode = node.Service(), &node
	p.cluster.Peers.Keeper = node
	shards.ReuseFiles(node.Earlier)
	p.run("snapshots", node.Run)
	p.lead("restores", node.Lead)
	return p.wirePolicies(shards, work, slices.Sorted(maps.Keys(all)))
}

// diskWithSnapshots sweeps a deleted namespace's local snapshots with its other files.
type diskWithSnapshots struct {
	namespacecleanup.Disk
	plugin *plugin
}

func (d diskWithSnapshots) Sweep(ctx context.Context, namespace string) (int, error) {
	d.plugin.usage.Node.Counter.Removed(namespace)
	folders, err := d.Disk.Sweep(ctx, namespace)
	if node := d.plugin.snapshotNode; err == nil && node != nil {
		err = node.SweepDeleted(ctx, namespace)
	}
	return folders, err
}

func (p *plugin) openStores() (map[string]snapshot.Store, error) {
	locations, err := location.Parse(p.settings.Stores)
	if err != nil {
		return nil, err
	}
	if p.settings.StoreKeyFile == "" {
		for _, l := range locations {
			p.logger.WithField("store", l.Name).Warn("snapshots will not be encrypted, and they hold the hashes of API keys: set DROVER_STORE_KEY_FILE")
		}
	}
	return stores.Open(locations, p.settings.StoreKeyFile)
}
