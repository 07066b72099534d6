package namespacesnapshot

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/snapshot"
)

// slicesPerSecond keeps a limited stream smooth.
const slicesPerSecond = 20

// activity is how one piece of work goes on this node. It implements snapshot.Meter.
type activity struct {
	nodeRate *rate.Limiter

	mu        sync.Mutex
	rate      *rate.Limiter
	progress  migration.Progress
	condition migration.Condition
	// advanced is when the work last got beyond furthest.
	advanced time.Time
	furthest int64
	// verified has the shards of a restore that need no second try, by their index. Only the work itself uses it.
	verified []*verdict
	// pauseRanOut says so of an earlier try of a snapshot. It too is the work's own.
	pauseRanOut bool
}

func newLimiter(bytesPerSecond int64) *rate.Limiter {
	if bytesPerSecond == 0 {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(bytesPerSecond), int(max(bytesPerSecond/slicesPerSecond, 1)))
}

func (a *activity) edit(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	if done := a.progress.BytesDone + a.progress.ShardsDone; done > a.furthest {
		a.furthest, a.advanced, a.condition = done, time.Now(), migration.Condition{}
	}
}

// begin starts a phase.
func (a *activity) begin() {
	a.edit(func() { a.advanced, a.furthest, a.condition = time.Now(), 0, migration.Condition{} })
}

// expect starts a try at the files of a snapshot.
func (a *activity) expect(info snapshot.Info, bytesPerSecond int64) {
	a.edit(func() {
		a.rate = newLimiter(bytesPerSecond)
		a.progress = migration.Progress{BytesTotal: info.Bytes, ShardsTotal: info.Shards, ObjectsTotal: info.Objects, BytesSent: a.progress.BytesSent}
	})
}

// excuse keeps a wait in the queue from counting as a stall.
func (a *activity) excuse(waited time.Duration) {
	a.edit(func() { a.advanced, a.condition = a.advanced.Add(waited), migration.Condition{} })
}

func (a *activity) idle() (idle time.Duration) {
	a.edit(func() { idle = time.Since(a.advanced) })
	return idle
}

// note sets the condition, and reports whether that is news.
func (a *activity) note(kind migration.ConditionType, message string) (changed bool) {
	next := migration.Condition{Type: kind, Message: message}
	a.edit(func() { changed, a.condition = a.condition != next, next })
	return changed
}

// status may be called on nil, for work that does not run here.
func (a *activity) status() (status snapshot.Activity) {
	if a == nil {
		return status
	}
	a.edit(func() {
		if status.Progress = a.progress; a.condition.Type != "" {
			status.Conditions = []migration.Condition{a.condition}
		}
	})
	return status
}

func (a *activity) Stored(bytes int64) { a.edit(func() { a.progress.BytesDone += bytes }) }

func (a *activity) Sending(ctx context.Context, bytes int) error {
	limiters := []*rate.Limiter{a.nodeRate}
	a.edit(func() { limiters = append(limiters, a.rate) })
	for bytes > 0 {
		slice, wait := bytes, time.Duration(0)
		for _, limiter := range limiters {
			if limiter.Limit() != rate.Inf {
				slice = min(slice, limiter.Burst())
			}
		}
		for _, limiter := range limiters {
			wait = max(wait, limiter.ReserveN(time.Now(), slice).Delay())
		}
		if wait > 0 {
			if err := event.Wait(ctx, nil, wait); err != nil {
				return err
			}
		}
		a.edit(func() { a.progress.BytesSent += int64(slice) })
		bytes -= slice
	}
	return nil
}
