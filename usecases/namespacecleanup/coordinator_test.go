package namespacecleanup_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/internal/turns"
	"github.com/droverdb/drover/usecases/namespacecleanup"
)

// All tests run on synctest's clock, so their sleeps take no time and are exact.

var (
	errInjected = errors.New("injected failure")

	oneOfEach = deletion.Contents{Users: 1, Aliases: 1, Collections: 1, Tenants: 6, Assignments: 1, Roles: 1}
	// oneOfEachWrites is how a namespace "acme" with oneOfEach is deleted.
	oneOfEachWrites = []string{
		"DeleteUsers acme", "DeleteAlias acme:A0", "DeleteTenants acme:C0 4", "DeleteCollection acme:C0",
		"RevokeRoles acme:u0", "DeleteRoles acme:r0", "RemoveNamespace acme",
	}
	small = deletion.Contents{Users: 1, Collections: 1, Assignments: 1}
)

// simulate runs a test in a world whose invariants must hold throughout.
func simulate(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld()
		t.Cleanup(func() { w.requireSound(t) })
		test(t, w)
	})
}

func (c call) isRaft() bool {
	return strings.HasPrefix(c.method, "Delete") || c.method == "RevokeRoles" || c.method == "RemoveNamespace"
}

// afterWrites calls then once Raft has applied n writes.
func (w *world) afterWrites(n int, then func()) {
	if n == 0 {
		then()
	}
	w.intercept = func(c call, effect func() error) error {
		err := effect()
		if c.isRaft() && len(w.written()) == n {
			then()
		}
		return err
	}
}

func TestANamespaceIsEmptiedInOrderAndOthersAreLeftAlone(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.create("acme2", oneOfEach)
		w.marked("acme", oneOfEach)
		require.NoError(t, w.node("n1").coordinator().Tick(t.Context()))
		assert.Equal(t, oneOfEachWrites, w.written())
		assert.False(t, w.has("acme"))
		assert.Equal(t, oneOfEach, w.customers["acme2"].contents())
	})
}

func TestEveryRemovalWaitsOutAFenceAndNoLonger(t *testing.T) {
	for done := range oneOfEachWrites {
		simulate(t, func(t *testing.T, w *world) {
			const fence = time.Second
			shared := &turns.Turns{}
			var move sync.WaitGroup
			w.marked("acme", oneOfEach)
			w.afterWrites(done, func() {
				move.Go(func() {
					_, err := shared.BeginFence(t.Context(), "move", time.Minute)
					assert.NoError(t, err)
					time.Sleep(fence)
					assert.Len(t, w.written(), done)
					shared.EndFence("move")
				})
				time.Sleep(time.Millisecond)
			})
			began := time.Now()
			require.NoError(t, w.node("n1").coordinator(namespacecleanup.WithTurns(shared)).Tick(t.Context()))
			assert.Less(t, time.Since(began), fence+10*time.Millisecond)
			assert.Equal(t, oneOfEachWrites, w.written())
			move.Wait()
		})
	}
}

func TestWithoutRBACTheRolesStepIsSkipped(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("acme", deletion.Contents{Users: 1, Collections: 1})
		n := w.node("n1")
		require.NoError(t, namespacecleanup.NewCoordinator(n, n, n, n, nil, n.isLeader, quiet()).Tick(t.Context()))
		assert.Equal(t, []string{"DeleteUsers acme", "DeleteCollection acme:C0", "RemoveNamespace acme"}, w.written())
	})
}

func TestLeadershipIsCheckedBeforeEachWrite(t *testing.T) {
	for n, next := range oneOfEachWrites {
		t.Run(next, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.marked("acme", oneOfEach)
				// Raft would take the write, so only the check can stop it.
				var deposed atomic.Bool
				w.afterWrites(n, func() { deposed.Store(true) })
				n1 := w.node("n1")
				leads := func() bool { return !deposed.Load() }
				require.NoError(t, namespacecleanup.NewCoordinator(n1, n1, n1, n1, n1, leads, quiet()).Tick(t.Context()))
				assert.Len(t, w.written(), n)

				w.leader = "n2"
				require.NoError(t, w.node("n2").coordinator().Tick(t.Context()))
				assert.Equal(t, oneOfEachWrites, w.written(), "the next leader does the rest, and nothing twice")
			})
		})
	}
}

func TestANotLeaderErrorEndsTheTickForAllNamespaces(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for _, name := range numbered("ns", 20) {
			w.marked(name, small)
		}
		w.leader = "n2"
		var tried atomic.Int32
		w.intercept = func(c call, effect func() error) error {
			if c.isRaft() {
				tried.Add(1)
			}
			return effect()
		}
		n := w.node("n1")
		logger, logs := logtest.NewNullLogger()
		unaware := namespacecleanup.NewCoordinator(n, n, n, n, n, func() bool { return true }, logger, namespacecleanup.WithWorkers(1))
		require.NoError(t, unaware.Tick(t.Context()))
		assert.EqualValues(t, 1, tried.Load())
		assert.Empty(t, logs.AllEntries(), "lost leadership is no failure")
	})
}

