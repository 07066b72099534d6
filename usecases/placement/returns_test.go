package placement

import (
	"context"
	"encoding/json"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

func returnTo(node string) Request { return Request{Kind: Return, Subject: east(node)} }

func (w *world) run(request Request) Operation { return w.toEnd(w.start(request)) }

func (w *world) undo(node string) {
	_, err := w.service.Undo(w.t.Context(), east(node))
	require.NoError(w.t, err)
}

// expire lets the retention pass for operations, migrations and receipts.
func (w *world) expire() {
	w.now, w.created, w.deletions = w.now.Add(2*time.Hour), nil, nil
	w.pass()
	require.Empty(w.t, w.local.state().Operations)
}

// asReleased runs work as the release would, which journals nothing for a return.
func (w *world) asReleased(work func()) {
	returns := w.returns
	w.returns = nil
	work()
	w.returns = returns
	state := w.local.state()
	state.Histories = nil
	var err error
	w.state, err = json.Marshal(state)
	require.NoError(w.t, err)
}

// reuseName deletes a namespace, and makes another of its name in the same place.
func (w *world) reuseName(namespace string) {
	w.now = w.now.Add(time.Second)
	w.deletions = append(w.deletions, deletion.Status{Namespace: namespace, Receipt: &deletion.Receipt{StartedAt: w.now}})
	delete(w.incarnations, namespace)
	if w.returns != nil {
		require.NoError(w.t, w.returns.NoteRemoval(w.t.Context(), namespace))
	}
}

func reasons(left []Stuck) map[string]string {
	all := map[string]string{}
	for _, s := range left {
		all[s.Namespace] = s.Reason
	}
	return all
}

func TestAReturnMovesEachNamespaceBackOnceWhicheverCallFails(t *testing.T) {
	for failAt := 1; ; failAt++ {
		w := newWorld(t, 4)
		w.homes["ns3"] = east("e2")
		before := maps.Clone(w.homes)
		drain := w.start(drainOf("e1"))
		w.calls, w.failAt = 0, failAt
		w.toEnd(drain)
		request := Request{Kind: Return, Name: "back", Subject: east("e1")}
		o, err := w.service.Start(t.Context(), request)
		if err != nil {
			o = w.start(request)
		}
		require.False(t, w.local.Cordoned())
		o = w.toEnd(o)
		require.Equal(t, Completed, o.Phase, "call %d", failAt)
		require.Equal(t, 3, o.Moved)
		require.Empty(t, o.LeftBehind)
		require.Len(t, w.created, 6)
		require.Equal(t, before, w.homes)
		if failAt > w.calls {
			require.Greater(t, failAt, 40, "the calls that were failed")
			return
		}
	}
}

func TestAReturnLeavesBehindWhatHasChangedSinceTheDrain(t *testing.T) {
	for name, drained := range map[string]func(w *world, drain, change func()){
		"at once":                       func(_ *world, drain, change func()) { drain(); change() },
		"when all has expired":          func(w *world, drain, change func()) { drain(); change(); w.expire() },
		"changed after all has expired": func(w *world, drain, change func()) { drain(); w.expire(); change(); w.expire() },
		"drained by the release":        func(w *world, drain, change func()) { w.asReleased(drain); w.asReleased(change) },
		"drained by the release long ago": func(w *world, drain, change func()) {
			w.asReleased(drain)
			w.asReleased(change)
			w.pass()
			w.expire()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 5)
			w.reuseName("ns4") // Before the drain, so it is the one that the drain moves.
			drained(w, func() { w.run(Request{Kind: Drain, Subject: east("e1"), Destination: east("e2")}) }, func() {
				w.homes["ns0"] = east("e3")
				delete(w.homes, "ns1")
				w.reuseName("ns2")
			})
			state := string(w.state)
			plan, err := w.service.Plan(t.Context(), returnTo("e1"))
			require.NoError(t, err)
			require.Len(t, plan.Moves, 2)
			require.Equal(t, state, string(w.state), "a dry run writes nothing")

			o := w.run(returnTo("e1"))
			require.Equal(t, Completed, o.Phase)
			require.Equal(t, map[string]fleet.Place{"ns0": east("e3"), "ns2": east("e2"), "ns3": east("e1"), "ns4": east("e1")}, w.homes)
			require.Equal(t, plan.LeftBehind, o.LeftBehind)
			require.Equal(t, 3, o.LeftBehindTotal)
			require.Contains(t, reasons(o.LeftBehind)["ns0"], "moved to east/e3")
			require.Contains(t, reasons(o.LeftBehind)["ns1"], "deleted")
			require.Contains(t, reasons(o.LeftBehind)["ns2"], "another of its name")
		})
	}
}

func TestAReturnUndoesEveryDrainSinceTheNodeWasClosedAndNoEarlierOne(t *testing.T) {
	for _, released := range []bool{false, true} {
		w := newWorld(t, 1)
		drains := func() {
			w.run(drainOf("e1"))
			w.undo("e1")
			w.homes["first"], w.homes["second"], w.doomed["second"] = east("e1"), east("e1"), true
			require.Equal(t, Failed, w.run(drainOf("e1")).Phase)
			w.doomed["second"] = false
			w.run(drainOf("e1"))
			w.run(drainOf("e1"))
		}
		if released {
			w.asReleased(drains)
		} else {
			drains()
		}
		require.Equal(t, 2, w.run(returnTo("e1")).Moved)
		require.NotEqual(t, east("e1"), w.homes["ns0"])
	}
}

