package namespacecleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
)

const (
	// reportedFailures bounds the failures in one node's confirmation.
	reportedFailures = 32
	// sweepRecheck is how often a node looks at the store unprompted.
	sweepRecheck = time.Second
)

var errNameInUse = errors.New("the name is in use again, so its old files cannot be told from the new ones: they go when it is next deleted")

// Sweeper removes what deleted namespaces have left on this node.
type Sweeper struct {
	store      *Store
	namespaces Namespaces
	disk       Disk
	backoff    Backoff
	observer   Observer
	logger     logrus.FieldLogger

	// swept holds records that are done here but may not be confirmed yet. They are
	// never swept again: a confirmation that seemed to fail can still land, and
	// then the name is free.
	swept    map[uint64]bool
	failures map[uint64]deletion.Failure
}

// NewSweeper returns a sweeper. observer may be nil.
func NewSweeper(store *Store, namespaces Namespaces, disk Disk, backoff Backoff, observer Observer, logger logrus.FieldLogger) *Sweeper {
	if observer == nil {
		observer = unobserved{}
	}
	return &Sweeper{
		store: store, namespaces: namespaces, disk: disk, backoff: backoff, observer: observer,
		logger: logger.WithField("action", "drover_sweep"),
		swept:  map[uint64]bool{}, failures: map[uint64]deletion.Failure{},
	}
}

// Run sweeps whenever this node owes it, until the context ends.
func (s *Sweeper) Run(ctx context.Context) {
	for ctx.Err() == nil {
		changed := s.store.journal.Changed()
		owed := s.owed(s.unconfirmed(s.store.read()))
		s.observer.Owed(len(owed))
		if slices.ContainsFunc(owed, s.due) {
			if err := fault.Contain(func() error { return s.Pass(ctx) }); err != nil && ctx.Err() == nil {
				s.logger.WithError(err).Warn("disk sweep put off")
			}
			_ = event.Wait(ctx, nil, flushGap) // The loop's condition sees a cancellation.
			continue
		}
		// Neither a back-off's end nor a change of members is announced, and a node
		// that is starting knows no members.
		_ = event.Wait(ctx, changed, sweepRecheck)
	}
}

func (s *Sweeper) unconfirmed(stored records) []deletion.Progress {
	return stored.progress(stored.unconfirmedBy(s.store.cluster.Node()))
}

// owed picks the finished deletions that this node has not confirmed.
func (s *Sweeper) owed(deletions []deletion.Progress) []deletion.Progress {
	node := s.store.cluster.Node()
	return slices.DeleteFunc(slices.Clone(deletions), func(d deletion.Progress) bool {
		return d.Finished == 0 || !slices.Contains(d.Owing, node)
	})
}

func (s *Sweeper) due(d deletion.Progress) bool {
	return !time.Now().Before(s.failures[d.ID].NextRetry)
}

// Pass sweeps for every deletion that is due, and confirms them in one write.
// It must not be called beside Run or another Pass.
func (s *Sweeper) Pass(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := s.store.cluster.Barrier(limited); err != nil {
		return fmt.Errorf("catch up with the leader: %w", err)
	}
	stored := s.store.read()
	deletions := s.unconfirmed(stored)
	owed := s.owed(deletions)
	stillOwed := make(map[uint64]bool, len(owed))
	// One sweep of a name serves all its deletions so far.
	clean := map[string]bool{}
	for _, d := range slices.Backward(owed) {
		if err := ctx.Err(); err != nil {
			return err
		}
		stillOwed[d.ID] = true
		if !s.swept[d.ID] && (clean[d.Namespace] || s.due(d) && s.sweep(ctx, d)) {
			s.swept[d.ID], clean[d.Namespace] = true, true
		}
	}
	maps.DeleteFunc(s.swept, func(id uint64, _ bool) bool { return !stillOwed[id] })
	maps.DeleteFunc(s.failures, func(id uint64, _ deletion.Failure) bool { return !stillOwed[id] || s.swept[id] })
	if len(owed) == 0 {
		return nil
	}
	return s.confirm(ctx, deletions, stored.lastID())
}

func (s *Sweeper) sweep(ctx context.Context, d deletion.Progress) bool {
	logger := s.logger.WithField("namespace", d.Namespace)
	folders, err := 0, errNameInUse
	if _, present := s.namespaces.Lookup(d.Namespace); !present {
		folders, err = s.disk.Sweep(ctx, d.Namespace)
	}
	if folders > 0 {
		s.observer.Swept(folders)
		logger.WithField("folders", folders).Info("removed what a deleted namespace had left on this node")
	}
	if err != nil {
		s.failures[d.ID] = s.backoff.after(s.failures[d.ID], deletion.Sweep, err)
		s.observer.Failed(deletion.Sweep)
		logger.WithError(err).Warn("disk sweep failed, and will be tried again")
	}
	return err == nil
}

// confirm confirms every record up to through, but for those of deletions that are not swept.
func (s *Sweeper) confirm(ctx context.Context, deletions []deletion.Progress, through uint64) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	node := s.store.cluster.Node()
	_, err := s.store.journal.Confirmations.Update(ctx, node, func(c *deletion.Confirmation) error {
		next := deletion.Confirmation{Node: node, Through: max(c.Through, through)}
		for _, d := range deletions {
			if !slices.Contains(d.Owing, node) || c.Covers(d.ID) || s.swept[d.ID] {
				continue
			}
			next.Except = append(next.Except, d.ID)
			if failure, ok := s.failures[d.ID]; ok && len(next.Setbacks) < reportedFailures {
				if next.Setbacks == nil {
					next.Setbacks = map[uint64]deletion.Failure{}
				}
				next.Setbacks[d.ID] = failure
			}
		}
		*c = next
		return nil
	})
	if err != nil {
		return fmt.Errorf("confirm this node's sweeps: %w", err)
	}
	return nil
}
