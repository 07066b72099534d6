package namespacemigration_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/shardmover"
)

var (
	seed   = flag.Uint64("seed", 1, "decides how long each call, request and follower takes")
	storms = flag.Uint64("storms", 100/defaultStride, "how many runs of each move meet several faults")
	stride = flag.Int("stride", defaultStride, "try one fault point in this many; the seed decides which")
)

// storyLimit is the fake time in which a story must end. It is less than the
// stall limit, so a move that ends only by giving up is found out.
const storyLimit = 30 * time.Second

// story is a move, and what an operator does to it.
type story struct {
	name string
	to   fleet.Place
	hold bool
	// act runs when the move first enters a phase. Faults begin there, since the
	// plain moves cover the calls before it.
	act func(*world)
	in  migration.Phase
	// prepare, if set, changes the world before it starts.
	prepare func(*world)
	// ends is the outcome when nothing goes wrong.
	ends migration.Phase
}

var (
	toWest = fleet.Place{Cluster: "west", Node: "w2"}
	toE3   = fleet.Place{Node: "e3"}

	clusterMove  = story{name: "move between clusters", to: toWest, ends: migration.Completed}
	nodeMove     = story{name: "move between nodes", to: toE3, ends: migration.Completed}
	changingMove = story{name: "definitions change between clusters", to: toWest, hold: true, act: (*world).changeAndRelease, in: migration.Ready, ends: migration.Completed}
	stories      = []story{
		clusterMove,
		nodeMove,
		{name: "cancel between clusters", to: toWest, act: (*world).cancel, in: migration.Cutover, ends: migration.Cancelled},
		{name: "cancel between nodes", to: toE3, act: (*world).cancel, in: migration.Cutover, ends: migration.Cancelled},
		{name: "deletion between clusters", to: toWest, hold: true, act: (*world).delete, in: migration.Ready, ends: migration.Cancelled},
		{name: "deletion between nodes", to: toE3, hold: true, act: (*world).delete, in: migration.Ready, ends: migration.Cancelled},
		changingMove,
		{name: "definitions change between nodes", to: toE3, hold: true, act: (*world).changeAndRelease, in: migration.Ready, ends: migration.Completed},
	}
)

func cutOffLeader(w *world, p *process)  { w.depose(p.cluster, true) }
func replaceLeader(w *world, p *process) { w.depose(p.cluster, false) }

func deleteOnWest(w *world, _ *process) { w.trouble(func() { w.deleteOn(w.west) }) }

func killDestination(downFor time.Duration) func(*world, *process) {
	return func(w *world, _ *process) {
		if m := w.migration(); m != nil {
			w.kill(w.node(m.Destination.Node), downFor)
		}
	}
}

var mishaps = []mishap{
	{name: "fails before its effect", at: anyCall, lost: true},
	{name: "fails after its effect", at: anyCall &^ reads, unanswered: true},
	{name: "leader deposed before its effect", at: anyCall, before: cutOffLeader},
	{name: "leader deposed after its effect", at: writes | sends, after: cutOffLeader},
	{name: "arrives under the next leader", at: sends, lost: true, before: replaceLeader, late: func(w *world, at point) {
		time.Sleep(w.upTo(10*slowLag, at))
	}},
	{name: "arrives after the end", at: sends, lost: true, late: func(w *world, _ point) {
		w.await(storyLimit, func() bool { return (w.migration() != nil || w.deleted) && !w.migration().Active() })
	}},
	{name: "caller killed", at: writes | sends, after: func(w *world, p *process) { w.kill(p.node, downFor) }},
	{name: "destination node killed", at: sends, after: killDestination(downFor)},
	{name: "a stream breaks", at: sends, before: func(w *world, _ *process) { w.breakStream = true }},
	{name: "hangs", at: sends, hang: 2 * limits.PauseBudget},
	{name: "every node killed", at: writes, after: func(w *world, _ *process) {
		for i, n := range w.nodes {
			w.kill(n, downFor+time.Duration(i)*quickLag)
		}
	}},
}

// interruptions are tried in the plain moves only.
var interruptions = []mishap{
	{name: "operator cancels", at: writes | sends, before: func(w *world, _ *process) { w.cancel() }},
	{name: "namespace deleted", at: writes | sends, before: func(w *world, _ *process) { w.delete() }},
	{name: "deleted on west by name", at: writes | sends, before: deleteOnWest},
	{name: "an index is changed", at: writes | sends, before: func(w *world, _ *process) { w.change(changeIndex) }},
	{name: "a collection is added", at: writes | sends, before: func(w *world, _ *process) { w.change(addProperty, addCollection) }},
}

