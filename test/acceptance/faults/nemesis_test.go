package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// scene is what a fault can aim at.
type scene struct {
	move
	leader, farLeader *harness.Node
}

func (s scene) forth() *harness.Link {
	return fleet.Link(s.from.Cluster.Name, opposite(s.from.Cluster).Name)
}

func (s scene) back() *harness.Link {
	return fleet.Link(opposite(s.from.Cluster).Name, s.from.Cluster.Name)
}

type fault struct {
	name   string
	strike func(context.Context, scene) error
	// longest is how long it may last. A killed node is also away while it starts.
	longest time.Duration
	// onLink faults are wasted on a move between nodes.
	onLink bool
	// needs says why the fault cannot be made here.
	needs func() error
	// fillsDisk says that Failed is a right end, and that the destination must
	// restart: the host never writes again to a log that has once met a full disk.
	fillsDisk bool
}

func (f fault) unavailable() error {
	if f.needs == nil {
		return nil
	}
	return f.needs()
}

func allFaults() []fault {
	// long outlasts an election, the pause budget and a peer's ping.
	const brief, long = 2 * time.Second, 9 * time.Second
	packets := fleet.CanDropPackets
	return []fault{
		{name: "kill the leader", longest: brief, strike: func(ctx context.Context, s scene) error { return kill(ctx, s.leader) }},
		{name: "kill the home node", longest: brief, strike: func(ctx context.Context, s scene) error { return kill(ctx, s.from) }},
		{name: "kill the destination node", longest: brief, strike: func(ctx context.Context, s scene) error { return kill(ctx, s.to) }},
		{name: "kill the destination's leader", longest: brief, onLink: true, strike: func(ctx context.Context, s scene) error { return kill(ctx, s.farLeader) }},
		{name: "kill everything", longest: brief, strike: func(ctx context.Context, _ scene) error {
			if err := kill(ctx, allNodes()...); err != nil {
				return err
			}
			if err := fleet.Proxies[0].Kill(ctx); err != nil {
				return err
			}
			return fleet.Proxies[0].Start(ctx)
		}},
		{name: "pause the leader", longest: long, strike: func(ctx context.Context, s scene) error { return pause(ctx, s.leader) }},
		{name: "pause the home node", longest: long, strike: func(ctx context.Context, s scene) error { return pause(ctx, s.from) }},
		{name: "pause the destination node", longest: long, strike: func(ctx context.Context, s scene) error { return pause(ctx, s.to) }},
		{name: "cut the clusters apart", longest: long, onLink: true, strike: func(_ context.Context, s scene) error {
			s.forth().Stall()
			s.back().Stall()
			return nil
		}},
		{name: "cut the way to the destination", longest: long, onLink: true, strike: func(_ context.Context, s scene) error { s.forth().Cut(); return nil }},
		{name: "cut the way to the origin", longest: long, onLink: true, strike: func(_ context.Context, s scene) error { s.back().Cut(); return nil }},
		{name: "lose the destination's answers", longest: long, onLink: true, needs: packets, strike: func(ctx context.Context, s scene) error {
			return onEach(ctx, s.to.Cluster.Nodes, (*harness.Node).Mute)
		}},
		{name: "isolate the leader", longest: long, needs: packets, strike: func(ctx context.Context, s scene) error { return s.leader.Isolate(ctx) }},
		{name: "isolate the home node", longest: long, needs: packets, strike: func(ctx context.Context, s scene) error { return s.from.Isolate(ctx) }},
		{name: "fill the destination's disk", longest: brief, fillsDisk: true, needs: func() error { return errNoVolumes }, strike: func(ctx context.Context, s scene) error {
			return volumes[s.to].Fill(ctx, 0)
		}},
	}
}

func faultNamed(name string) fault {
	faults := allFaults()
	return faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })]
}

// round is one fault, aimed at one phase of one move, while others run too.
type round struct {
	fault        fault
	phase        migration.Phase
	betweenNodes bool
	// snapshots adds snapshots, an expiry, a restore and a clone, and has some moves keep their origins.
	snapshots bool
}

func (r round) String() string {
	if r.betweenNodes {
		return fmt.Sprintf("%s in %s between nodes", r.fault.name, r.phase)
	}
	return fmt.Sprintf("%s in %s", r.fault.name, r.phase)
}

const (
	// movesPerRound is what DROVER_MAX_MIGRATIONS lets run at once.
	movesPerRound = 4
	// movesPerCustomer bounds a history, which is checked whole after each move.
	movesPerCustomer = 25
)

// nemesis plays rounds on a few customers. The seed fixes every choice that it
// makes, but not the timing of the clusters.
type nemesis struct {
	random    *rand.Rand
	customers [movesPerRound]*customer
	snapshots *snapshots
	// struckAt and healedAt are those of the last fault.
	struckAt, healedAt time.Time

	ends                 map[migration.Phase]int
	struck               map[migration.Phase]int
	moves, betweenNodes  int
	acknowledged, unsure int64
}

func newNemesis(seed uint64) *nemesis {
	return &nemesis{
		random: rand.New(rand.NewPCG(seed, 0)), snapshots: newSnapshots(seed), ends: map[migration.Phase]int{}, struck: map[migration.Phase]int{},
	}
}

