package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/adapters/handlers/rest"
	"github.com/droverdb/drover/adapters/host"
	"github.com/droverdb/drover/adapters/metrics"
	"github.com/droverdb/drover/adapters/settings"
	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/checkup"
	"github.com/droverdb/drover/internal/features"
	"github.com/droverdb/drover/internal/grace"
	"github.com/droverdb/drover/internal/lostdisk"
	"github.com/droverdb/drover/internal/receipt"
	"github.com/droverdb/drover/internal/usage"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/inventory"
	"github.com/droverdb/drover/usecases/namespacecleanup"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/namespacesnapshot"
	"github.com/droverdb/drover/usecases/ownership"
	"github.com/droverdb/drover/usecases/placement"
)

// restartDelay is the rest before a worker that failed is started again.
const restartDelay = time.Second

// plugin is what the wire functions share. Each adds its own part.
type plugin struct {
	settings settings.Settings
	server   *host.Server
	host     *host.Host
	logger   logrus.FieldLogger
	workers  []worker
	panics   *metrics.Panics

	// peers and peerServer are nil on a node with no peer listener.
	peers      *peer.Client
	peerServer *peer.Server
	// leaving stops the peer listener of a node that is being removed.
	leaving event.Signal

	journal  *journal.Journal
	records  *journal.Table[custody.Record]
	features *features.Checker
	raft     journalledRaft
	cluster  *namespacemigration.Cluster
	registry *ownership.Registry
	gate     *gate.Gate
	usage    *usage.Service

	deletions *namespacecleanup.Service
	// deletionJournal has the tables that deletions and receipts share.
	deletionJournal namespacecleanup.Journal
	receipts        *receipt.Service
	graces          *grace.Service
	undoer          grace.Fleet
	policiesInUse   featureUse

	api       *rest.API
	inventory *inventory.Inventory
	cordons   *placement.LocalCluster
	returns   *placement.Returns
	// migrations is nil on a node with no peer listener.
	migrations rest.Migrations
	// These are nil on such a node too.
	snapshotNode *namespacesnapshot.Node
	disks        *lostdisk.Watch
	checkup      *checkup.Doctor
}

type worker struct {
	name string
	work func(context.Context) error
}

// startPlugin starts the host and wires the plugin into it. A REST middleware
// wired later stands outside one wired earlier.
func startPlugin(server *host.Server, config settings.Settings) error {
	h, err := server.Start()
	if err != nil {
		return err
	}
	p := &plugin{settings: config, server: server, host: h, logger: h.Logger().WithField("plugin", "drover")}
	p.panics = metrics.NewPanics(prometheus.DefaultRegisterer)
	for _, wire := range []func() error{
		p.wirePeers,
		p.wireJournal,
		p.wireUsage,
		p.wireDeletion,
		p.wireAPI,
		p.wireReturns,
		p.wireAdmission,
		p.wireGate,
		p.wireMigration,
		p.wireReceipts,
		p.wirePlacement,
	} {
		if err := wire(); err != nil {
			return err
		}
	}
	if err := p.listenForPeers(); err != nil {
		return err
	}
	p.startWorkers()
	return nil
}

// run registers a worker. It starts when all is wired, and is started again if
// it fails or panics.
func (p *plugin) run(name string, work func(context.Context) error) {
	p.workers = append(p.workers, worker{name: name, work: work})
}

// lead registers a worker that runs while this node leads.
func (p *plugin) lead(name string, work func(context.Context) error) {
	p.run(name, func(ctx context.Context) error {
		p.host.WhileLeading(ctx, func(ctx context.Context) { p.supervise(ctx, worker{name: name, work: work}) })
		return nil
	})
}

// every makes a worker of a task that is done again and again.
func every(interval time.Duration, task func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			if err := event.Wait(ctx, nil, interval); err != nil {
				return err
			}
			if err := task(ctx); err != nil {
				return err
			}
		}
	}
}

func (p *plugin) startWorkers() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, w := range p.workers {
		running.Go(func() { p.supervise(ctx, w) })
	}
	p.server.BeforeShutdown(func() {
		cancel()
		running.Wait()
	})
}

func (p *plugin) supervise(ctx context.Context, w worker) {
	for {
		err := fault.Contain(func() error { return w.work(ctx) })
		if err == nil || ctx.Err() != nil {
			return
		}
		entry := p.logger.WithField("worker", w.name).WithError(err)
		if contained, ok := errors.AsType[*fault.Panic](err); ok {
			p.panics.Panicked()
			entry = entry.WithField("stack", contained.Stack)
		}
		entry.Error("a worker failed and will be started again")
		if event.Wait(ctx, nil, restartDelay) != nil {
			return
		}
	}
}
