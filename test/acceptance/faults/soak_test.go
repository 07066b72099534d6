package faults_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/droverdb/drover/entities/migration"
)

var (
	soak         = flag.Bool("soak", false, "run TestSoak")
	soakMoves    = flag.Int("moves", 0, "end the soak after this many moves; 100 if there is no -duration")
	soakDuration = flag.Duration("duration", 0, "end the soak after this long")
	soakSeed     = flag.Uint64("seed", 0, "the soak's seed; 0 picks one")
)

func TestMovesSurviveFaults(t *testing.T) {
	n := newNemesis(1)
	for _, r := range []round{
		{fault: faultNamed("kill the home node"), phase: migration.Migrating},
		{fault: faultNamed("isolate the leader"), phase: migration.Cutover},
		{fault: faultNamed("cut the way to the destination"), phase: migration.DestinationFinalize},
		{fault: faultNamed("kill the destination node"), phase: migration.DestinationFinalize, betweenNodes: true},
		{fault: faultNamed("kill everything"), phase: migration.OriginCleanup, snapshots: true},
	} {
		t.Run(r.String(), func(t *testing.T) { n.play(t, r) })
	}
	n.snapshots.awaitExpiry(t)
	t.Log(n)
}

func TestSoak(t *testing.T) {
	if !*soak {
		t.Skip("run by `make soak`")
	}
	seed, moves, began := *soakSeed, *soakMoves, time.Now()
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e9)
	}
	if moves == 0 && *soakDuration == 0 {
		moves = 100
	}
	t.Logf("SEED=%d", seed)
	faults := slices.DeleteFunc(allFaults(), func(f fault) bool {
		if err := f.unavailable(); err != nil {
			t.Logf("leaving out %q: %v", f.name, err)
			return true
		}
		return false
	})
	n := newNemesis(seed)
	nextFault := deal(n.random, faults)
	nextPhase := deal(n.random, slices.DeleteFunc(migration.Phases(), migration.Phase.Ended))
	for i := 1; (moves == 0 || n.moves < moves) && (*soakDuration == 0 || time.Since(began) < *soakDuration); i++ {
		r := round{fault: nextFault(), phase: nextPhase(), snapshots: true}
		r.betweenNodes = n.random.IntN(3) == 0 && !r.fault.onLink
		if !t.Run(fmt.Sprint(i, " ", r), func(t *testing.T) { n.play(t, r) }) {
			t.Fatalf("round %d failed, after %s\nplay the same rounds again with: make soak SEED=%d MOVES=%d", i, n, seed, i*movesPerRound)
		}
	}
	n.snapshots.awaitExpiry(t)
	t.Logf("in %s, %s; no acknowledged write was lost and no history was rejected", time.Since(began).Round(time.Second), n)
}

// deal returns every card once, in random order, before it repeats any.
func deal[T any](random *rand.Rand, cards []T) func() T {
	var order []int
	return func() T {
		if len(order) == 0 {
			order = random.Perm(len(cards))
		}
		card := cards[order[0]]
		order = order[1:]
		return card
	}
}
