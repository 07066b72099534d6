package main

import (
	"context"
	"time"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

const (
	compactEvery = 5 * time.Second
	// leaderSilence is how long a node serves a moving namespace without a word
	// from its leader. Heartbeats come at least twice a second.
	leaderSilence = 3 * time.Second
)

func (p *plugin) wireJournal() error {
	log := p.host.TaskLog()
	p.journal = journal.New(log)
	p.records = journal.NewTable[custody.Record](p.journal, "namespace")
	p.registry = namespacemigration.NewRegistry(func() bool { return p.host.Silence() < leaderSilence })

	p.run("raft", func(ctx context.Context) error {
		p.host.FollowRaft(ctx)
		return nil
	})
	p.run("journal", func(ctx context.Context) error {
		log.Watch(ctx, p.journal.Refresh)
		return nil
	})
	p.run("registry", func(ctx context.Context) error {
		p.registry.Follow(ctx, p.records.List, p.journal.Changed, func(ctx context.Context) error {
			defer p.journal.Refresh()
			return p.host.Barrier(ctx)
		})
		return nil
	})
	p.lead("journal compaction", func(ctx context.Context) error {
		for {
			if err := event.Wait(ctx, nil, compactEvery); err != nil {
				return err
			}
			if err := p.journal.Compact(ctx, time.Now()); err != nil {
				return err
			}
		}
	})
	return nil
}