func TestCancellationEndsTheTickCleanlyBeforeEachWrite(t *testing.T) {
	for n, next := range oneOfEachWrites {
		t.Run(next, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.marked("acme", oneOfEach)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				w.afterWrites(n, cancel)
				coordinator := w.node("n1").coordinator(namespacecleanup.WithBackoff(backoff))
				require.NoError(t, coordinator.Tick(ctx))
				assert.Len(t, w.written(), n)

				require.NoError(t, coordinator.Tick(t.Context()))
				assert.Equal(t, oneOfEachWrites, w.written(), "a cancellation starts no back-off")
			})
		})
	}
}

func TestCancellationBetweenNamespacesLeavesTheNextUntouched(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("a", deletion.Contents{})
		w.marked("b", deletion.Contents{})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		w.afterWrites(1, cancel)
		require.NoError(t, w.node("n1").coordinator().Tick(ctx))
		assert.NotEqual(t, w.has("a"), w.has("b"))
	})
}

func TestASecondConcurrentTickIsRefused(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("acme", oneOfEach)
		coordinator := w.node("n1").coordinator()
		var second error
		w.afterWrites(1, func() { second = coordinator.Tick(t.Context()) })
		require.NoError(t, coordinator.Tick(t.Context()))
		require.ErrorIs(t, second, namespacecleanup.ErrTickRunning)
		assert.Equal(t, oneOfEachWrites, w.written())
		assert.NoError(t, coordinator.Tick(t.Context()))
	})
}

func TestARefusedRemovalIsTriedAgainAndIsNoFailure(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("acme", deletion.Contents{Users: 1})
		// The leader's view lagged: there is a collection that it had not listed.
		w.afterWrites(1, func() { w.locked(func() { w.customers["acme"].collections["acme:Late"] = nil }) })
		n := w.node("n1")
		logger, logs := logtest.NewNullLogger()
		coordinator := namespacecleanup.NewCoordinator(n, n, n, n, n, n.isLeader, logger)

		require.NoError(t, coordinator.Tick(t.Context()))
		assert.True(t, w.has("acme"))
		assert.Empty(t, logs.AllEntries())

		require.NoError(t, coordinator.Tick(t.Context()))
		assert.Equal(t, []string{"DeleteUsers acme", "RemoveNamespace acme", "DeleteCollection acme:Late", "RemoveNamespace acme"}, w.written())
		assert.False(t, w.has("acme"))
	})
}

func TestAFailureOrAPanicIsLoggedAndOtherNamespacesGoOn(t *testing.T) {
	for name, fail := range map[string]func() error{
		"failure": func() error { return errInjected },
		"panic":   func() error { panic(errInjected) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.marked("acme", oneOfEach)
				w.marked("other", oneOfEach)
				broken := true
				w.intercept = func(c call, effect func() error) error {
					if broken && c.String() == "DeleteAlias acme:A0" {
						return fail()
					}
					return effect()
				}
				n := w.node("n1")
				logger, logs := logtest.NewNullLogger()
				logger.SetLevel(logrus.ErrorLevel)
				coordinator := namespacecleanup.NewCoordinator(n, n, n, n, n, n.isLeader, logger)

				require.NoError(t, coordinator.Tick(t.Context()))
				assert.False(t, w.has("other"))
				assert.Equal(t, deletion.Aliases, w.customers["acme"].contents().Step())
				require.Len(t, logs.AllEntries(), 1)
				assert.Contains(t, fmt.Sprint(logs.LastEntry().Data[logrus.ErrorKey]), errInjected.Error())

				broken = false
				require.NoError(t, coordinator.Tick(t.Context()))
				assert.False(t, w.has("acme"))
			})
		})
	}
}

func TestTheEntryStaysUntilTheHookBeforeRemovalSucceeds(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("acme", oneOfEach)
		answer := errInjected
		coordinator := w.node("n1").coordinator(namespacecleanup.WithBeforeRemoval(func(_ context.Context, name string) error {
			assert.Equal(t, deletion.Contents{}, w.customers[name].contents())
			return answer
		}))
		require.NoError(t, coordinator.Tick(t.Context()))
		assert.True(t, w.has("acme"))
		answer = nil
		require.NoError(t, coordinator.Tick(t.Context()))
		assert.False(t, w.has("acme"))
	})
}

func TestAnAttemptStopsWhenItsNameHasANewOwner(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("acme", oneOfEach)
		w.afterWrites(1, func() {
			w.locked(func() {
				for _, disk := range w.disks {
					clear(disk)
				}
			})
			w.create("acme", oneOfEach)
		})
		require.NoError(t, w.node("n1").coordinator().Tick(t.Context()))
		assert.Equal(t, oneOfEach, w.customers["acme"].contents())
	})
}