func (n *nemesis) String() string {
	return fmt.Sprintf("%d moves (%d between nodes) ended as %v; faults struck in %v; %d writes were acknowledged and %d had an unknown outcome; %s",
		n.moves, n.betweenNodes, n.ends, n.struck, n.acknowledged, n.unsure, n.snapshots)
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (n *nemesis) destination(c *customer, betweenNodes bool) *harness.Node {
	if !betweenNodes {
		return pick(n.random, opposite(c.home.Cluster).Nodes)
	}
	return pick(n.random, slices.DeleteFunc(slices.Clone(c.home.Cluster.Nodes), func(node *harness.Node) bool { return node == c.home }))
}

func (n *nemesis) upTo(limit time.Duration) time.Duration {
	return time.Duration(n.random.Int64N(int64(limit)))
}

func (n *nemesis) gather(t *testing.T) {
	for i, c := range n.customers {
		if c != nil && c.moves < movesPerCustomer {
			continue
		}
		if c != nil {
			require.NoError(t, c.home.Root().DeleteNamespace(t.Context(), c.name))
		}
		n.customers[i] = newCustomer(t, pick(n.random, allNodes()))
	}
	n.random.Shuffle(len(n.customers), func(i, j int) { n.customers[i], n.customers[j] = n.customers[j], n.customers[i] })
}

func (n *nemesis) play(t *testing.T, r round) {
	if err := r.fault.unavailable(); err != nil {
		t.Skip(err)
	}
	healAfter(t)
	n.gather(t)
	// A round that fails leaves its customers in a state that the next cannot use.
	customers := n.customers
	clear(n.customers[:])
	var stops []func()
	for _, c := range customers {
		stops = append(stops, c.work(t, n.random.Uint64()))
	}
	for _, c := range customers {
		c.awaitWrites(t, 2)
	}

	if r.snapshots {
		n.snapshots.plan(t, customers[:])
	}
	moves := n.strike(t, r, customers[:])
	for i, c := range customers {
		status := moves[i].awaitEnd(t)
		if status.Phase == migration.Completed {
			c.home = moves[i].to
		} else {
			require.True(t, r.fault.fillsDisk && status.Phase == migration.Failed, "%s did not survive: %s", moves[i], status)
			t.Log(status)
		}
		c.moves++
		n.count(moves[i], status)
		n.snapshots.moved(t, status)
	}
	// The clients go on until every moment has been fixed, so that there are later writes to keep out.
	n.snapshots.running.Wait()
	for _, c := range customers {
		c.awaitWrites(t, 3)
	}
	for _, stop := range stops {
		stop()
	}
	if r.snapshots {
		n.snapshots.check(t, r.fault, n.struckAt, n.healedAt)
	}
	for _, c := range customers {
		c.verify(t)
		n.acknowledged += c.acknowledged.Swap(0)
		n.unsure += c.unsure.Swap(0)
	}
	n.customers = customers
}

func (n *nemesis) count(m move, status harness.Migration) {
	n.moves++
	n.ends[status.Phase]++
	if m.from.Cluster == m.to.Cluster {
		n.betweenNodes++
	}
}

func (n *nemesis) startMove(t *testing.T, c *customer, to *harness.Node, hold bool) move {
	t.Helper()
	return startMove(t, harness.MoveRequest{Namespace: c.name, Hold: hold, KeepOrigin: n.snapshots.keepOrigin(c)}, c.home, to)
}

// strike starts a move of each customer, hits the last in the round's phase,
// and heals the fleet. The others are hit wherever they have got to.
func (n *nemesis) strike(t *testing.T, r round, customers []*customer) []move {
	aimed := customers[len(customers)-1]
	s := scene{leader: leaderOf(t, aimed.home.Cluster), farLeader: leaderOf(t, opposite(aimed.home.Cluster))}
	delayLinks(20 * time.Millisecond)

	// A held move waits for the others, so that the late phases find them running.
	held := !slices.Contains([]migration.Phase{migration.Pending, migration.Preparing, migration.Migrating}, r.phase)
	to := n.destination(aimed, r.betweenNodes)
	if held {
		s.move = n.startMove(t, aimed, to, true)
		s.await(t, migration.Ready)
	}
	n.snapshots.start(t)
	var moves []move
	for _, c := range customers[:len(customers)-1] {
		moves = append(moves, n.startMove(t, c, n.destination(c, n.random.IntN(3) == 0), false))
		time.Sleep(n.upTo(200 * time.Millisecond))
	}
	if !held {
		s.move = n.startMove(t, aimed, to, false)
	} else if r.phase != migration.Ready {
		s.release(t)
	}
	moves = append(moves, s.move)

	seen := s.catch(t, s.leader, r.phase)
	n.struckAt = time.Now()
	require.NoError(t, r.fault.strike(t.Context(), s))
	n.struck[seen]++
	lasts := r.fault.longest/3 + n.upTo(r.fault.longest*2/3)
	t.Logf("at %s for %s, with %s leading and the last of %v in %s", n.struckAt.UTC().Format("15:04:05.000"), lasts.Round(time.Millisecond), s.leader.Name, moves, seen)
	time.Sleep(lasts) // This is the fault's length, not a wait for anything.
	if r.fault.fillsDisk {
		require.NoError(t, s.to.Kill(t.Context()))
	}
	n.healedAt = time.Now()
	require.NoError(t, heal(t.Context()))
	if r.phase == migration.Ready {
		s.await(t, migration.Ready, migration.Failed)
		// A move that a full disk has failed, or is failing, refuses its cutover.
		if err := s.send(t, s.from.Cluster, "cutover", nil); !r.fault.fillsDisk || harness.StatusOf(err) != http.StatusConflict {
			require.NoError(t, err)
		}
	}
	return moves
}
