package namespacecleanup_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
)

// status asks a follower.
func (w *world) status(t *testing.T, name string) deletion.Status {
	t.Helper()
	status, err := w.node("n2").service().Get(t.Context(), name)
	require.NoError(t, err)
	return status
}

// failing fails the calls that start with prefix, until the switch is turned off.
func (w *world) failing(prefix string) *atomic.Bool {
	var on atomic.Bool
	on.Store(true)
	w.intercept = func(c call, effect func() error) error {
		if on.Load() && strings.HasPrefix(c.String(), prefix) {
			return errInjected
		}
		return effect()
	}
	return &on
}

func TestAFollowerNamesTheFailingStepAndThenShowsTheReceipt(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		broken := w.failing("RevokeRoles")
		w.marked("acme", oneOfEach)
		start := time.Now().UTC()
		w.backups = []deletion.Backup{{ID: "before", StartedAt: start.Add(-time.Hour)}, {ID: "of-the-next-owner", StartedAt: start.Add(time.Hour)}}
		workers := newWorkers(t)
		workers.lead(w.node("n1"))
		workers.sweep(w, "n1", "n2", "n3")
		time.Sleep(2 * time.Second)

		status := w.status(t, "acme")
		assert.Equal(t, deletion.Roles, status.Step)
		assert.Equal(t, deletion.Contents{Assignments: 1, Roles: 1}, status.Remaining)
		require.NotNil(t, status.Setback)
		assert.Equal(t, `revoke the roles of "acme:u0": injected failure`, status.Setback.Error)
		assert.Equal(t, 2, status.Setback.Attempts)
		assert.WithinDuration(t, start.Add(3*time.Second), status.Setback.NextRetry, 100*time.Millisecond)

		broken.Store(false)
		time.Sleep(2 * time.Second)
		status = w.status(t, "acme")
		assert.Equal(t, deletion.Done, status.Step)
		assert.Nil(t, status.Setback)
		assert.Equal(t, oneOfEach, status.Receipt.Removed)
		assert.Equal(t, start, status.Receipt.StartedAt)
		assert.WithinDuration(t, start.Add(3*time.Second), status.Receipt.FinishedAt, 100*time.Millisecond)
		assert.Equal(t, []string{"n1", "n2", "n3"}, status.Receipt.Confirmed)
		assert.Equal(t, w.backups[:1], status.Receipt.Backups.Holding)
	})
}

func TestANameIsHeldUntilTheLastNodeHasSwept(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		service := w.node("n2").service()
		w.marked("acme", small)
		require.ErrorContains(t, service.Admit(t.Context(), "acme", time.Second), "is being deleted")

		workers := newWorkers(t)
		workers.lead(w.node("n1"))
		workers.sweep(w, "n1", "n2")
		time.Sleep(2 * retention)
		status := w.status(t, "acme")
		assert.Equal(t, deletion.Sweep, status.Step, "an owed sweep outlasts the retention")
		assert.Equal(t, []string{"n3"}, status.Owing)
		err := service.Admit(t.Context(), "acme", time.Second)
		assert.Equal(t, fault.Conflict, fault.KindOf(err))
		require.ErrorContains(t, err, "n3")
		require.NoError(t, service.Admit(t.Context(), "acme2", 0))

		workers.sweep(w, "n3")
		require.NoError(t, service.Admit(t.Context(), "acme", time.Second))
		assert.Empty(t, w.files("n3", "acme"))
	})
}

func TestANodeThatStartsSweepsOnceItKnowsItsCluster(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("acme", small)
		workers := newWorkers(t)
		workers.lead(w.node("n1"))
		time.Sleep(time.Second)
		members := w.node("n3").Nodes()
		w.locked(func() { w.members = nil })
		workers.sweep(w, "n3")
		time.Sleep(time.Second)
		w.locked(func() { w.members = members })
		time.Sleep(2 * time.Second)
		assert.Empty(t, w.files("n3", "acme"))
	})
}

func TestOnlyNodesThatWereAndStillAreMembersOweASweep(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("acme", small)
		workers := newWorkers(t)
		workers.lead(w.node("n1"))
		workers.sweep(w, "n1", "n2")
		time.Sleep(time.Second)
		w.locked(func() { w.members = []string{"n1", "n2", "n4"} })
		status := w.status(t, "acme")
		assert.Equal(t, deletion.Done, status.Step)
		assert.Equal(t, []string{"n1", "n2"}, status.Receipt.Confirmed)
	})
}

