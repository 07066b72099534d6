package placement

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

func drainOf(node string) Request { return Request{Kind: Drain, Subject: fleet.Place{Node: node}} }

func TestADrainMovesEachNamespaceOnceWhicheverCallFails(t *testing.T) {
	for failAt := 0; ; failAt++ {
		w := newWorld(t, 6)
		o := w.start(drainOf("e1"))
		if w.calls = 0; failAt > 0 {
			w.failAt = failAt
		}
		o = w.toEnd(o)
		require.Equal(t, Completed, o.Phase, "call %d", failAt)
		require.Equal(t, 6, o.Moved)
		require.EqualValues(t, 600, o.MovedBytes)
		require.Len(t, w.created, 6)
		require.Equal(t, map[string]int{"e2": 3, "e3": 3}, w.spread())
		if failAt > w.calls {
			require.Greater(t, failAt, 20, "the calls that were failed")
			return
		}
	}
}

func TestADrainFollowsTheWorldAsItChanges(t *testing.T) {
	w := newWorld(t, 4)
	o := w.start(Request{Kind: Drain, Subject: east("e1"), Concurrency: 1})
	w.pass()
	delete(w.homes, "ns3")
	w.homes["late"], w.sizes["late"] = east("e1"), 10
	require.Equal(t, 4, w.toEnd(o).Moved)
	require.Zero(t, w.spread()["e1"])
}

func TestADrainWaitsForASilentNodeAndNamesIt(t *testing.T) {
	w := newWorld(t, 2)
	w.silent = "e3"
	o := w.start(drainOf("e1"))
	w.pass()
	w.pass()
	require.Contains(t, w.operation(o.Name).Waiting, "east/e3")
	require.Empty(t, w.created)
	require.Len(t, w.service.Problems(t.Context()), 1)

	w.silent = ""
	require.Equal(t, Completed, w.toEnd(o).Phase)
}

func TestADrainWaitsForAMoveThatIsHeadingForItsNode(t *testing.T) {
	w := newWorld(t, 1)
	_, err := w.Create(t.Context(), migration.Request{Name: "mine", Namespace: "ns0", Destination: east("e2")})
	require.NoError(t, err)
	require.Equal(t, 1, w.toEnd(w.start(drainOf("e2"))).Moved)
	require.Zero(t, w.spread()["e2"])
}

func TestANamespaceThatCannotMoveIsNamedAndTheOthersGoOn(t *testing.T) {
	w := newWorld(t, 5)
	w.doomed["ns0"] = true
	w.refuse["ns1"] = migration.Blockers{{Message: "a tenant is offloaded", Remedy: "activate it"}}
	w.sizes["ns2"] = 9_000
	o := w.toEnd(w.start(drainOf("e1")))

	require.Equal(t, Failed, o.Phase)
	require.Equal(t, 2, o.Moved)
	require.ElementsMatch(t, []Stuck{
		{"ns0", "the disk is full"},
		{"ns1", "a tenant is offloaded: activate it"},
		{"ns2", "no node that may take it has 11 KiB of free disk"},
	}, o.Stuck)
	require.Len(t, w.created, 2+maxAttempts)
}

func TestAPassingBlockerCostsNoAttempt(t *testing.T) {
	w := newWorld(t, 1)
	w.refuse["ns0"] = migration.Blockers{{Message: "a backup runs", Passing: true}}
	o := w.start(drainOf("e1"))
	for range 100 {
		w.pass()
	}
	delete(w.refuse, "ns0")
	require.Equal(t, Completed, w.toEnd(o).Phase)
}

func TestAnOperationGivesUpWhenManyNamespacesFail(t *testing.T) {
	w := newWorld(t, 3*maxFailures)
	for name := range w.homes {
		w.doomed[name] = true
	}
	o := w.toEnd(w.start(drainOf("e1")))
	require.Equal(t, Failed, o.Phase)
	require.Contains(t, o.Error, "the disk is full")
	require.Nil(t, w.Get("ns9").Migration, "the last was never tried")
}

func TestACancelUndoesWhatHasNotCommittedAndKeepsTheCordon(t *testing.T) {
	w := newWorld(t, 5)
	o := w.start(drainOf("e1"))
	w.pass()
	w.pass()
	w.created[0].Phase = migration.DestinationFinalize
	_, err := w.service.Cancel(t.Context(), o.Name)
	require.NoError(t, err)

	o = w.toEnd(o)
	require.Equal(t, Cancelled, o.Phase)
	require.Equal(t, 1, o.Moved)
	require.Equal(t, 4, w.spread()["e1"])
	require.True(t, w.local.Drained("e1"))
}

func TestACancelBeforeAMoveIsCreatedNeverCreatesIt(t *testing.T) {
	w := newWorld(t, 2)
	o := w.start(drainOf("e1"))
	w.pass()
	_, err := w.service.Undo(t.Context(), fleet.Place{Node: "e1"})
	require.NoError(t, err)
	require.Equal(t, Cancelled, w.toEnd(o).Phase)
	require.Empty(t, w.created)
	require.False(t, w.local.Cordoned())
}

