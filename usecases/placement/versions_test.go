package placement

import (
	"context"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
)

const older, newer = "1.39.0", "1.39.3"

func TestNoPlanLeadsToAnOlderWeaviate(t *testing.T) {
	w := newWorld(t, 6)
	w.versions = map[string]string{"e1": newer, "e2": older, "e3": newer}
	require.Equal(t, Completed, w.run(Request{Kind: Rebalance}).Phase)
	require.Equal(t, map[string]int{"e1": 3, "e3": 3}, w.spread())
	require.Equal(t, Completed, w.run(drainOf("e1")).Phase)
	require.Equal(t, map[string]int{"e3": 6}, w.spread())

	moves := len(w.created)
	o := w.run(drainOf("e3"))
	require.Equal(t, Failed, o.Phase)
	require.Contains(t, o.Error, "upgrade one, such as east/e2, which runs 1.39.0")
	require.Len(t, w.created, moves)
}

func TestADrainFillsUpgradedNodesFirst(t *testing.T) {
	l := laidOut([]int64{40, 40, 40}, nil, []int64{500})
	l.nodes[0].hostVersion, l.nodes[1].hostVersion, l.nodes[2].hostVersion = older, older, newer
	l.nodes[0].open, l.nodes[2].free = false, 100
	var to []string
	for _, move := range planDrain(l, []int{0, 1, 2}).Moves {
		to = append(to, move.Destination.Node)
	}
	require.Equal(t, []string{"n2", "n2", "n1"}, to)
}

func TestARebalanceExchangesNothingBetweenVersions(t *testing.T) {
	l := laidOut([]int64{50, 50}, []int64{30, 30})
	require.Len(t, planRebalance(l, 0.1).Moves, 2)
	l.nodes[0].hostVersion, l.nodes[1].hostVersion = older, newer
	require.Empty(t, planRebalance(l, 0.1).Moves)
}

func TestAnUpgradedNodeTakesTheLeadOnlyWhenAnOperationNeedsIt(t *testing.T) {
	toOlder := Request{Kind: Drain, Subject: east("e1"), Destination: east("e2")}
	for name, c := range map[string]struct {
		self, leader, e2 string
		request          Request
		// elections counts them after each of three turns.
		elections []int
	}{
		"a drain that may lead to it":     {"e3", "e1", older, drainOf("e1"), []int{1, 2, 3}},
		"another node comes first":        {"e3", "e1", newer, drainOf("e1"), []int{0, 1, 2}},
		"no operation":                    {"e3", "e1", older, Request{}, []int{0, 0, 0}},
		"a drain between older nodes":     {"e3", "e1", older, toOlder, []int{0, 0, 0}},
		"the drain of the only newer one": {"e3", "e1", older, drainOf("e3"), []int{0, 0, 0}},
		"a newer leader":                  {"e3", "e2", newer, drainOf("e1"), []int{0, 0, 0}},
	} {
		w := newWorld(t, 1)
		w.leader, w.versions = c.leader, map[string]string{"e1": older, "e2": c.e2, "e3": newer}
		if c.request.Kind != "" {
			w.start(c.request)
		}
		logger, _ := test.NewNullLogger()
		never, elections := func() bool { return false }, 0
		takeover := &Takeover{
			Self: east(c.self), Ledger: w.local, Surveyor: w, Upgraded: never, IsLeader: never, Logger: logger,
			Lead: func(context.Context) error { elections++; return nil },
		}
		for turn, want := range c.elections {
			for range 2 {
				require.NoError(t, takeover.pass(t.Context(), w.now.Add(time.Duration(turn)*takeoverTurn)))
			}
			require.Equal(t, want, elections, "%s, turn %d", name, turn)
		}
	}
}
