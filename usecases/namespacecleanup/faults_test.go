package namespacecleanup_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/usecases/namespacecleanup"
)

// point is the nth time that a call is made.
type point struct {
	call call
	nth  int
}

// mishap is what happens at a point.
type mishap struct {
	name string
	// effect says that the call takes effect before the mishap.
	effect bool
	// restart replaces the caller. Without it, the call fails.
	restart bool
	// stall keeps a deposed leader in its call until the name has a new owner.
	stall bool
}

var mishaps = []mishap{
	{name: "fails before its effect"},
	{name: "fails after its effect", effect: true},
	{name: "restart before its effect", restart: true},
	{name: "restart after its effect", effect: true, restart: true},
	{name: "stall before its effect", restart: true, stall: true},
	{name: "stall after its effect", effect: true, restart: true, stall: true},
}

var everything = deletion.Contents{Users: 2, Aliases: 2, Collections: 3, Tenants: 14, Assignments: 3, Roles: 2}

func (c call) bySweeper() bool {
	return c.method == "Barrier" || c.method == "Sweep" || strings.HasPrefix(c.method, "Confirmations")
}

// story is one deletion, from its mark to a new owner of its name.
type story struct {
	*world
	workers *workers
	at      point
	mishap  mishap
	reused  chan struct{}

	mu       sync.Mutex
	points   []point
	struck   bool
	sweepers map[string]func()
}

// lead runs a coordinator that never learns that it has been deposed.
func (s *story) lead(name string) {
	n := s.node(name)
	coordinator := namespacecleanup.NewCoordinator(n, n, n, n, n, func() bool { return true }, quiet(),
		namespacecleanup.WithStore(n.store()),
		namespacecleanup.WithBackoff(backoff),
		namespacecleanup.WithBeforeRemoval(func(_ context.Context, namespace string) error {
			return n.do("BeforeRemoval", namespace, func() error { return nil })
		}))
	s.workers.start(func(ctx context.Context) { coordinator.Run(ctx, periodic) })
}

func (s *story) restartSweeper(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stop := s.sweepers[name]; stop != nil {
		stop()
	}
	s.sweepers[name] = s.workers.start(s.node(name).sweeper().Run)
}

func (s *story) strikes(c call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	here := point{call: c, nth: 1}
	for slices.Contains(s.points, here) {
		here.nth++
	}
	s.points = append(s.points, here)
	s.struck = s.struck || here == s.at
	return here == s.at
}

func (s *story) interfere(c call, effect func() error) (err error) {
	if c.node == "client" || !s.strikes(c) {
		return effect()
	}
	if s.mishap.effect {
		err = effect()
	}
	switch {
	case !s.mishap.restart:
		return errInjected
	case c.bySweeper():
		s.restartSweeper(c.node)
		return errInjected
	}
	s.locked(func() { s.leader = "n2" })
	s.lead("n2")
	if s.mishap.stall {
		select {
		case <-s.reused:
		case <-s.workers.t.Context().Done():
		}
	}
	if !s.mishap.effect {
		err = effect()
	}
	return err
}

// tell returns every point that the story passed.
func tell(t *testing.T, at point, mishap mishap) (points []point) {
	simulate(t, func(t *testing.T, w *world) {
		s := &story{world: w, workers: newWorkers(t), at: at, mishap: mishap, reused: make(chan struct{}), sweepers: map[string]func(){}}
		w.needsRecord, w.intercept = true, s.interfere
		w.create("acme2", everything)
		w.marked("acme", everything)
		for _, node := range w.members {
			s.restartSweeper(node)
		}
		s.lead("n1")

		// The next customer takes the name as soon as it is allowed to.
		service := w.node("client").service()
		for start := time.Now(); service.Admit(t.Context(), "acme", time.Second) != nil; time.Sleep(10 * time.Millisecond) {
			require.Less(t, time.Since(start), time.Minute, "the deletion never ended")
		}
		w.create("acme", everything)
		close(s.reused)
		time.Sleep(2 * backoff.Longest)

		status, err := service.Get(t.Context(), "acme")
		require.NoError(t, err)
		require.Equal(t, deletion.Done, status.Step)
		assert.Equal(t, everything, status.Receipt.Removed)
		assert.Equal(t, w.members, status.Receipt.Confirmed)
		w.locked(func() {
			for name, c := range w.customers {
				assert.Equal(t, everything, c.contents(), name)
				for node, disk := range w.disks {
					assert.Equal(t, []uint64{c.life}, disk[name], "files of %s on %s", name, node)
				}
			}
		})
		s.mu.Lock()
		defer s.mu.Unlock()
		assert.True(t, s.struck || at == point{}, "the fault point was never reached")
		points = s.points
	})
	return points
}

func TestADeletionSurvivesAFaultAtEveryPortCall(t *testing.T) {
	points := tell(t, point{}, mishap{})
	require.NotEmpty(t, points)
	covered := 0
	for _, at := range points {
		for _, mishap := range mishaps {
			if mishap.stall && at.call.bySweeper() {
				continue // A stalled sweeper holds the name, so the story cannot go on without it.
			}
			covered++
			t.Run(fmt.Sprintf("%s #%d %s", at.call, at.nth, mishap.name), func(t *testing.T) { tell(t, at, mishap) })
		}
	}
	t.Logf("%d fault points covered, at %d port calls", covered, len(points))
}

func TestTheInvariantsCatchPlantedBugs(t *testing.T) {
	for violation, plant := range map[string]func(t *testing.T, w *world){
		"before the deletion was recorded": func(t *testing.T, w *world) {
			require.NoError(t, w.node("n1").coordinator().Tick(t.Context()))
		},
		"still has its files": func(t *testing.T, w *world) {
			w.intercept = func(c call, effect func() error) error {
				if c.method == "Sweep" {
					return nil
				}
				return effect()
			}
			n := w.node("n1")
			require.NoError(t, n.coordinator(namespacecleanup.WithStore(n.store())).Tick(t.Context()))
			require.NoError(t, n.sweeper().Pass(t.Context()))
		},
		"used again while": func(t *testing.T, w *world) {
			n := w.node("n1")
			require.NoError(t, n.coordinator(namespacecleanup.WithStore(n.store())).Tick(t.Context()))
			w.create("acme", small)
		},
	} {
		t.Run(violation, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld()
				w.needsRecord = true
				w.marked("acme", everything)
				plant(t, w)
				require.NotEmpty(t, w.violations)
				assert.Contains(t, w.violations[0], violation)
			})
		})
	}
}
