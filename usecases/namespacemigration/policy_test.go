package namespacemigration_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

var protection = fleet.Policy{Protected: true}

// rewrite changes the namespace's record on the origin, as a policy's or a deletion's request does.
func (w *world) rewrite(t *testing.T, change func(*custody.Record)) {
	t.Helper()
	p := w.listener(w.node("e1").Place)
	_, err := p.ports.Journal.Records.Update(p.ctx, acme, func(r *custody.Record) error { change(r); return nil })
	require.NoError(t, err)
}

func protect(r *custody.Record) {
	r.Migration.Policy, r.Tenure = protection, &custody.Tenure{Incarnation: r.Migration.Incarnation, Policy: protection}
}

func TestACopyThatIsOpenedWithoutItsOriginHasThePolicySetWhileItWasHeld(t *testing.T) {
	watchMove(t, true, nil, func(t *testing.T, w *world) {
		require.True(t, w.reaches(migration.Ready, storyLimit))
		w.rewrite(t, protect)
		time.Sleep(time.Second)
		w.locked(func() {
			w.givenUp = migration.OriginSide
			for _, n := range w.east.nodes {
				w.kill(n, 10*lostFor)
			}
		})
		require.Empty(t, w.settle(w.node("w1"), migration.DestinationSide))
		w.locked(func() { assert.Equal(t, protection, w.west.head().record.Policy()) })
	})
}

func TestAMoveDoesNotCommitAfterADeletionWhoseMarkIsOnItsWay(t *testing.T) {
	watchMove(t, true, nil, func(t *testing.T, w *world) {
		require.True(t, w.reaches(migration.Ready, storyLimit))
		w.rewrite(t, func(r *custody.Record) {
			r.Deletion, r.Migration.Hold = &deletion.Pending{ID: "d", Outcome: deletion.Final}, false
		})
		assert.True(t, w.reaches(migration.Cancelled, storyLimit))
	})
}

func TestADestinationThatWouldIgnoreThePolicyIsABlocker(t *testing.T) {
	watchMove(t, true, func(p *process) {
		p.ports.RequirePolicies = func(context.Context, string) error { return fault.Conflict.Errorf("west/w1 is older") }
	}, func(t *testing.T, w *world) {
		require.True(t, w.reaches(migration.Ready, storyLimit), "a namespace without a policy may go")
		w.rewrite(t, protect)
		w.locked(w.cancel)
		require.True(t, w.reaches(migration.Cancelled, storyLimit))

		p := w.listener(w.node("e1").Place)
		plan, err := p.service.Plan(p.ctx, migration.Request{Namespace: acme, Destination: toWest})
		require.NoError(t, err)
		require.Len(t, plan.Blockers, 1)
		assert.Equal(t, "policy_unsupported", plan.Blockers[0].Code)
	})
}
