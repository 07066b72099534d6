package namespacemigration_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/shardmover"
)

// watchMove starts a move to west among processes that plant has changed.
func watchMove(t *testing.T, hold bool, plant func(*process), watch func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w := newWorld(ctx, 1)
		w.plant = plant
		defer w.running.Wait()
		defer w.locked(cancel)
		w.start()
		w.locked(func() { w.move(migration.Request{Destination: toWest, Hold: hold}) })
		watch(t, w)
	})
}

func (w *world) reaches(phase migration.Phase, limit time.Duration) bool {
	return w.await(limit, func() bool { return w.migration() != nil && w.migration().Phase == phase })
}

// slowRounds makes each round last as long as took says, with many changes.
func slowRounds(p *process, took func(brake time.Duration) time.Duration) {
	ship := p.ports.Peers.Ship
	p.ports.Peers.Ship = func(ctx context.Context, to fleet.Place, order shardmover.Order) (shardmover.Report, error) {
		if err := event.Wait(ctx, nil, took(order.Brake)); err != nil {
			return shardmover.Report{}, err
		}
		order.Brake = 0
		report, err := ship(ctx, to, order)
		report.Replayed += 1000
		return report, err
	}
}

func TestAMoveWhoseCutoverAlwaysAbortsFails(t *testing.T) {
	watchMove(t, false, func(p *process) {
		slowRounds(p, func(time.Duration) time.Duration { return 20 * time.Millisecond })
		cue := p.ports.Peers.Cue
		p.ports.Peers.Cue = func(ctx context.Context, to fleet.Place, c namespacemigration.Cue) (namespacemigration.None, error) {
			if c.Attempts > 0 {
				return namespacemigration.None{}, errInjected
			}
			return cue(ctx, to, c)
		}
	}, func(t *testing.T, w *world) {
		require.True(t, w.reaches(migration.Failed, 2*limits.Stall))
		w.locked(func() { assert.Contains(t, w.migration().Error, "the cutover was aborted") })
	})
}

func TestWritersAreSlowedEvenIfARoundOutlastsTheStallLimit(t *testing.T) {
	braked := make(chan struct{}, 1)
	watchMove(t, false, func(p *process) {
		p.ports.Limits.Stall = time.Second
		slowRounds(p, func(brake time.Duration) time.Duration {
			if brake > 0 {
				select {
				case braked <- struct{}{}:
				default:
				}
			}
			if len(braked) > 0 {
				return time.Millisecond
			}
			return 2 * time.Second
		})
	}, func(t *testing.T, w *world) {
		assert.True(t, w.reaches(migration.Completed, storyLimit))
	})
}

func TestAHeldMovesCopyCanBeOpenedWhenTheOriginIsLost(t *testing.T) {
	watchMove(t, true, nil, func(t *testing.T, w *world) {
		require.True(t, w.reaches(migration.Ready, storyLimit))
		w.locked(func() {
			w.givenUp = migration.OriginSide
			for _, n := range w.east.nodes {
				w.kill(n, 10*lostFor)
			}
		})
		assert.Empty(t, w.settle(w.node("w1"), migration.DestinationSide))
	})
}

func TestTheOriginsCopyIsKeptThoughItsNodeForgetsTheStrayWrite(t *testing.T) {
	told := make(chan struct{}, 1)
	watchMove(t, false, func(p *process) {
		p.ports.Peers.Strayed = func(context.Context, fleet.Place, namespacemigration.Ticket) ([]string, error) {
			select {
			case told <- struct{}{}:
				return []string{shards[0].String()}, nil
			default:
				return nil, nil
			}
		}
	}, func(t *testing.T, w *world) {
		require.True(t, w.reaches(migration.OriginCleanup, storyLimit))
		require.False(t, w.reaches(migration.Completed, 10*time.Second))
		w.locked(func() { assert.True(t, w.east.head().catalog.State.Live()) })
		assert.Empty(t, w.settle(w.node("e1"), migration.DestinationSide))
		assert.True(t, w.reaches(migration.Completed, storyLimit))
	})
}

func TestAFinishedMoveExpiresAndItsPointerDoesNot(t *testing.T) {
	watchMove(t, false, func(p *process) { p.ports.Limits.Retention = time.Second }, func(t *testing.T, w *world) {
		require.True(t, w.reaches(migration.Completed, storyLimit))
		require.True(t, w.await(storyLimit, func() bool { return w.east.head().record.Migration == nil }))
		w.locked(func() { assert.Len(t, w.east.head().record.Pointers, 1) })
	})
}
