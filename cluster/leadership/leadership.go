// Package leadership runs work only while this node leads the host's Raft.
package leadership

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
)

// recheck is the safety net under Raft's observations, which may be dropped.
const recheck = 250 * time.Millisecond

// Tracker knows whether this node leads and is caught up: it has applied
// everything that earlier leaders committed.
type Tracker struct {
	changed event.Signal

	mu   sync.Mutex
	raft *raft.Raft
	term uint64 // 0 while this node does not lead, or is not caught up
}

// Run follows a Raft node until the context ends.
func (t *Tracker) Run(ctx context.Context, r *raft.Raft) {
	observations := make(chan raft.Observation, 16)
	observer := raft.NewObserver(observations, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.RaftState)
		return ok
	})
	r.RegisterObserver(observer)
	defer r.DeregisterObserver(observer)
	defer t.set(r, 0)
	ticker := time.NewTicker(recheck)
	defer ticker.Stop()
	for {
		if t.Term() == 0 {
			t.set(r, 0)
			if term := r.CurrentTerm(); r.State() == raft.Leader && r.Barrier(recheck).Error() == nil {
				t.set(r, term)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-observations:
		case <-ticker.C:
		}
	}
}

func (t *Tracker) set(r *raft.Raft, term uint64) {
	t.mu.Lock()
	changed := t.term != term
	t.raft, t.term = r, term
	t.mu.Unlock()
	if changed {
		t.changed.Fire()
	}
}

// Term returns the term in which this node leads and is caught up, or 0.
func (t *Tracker) Term() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.term == 0 || t.raft.State() != raft.Leader || t.raft.CurrentTerm() != t.term {
		return 0
	}
	return t.term
}

type termKey struct{}

// Bind ties a context to the present term, so that Check fails for it ever
// after, also if this node is elected again.
func (t *Tracker) Bind(ctx context.Context) (context.Context, error) {
	if err := t.Check(ctx); err != nil || Bound(ctx) {
		return ctx, err
	}
	return context.WithValue(ctx, termKey{}, t.Term()), nil
}

// Bound reports whether the context is tied to a term.
func Bound(ctx context.Context) bool { return ctx.Value(termKey{}) != nil }

// Check is the one test before a leader's write: the context is live, this node
// leads and is caught up, and the term is the one that the context is tied to.
func (t *Tracker) Check(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	term := t.Term()
	if bound, ok := ctx.Value(termKey{}).(uint64); term == 0 || ok && bound != term {
		return fault.NotLeader.Errorf("this node does not lead its cluster")
	}
	return nil
}

// WhileLeading runs work once for each term that this node wins, until ctx
// ends. The work's context is tied to the term and ends with it; the next
// term's work starts only when the last has returned.
func (t *Tracker) WhileLeading(ctx context.Context, work func(context.Context)) {
	var done uint64
	for ctx.Err() == nil {
		next := t.changed.Next()
		if term := t.Term(); term > done {
			done = term
			t.lead(ctx, term, work)
			continue
		}
		select {
		case <-ctx.Done():
		case <-next:
		}
	}
}

func (t *Tracker) lead(ctx context.Context, term uint64, work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, termKey{}, term))
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		defer cancel()
		for next := t.changed.Next(); t.Term() == term; next = t.changed.Next() {
			if event.Wait(ctx, next, recheck) != nil {
				return
			}
		}
	})
	work(ctx)
}
