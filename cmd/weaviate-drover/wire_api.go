package main

import (
	"net/http"
	"time"

	"github.com/droverdb/drover/adapters/handlers/rest"
	"github.com/droverdb/drover/adapters/release"
	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/inventory"
	"github.com/droverdb/drover/usecases/ownership"
	"github.com/droverdb/drover/usecases/placement"
)

// sweepWait is how long a request to use a name again waits for the sweeps.
const sweepWait = 5 * time.Second

func (p *plugin) wireAdmission() error {
	admission := &ownership.Admission{
		Cluster: p.settings.Cluster, Registry: p.registry, Deletions: p.deletions, SweepWait: sweepWait,
		Drains: p.cordons, Candidates: p.host.HomeCandidates,
	}
	return p.server.UseAdmission(p.host, admission.Admit)
}

// wireAPI comes before the gate, so that forwarded requests reach its routes too.
func (p *plugin) wireAPI() error {
	p.cordons = placement.NewLocalCluster(journal.NewTable[placement.State](p.journal, "placement"), func() bool { return p.registry.Trusted("") })
	lookups := p.answerLookups()
	local := &inventory.LocalNode{
		Deletions: p.deletions, Host: p.host, Custody: p.registry, Cordons: p.cordons, Version: release.Version(),
		Probe:   p.wire().Probe,
		Barrier: p.raft.Barrier, Proxies: lookups.Proxies, Unlisted: lookups.Unlisted, PeersFileProblem: p.settings.Peer.File.Problem,
	}
	p.inventory = inventory.New(p.wire().Inventory(p.cluster.Self, local))

	namespaces := &rest.Namespaces{
		Access: p.host, Cordons: p.cordons, ListClusters: p.inventory.Clusters, Logger: p.logger,
		Relay: func(cluster string) http.RoundTripper {
			return p.peers.RoundTripper(peer.Any(fleet.Place{Cluster: cluster}))
		},
	}
	p.server.WrapREST(namespaces.Middleware)

	p.api = &rest.API{
		Access: p.host, Inventory: p.inventory, Locator: p.inventory, Doctor: &inventory.Doctor{Inventory: p.inventory},
		Finder: p.inventory, Usage: p.usage,
		Unset: p.settings.UnsetForMoves(), Logger: p.logger,
	}
	p.api.Undoer, p.api.Policies = p.undoer, p.protectionAlone() // wirePolicies replaces the latter.
	routes, err := p.api.Middleware()
	if err != nil {
		return err
	}
	p.server.WrapREST(routes)
	return nil
}

// wirePlacement comes after wireMigration. It opens the routes that move namespaces.
func (p *plugin) wirePlacement() error {
	if p.migrations == nil {
		return nil
	}
	operations := placement.NewService(p.inventory, p.wire().Placement(p.settings.Cluster, p.cordons))
	operations.AllowReturns(p.returnClients())
	operations.AllowExclusions(p.requireExclusions)
	p.watchOperations()
	p.api.Migrations, p.api.Operations = p.migrations, operations
	p.checkup.Others = (&inventory.Doctor{Inventory: p.inventory, Migrations: p.migrations, Operations: operations}).Diagnose
	p.api.Doctor = p.checkup

	runner := &placement.Runner{
		Ledger: p.cordons, Surveyor: p.inventory, Migrations: p.migrations, Custody: journalledCustody{p.records},
		Changed: p.journal.Changed, Retention: p.settings.Retention, Logger: p.logger, Returns: p.returns,
		Home: func(namespace string) (string, bool) {
			node, _ := p.host.Home(namespace)
			return node, p.cluster.Catalogs.State(namespace).Live()
		},
	}
	p.lead("placement", runner.Run)
	p.run("takeover", p.takeover().Run)
	return nil
}
