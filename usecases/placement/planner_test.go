package placement

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/droverdb/drover/entities/fleet"
)

// TestMain seeds the property tests. -rapid.seed on the command line overrides it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "7", "rapid.checks": "500"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// laidOut has a node for each list of sizes, all open and with room to spare.
func laidOut(sizes ...[]int64) layout {
	var l layout
	for node, held := range sizes {
		l.nodes = append(l.nodes, nodeUsage{place: fleet.Place{Cluster: "east", Node: fmt.Sprint("n", node)}, free: 1 << 50, open: true})
		for _, bytes := range held {
			l.loads = append(l.loads, load{name: fmt.Sprint("ns", len(l.loads)), home: node, parts: []part{{node, bytes}}})
			l.nodes[node].bytes += bytes
			l.nodes[node].homes++
		}
	}
	return l
}

// anyLayout has tight disks, closed nodes, and pinned and spread namespaces.
func anyLayout(t *rapid.T) layout {
	size := rapid.OneOf(rapid.Int64Range(0, 100), rapid.Int64Range(0, 1<<40))
	l := laidOut(rapid.SliceOfN(rapid.SliceOfN(size, 0, 12), 1, 6).Draw(t, "sizes")...)
	rarely := func(label string) bool { return rapid.IntRange(0, 6).Draw(t, label) == 6 }
	for i := range l.nodes {
		l.nodes[i].open = !rarely("closed")
		l.nodes[i].free = rapid.OneOf(size, rapid.Just[int64](1<<50)).Draw(t, "free")
	}
	for i := range l.loads {
		d := &l.loads[i]
		d.pinned = rarely("pinned")
		if rarely("padded") {
			d.overhead = size.Draw(t, "overhead")
		}
		if other := (d.home + 1) % len(l.nodes); other != d.home && rarely("spread") {
			d.parts = append(d.parts, part{other, size.Draw(t, "part")})
			l.nodes[other].bytes += d.parts[1].bytes
		}
	}
	return l
}

// carryOut replays a plan with its own arithmetic, and fails on a move that
// overfills a disk, enters a closed node or takes a pinned namespace.
func carryOut(t require.TestingT, start layout, plan Plan) layout {
	l := layout{nodes: slices.Clone(start.nodes), loads: slices.Clone(start.loads)}
	for _, move := range plan.Moves {
		d, to := &l.loads[l.find(move.Namespace)], l.index(move.Destination)
		require.False(t, d.pinned, "%s is pinned", d.name)
		require.True(t, l.nodes[to].open, "%s is closed", move.Destination)
		var total, copied int64
		for _, p := range d.parts {
			if total += p.bytes; p.node != to {
				copied += p.bytes
				l.nodes[p.node].bytes -= p.bytes
				l.nodes[p.node].free += p.bytes
			}
		}
		require.Equal(t, copied, move.Bytes)
		require.LessOrEqual(t, copied+copied/4+d.overhead, l.nodes[to].free, "%s overfills %s", d.name, move.Destination)
		l.nodes[to].bytes += copied
		l.nodes[to].free -= copied + d.overhead
		d.home, d.parts = to, []part{{to, total}}
	}
	for i, load := range plan.Nodes {
		require.Equal(t, NodeLoad{l.nodes[i].place, start.nodes[i].bytes, l.nodes[i].bytes}, load)
	}
	return l
}

func fullestAndMean(l layout) (fullest int64, mean float64) {
	open := l.emptiestFirst()
	for _, node := range open {
		fullest = max(fullest, l.nodes[node].bytes)
		mean += float64(l.nodes[node].bytes) / float64(len(open))
	}
	return fullest, mean
}

func TestARebalanceEndsNeverOverfillsAndNeverMakesItWorse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := anyLayout(t)
		tolerance := rapid.Float64Range(0.01, 1).Draw(t, "tolerance")
		plan := planRebalance(start, tolerance)
		end := carryOut(t, start, plan)

		before, _ := fullestAndMean(start)
		after, _ := fullestAndMean(end)
		require.LessOrEqual(t, after, before)
		require.LessOrEqual(t, len(plan.Moves), 4*len(start.loads))
		require.Empty(t, planRebalance(end, tolerance).Moves, "a second run")
	})
}

func TestARebalanceReachesTheToleranceWhereSizesAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// With the first node's share, no namespace is above a tenth of the mean.
		sizes := rapid.SliceOfN(rapid.SliceOfN(rapid.Int64Range(50, 100), 0, 40), 1, 4).Draw(t, "others")
		first := rapid.SliceOfN(rapid.Int64Range(50, 100), 100, 120).Draw(t, "first")
		start := laidOut(append(sizes, first)...)
		fullest, mean := fullestAndMean(carryOut(t, start, planRebalance(start, 0.1)))
		require.LessOrEqual(t, float64(fullest), 1.1*mean)
	})
}

func TestADrainEmptiesTheNodeOrSaysWhatIsStuck(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := anyLayout(t)
		start.nodes[0].open = false
		var leaving []int
		for i, d := range start.loads {
			if d.touches(0) && !d.pinned {
				leaving = append(leaving, i)
			}
		}
		plan := planDrain(start, leaving)
		end := carryOut(t, start, plan)

		require.Len(t, leaving, len(plan.Moves)+len(plan.Stuck))
		roomy := slices.ContainsFunc(start.nodes, func(n nodeUsage) bool { return n.open && n.free == 1<<50 })
		require.False(t, roomy && len(plan.Stuck) > 0, "stuck although a node has room")
		for _, i := range leaving {
			stuck := slices.ContainsFunc(plan.Stuck, func(s Stuck) bool { return s.Namespace == end.loads[i].name })
			require.Equal(t, stuck, end.loads[i].touches(0))
		}
	})
}

func TestRebalancesTakeFewMoves(t *testing.T) {
	for name, c := range map[string]struct {
		start   layout
		moves   int
		fullest int64
	}{
		"within_the_tolerance":     {laidOut([]int64{100, 9}, []int64{91}), 0, 109},
		"one_large_move":           {laidOut([]int64{50, 10, 10, 10, 10, 10}, nil), 1, 50},
		"one_namespace_is_all":     {laidOut([]int64{100}, nil), 0, 100},
		"only_an_exchange_helps":   {laidOut([]int64{6, 6}, []int64{4, 4}), 2, 10},
		"a_new_node_gets_its_part": {laidOut([]int64{5, 5, 5}, []int64{5, 5, 5}, nil), 2, 10},
	} {
		t.Run(name, func(t *testing.T) {
			plan := planRebalance(c.start, 0.1)
			fullest, _ := fullestAndMean(carryOut(t, c.start, plan))
			require.Len(t, plan.Moves, c.moves)
			require.Equal(t, c.fullest, fullest)
		})
	}
}

func TestADrainSpreadsEmptyNamespacesToo(t *testing.T) {
	start := laidOut([]int64{0, 0, 0, 0}, nil, nil)
	start.nodes[0].open = false
	received := map[string]int{}
	for _, move := range planDrain(start, []int{0, 1, 2, 3}).Moves {
		received[move.Destination.Node]++
	}
	require.Equal(t, map[string]int{"n1": 2, "n2": 2}, received)
}

func TestAMoveThatNeedsFreedDiskWaitsForIt(t *testing.T) {
	l := laidOut([]int64{60, 60}, []int64{40, 40})
	l.nodes[0].free = 0
	plan := planRebalance(l, 0.1)
	require.Len(t, plan.Moves, 2)
	require.Equal(t, 1, concurrentMoves(l, plan.Moves))
}
