// Package copyengine keeps a copy of a live namespace in sync with its source.
//
// It works in rounds. A round reads the source's catalog, has the sink take it,
// and has each node that holds shards ship them: see shardmover. Converge runs
// rounds until one more would be short, and throttles writers that outrun them.
// Approach also waits for a moment when no slow request is running.
// Finish runs the last one, while the caller keeps writers out.
//
// The engine does not know what the copy is for, how long it is kept, or what it
// is called at the sink. It speaks in the source's names, and the sink maps them
// to its own. What is done with the copy is the caller's ending.
package copyengine

import (
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/shardmover"
)

// Source is the namespace that is copied.
type Source interface {
	// Catalog fails if the namespace is gone, or holds what cannot be copied.
	Catalog() (catalog.Catalog, error)
	// Ship has one node run a round for its shards.
	Ship(ctx context.Context, node string, order shardmover.Order) (shardmover.Report, error)
}

// Sink is where the copy is made. Digests are those of the source's catalog.
type Sink interface {
	// SyncCatalog makes the sink ready for a catalog's shards, and returns the Raft
	// index that the node which takes them must have applied. It is called in every
	// round, so it must cost nothing while the digest stays the same.
	SyncCatalog(ctx context.Context, c catalog.Catalog, digest string) (index uint64, err error)
	// HasCatalog reports whether the sink still has that catalog. It runs beside the shipping.
	HasCatalog(ctx context.Context, digest string) (bool, error)
	// Holds reports whether a shard lies at the sink already, and so needs no copy.
	Holds(s catalog.Shard) bool
	// CalledComplete reports whether anybody may rely on the copy being whole.
	// No part of it is replaced until MarkIncomplete has withdrawn that.
	CalledComplete() bool
	MarkIncomplete(ctx context.Context) error
}

// Observer is told how the copy goes, and must not block.
type Observer interface {
	// Shipping names the nodes that a round is about to ask.
	Shipping(nodes []string)
	// Shipped follows each round that has succeeded.
	Shipped(progress migration.Progress)
	// Throttling gives the interval at which writers are let through, or 0.
	Throttling(interval time.Duration)
}

// LimitObserver is an Observer that is also told whether a limit on bytes holds the replay back.
type LimitObserver interface {
	Limiting(limited bool)
}

// Engine makes one copy. It is for one goroutine.
type Engine struct {
	Source   Source
	Sink     Sink
	Observer Observer
	// Job and Run name the copy in orders.
	Job shardmover.Job
	Run uint64
	// PauseBudget is how long writers may be kept out for Finish, and StallLimit
	// how long Converge may come no closer.
	PauseBudget, StallLimit time.Duration
	// Advanced is when the copy last came closer to its end.
	Advanced time.Time

	best closest
	pace pace
	slow slowRequests
	// approached says that Approach has succeeded, so another call follows a fence that failed.
	approached bool
	// turn is what batchTurn last gave.
	turn time.Duration
}

// ResetProgress starts the stall limit anew, for a copy that has caught up and is kept so.
func (e *Engine) ResetProgress() { e.Advanced, e.best = time.Now(), closest{} }

// Converge runs rounds until one more would be short, and returns the last. The
// next call begins with the throttle that this one ended with.
func (e *Engine) Converge(ctx context.Context) (r Round, err error) {
	defer func() {
		if err != nil {
			e.observe(0, false)
		}
	}()
	e.pace.restart()
	// mark is the backlog at the last progress.
	var mark struct {
		at      time.Time
		backlog int64
	}
	for {
		if r, err = e.round(ctx, shardmover.Order{Brake: e.pace.throttle, ReplayFor: e.pace.slice(), Unfenced: true}); err != nil {
			return r, err
		}
		ready := e.pace.judge(r, e.PauseBudget)
		overdue := !mark.at.IsZero() && time.Since(mark.at) > e.StallLimit
		advanced := e.best.raise(r, e.pace.throttle) || overdue && r.Behind && r.Progress.Backlog < mark.backlog
		if advanced {
			e.Advanced = time.Now()
		}
		if advanced || mark.at.IsZero() {
			mark.at, mark.backlog = time.Now(), r.Progress.Backlog
		}
		e.observe(e.pace.throttle, r.limited())
		switch {
		case ready:
			return r, nil
		case overdue && !advanced && (r.Behind || r.took > e.PauseBudget/2):
			return r, e.outrun(r)
		case !r.Complete:
			// The catalog changed under the round; let this node apply the change.
			if err := event.Wait(ctx, nil, time.Millisecond); err != nil {
				return r, err
			}
		}
	}
}

func (e *Engine) observe(throttle time.Duration, limited bool) {
	e.Observer.Throttling(throttle)
	if o, ok := e.Observer.(LimitObserver); ok {
		o.Limiting(limited)
	}
}

func (e *Engine) outrun(r Round) error {
	if r.limited() {
		return fmt.Errorf("the namespace changes faster than the limit on bytes lets it be copied, and %d writes wait: raise max_bytes_per_second or DROVER_NODE_MAX_BYTES_PER_SECOND", r.Progress.Backlog)
	}
	return fmt.Errorf("the namespace changes faster than it can be copied: %d writes wait, a round takes %s, and DROVER_PAUSE_BUDGET is %s", r.Progress.Backlog, r.took.Round(time.Millisecond), e.PauseBudget)
}

// Finish returns the round after which the copy has every write. The caller has
// stopped the writers, so only expiry by TTL can call for a second one.
func (e *Engine) Finish(ctx context.Context) (Round, error) {
	e.observe(0, false)
	for {
		r, err := e.round(ctx, shardmover.Order{})
		if err != nil || r.Level {
			return r, err
		}
		if err := context.Cause(ctx); err != nil {
			return r, err
		}
	}
}
