// Package copyengine keeps a copy of a live namespace in sync with its source.
//
// It works in rounds. A round reads the source's catalog, has the sink take it,
// and has each node that holds shards ship them: see shardmover. Converge runs
// rounds until one more would be short, and throttles writers that outrun them.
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
}

// ResetProgress starts the stall limit anew, for a copy that has caught up and is kept so.
func (e *Engine) ResetProgress() { e.Advanced, e.best = time.Now(), closest{} }

// Converge runs rounds until one more would be short, and returns the last.
func (e *Engine) Converge(ctx context.Context) (Round, error) {
	defer e.Observer.Throttling(0)
	pace := pace{budget: e.PauseBudget}
	for {
		r, err := e.round(ctx, shardmover.Order{Brake: pace.throttle, Unfenced: true})
		if err != nil {
			return r, err
		}
		ready := pace.judge(r)
		if e.best.raise(r, pace.throttle) {
			e.Advanced = time.Now()
		}
		if ready {
			return r, nil
		}
		if r.took > e.PauseBudget/2 && time.Since(e.Advanced) > e.StallLimit {
			return r, fmt.Errorf("the namespace changes faster than it can be copied: a round takes %s, and DROVER_PAUSE_BUDGET is %s", r.took.Round(time.Millisecond), e.PauseBudget)
		}
		e.Observer.Throttling(pace.throttle)
		if !r.Complete {
			// The catalog changed under the round; let this node apply the change.
			if err := event.Wait(ctx, nil, time.Millisecond); err != nil {
				return r, err
			}
		}
	}
}

// Finish returns the round after which the copy has every write. The caller has
// stopped the writers, so only expiry by TTL can call for a second one.
func (e *Engine) Finish(ctx context.Context) (Round, error) {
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