func only(at point, m mishap) plan {
	return func(_ *world, here point) *mishap {
		if here == at {
			return &m
		}
		return nil
	}
}

func none(*world, point) *mishap { return nil }

// storm strikes at random points, a few times in all.
func storm(choices []mishap) plan {
	const oneIn, most = 20, 8
	return func(w *world, at point) *mishap {
		roll := w.roll(point{at.call, -at.nth})
		m := &choices[roll/oneIn%uint64(len(choices))]
		// Three failures to write one copy would rightly fail the move.
		if roll%oneIn != 0 || m.at&at.kind == 0 || len(w.struck) == most || at.instant && (m.lost || m.unanswered) {
			return nil
		}
		return m
	}
}

// tell runs a story to its end, and returns the world as that left it.
func (s story) tell(t *testing.T, seed uint64, faults plan, plant func(*process)) (w *world) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w = newWorld(ctx, seed)
		if w.plant = plant; s.prepare != nil {
			s.prepare(w)
		}
		defer w.running.Wait()
		defer w.locked(cancel)
		w.start()

		w.locked(func() { w.move(migration.Request{Destination: s.to, Hold: s.hold}) })
		if s.act != nil {
			w.await(storyLimit, func() bool { return w.migration() != nil && w.migration().Phase == s.in })
		}
		w.locked(func() {
			if w.faults = faults; s.act != nil {
				s.act(w)
			}
		})
		over := w.await(storyLimit, func() bool { return len(w.violations) > 0 || w.unfinished() == "" })
		w.locked(func() {
			if w.faults = nil; !over {
				w.violated("no end after %s: %s; the last failure was: %v", storyLimit, w.unfinished(), w.lastFailure)
			} else if len(w.violations) == 0 {
				w.checkOutcome()
			}
		})
	})
	return w
}

// sample takes one point in every so many. Sweeps of other names start elsewhere.
func sample(points []point, every int, name string) (some []point) {
	for i := (int(*seed) + len(name)) % every; i < len(points); i += every {
		some = append(some, points[i])
	}
	return some
}

// sweep tells a story once for each of its points that a mishap is for.
func (s story) sweep(t *testing.T, m mishap, every int) map[migration.Phase]int {
	ends := map[migration.Phase]int{}
	for _, at := range sample(m.among(s.tell(t, *seed, none, nil).passed), every, m.name) {
		t.Run(at.String(), func(t *testing.T) {
			w := s.tell(t, *seed, only(at, m), nil)
			assert.Empty(t, w.violations)
			assert.Len(t, w.struck, 1, "the fault point was never reached")
			if w.migration() != nil {
				ends[w.migration().Phase]++
			}
		})
	}
	return ends
}

func (w *world) start() {
	w.locked(func() {
		for _, n := range w.nodes {
			w.boot(n)
		}
		for _, c := range w.clusters {
			w.elect(c)
		}
	})
	time.Sleep(election)
	w.locked(func() { clear(w.counts) }) // The order in which workers start is left to chance.
	for key, n := range w.nodes {
		w.running.Go(func() { w.client(key, n) })
	}
}

func TestAMoveSurvivesAFaultAtEveryPortCall(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			plain := s.tell(t, *seed, none, nil)
			require.Empty(t, plain.violations)
			require.Equal(t, s.ends, plain.migration().Phase)
			require.NotZero(t, plain.writes)

			tried := mishaps
			if s.act == nil {
				tried = slices.Concat(mishaps, interruptions)
			}
			covered := 0
			for _, m := range tried {
				covered += len(sample(m.among(plain.passed), *stride, m.name))
				t.Run(m.name, func(t *testing.T) {
					t.Parallel()
					s.sweep(t, m, *stride)
				})
			}
			t.Logf("%d fault points covered, at %d port calls", covered, len(plain.passed))
		})
	}
}

func TestAMoveSurvivesSeveralFaultsInOneRun(t *testing.T) {
	for _, s := range []story{clusterMove, nodeMove} {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			struck, ends := 0, map[migration.Phase]int{}
			for i := range *storms {
				choices, seed := mishaps, *seed**storms+i
				if seed%3 == 0 {
					choices = slices.Concat(mishaps, interruptions)
				}
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					w := s.tell(t, seed, storm(choices), nil)
					assert.Empty(t, w.violations, w.struck)
					if struck += len(w.struck); w.migration() != nil {
						ends[w.migration().Phase]++
					}
				})
			}
			t.Logf("%d faults struck in %d runs, which ended as %v", struck, *storms, ends)
		})
	}
}

