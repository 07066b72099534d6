package namespacemigration_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

// inTimedWorld runs a test on a fake clock, with nodes that take timed moves.
func inTimedWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w := newWorld(ctx, *seed)
		defer w.running.Wait()
		defer w.locked(cancel)
		w.plant = func(p *process) { p.service.AllowTimedCutovers(func(context.Context, string) error { return nil }) }
		w.start()
		test(t, w)
	})
}

func timedMove(wait time.Duration) migration.Request {
	return migration.Request{Name: moveName, Namespace: acme, Destination: toWest, CutoverAt: time.Now().Add(wait).UTC()}
}

func (w *world) operator() *process { return w.listener(w.node("w1").Place) }

func (w *world) awaitReady(t *testing.T) {
	t.Helper()
	require.True(t, w.await(storyLimit, func() bool { return w.migration() != nil && w.migration().Phase == migration.Ready }))
}

func (w *world) requireCondition(t *testing.T, want migration.ConditionType) {
	t.Helper()
	status, err := w.operator().service.Get(w.ctx, moveName)
	require.NoError(t, err)
	require.NotEmpty(t, status.Conditions)
	require.Equal(t, want, status.Conditions[0].Type)
}

// requireEnd returns the migration once all is over.
func (w *world) requireEnd(t *testing.T, want migration.Phase) (m *migration.Migration) {
	t.Helper()
	require.True(t, w.await(storyLimit, func() bool { return w.unfinished() == "" }))
	var violations []string
	w.locked(func() { m, violations = w.migration(), w.violations })
	require.Empty(t, violations)
	require.Equal(t, want, m.Phase, m.Error)
	return m
}

func TestATimedMoveCutsOverAtItsTimeAfterANewLeaderAndARestart(t *testing.T) {
	inTimedWorld(t, func(t *testing.T, w *world) {
		request := timedMove(4 * time.Second)
		_, err := w.operator().service.Create(w.ctx, request)
		require.NoError(t, err)
		w.awaitReady(t)
		w.locked(func() { w.depose(w.east, false) })
		time.Sleep(time.Second)
		w.restart(w.east)
		time.Sleep(time.Second)
		w.requireCondition(t, migration.Scheduled)

		m := w.requireEnd(t, migration.Completed)
		assert.WithinRange(t, m.Entered(migration.Cutover), request.CutoverAt, request.CutoverAt.Add(time.Second))
		again, err := w.operator().service.Create(w.ctx, request)
		require.NoError(t, err, "the same request, when its time is past")
		assert.Equal(t, m.UID, again.UID)
	})
}

func TestATimedMoveThatMissesItsTimeSaysSoAndCutsOverWhenItCan(t *testing.T) {
	inTimedWorld(t, func(t *testing.T, w *world) {
		_, err := w.operator().service.Create(w.ctx, timedMove(time.Second))
		require.NoError(t, err)
		w.awaitReady(t)
		w.locked(func() { w.kill(w.node(toWest.Node), 8*time.Second) })
		time.Sleep(7 * time.Second)
		w.requireCondition(t, migration.Late)
		w.requireEnd(t, migration.Completed)
	})
}

func TestATimedMoveCanBeCutOverEarlierOrCancelled(t *testing.T) {
	for action, want := range map[migration.Action]migration.Phase{migration.Release: migration.Completed, migration.Cancel: migration.Cancelled} {
		inTimedWorld(t, func(t *testing.T, w *world) {
			_, err := w.operator().service.Create(w.ctx, timedMove(time.Hour))
			require.NoError(t, err)
			w.awaitReady(t)
			_, err = w.operator().service.Amend(w.ctx, moveName, migration.Amendment{Action: action})
			require.NoError(t, err)
			w.requireEnd(t, want)
		})
	}
}

func TestATimeThatCannotBeKeptIsRefusedOrWarnedOf(t *testing.T) {
	inTimedWorld(t, func(t *testing.T, w *world) {
		service := w.operator().service
		refused := func(wait time.Duration, want string) {
			_, err := service.Plan(w.ctx, timedMove(wait))
			assert.ErrorContains(t, err, want)
			_, err = service.Create(w.ctx, timedMove(wait))
			assert.ErrorContains(t, err, want)
		}
		refused(-time.Second, "is in the past")
		refused(31*24*time.Hour, "more than 30 days ahead")

		for wait, warnings := range map[time.Duration]int{200 * time.Millisecond: 1, time.Hour: 0} {
			plan, err := service.Plan(w.ctx, timedMove(wait))
			require.NoError(t, err)
			assert.Len(t, plan.Warnings, warnings)
		}

		service.AllowTimedCutovers(func(_ context.Context, cluster string) error {
			return fault.Conflict.Errorf("a newer Drover on %s", cluster)
		})
		refused(time.Hour, "a newer Drover on east")
		w.locked(func() { assert.Nil(t, w.migration()) })
	})
}