func TestAReturnCancelsItsDrainAndWaitsForAMoveThatHasCommitted(t *testing.T) {
	w := newWorld(t, 5)
	drain := w.start(drainOf("e1"))
	w.pass()
	w.pass()
	w.created[0].Phase = migration.DestinationFinalize

	o := w.run(returnTo("e1"))
	require.Equal(t, Completed, o.Phase)
	require.Equal(t, 1, o.Moved)
	require.Equal(t, Cancelled, w.operation(drain.Name).Phase)
	require.Equal(t, map[string]int{"e1": 5}, w.spread())
}

func TestACancelledReturnCanBeRunAgainAndANamedOneOpensNothingTwice(t *testing.T) {
	w := newWorld(t, 4)
	w.run(drainOf("e1"))
	named := Request{Kind: Return, Name: "back", Subject: east("e1"), Concurrency: 1}
	o := w.start(named)
	w.pass()
	w.pass()
	w.finishOne()
	_, err := w.service.Cancel(t.Context(), o.Name)
	require.NoError(t, err)
	require.Equal(t, Cancelled, w.toEnd(o).Phase)
	require.Equal(t, 3, w.run(returnTo("e1")).Moved)

	w.run(drainOf("e1"))
	require.Equal(t, o.Tag, w.start(named).Tag)
	require.True(t, w.local.Drained("e1"))
}

func TestAReturnBringsAClusterBackFromAnotherToTheNodesItLeft(t *testing.T) {
	for _, untold := range []bool{false, true} {
		w := newWorld(t, 4)
		w.untold, w.homes["ns1"], w.homes["ns2"] = untold, east("e2"), east("e3")
		want := maps.Clone(w.homes)
		w.run(Request{Kind: Drain, Subject: east("e3"), Destination: east("e2")})
		w.run(Request{Kind: Drain, Subject: east(""), Destination: fleet.Place{Cluster: "west"}})
		delete(w.incarnations, "ns3")
		want["ns3"] = w.homes["ns3"]

		_, err := w.service.Start(t.Context(), returnTo("e3"))
		require.ErrorContains(t, err, "the whole cluster")
		o := w.run(returnTo(""))
		require.Equal(t, Completed, o.Phase)
		require.Equal(t, want, w.homes)
		require.Equal(t, []Stuck{{"ns3", "the namespace on west/w1 is another of its name"}}, o.LeftBehind)
		require.False(t, w.local.Cordoned())
	}
}

func TestAReturnTakesHomeWhatHadOnlyAShardOnTheNode(t *testing.T) {
	drained := func(to fleet.Place) *world {
		w := newWorld(t, 1)
		w.homes["ns0"], w.strays = east("e2"), map[string]string{"ns0": "e1"}
		require.Equal(t, 1, w.run(Request{Kind: Drain, Subject: east("e1"), Destination: to}).Moved)
		return w
	}
	for to, moves := range map[fleet.Place]int{{}: 0, east("e3"): 1, {Cluster: "west"}: 1} {
		w := drained(to)
		o := w.run(returnTo("e1"))
		require.Equal(t, east("e2"), w.homes["ns0"], to)
		require.Equal(t, moves, o.Moved, to)
		require.Empty(t, o.LeftBehind, to)
	}

	w := drained(east("e3"))
	w.run(drainOf("e2"))
	o := w.run(returnTo("e1"))
	require.Equal(t, Completed, o.Phase)
	require.Equal(t, []Stuck{{"ns0", "its former home, east/e2, is drained"}}, o.LeftBehind)
}

func TestARefusedReturnLeavesTheNodeDrained(t *testing.T) {
	for want, prepare := range map[string]func(*world){
		"needs a newer Drover on east/e2": func(w *world) {
			w.run(drainOf("e1"))
			w.service.AllowReturns(func(context.Context, string) (ReturnClient, error) {
				return nil, fault.Conflict.Errorf("it needs a newer Drover on east/e2")
			})
		},
		"no drain of east/e1 is on record": func(w *world) { w.asReleased(func() { w.run(drainOf("e1")); w.expire() }) },
		"1 of those moves have expired": func(w *world) {
			w.asReleased(func() { w.run(drainOf("e1")) })
			w.created = w.created[1:]
			w.pass()
		},
	} {
		w := newWorld(t, 2)
		prepare(w)
		_, planErr := w.service.Plan(t.Context(), returnTo("e1"))
		_, err := w.service.Start(t.Context(), returnTo("e1"))
		require.ErrorContains(t, planErr, want)
		require.ErrorContains(t, err, want)
		require.Equal(t, fault.Conflict, fault.KindOf(err))
		require.True(t, w.local.Drained("e1"))
	}
}

func TestWhatADrainMovedIsForgottenOnceNoReturnCanAskForIt(t *testing.T) {
	w := newWorld(t, 3)
	w.run(drainOf("e1"))
	w.expire()
	require.Len(t, w.departures.records, 3)
	w.run(returnTo("e1"))
	w.expire()
	w.pass()
	require.Empty(t, w.departures.records)
	require.JSONEq(t, "{}", string(w.state))
}

func TestAClustersReturnNamesANodeWhoseDrainHasExpired(t *testing.T) {
	w := newWorld(t, 2)
	w.asReleased(func() { w.run(Request{Kind: Drain, Subject: east("e1"), Destination: east("e2")}); w.expire() })
	w.run(drainOf("e2"))

	_, err := w.service.Start(t.Context(), returnTo(""))
	require.ErrorContains(t, err, "the drain of east/e1 has expired")
	require.True(t, w.local.Drained("e1") && w.local.Drained("e2"))

	w.undo("e1")
	require.Equal(t, 2, w.run(returnTo("")).Moved)
}