func TestANodeThatCannotReachALeaderSweepsNothingAndAnswersNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		cutOff := w.failing("Barrier n3")
		w.marked("acme", small)
		workers := newWorkers(t)
		workers.lead(w.node("n1"))
		workers.sweep(w, "n3")
		time.Sleep(time.Minute)
		assert.NotEmpty(t, w.files("n3", "acme"))
		_, err := w.node("n3").service().List(t.Context())
		assert.Equal(t, fault.Unavailable, fault.KindOf(err))
		assert.Equal(t, fault.Unavailable, fault.KindOf(w.node("n3").service().Admit(t.Context(), "acme", 0)))

		cutOff.Store(false)
		time.Sleep(time.Second)
		assert.Empty(t, w.files("n3", "acme"))
	})
}

func TestAFailingSweepIsNamedAndHoldsUpNoOther(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		broken := w.failing("Sweep n3 acme")
		workers := newWorkers(t)
		workers.lead(w.node("n1"))
		workers.sweep(w, "n1", "n2", "n3")
		for _, name := range []string{"acme", "later"} {
			w.marked(name, small)
			time.Sleep(5 * time.Second)
		}
		assert.Equal(t, deletion.Done, w.status(t, "later").Step)
		status := w.status(t, "acme")
		assert.Equal(t, []string{"n3"}, status.Owing)
		require.NotNil(t, status.Setback)
		assert.Equal(t, "node n3: injected failure", status.Setback.Error)

		broken.Store(false)
		time.Sleep(backoff.Longest + time.Second)
		assert.Equal(t, deletion.Done, w.status(t, "acme").Step)
	})
}

func TestASweepLeavesAloneANameThatWasTakenPastTheHold(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("acme", small)
		workers := newWorkers(t)
		workers.lead(w.node("n1"))
		time.Sleep(time.Second)
		w.locked(func() { w.customers["acme"] = &customer{} })
		workers.sweep(w, "n1", "n2", "n3")
		time.Sleep(time.Minute)
		assert.NotEmpty(t, w.files("n2", "acme"))
		assert.Contains(t, w.status(t, "acme").Setback.Error, "in use again")

		w.mark("acme")
		time.Sleep(2 * time.Second)
		assert.Empty(t, w.files("n3", "acme"))
		assert.Empty(t, w.node("n2").service().Owing("acme"))
	})
}

func TestManyReceiptsShareFewRecordsAndExpire(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		names := numbered("ns", 2*deletion.PageSize+1)
		for _, name := range names {
			w.marked(name, deletion.Contents{})
		}
		n1 := w.node("n1")
		workers := newWorkers(t)
		stop := workers.lead(n1)
		workers.sweep(w, "n1", "n2", "n3")
		time.Sleep(5 * time.Second)
		statuses, err := n1.service().List(t.Context())
		require.NoError(t, err)
		assert.Len(t, statuses, len(names))
		w.locked(func() { assert.Len(t, w.pages, 3) })

		stop()
		time.Sleep(retention)
		_, err = n1.service().Get(t.Context(), "ns0")
		assert.Equal(t, fault.NotFound, fault.KindOf(err))
		workers.lead(n1)
		time.Sleep(time.Second)
		w.locked(func() {
			assert.Len(t, w.pages, 1)
			assert.Empty(t, w.progress())
		})

		// The world's checks would catch an old confirmation covering a new record.
		w.marked("ns0", small)
		time.Sleep(2 * time.Second)
		assert.Equal(t, deletion.Done, w.status(t, "ns0").Step)
		assert.Empty(t, w.files("n3", "ns0"))
	})
}

func TestTheStatusOfAReusedNameIsThatOfItsLatestDeletion(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		workers := newWorkers(t)
		stop := workers.lead(w.node("n1"))
		workers.sweep(w, "n1", "n2", "n3")
		w.marked("acme", oneOfEach)
		time.Sleep(2 * time.Second)
		stop()
		w.marked("acme", small)
		assert.Equal(t, deletion.Status{Namespace: "acme", Step: deletion.Users, Reason: deletion.Deleted, Remaining: small}, w.status(t, "acme"))

		workers.lead(w.node("n1"))
		time.Sleep(2 * time.Second)
		statuses, err := w.node("n2").service().List(t.Context())
		require.NoError(t, err)
		require.Len(t, statuses, 1)
		assert.Equal(t, small, statuses[0].Receipt.Removed)
	})
}

func TestAPreviewCountsWhatWouldGoAndChangesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.create("acme", oneOfEach)
		service := w.node("n2").service()
		preview, err := service.Preview(t.Context(), "acme")
		require.NoError(t, err)
		assert.Equal(t, deletion.Preview{Namespace: "acme", HomeNode: "n2", Contents: oneOfEach, Collections: []string{"C0"}}, preview)
		assert.Empty(t, w.written())

		_, err = service.Preview(t.Context(), "nobody")
		assert.Equal(t, fault.NotFound, fault.KindOf(err))
		_, err = service.Preview(t.Context(), "../acme")
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
	})
}
