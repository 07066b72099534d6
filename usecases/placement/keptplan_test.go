package placement

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
)

// stay keeps one leader, whose runner remembers its plan, and slows the clock.
func (w *world) stay() *world {
	w.runner = w.newRunner()
	return w
}

func TestADrainOfManyNamespacesSurveysSeldomAndWritesOnceAMove(t *testing.T) {
	w := newWorld(t, 100).stay()
	o := w.start(drainOf("e1"))
	w.surveys, w.writes = 0, 0
	o = w.toEnd(o)
	require.Equal(t, Completed, o.Phase)
	require.Equal(t, 100, o.Moved)
	require.Equal(t, map[string]int{"e2": 50, "e3": 50}, w.spread())
	require.LessOrEqual(t, w.surveys, 3)
	require.LessOrEqual(t, w.writes, 104)
}

func TestAKeptPlanMovesEachNamespaceOnceWhicheverCallFails(t *testing.T) {
	for failAt := 1; failAt < 30; failAt++ {
		w := newWorld(t, 6).stay()
		o := w.start(drainOf("e1"))
		w.calls, w.failAt = 0, failAt
		o = w.toEnd(o)
		require.Equal(t, Completed, o.Phase, "call %d", failAt)
		require.Equal(t, 6, o.Moved)
		require.Len(t, w.created, 6)
	}
}

func TestAKeptPlanStartsNoMoveThatTheWorldHasOutdated(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		moved  int
	}{
		"deleted":      {func(w *world) { delete(w.homes, "ns2") }, 3},
		"moved away":   {func(w *world) { w.homes["ns2"] = east("e3") }, 3},
		"created late": {func(w *world) { w.homes["late"] = east("e1") }, 5},
		"being moved": {func(w *world) {
			w.created = append(w.created, &migration.Migration{Name: "mine", Namespace: "ns1", Origin: east("e1"), Destination: east("e3"), Phase: migration.Migrating})
		}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4).stay()
			o := w.start(Request{Kind: Drain, Subject: east("e1"), Concurrency: 1})
			w.pass()
			w.pass()
			c.change(w)
			w.finishOne()
			w.pass()
			if next := w.operation(o.Name).Moving[0].Namespace; w.named("mine") != nil {
				require.NotEqual(t, "ns1", next)
				w.finishOne()
			}
			o = w.toEnd(o)
			require.Equal(t, Completed, o.Phase)
			require.Equal(t, c.moved, o.Moved)
			require.Zero(t, w.spread()["e1"])
		})
	}
}

func TestAPlanIsNotKeptPastItsTimeOrACordon(t *testing.T) {
	for name, change := range map[string]func(*world){
		"time":   func(w *world) { w.now, w.sizes["ns3"] = w.now.Add(longestKept+time.Second), 500 },
		"cordon": func(w *world) { w.start(drainOf("e3")) },
	} {
		w := newWorld(t, 4).stay()
		o := w.start(Request{Kind: Drain, Subject: east("e1"), Concurrency: 1})
		w.pass()
		w.pass()
		change(w)
		w.finishOne()
		w.pass()
		next := w.operation(o.Name).Moving[0]
		require.False(t, next.Namespace == "ns1" && next.Destination == east("e3"), "%s: the old plan's second move", name)
	}
}

func TestAKeptPlanReturnsNoLaterNamespaceOfTheSameName(t *testing.T) {
	w := newWorld(t, 10).stay()
	w.toEnd(w.start(drainOf("e1")))
	o, err := w.returns.Start(t.Context(), Request{Kind: Return, Subject: east("e1"), Concurrency: 1})
	require.NoError(t, err)
	w.surveys = 0
	w.pass()
	require.NoError(t, w.returns.NoteRemoval(t.Context(), "ns5"))
	require.Equal(t, 9, w.toEnd(o).Moved)
	require.NotEqual(t, east("e1"), w.homes["ns5"])
	require.LessOrEqual(t, w.surveys, 3)
}
