package namespacemigration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// allowOnly changes the policy on east, and reports whether east still served the namespace.
func (w *world) allowOnly(clusters fleet.ClusterSet) (accepted bool) {
	p := w.listener(fleet.Place{Cluster: "east"})
	_, err := p.ports.Journal.Records.Update(p.ctx, acme, func(r *custody.Record) error {
		if accepted = r.Role() == custody.RoleServing; accepted {
			r.Namespace, r.Tenure = acme, &custody.Tenure{Incarnation: "first", Policy: fleet.Policy{AllowedClusters: clusters}}
			if r.Migration.Active() {
				r.Tenure.Incarnation = r.Migration.Incarnation
			}
		}
		return nil
	})
	return accepted && err == nil
}

func TestAMoveIsBlockedUnlessThePolicyAllowsItsCluster(t *testing.T) {
	inTimedWorld(t, func(t *testing.T, w *world) {
		for clusters, blocked := range map[fleet.ClusterSet]fleet.Place{"east": toWest, "north,west": toE3, "east,west": {}} {
			require.True(t, w.allowOnly(clusters))
			for _, to := range []fleet.Place{toWest, toE3} {
				plan, err := w.operator().service.Plan(w.ctx, migration.Request{Namespace: acme, Destination: to})
				require.NoError(t, err)
				if to != blocked {
					assert.Empty(t, plan.Blockers)
				} else if assert.Len(t, plan.Blockers, 1) {
					assert.Equal(t, "cluster_not_allowed", plan.Blockers[0].Code)
				}
			}
		}
	})
}

func TestAHeldMoveIsUndoneAsSoonAsThePolicyForbidsIt(t *testing.T) {
	inTimedWorld(t, func(t *testing.T, w *world) {
		w.locked(func() { w.move(migration.Request{Destination: toWest, Hold: true}) })
		w.awaitReady(t)
		require.True(t, w.allowOnly("east"))
		assert.Contains(t, w.requireEnd(t, migration.Failed).Error, "cluster_not_allowed")
	})
}

func TestOfAPolicyAndACommitExactlyOneComesFirst(t *testing.T) {
	// A driver that heard of the change at once would stop before its commit could look.
	slowToHear := func(p *process) {
		p.ports.Journal.Changed = func() <-chan struct{} {
			heard := make(chan struct{})
			time.AfterFunc(50*time.Millisecond, func() { close(heard) })
			return heard
		}
	}
	ends := map[migration.Phase]int{}
	for _, at := range (mishap{at: writes | sends}).among(clusterMove.tell(t, *seed, none, slowToHear).passed) {
		// The call waits for the change, so that the change comes just before its effect.
		change := mishap{name: "the policy changes", hang: 10 * callTime, before: func(w *world, _ *process) {
			if w.migration() != nil {
				w.trouble(func() {
					accepted := w.allowOnly("east")
					w.locked(func() { w.keptOrigin = accepted })
				})
			}
		}}
		w := clusterMove.tell(t, *seed, only(at, change), slowToHear)
		assert.Empty(t, w.violations, at)
		ends[w.migration().Phase]++
	}
	assert.NotZero(t, ends[migration.Failed])
	assert.NotZero(t, ends[migration.Completed])
}
