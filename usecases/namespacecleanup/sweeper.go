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
	// reportedSetbacks bounds the setbacks in one node's confirmation.
	reportedSetbacks = 32
	// sweepRecheck is how often a node looks at the ledger unprompted.
	sweepRecheck = time.Second
)

var errNameInUse = errors.New("the name is in use again, so its old files cannot be told from the new ones: they go when it is next deleted")

// Sweeper removes what deleted namespaces have left on this node.
type Sweeper struct {
	ledger     *Ledger
	namespaces Namespaces
	disk       Disk
	backoff    Backoff
	observer   Observer
	logger     logrus.FieldLogger

	// swept holds lines that are done here but may not be confirmed yet. They are
	// never swept again: a confirmation that seemed to fail can still land, and
	// then the name is free.
	swept    map[uint64]bool
	setbacks map[uint64]deletion.Setback
}

// NewSweeper returns a sweeper. observer may be nil.
func NewSweeper(ledger *Ledger, namespaces Namespaces, disk Disk, backoff Backoff, observer Observer, logger logrus.FieldLogger) *Sweeper {
	if observer == nil {
		observer = unobserved{}
	}
	return &Sweeper{
		ledger: ledger, namespaces: namespaces, disk: disk, backoff: backoff, observer: observer,
		logger: logger.WithField("action", "drover_sweep"),
		swept:  map[uint64]bool{}, setbacks: map[uint64]deletion.Setback{},
	}
}

// Run sweeps whenever this node owes it, until the context ends.
func (s *Sweeper) Run(ctx context.Context) {
	for ctx.Err() == nil {
		changed := s.ledger.journal.Changed()
		owed := s.owed(s.ledger.accounts())
		s.observer.Owed(len(owed))
		if slices.ContainsFunc(owed, s.due) {
			if err := fault.Contain(func() error { return s.Pass(ctx) }); err != nil && ctx.Err() == nil {
				s.logger.WithError(err).Warn("disk sweep put off")
			}
			_ = event.Wait(ctx, nil, settleGap) // The loop's condition sees a cancellation.
			continue
		}
		// Neither a back-off's end nor a change of members is announced, and a node
		// that is starting knows no members.
		_ = event.Wait(ctx, changed, sweepRecheck)
	}
}

// owed picks the finished deletions that this node has not confirmed.
func (s *Sweeper) owed(accounts []deletion.Account) []deletion.Account {
	node := s.ledger.cluster.Node()
	return slices.DeleteFunc(slices.Clone(accounts), func(a deletion.Account) bool {
		return a.Finished == 0 || !slices.Contains(a.Owing, node)
	})
}

func (s *Sweeper) due(a deletion.Account) bool { return !time.Now().Before(s.setbacks[a.ID].NextRetry) }

// Pass sweeps for every deletion that is due, and confirms them in one write.
// It must not be called beside Run or another Pass.
func (s *Sweeper) Pass(ctx context.Context) error {
	evidence, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := s.ledger.cluster.Barrier(evidence); err != nil {
		return fmt.Errorf("catch up with the leader: %w", err)
	}
	accounts := s.ledger.accounts()
	owed := s.owed(accounts)
	stillOwed := make(map[uint64]bool, len(owed))
	// One sweep of a name serves all its deletions so far.
	clean := map[string]bool{}
	for _, a := range slices.Backward(owed) {
		if err := ctx.Err(); err != nil {
			return err
		}
		stillOwed[a.ID] = true
		if !s.swept[a.ID] && (clean[a.Namespace] || s.due(a) && s.sweep(ctx, a)) {
			s.swept[a.ID], clean[a.Namespace] = true, true
		}
	}
	maps.DeleteFunc(s.swept, func(id uint64, _ bool) bool { return !stillOwed[id] })
	maps.DeleteFunc(s.setbacks, func(id uint64, _ deletion.Setback) bool { return !stillOwed[id] || s.swept[id] })
	if len(owed) == 0 {
		return nil
	}
	return s.confirm(ctx, accounts)
}

func (s *Sweeper) sweep(ctx context.Context, a deletion.Account) bool {
	logger := s.logger.WithField("namespace", a.Namespace)
	folders, err := 0, errNameInUse
	if _, present := s.namespaces.Lookup(a.Namespace); !present {
		folders, err = s.disk.Sweep(ctx, a.Namespace)
	}
	if folders > 0 {
		s.observer.Swept(folders)
		logger.WithField("folders", folders).Info("removed what a deleted namespace had left on this node")
	}
	if err != nil {
		s.setbacks[a.ID] = s.backoff.after(s.setbacks[a.ID], deletion.Sweep, err)
		s.observer.Failed(deletion.Sweep)
		logger.WithError(err).Warn("disk sweep failed, and will be tried again")
	}
	return err == nil
}

func (s *Sweeper) confirm(ctx context.Context, accounts []deletion.Account) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	node := s.ledger.cluster.Node()
	_, err := s.ledger.journal.Confirmations.Update(ctx, node, func(c *deletion.Confirmation) error {
		next := deletion.Confirmation{Node: node, Through: max(c.Through, accounts[len(accounts)-1].ID)}
		for _, a := range accounts {
			if !slices.Contains(a.Owing, node) || c.Covers(a.ID) || s.swept[a.ID] {
				continue
			}
			next.Except = append(next.Except, a.ID)
			if setback, ok := s.setbacks[a.ID]; ok && len(next.Setbacks) < reportedSetbacks {
				if next.Setbacks == nil {
					next.Setbacks = map[uint64]deletion.Setback{}
				}
				next.Setbacks[a.ID] = setback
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