// The destination's first leader is deposed before it has heard of the move, or
// of the copy, and goes on answering.
func TestADeposedLeaderOfTheDestinationCannotFailAMove(t *testing.T) {
	for _, port := range []string{"Journal.Create", "Catalogs.Create"} {
		for seed := range uint64(20) {
			at := point{call{node: "w1", port: port, kind: writes}, 1}
			w := clusterMove.tell(t, seed, only(at, mishap{before: func(w *world, _ *process) { w.depose(w.west, true) }}), nil)
			require.Empty(t, w.violations, "%s, seed %d", at, seed)
		}
	}
}

func TestANameTakenOnTheDestinationFailsTheMoveAndSparesTheNewcomer(t *testing.T) {
	ends := clusterMove.sweep(t, mishap{at: sends, before: func(w *world, _ *process) { w.takeName() }}, min(*stride, 2))
	assert.NotZero(t, ends[migration.Failed])
	assert.NotZero(t, ends[migration.Completed])
}

func TestAFullDiskFailsTheMoveAndLeavesTheDestinationClean(t *testing.T) {
	for _, s := range []story{clusterMove, nodeMove} {
		second := point{call{node: s.to.Node, port: "Depot.Stage", kind: writes}, 2}
		w := s.tell(t, *seed, only(second, mishap{before: func(w *world, _ *process) { w.full = true }}), nil)
		require.Empty(t, w.violations, s.name)
		assert.Contains(t, w.migration().Error, "the disk is full", s.name)
	}
}

// The new node dies once the shards are its own. The old ones take them back,
// and acknowledge writes that its copies lack when it returns.
func TestAWriteIsKeptWhenTheNewNodeDiesAfterTheSwitchAndReturns(t *testing.T) {
	for nth := 1; nth <= firstShards+1; nth++ {
		at := point{call{node: "e1", port: "Catalogs.Place", kind: writes}, nth}
		w := nodeMove.tell(t, *seed, only(at, mishap{after: killDestination(5 * time.Second)}), nil)
		require.Empty(t, w.violations, at)
		assert.NotZero(t, w.writesWhileDown, at)
		assert.Equal(t, 2, w.migration().Attempts, at)
		for i, id := range shards[:firstShards] {
			assert.Equal(t, w.objects[i], w.node("e3").folders[id].objects, at)
		}
	}
}

func TestTheInvariantsCatchPlantedBugs(t *testing.T) {
	type nothing = namespacemigration.None
	openEarly := func(p *process) {
		peers, arm := p.ports.Peers, p.ports.Peers.Arm
		peers.Arm = func(ctx context.Context, to fleet.Place, a namespacemigration.Arming) (nothing, error) {
			if _, err := arm(ctx, to, a); err != nil {
				return nothing{}, err
			}
			a.Migration.Phase = migration.DestinationFinalize
			return peers.Accept(ctx, to, a.Migration)
		}
	}
	skipLastReplay := func(p *process) {
		ship := p.ports.Peers.Ship
		p.ports.Peers.Ship = func(ctx context.Context, to fleet.Place, order shardmover.Order) (shardmover.Report, error) {
			if p.view.Load().record.Migration.Fenced() {
				return shardmover.Report{Level: true, Complete: true}, nil
			}
			return ship(ctx, to, order)
		}
	}
	skipFence := func(p *process) {
		p.ports.Peers.Cue = func(context.Context, fleet.Place, namespacemigration.Cue) (nothing, error) { return nothing{}, nil }
	}
	skipSync := func(p *process) {
		p.ports.Peers.Sync = func(context.Context, fleet.Place, string) (nothing, error) { return nothing{}, nil }
	}
	for _, bug := range []struct {
		name      string
		story     story
		plant     func(*process)
		violation string
	}{
		{"open the destination before the decision", clusterMove, openEarly, "the destination opened before the decision"},
		{"skip the last replay", clusterMove, skipLastReplay, "the owner, west, lacks an acknowledged write"},
		{"skip the last replay", nodeMove, skipLastReplay, "the owner, east, lacks an acknowledged write"},
		{"do not wait for the fence", nodeMove, skipFence, "serves while the shards are switched|lacks an acknowledged write"},
		{"purge before the sync", clusterMove, skipSync, "before the destination had synced"},
		{"purge before the sync", nodeMove, skipSync, "before the destination had synced"},
	} {
		t.Run(bug.name+" in a "+bug.story.name, func(t *testing.T) {
			w := bug.story.tell(t, 1, none, bug.plant)
			require.NotEmpty(t, w.violations)
			assert.Regexp(t, bug.violation, w.violations[0])
		})
	}
}
