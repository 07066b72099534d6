package namespacemigration_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

const older, newer = "1.39.0", "1.39.3"

// run gives nodes a version of Weaviate.
func run(version string, nodes ...*node) {
	for _, n := range nodes {
		n.hostVersion = version
	}
}

func TestAPlanAllowsOnlyListedVersionsAndWarnsOfAnUpgrade(t *testing.T) {
	for _, c := range []struct{ from, to, remedy, warning string }{
		{from: older, to: older},
		{from: older, to: newer, warning: "there is no way back"},
		{from: newer, to: older, remedy: "cannot move to an older Weaviate"},
		{from: newer, to: "1.40.0", remedy: "has been tested"},
	} {
		for _, to := range []fleet.Place{toWest, toE3} {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				w := newWorld(ctx, *seed)
				defer w.running.Wait()
				defer w.locked(cancel)
				run(c.from, w.nodes...)
				run(c.to, w.node(to.Node))
				w.start()
				p := w.listener(w.node("e1").Place)

				plan, err := p.service.Plan(p.ctx, migration.Request{Namespace: acme, Destination: to})

				require.NoError(t, err)
				if c.remedy == "" {
					assert.Empty(t, plan.Blockers)
				} else {
					assert.ErrorContains(t, plan.Blockers, c.remedy)
				}
				if c.warning == "" {
					assert.Empty(t, plan.Warnings)
				} else if assert.Len(t, plan.Warnings, 1, "two nodes hold shards") {
					assert.Contains(t, plan.Warnings[0], c.warning)
				}
			})
		}
	}
}

func TestAMoveWhoseOriginIsUpgradedFirstSendsNothingAndWaitsForTheDestination(t *testing.T) {
	for _, to := range []fleet.Place{toWest, toE3} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			w := newWorld(ctx, *seed)
			defer w.running.Wait()
			defer w.locked(cancel)
			upgrade := func(names ...string) {
				w.locked(func() {
					for _, name := range names {
						run(newer, w.node(name))
						w.kill(w.node(name), downFor)
					}
				})
			}
			run(older, w.nodes...)
			w.start()
			w.locked(func() { w.move(migration.Request{Destination: to, Hold: true}) })
			require.True(t, w.await(storyLimit, func() bool { return w.migration() != nil && w.migration().Phase == migration.Ready }))

			upgrade("e1", "e2")
			var sent int
			w.locked(func() { sent = w.streamed })
			time.Sleep(time.Second) // The clock is fake.
			p := w.listener(w.node("w1").Place)
			_, err := p.service.Amend(p.ctx, moveName, migration.Amendment{Action: migration.Release})
			require.NoError(t, err)
			time.Sleep(limits.Stall + storyLimit)

			status, err := p.service.Get(p.ctx, moveName)
			require.NoError(t, err)
			require.Len(t, status.Conditions, 1)
			assert.Equal(t, migration.Waiting, status.Conditions[0].Type)
			assert.Contains(t, status.Conditions[0].Message, "upgrade node "+to.Node)
			w.locked(func() { assert.Equal(t, sent, w.streamed) })

			upgrade(to.Node)
			require.True(t, w.await(storyLimit, func() bool { return w.unfinished() == "" }))
			w.locked(func() {
				w.checkOutcome()
				assert.Equal(t, migration.Completed, w.migration().Phase)
				assert.Empty(t, w.violations)
			})
		})
	}
}