func TestAMoveThatAnOperatorCancelsIsNotStartedAgain(t *testing.T) {
	w := newWorld(t, 1)
	o := w.start(drainOf("e1"))
	w.pass()
	w.pass()
	_, err := w.Amend(t.Context(), w.created[0].Name, migration.Amendment{Action: migration.Cancel})
	require.NoError(t, err)
	require.Equal(t, Failed, w.toEnd(o).Phase)
	require.Len(t, w.created, 1)
}

func TestADrainedClusterIsEmptiedAndTakesNothing(t *testing.T) {
	w := newWorld(t, 3)
	w.homes["ns2"] = east("e3")
	o := w.toEnd(w.start(Request{Kind: Drain, Subject: east(""), Destination: fleet.Place{Cluster: "west"}}))
	require.Equal(t, Completed, o.Phase)
	require.Equal(t, map[string]int{"w1": 3}, w.spread())
	_, err := w.local.Home("", []string{"e1", "e2", "e3"})
	require.ErrorContains(t, err, "cluster is drained")
}

func TestARebalanceDoesWhatItsDryRunSaidAndThenNothing(t *testing.T) {
	w := newWorld(t, 9)
	request := Request{Kind: Rebalance, Concurrency: 3}
	plan, err := w.service.Plan(t.Context(), request)
	require.NoError(t, err)
	require.Len(t, plan.Moves, 6)
	require.JSONEq(t, "{}", string(w.state), "a dry run writes nothing")

	require.Equal(t, 6, w.toEnd(w.start(request)).Moved)
	require.Equal(t, map[string]int{"e1": 3, "e2": 3, "e3": 3}, w.spread())
	again := w.toEnd(w.start(request))
	require.Equal(t, Completed, again.Phase)
	require.Zero(t, again.Moved)
}

func TestNewNamespacesTakeTurnsOnTheNodesThatAreNotDrained(t *testing.T) {
	w := newWorld(t, 0)
	w.start(drainOf("e2"))
	homes := map[string]int{}
	for range 6 {
		home, err := w.local.Home("", []string{"e1", "e2", "e3"})
		require.NoError(t, err)
		homes[home]++
	}
	require.Equal(t, map[string]int{"e1": 3, "e3": 3}, homes)
	_, err := w.local.Home("e2", []string{"e1", "e2", "e3"})
	require.ErrorContains(t, err, "drover drain --undo e2")
}

func TestANamedRequestCanBeRepeated(t *testing.T) {
	w := newWorld(t, 1)
	request := Request{Kind: Drain, Name: "retire", Subject: east("e1")}
	first, again := w.start(request), w.start(request)
	require.Equal(t, first.Tag, again.Tag)
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	w := newWorld(t, 1)
	w.start(Request{Kind: Drain, Name: "first", Subject: east("e1")})
	w.start(drainOf("e2"))
	for _, c := range []struct {
		request Request
		kind    fault.Kind
		want    string
	}{
		{drainOf("e9"), fault.Invalid, "the nodes are east/e1, east/e2, east/e3, west/w1"},
		{drainOf(""), fault.Invalid, "needs a node"},
		{drainOf("e3"), fault.Invalid, "no node of east could take"},
		{drainOf("e1"), fault.Conflict, "drain first of east/e1 is under way"},
		{Request{Kind: Drain, Name: "first", Subject: east("e2")}, fault.Conflict, "choose a new name"},
		{Request{Kind: Drain, Subject: east("")}, fault.Invalid, "needs another cluster"},
		{Request{Kind: Drain, Subject: east(""), Destination: fleet.Place{Cluster: "wets"}}, fault.Invalid, "the clusters are east, west"},
		{Request{Kind: Rebalance}, fault.Conflict, "is under way"},
		{Request{Kind: Rebalance, Concurrency: 17}, fault.Invalid, "concurrency is 17"},
		{Request{Kind: Rebalance, TolerancePercent: 0.1}, fault.Invalid, "tolerance_percent is 0.1"},
		{Request{Kind: Rebalance, MaxBytesPerSecond: 5}, fault.Invalid, "max_bytes_per_second"},
		{Request{Kind: Rebalance, Name: "a/b"}, fault.Invalid, "not valid"},
	} {
		_, err := w.service.Start(t.Context(), c.request)
		require.ErrorContains(t, err, c.want)
		require.Equal(t, c.kind, fault.KindOf(err), c.want)
	}
}

func TestEndedOperationsExpireButCordonsDoNot(t *testing.T) {
	w := newWorld(t, 0)
	for n := range maxEnded + 3 {
		w.toEnd(w.start(Request{Kind: Drain, Name: fmt.Sprint("drain", n), Subject: east("e1")}))
	}
	require.Len(t, w.local.state().Operations, maxEnded)
	w.now = w.now.Add(2 * time.Hour)
	w.pass()
	require.Empty(t, w.local.state().Operations)
	require.True(t, w.local.Drained("e1"))
}

func TestAStartingNodeDoesNotDenyAnOperation(t *testing.T) {
	w := newWorld(t, 0)
	w.starting = true
	_, err := w.service.Get(t.Context(), "retire")
	require.Equal(t, fault.Unavailable, fault.KindOf(err))
}
