package namespacemigration_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
)

// paused reports whether the move keeps clients waiting. The lock is held.
func (w *world) paused() bool {
	m := w.migration()
	if m == nil || m.Phase != migration.DestinationFinalize {
		return m != nil && m.Phase == migration.Cutover
	}
	return m.BetweenNodes() || w.west.head().record.Role() == custody.RoleIncoming
}

func TestRemovalsOnEitherClusterKeepOutOfThePauseAndStayPrompt(t *testing.T) {
	const takes = 70 * time.Millisecond
	firstDrainFails := func(_ *world, at point) *mishap {
		if at.port == "Gate.Drain" && at.node == "e2" && at.nth == 1 {
			return &mishap{name: "fails", lost: true}
		}
		return nil
	}
	for name, c := range map[string]struct {
		story    story
		faults   plan
		attempts int
	}{
		"between clusters": {clusterMove, none, 1}, "between nodes": {nodeMove, none, 1}, "after a fence that was lifted": {clusterMove, firstDrainFails, 2},
	} {
		for _, remover := range []string{"east", "west"} {
			if c.story.to == toE3 && remover == "west" {
				continue
			}
			t.Run(name+" on "+remover, func(t *testing.T) {
				var longestWait time.Duration
				removals := 0
				// The leader removes without a break for as long as the story lasts.
				w := c.story.tell(t, 1, c.faults, func(p *process) {
					w := p.w
					if p.Cluster != remover || p.node != p.cluster.nodes[0] {
						return
					}
					w.running.Go(func() {
						for p.ctx.Err() == nil {
							asked := time.Now()
							_ = p.ports.Turns.Remove(p.ctx, func() error { // It fails only as the story ends.
								longestWait, removals = max(longestWait, time.Since(asked)), removals+1
								if w.await(takes, w.paused) {
									w.locked(func() { w.violated("a removal ran in phase %s", w.migration().Phase) })
									return event.Wait(p.ctx, nil, takes)
								}
								return nil
							})
						}
					})
				})
				require.Empty(t, w.violations)
				assert.Equal(t, migration.Completed, w.migration().Phase)
				assert.Equal(t, c.attempts, w.migration().Attempts)
				assert.Greater(t, removals, 1)
				assert.Positive(t, longestWait)
				assert.Less(t, longestWait, limits.PauseBudget/4, "a turn was left to run out")
			})
		}
	}
}

func TestNoFenceIsRaisedBesideASlowRequestThatBeganDuringARemoval(t *testing.T) {
	const removalTakes = 4 * time.Second
	watchMove(t, false, nil, func(t *testing.T, w *world) {
		slow, end := context.WithCancel(w.ctx)
		defer end()
		require.NoError(t, w.listener(w.node("e1").Place).ports.Turns.Remove(w.ctx, func() error {
			time.Sleep(removalTakes / 2)
			w.running.Go(func() { w.occupy(slow, false, time.Hour) })
			time.Sleep(removalTakes / 2)
			return nil
		}))

		time.Sleep(2 * limits.PauseBudget)
		assert.Zero(t, w.status(t).Attempts)

		end()
		require.True(t, w.reaches(migration.Completed, time.Second))
		assert.Equal(t, 1, w.status(t).Attempts)
	})
}