func TestAMarkStartsItsDeletionWithoutWaitingForThePeriodicTick(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		newWorkers(t).lead(w.node("n1"))
		time.Sleep(time.Minute)
		w.marked("acme", small)
		time.Sleep(20 * time.Millisecond)
		assert.False(t, w.has("acme"))
	})
}

func TestFailuresBackOffUpToALimit(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("acme", small)
		start := time.Now()
		var tries []time.Duration
		w.intercept = func(c call, effect func() error) error {
			if c.method != "DeleteCollection" {
				return effect()
			}
			w.locked(func() { tries = append(tries, time.Since(start).Truncate(time.Second)/time.Second) })
			return errInjected
		}
		newWorkers(t).lead(w.node("n1"))
		time.Sleep(32 * time.Second)
		w.locked(func() { assert.Equal(t, []time.Duration{0, 1, 3, 7, 15, 23, 31}, tries) })
	})
}

func TestAStuckWriteDelaysNoOtherDeletionForLong(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.marked("stuck", deletion.Contents{Collections: 1, Tenants: 100})
		w.intercept = func(c call, effect func() error) error {
			if c.isRaft() && strings.HasPrefix(c.subject, "stuck") {
				<-t.Context().Done()
			}
			return effect()
		}
		newWorkers(t).lead(w.node("n1"))
		time.Sleep(time.Second)
		w.marked("acme", oneOfEach)
		time.Sleep(2 * time.Second)
		assert.False(t, w.has("acme"))
	})
}

// applyLoop gives writes the host's costs: they commit side by side, and are
// then applied one at a time.
type applyLoop chan struct{}

func (w *world) withCosts() applyLoop {
	loop := make(applyLoop, 1)
	w.intercept = func(c call, effect func() error) error {
		cost := time.Millisecond
		switch {
		case c.method == "RemoveNamespace":
			cost = 150 * time.Millisecond
		case c.method == "DeleteCollection":
			cost = 30 * time.Millisecond
		case c.method == "DeleteTenants":
			var collection string
			var tenants int
			if _, err := fmt.Sscanf(c.subject, "%s %d", &collection, &tenants); err != nil {
				return err
			}
			cost = time.Duration(tenants) * 28 * time.Millisecond
		case !c.isRaft() && !strings.Contains(c.method, "."):
			return effect()
		}
		loop.write(cost)
		return effect()
	}
	return loop
}

func (l applyLoop) write(cost time.Duration) {
	time.Sleep(4 * time.Millisecond)
	l <- struct{}{}
	time.Sleep(cost)
	<-l
}

func (w *world) timeUntilGone(names ...string) time.Duration {
	start := time.Now()
	for _, name := range names {
		for w.has(name) {
			time.Sleep(5 * time.Millisecond)
		}
	}
	return time.Since(start)
}

func TestBigDeletionsDoNotHoldUpASmallOneMarkedLater(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.withCosts()
		// More of them than there are workers.
		for _, name := range numbered("big", 12) {
			w.marked(name, deletion.Contents{Collections: 1, Tenants: 1000})
		}
		newWorkers(t).lead(w.node("n1"))
		time.Sleep(3 * time.Second)
		w.marked("acme", small)
		assert.Less(t, w.timeUntilGone("acme"), time.Second)
		assert.True(t, w.has("big0"))
	})
}

func TestAMassDeletionKeepsRaftOpenToOthersAndTheJournalQuiet(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		loop := w.withCosts()
		names := numbered("ns", 100)
		for _, name := range names {
			w.marked(name, small)
		}
		w.marked("big", deletion.Contents{Collections: 30, Tenants: 300, Assignments: 200})
		workers := newWorkers(t)
		workers.lead(w.node("n1"))
		var longest time.Duration
		var mu sync.Mutex
		workers.start(func(ctx context.Context) {
			for ctx.Err() == nil {
				start := time.Now()
				loop.write(0)
				mu.Lock()
				longest = max(longest, time.Since(start))
				mu.Unlock()
			}
		})
		took := w.timeUntilGone(append(names, "big")...)

		mu.Lock()
		defer mu.Unlock()
		assert.Less(t, longest, 200*time.Millisecond, "a write waits behind one costly entry at most")
		journalled := 0
		for _, write := range w.written() {
			if strings.HasPrefix(write, "Pages") {
				journalled++
			}
		}
		assert.LessOrEqual(t, journalled, 5+2*int(took/time.Second), "records are opened together, and closed twice a second")
	})
}

func TestWritesWithinAStepOverlap(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.withCosts()
		w.marked("acme", deletion.Contents{Assignments: 200})
		start := time.Now()
		require.NoError(t, w.node("n1").coordinator().Tick(t.Context()))
		require.False(t, w.has("acme"))
		assert.Less(t, time.Since(start), 200*5*time.Millisecond/2, "one after another would take 5 ms each")
	})
}
