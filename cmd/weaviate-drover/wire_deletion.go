package main

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/droverdb/drover/adapters/metrics"
	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/usecases/namespacecleanup"
)

func (p *plugin) wireDeletion() error {
	p.wireGrace()
	backoff := namespacecleanup.Backoff{First: 250 * time.Millisecond, Longest: 30 * time.Second}
	observer := metrics.NewDeletion(prometheus.DefaultRegisterer)
	sources := p.host.DeletionSources()
	p.deletionJournal = namespacecleanup.Journal{
		Pages:         currentTable[deletion.Page]{journal.NewTable[deletion.Page](p.journal, "deletions"), p.journal},
		Confirmations: journal.NewTable[deletion.Confirmation](p.journal, "sweeps"),
		Changed:       p.journal.Changed,
		Requests:      p.graces,
		Erasing:       func(mark deletion.Mark) bool { return p.receipts.Erasing(mark) },
	}
	store := namespacecleanup.NewStore(p.deletionJournal, p.host, p.settings.Retention, p.deletionReason)

	coordinator := namespacecleanup.NewCoordinator(
		sources.Namespaces, sources.Schema, sources.Users, p.host.DeletionRaft(), sources.RBAC, p.host.IsLeader, p.logger,
		namespacecleanup.WithObserver(observer),
		namespacecleanup.WithStore(store),
		namespacecleanup.WithBeforeCascade(func(ctx context.Context, record deletion.Record) error { return p.receipts.Note(ctx, record) }),
		namespacecleanup.WithSize(p.sizeOf),
		namespacecleanup.WithBeforeRemoval(p.beforeRemoval),
		namespacecleanup.WithBackoff(backoff),
		namespacecleanup.WithTurns(p.cluster.Turns),
		namespacecleanup.WithWorkers(p.settings.DeletionWorkers),
	)
	p.lead("deletion", func(ctx context.Context) error {
		coordinator.Run(ctx, p.server.CleanupInterval)
		return nil
	})

	sweeper := namespacecleanup.NewSweeper(store, sources.Namespaces, diskWithSnapshots{p.host.DeletionDisk(), p}, backoff, observer, p.logger)
	p.run("disk sweep", func(ctx context.Context) error {
		sweeper.Run(ctx)
		return nil
	})

	metrics.WatchGrace(prometheus.DefaultRegisterer, func() []time.Time {
		if !p.host.IsLeader() {
			return nil
		}
		return p.graces.Due()
	})

	p.deletions = namespacecleanup.NewService(sources, store, p.host.DeletionBackups())
	return p.server.UseDeletion(p.host, p.graces.Delete)
}

// beforeRemoval has the journal forget which namespace a name meant. Ending the
// tenure comes before the rest, because it brings this node's view up to date.
// Only the purge of local snapshots needs the tenure.
func (p *plugin) beforeRemoval(ctx context.Context, namespace string) error {
	if p.snapshotNode != nil {
		if err := p.snapshotNode.NoteDeletion(ctx, namespace); err != nil {
			return err
		}
	}
	if err := p.graces.Vacate(ctx, namespace); err != nil {
		return err
	}
	if p.disks != nil {
		if err := p.disks.Forget(ctx, namespace); err != nil {
			return err
		}
	}
	return p.returns.NoteRemoval(ctx, namespace)
}

func (p *plugin) deletionReason(namespace string) deletion.Reason {
	record, _ := p.records.Get(namespace)
	switch record.Role() {
	case custody.RoleIncoming:
		return deletion.MoveUndone
	case custody.RoleRestoring:
		return deletion.RestoreUndone
	case custody.RoleSuperseded:
		return deletion.Moved
	default:
		return deletion.Deleted
	}
}

// currentTable lists a view that is no older than the host's namespaces, which
// the journal's own view trails by a moment.
type currentTable[T any] struct {
	*journal.Table[T]
	journal *journal.Journal
}

func (t currentTable[T]) List() []T {
	t.journal.Refresh()
	return t.Table.List()
}
