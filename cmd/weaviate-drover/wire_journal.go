package main

import (
	"context"
	"time"

	"github.com/droverdb/drover/adapters/host"
	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/features"
	"github.com/droverdb/drover/internal/turns"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/ownership"
)

const (
	compactEvery = 5 * time.Second
	startRetry   = 250 * time.Millisecond
)

// wireJournal also runs on a node with no peer listener, whose gate must still
// obey what the journal says.
func (p *plugin) wireJournal() error {
	log := p.host.TaskLog()
	p.journal = journal.New(log)
	p.records = journal.NewTable[custody.Record](p.journal, "namespace")
	p.registry = ownership.NewRegistry()
	p.raft = journalledRaft{Host: p.host, journal: p.journal}
	p.cluster = &namespacemigration.Cluster{
		Self: fleet.Place{Cluster: p.settings.Cluster, Node: p.host.Node()},
		Journal: namespacemigration.Journal{
			Records: p.records, Archive: journal.NewTable[migration.Migration](p.journal, "migration"), Changed: p.journal.Changed,
		},
		Raft: p.raft, Catalogs: p.host.Catalogs(), Peers: namespacemigration.NoPeers(), Logger: p.logger, Turns: &turns.Turns{},
		Limits: namespacemigration.Limits{
			PauseBudget: p.settings.PauseBudget, Running: p.settings.MaxMigrations, Held: p.settings.MaxHeldMigrations,
			Stall: p.settings.StallTimeout, Retention: p.settings.Retention, KeepOrigin: p.settings.KeepOrigin,
		},
	}

	p.features = &features.Checker{Self: p.cluster.Self, Members: p.host.Nodes, Reports: journal.NewTable[features.Report](p.journal, "node")}
	p.wire().Features(p.features)

	p.run("features", p.features.Publish)
	p.run("raft", func(ctx context.Context) error {
		p.host.FollowRaft(ctx)
		return nil
	})
	p.run("journal", func(ctx context.Context) error {
		log.Watch(ctx, p.journal.Refresh)
		return nil
	})
	p.run("journal start", p.noteStart(log))
	follower := namespacemigration.NewFollower(p.cluster, p.registry)
	p.run("registry", follower.Mirror)
	p.run("registry lease", follower.RenewLease)
	p.run("registry doubts", follower.ResolveDoubts)
	p.lead("journal compaction", every(compactEvery, func(ctx context.Context) error { return p.journal.Compact(ctx, time.Now()) }))
	return nil
}

// start is when a node last had to write to the journal only because it had started.
type start struct {
	At time.Time `json:"at"`
}

// noteStart makes the journal write that host.TaskLog.Apart waits for, unless
// somebody else does.
func (p *plugin) noteStart(log *host.TaskLog) func(context.Context) error {
	starts := journal.NewTable[start](p.journal, "start")
	return func(ctx context.Context) error {
		for !log.Apart() {
			// Both fail while there is no leader, and are then tried again.
			if _, err := starts.Update(ctx, p.host.Node(), func(s *start) error { s.At = time.Now().UTC(); return nil }); err == nil {
				_ = p.host.Barrier(ctx)
			}
			if err := event.Wait(ctx, nil, startRetry); err != nil {
				return err
			}
		}
		return nil
	}
}

// journalledRaft has barriers after which the journal's view is current too.
type journalledRaft struct {
	*host.Host
	journal *journal.Journal
}

func (r journalledRaft) VerifyLeader(ctx context.Context) error {
	defer r.journal.Refresh()
	return r.Host.VerifyLeader(ctx)
}

func (r journalledRaft) Barrier(ctx context.Context) error {
	defer r.journal.Refresh()
	return r.Host.Barrier(ctx)
}

// journalledCustody reads the records themselves. The registry trails them, so
// whoever is woken by the journal could miss the change there.
type journalledCustody struct {
	records *journal.Table[custody.Record]
}

func (c journalledCustody) Get(namespace string) custody.Record {
	record, _ := c.records.Get(namespace)
	return record
}
