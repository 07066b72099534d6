package main

import (
	"cmp"
	"context"

	"github.com/droverdb/drover/adapters/host"
	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/features"
	"github.com/droverdb/drover/internal/receipt"
	"github.com/droverdb/drover/internal/stores"
	"github.com/droverdb/drover/internal/stores/location"
	"github.com/droverdb/drover/usecases/namespacecleanup"
)

// unnamedCluster stands in a receipt for a cluster that only deletes, and has no DROVER_CLUSTER.
const unnamedCluster = "default"

// wireReceipts comes after wireMigration, whose snapshots it erases. It also runs on a node with no peer listener.
func (p *plugin) wireReceipts() error {
	locations, err := location.Parse(p.settings.Stores)
	if err != nil {
		return err
	}
	vaults, err := stores.OpenVaults(locations, p.settings.StoreKeyFile)
	if err != nil {
		return err
	}
	self := fleet.Place{Cluster: cmp.Or(p.settings.Cluster, unnamedCluster), Node: p.host.Node()}
	ports := receipt.Ports{
		Self: self, Clusters: func() []string { return append([]string{self.Cluster}, p.inventory.Clusters()[1:]...) },
		Stores: vaults, Logger: p.logger,
		Host: receiptHost{p.raft, p.host.DeletionBackups(), p.deletions},
		Journal: receipt.Journal{
			Receipts: journal.NewTable[receipt.Record](p.journal, "receipt"), Namespaces: p.records, Moves: p.cluster.Journal.Archive,
			Pages: p.deletionJournal.Pages, Confirmations: p.deletionJournal.Confirmations, Changed: p.journal.Changed,
		},
		Retention: p.settings.Retention, KeepFor: p.settings.ReceiptRetention,
		Require: func(ctx context.Context, cluster string) error {
			if cluster == self.Cluster {
				cluster = ""
			}
			return p.features.Require(ctx, features.DeletionGrace, cluster)
		},
	}
	if p.snapshotNode != nil {
		ports.Snapshots = p.snapshotNode
	}
	if endpoint, bucket, enabled := p.host.OffloadBucket(); enabled {
		ports.Offload = stores.NewOffload(endpoint, bucket)
	}
	p.receipts = receipt.NewService(ports, p.wire().Receipts)
	p.api.Receipts = p.receipts
	p.graces.EraseDeleted = func(ctx context.Context, namespace, by string) error {
		_, err := p.receipts.Erase(ctx, receipt.Selector{Namespace: namespace, Cluster: self.Cluster}, by)
		return err
	}
	p.lead("erasures", p.receipts.Lead)
	for name := range vaults {
		p.lead("receipts to "+name, func(ctx context.Context) error { return p.receipts.Archive(ctx, name) })
	}
	return nil
}

// receiptHost implements receipt.Host.
type receiptHost struct {
	journalledRaft
	host.DeletionBackups
	deletions *namespacecleanup.Service
}

func (h receiptHost) Lookup(namespace string) (present, deleting bool) {
	return h.deletions.Lookup(namespace)
}

func (h receiptHost) NamespaceNames() (names []string) {
	for _, namespace := range h.Namespaces() {
		names = append(names, namespace.Name)
	}
	return names
}
