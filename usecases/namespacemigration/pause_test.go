package namespacemigration_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

// occupy keeps a request running on a node that has no shard, until it is told
// to end or its time is up.
func (w *world) occupy(ctx context.Context, lasting bool, limit time.Duration) {
	p := w.listener(w.node("e3").Place)
	decision, err := p.gate.Admit(ctx, gate.Request{Namespaces: []string{acme}, Lasting: lasting, Describe: func() string { return "POST /v1/objects" }})
	if err == nil && decision.Ticket != nil {
		defer decision.Ticket.Release()
		_ = event.Wait(decision.Ticket.Context(), nil, limit)
	}
}

func (w *world) status(t *testing.T) migration.Status {
	listings, err := w.listener(w.node("e1").Place).controller.Migrations(w.ctx, toWest, namespacemigration.Query{Name: moveName})
	require.NoError(t, err)
	require.Len(t, listings, 1)
	return listings[0].Status
}

func TestNoFenceIsRaisedWhileRequestsRunThatWouldOutlastIt(t *testing.T) {
	const slowFor = 12 * time.Second
	for name, clients := range map[string]struct {
		count int
		each  time.Duration
	}{"one upload": {1, time.Hour}, "one after another, overlapping": {2, 3 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			watchMove(t, false, func(p *process) { p.ports.Limits.Stall = slowFor / 4 }, func(t *testing.T, w *world) {
				slow, end := context.WithCancel(w.ctx)
				defer end()
				for n := range clients.count {
					w.running.Go(func() {
						for time.Sleep(time.Duration(n) * 200 * time.Millisecond); slow.Err() == nil; {
							w.occupy(slow, false, clients.each)
						}
					})
				}

				time.Sleep(slowFor)
				status := w.status(t)
				assert.Zero(t, status.Attempts)
				require.NotEmpty(t, status.Conditions)
				assert.Equal(t, migration.Waiting, status.Conditions[0].Type)
				assert.Contains(t, status.Conditions[0].Message, "POST /v1/objects on node e3")

				end()
				require.True(t, w.reaches(migration.Completed, time.Second))
				assert.Equal(t, 1, w.status(t).Attempts)
			})
		})
	}
}

func TestNeitherAStreamNorRequestsThatFitTheBudgetKeepTheFenceOff(t *testing.T) {
	for lasting, each := range map[bool]time.Duration{true: time.Hour, false: limits.PauseBudget / 4} {
		watchMove(t, false, nil, func(t *testing.T, w *world) {
			for n := range 3 {
				w.running.Go(func() {
					for time.Sleep(time.Duration(n) * 100 * time.Millisecond); event.Wait(w.ctx, nil, time.Millisecond) == nil; {
						w.occupy(w.ctx, lasting, each)
					}
				})
			}
			require.True(t, w.reaches(migration.Completed, 2*limits.PauseBudget))
			assert.Equal(t, 1, w.status(t).Attempts)
		})
	}
}

// slowWrite delays the write that enters a phase, as an entry ahead of it in the log would.
type slowWrite struct {
	namespacemigration.Table[custody.Record]
	enters migration.Phase
	by     time.Duration
}

func (s slowWrite) Update(ctx context.Context, key string, change func(*custody.Record) error) (custody.Record, error) {
	return s.Table.Update(ctx, key, func(r *custody.Record) error {
		was := r.Migration != nil && r.Migration.Phase == s.enters
		err := change(r)
		if !was && r.Migration != nil && r.Migration.Phase == s.enters {
			time.Sleep(s.by)
		}
		return err
	})
}

func TestThePauseIsWhatClientsWaited(t *testing.T) {
	const delay = 1100 * time.Millisecond
	for _, c := range []struct {
		story  story
		enters migration.Phase
		held   bool
	}{
		{clusterMove, migration.Cutover, false},
		{nodeMove, migration.Cutover, false},
		{clusterMove, migration.DestinationFinalize, true},
		{clusterMove, migration.OriginCleanup, false},
		{nodeMove, migration.OriginCleanup, true},
	} {
		t.Run(fmt.Sprint(c.story.name, " with a slow write of ", c.enters), func(t *testing.T) {
			var longest time.Duration
			s := c.story
			s.prepare = func(w *world) {
				w.running.Go(func() {
					for event.Wait(w.ctx, nil, time.Millisecond) == nil {
						began := time.Now()
						if w.request(w.node("e1"), gate.Ordinary, func(*node) error { return nil }) == nil {
							w.locked(func() { longest = max(longest, time.Since(began)) })
						}
					}
				})
			}
			w := s.tell(t, 1, none, func(p *process) { p.ports.Journal.Records = slowWrite{p.ports.Journal.Records, c.enters, delay} })

			require.Empty(t, w.violations)
			require.Equal(t, c.held, longest > delay)
			assert.InDelta(t, longest.Milliseconds(), w.migration().PauseMillis, 30)
		})
	}
}

// Each batch takes as long as the machine needs for all that run with it.
func TestACutoverComesUnderBatchesThatTogetherOutlastTheBudget(t *testing.T) {
	const writers, work = 6, 500
	watchMove(t, false, nil, func(t *testing.T, w *world) {
		var running atomic.Int64
		p := w.listener(w.node("e3").Place)
		for range writers {
			w.running.Go(func() {
				for event.Wait(w.ctx, nil, time.Microsecond) == nil {
					decision, err := p.gate.Admit(w.ctx, gate.Request{Namespaces: []string{acme}, Batch: true})
					if err != nil || decision.Ticket == nil {
						return
					}
					running.Add(1)
					for range work {
						_ = event.Wait(w.ctx, nil, time.Duration(running.Load())*time.Millisecond)
					}
					running.Add(-1)
					decision.Ticket.Release()
				}
			})
		}
		require.True(t, w.reaches(migration.Completed, storyLimit))
		assert.Equal(t, 1, w.status(t).Attempts)
	})
}
