package namespacemigration_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/gate"
	nm "github.com/droverdb/drover/usecases/namespacemigration"
)

const (
	// awayFor outlasts the stall limit, the retention, and then the ten minutes
	// for which the journal keeps a deleted record.
	awayFor = 14 * time.Minute
	// housekeepEvery is the plugin's own interval.
	housekeepEvery = 10 * time.Second
	// agreeLimit is the time in which the sides must agree once they have met.
	agreeLimit = 4 * housekeepEvery
)

// loss is a way to lose a side, and what docs/stuck.md has the operator do.
type loss struct {
	name string
	to   fleet.Place
	// lose runs under the lock. It reports false if it does not apply by now.
	lose   func(*world) bool
	settle func(*world)
}

func (w *world) killFor(nodes ...*node) bool {
	for _, n := range nodes {
		w.kill(n, awayFor+n.lag)
	}
	return true
}

func (w *world) phase() (phase migration.Phase) {
	w.locked(func() { phase = w.migration().Phase })
	return phase
}

func settleOnEast(w *world) {
	if w.phase() == migration.OriginCleanup {
		w.settle(w.node("e1"), migration.DestinationSide)
	} else {
		w.settle(w.node("e1"), migration.OriginSide)
	}
}

func loseEast(w *world) bool {
	w.givenUp = migration.OriginSide
	return w.killFor(w.east.nodes...)
}

var (
	destinationLost = loss{name: "the destination is lost", to: toWest, settle: settleOnEast, lose: func(w *world) bool {
		w.givenUp = migration.DestinationSide
		return w.killFor(w.west.nodes...)
	}}
	linkLost = loss{name: "the link is lost", to: toWest, lose: func(w *world) bool {
		w.cut = func(from, to fleet.Place) bool {
			return from.Cluster != to.Cluster && from.Cluster != "north" && to.Cluster != "north"
		}
		w.after(awayFor, func() { w.cut = nil })
		return true
	}, settle: func(w *world) {
		// Both sides run, so one that may have opened is not given up.
		if w.phase() != migration.DestinationFinalize {
			settleOnEast(w)
		}
	}}
	originLost = loss{name: "the origin is lost", to: toWest, lose: loseEast, settle: func(w *world) {
		if w.settle(w.node("w1"), migration.DestinationSide) != "" {
			w.settle(w.node("w1"), migration.OriginSide)
		}
	}}
	losses = []loss{
		destinationLost,
		linkLost,
		originLost,
		{name: "the origin is lost and the copy given up", to: toWest, lose: loseEast, settle: func(w *world) { w.settle(w.node("w1"), migration.OriginSide) }},
		{name: "the new node is lost", to: toE3, settle: settleOnEast, lose: func(w *world) bool { return w.killFor(w.node("e3")) }},
		{name: "an old node is lost", to: toE3, lose: func(w *world) bool { return w.migration().Phase.Committed() && w.killFor(w.node("e2")) }, settle: func(w *world) {
			p := w.listener(w.node("e1").Place)
			_, _ = p.service.Amend(p.ctx, moveName, migration.Amendment{Action: migration.DeclareDown, Node: "e2"})
		}},
	}
)

// meanwhile is what happens to the namespace while a side is away.
type meanwhile struct {
	name string
	do   func(w *world, owner *cluster)
}

// moveFrom asks the owner for a move, and reports whether that was accepted.
func (w *world) moveFrom(owner *cluster, to fleet.Place) error {
	p := w.listener(fleet.Place{Cluster: owner.name})
	if p == nil {
		return errUnreachable
	}
	_, err := p.service.Create(p.ctx, migration.Request{Namespace: acme, Destination: to})
	return err
}

func (w *world) moveNorth(owner *cluster) {
	if w.moveFrom(owner, fleet.Place{Cluster: "north"}) == nil {
		time.Sleep(time.Second)
	}
}

func (w *world) restart(c *cluster) {
	w.locked(func() {
		for _, n := range c.nodes {
			w.kill(n, downFor+n.lag)
		}
	})
	time.Sleep(2 * downFor)
}

var (
	nothing    = meanwhile{"nothing", func(*world, *cluster) {}}
	meanwhiles = []meanwhile{
		nothing,
		{"it restarts", (*world).restart},
		{"it moves on", (*world).moveNorth},
		{"it moves on and comes back", func(w *world, owner *cluster) {
			w.moveNorth(owner)
			if w.moveFrom(w.cluster("north"), fleet.Place{Cluster: owner.name}) == nil {
				time.Sleep(time.Second)
			}
		}},
		{"it is deleted", (*world).deleteOn},
		{"its name is used again", func(w *world, owner *cluster) {
			w.deleteOn(owner)
			time.Sleep(time.Second)
			w.locked(func() {
				swept := !slices.ContainsFunc(owner.nodes, func(n *node) bool { return len(n.folders) > 0 })
				if head := owner.head(); w.deleted && swept && head.catalog.State == catalog.Absent && !head.record.Moving() && owner.leader != nil {
					w.taken = owner
					w.commit(owner, func(s *state) { s.catalog.State, s.catalog.Home = catalog.Active, owner.leader.Node })
				}
			})
		}},
	}
)

func addNorth(w *world) {
	w.newCluster("north", &state{catalog: catalog.Catalog{Namespace: acme}}, "n1")
}

func (l loss) points(t *testing.T) []point {
	points := story{to: l.to, prepare: addNorth}.tell(t, *seed, none, nil).passed
	// The sides' records change at these, and the shards arrive.
	return slices.DeleteFunc(points, func(at point) bool { return at.port != "Journal.Create" && at.port != "Depot.Install" })
}

// tell loses a side at a point, for longer than anything is kept. It reports
// false if the move was not under way then.
func (l loss) tell(t *testing.T, at point, between meanwhile, plant func(*process)) (w *world, lost bool) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w = newWorld(ctx, *seed)
		addNorth(w)
		w.plant = plant
		defer w.running.Wait()
		defer w.locked(cancel)
		w.start()
		w.locked(func() {
			w.move(migration.Request{Destination: l.to})
			w.faults = only(at, mishap{after: func(w *world, _ *process) {
				// The operator's request has had its answer by then.
				lost = w.migration().Active() && w.troubles == 0 && l.lose(w)
				w.away = lost
			}})
		})
		if !w.await(time.Second, func() bool { return lost }) {
			return
		}
		back := time.Now().Add(awayFor + 2*slowLag)
		time.Sleep(3 * operatorsRest)
		l.settle(w)
		time.Sleep(3 * housekeepEvery)
		between.do(w, w.currentOwner())
		time.Sleep(time.Until(back) + 2*election)
		w.meet()
	})
	return w, lost
}

func (w *world) currentOwner() (owner *cluster) {
	w.locked(func() { owner = w.owner })
	return owner
}

// meet follows the sides from the moment at which both run and reach each other.
func (w *world) meet() {
	w.checkStatuses()
	for _, c := range w.clusters {
		var leftover bool
		if w.locked(func() { leftover = c != w.owner && c != w.taken && c.head().catalog.State.Live() }); leftover {
			w.deleteOn(c)
		}
	}
	if !w.agree() {
		return
	}
	// What was agreed lasts, and the namespace is free to move.
	owner := w.currentOwner()
	w.restart(owner)
	var deleted bool
	if w.locked(func() { deleted = w.deleted }); !w.agree() || deleted {
		return
	}
	to := w.west
	if owner == w.west {
		to = w.east
	}
	err := w.moveFrom(owner, fleet.Place{Cluster: to.name})
	if w.agree() {
		w.locked(func() {
			if w.owner != to {
				w.violated("the namespace cannot move again: %v", err)
			}
		})
	}
}

// agree waits for the story's end. The one thing left to the operator is to let
// go of an origin's copy that may have writes which the destination lacks.
func (w *world) agree() (agreed bool) {
	kept := func() bool {
		m := w.migration()
		return m.Active() && m.Phase == migration.OriginCleanup && m.Handover.Diverged && m.Settled == ""
	}
	over := func() bool { return len(w.violations) > 0 || w.unfinished() == "" }
	var letGo bool
	if w.await(agreeLimit, func() bool { letGo = kept(); return letGo || over() }); letGo {
		w.settle(w.node("e1"), migration.DestinationSide)
		w.await(agreeLimit, over)
	}
	w.locked(func() {
		if !over() {
			w.violated("no way out: %s", w.unfinished())
		}
		agreed = len(w.violations) == 0
	})
	return agreed
}

// checkStatuses runs while every cluster answers.
func (w *world) checkStatuses() {
	p := w.listener(w.node("w1").Place)
	statuses, silent, _ := p.service.List(p.ctx)
	for _, status := range statuses {
		for _, condition := range status.Conditions {
			if condition.Type == migration.OriginUnreachable && len(silent) == 0 {
				w.locked(func() { w.statusLied = condition.Message })
			}
		}
	}
}

func TestTheSidesAgreeHoweverLongOneWasAway(t *testing.T) {
	for _, l := range losses {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			points, runs := l.points(t), 0
			for _, between := range meanwhiles {
				for _, at := range sample(points, *stride, between.name) {
					t.Run(fmt.Sprintf("%s at %s", between.name, at), func(t *testing.T) {
						w, lost := l.tell(t, at, between, nil)
						assert.Empty(t, w.violations)
						assert.Empty(t, w.statusLied, "the origin answers")
						if lost {
							runs++
						}
					})
				}
			}
			t.Logf("a side was away in %d runs", runs)
			assert.NotZero(t, runs)
		})
	}
}

// The origin comes back with empty disks, and its name may be given out again.
func TestTheOnlyCopyWaitsForAnOperatorWhenTheOriginHasForgottenIt(t *testing.T) {
	for _, reused := range []bool{false, true} {
		watchMove(t, true, nil, func(t *testing.T, w *world) {
			require.True(t, w.reaches(migration.Ready, storyLimit))
			w.locked(func() {
				w.givenUp, w.wiped, w.away = migration.OriginSide, true, true
				for _, n := range w.east.nodes {
					w.kill(n, lostFor+n.lag)
					clear(n.folders)
				}
				w.commit(w.east, func(s *state) {
					if s.entries, s.catalog = nil, (catalog.Catalog{Namespace: acme}); reused {
						s.catalog.State, s.catalog.Home, w.taken = catalog.Active, "e1", w.east
					}
				})
				w.latest = nil
			})
			time.Sleep(2 * lostFor)
			if reused {
				p := w.listener(w.node("e1").Place)
				_, err := p.service.Create(p.ctx, migration.Request{Namespace: acme, OriginCluster: "east", Destination: toE3})
				require.NoError(t, err)
			}
			time.Sleep(awayFor)

			p := w.listener(w.node("e1").Place)
			status, err := p.service.Get(p.ctx, moveName)
			require.NoError(t, err)
			assert.Contains(t, status.Conditions[0].Message, "east answers, has no record of this move")
			assert.Empty(t, w.settle(p.node, migration.DestinationSide))
			assert.True(t, w.agree())
			w.locked(func() {
				assert.Empty(t, w.violations)
				assert.Same(t, w.west, w.owner)
			})
		})
	}
}

// oneWay keeps one of the two clusters from making calls about a migration's end.
func oneWay(mute string) func(*process) {
	return func(p *process) {
		if p.Cluster != mute {
			return
		}
		peers := *p.ports.Peers
		ended := func(uid string) bool { m := p.view.Load().record.Migration; return !m.Active() || m.UID != uid }
		p.ports.Peers.Discard = func(ctx context.Context, to fleet.Place, m migration.Migration) (nm.Inspection, error) {
			if ended(m.UID) {
				return nm.Inspection{}, errUnreachable
			}
			return peers.Discard(ctx, to, m)
		}
		p.ports.Peers.Confirm = func(ctx context.Context, to fleet.Place, t nm.Ticket) (nm.None, error) {
			if ended(t.UID) {
				return nm.None{}, errUnreachable
			}
			return peers.Confirm(ctx, to, t)
		}
		p.ports.Peers.Standing = func(ctx context.Context, to fleet.Place, namespace string) (nm.Standing, error) {
			if mute == "west" && to.Cluster == "east" && p.view.Load().record.Arriving() != nil {
				return nm.Standing{}, errUnreachable
			}
			return peers.Standing(ctx, to, namespace)
		}
	}
}

// As when one of the two runs an earlier release.
func TestEitherSideAloneBringsTheTwoToAgree(t *testing.T) {
	for _, mute := range []string{"east", "west"} {
		for _, at := range sample(linkLost.points(t), min(*stride, 3), mute) {
			w, _ := linkLost.tell(t, at, nothing, oneWay(mute))
			assert.Empty(t, w.violations, "%s is mute, at %s", mute, at)
		}
	}
}

// An origin of an earlier release keeps no list of whom it has yet to tell.
func TestACommittedMoveIsDecidedByWhatNeverExpires(t *testing.T) {
	withoutList := func(p *process) {
		oneWay("east")(p)
		standing := p.ports.Peers.Standing
		p.ports.Peers.Standing = func(ctx context.Context, to fleet.Place, namespace string) (nm.Standing, error) {
			there, err := standing(ctx, to, namespace)
			there.Record = custody.Record{Tenure: there.Record.Tenure, Pointers: there.Record.Pointers, Migration: there.Record.Migration}
			return there, err
		}
	}
	for _, at := range []point{committing, enteringCleanup} {
		for _, between := range meanwhiles[:3] {
			w, lost := destinationLost.tell(t, at, between, withoutList)
			require.True(t, lost)
			assert.Empty(t, w.violations, "%s at %s", between.name, at)
		}
	}
}

// The origin's writes that enter DestinationFinalize and OriginCleanup.
var (
	committing      = point{call{node: "e1", port: "Journal.Create", kind: writes}, 4}
	enteringCleanup = point{committing.call, 5}
)

func TestAnOriginThatReturnsDoesNotWaitForANodeThatHasLeft(t *testing.T) {
	w, lost := originLost.tell(t, committing, nothing, func(p *process) {
		sync := p.ports.Peers.Sync
		p.ports.Peers.Sync = func(ctx context.Context, to fleet.Place, namespace string) (nm.None, error) {
			if to == toWest {
				return nm.None{}, errUnreachable
			}
			return sync(ctx, to, namespace)
		}
	})
	require.True(t, lost)
	assert.Empty(t, w.violations)
}

// found returns the first violation that a planted bug leads to, at any point.
func (l loss) found(t *testing.T, plant func(*process)) string {
	for _, at := range slices.Backward(l.points(t)) {
		if w, _ := l.tell(t, at, nothing, plant); len(w.violations) > 0 {
			return w.violations[0]
		}
	}
	return ""
}

func TestTheInvariantsCatchPlantedDeadEnds(t *testing.T) {
	// answering has an origin say nothing by itself, and changes what it says when asked.
	answering := func(change func(*custody.Record, *migration.Migration)) func(*process) {
		return func(p *process) {
			oneWay("east")(p)
			standing := p.ports.Peers.Standing
			p.ports.Peers.Standing = func(ctx context.Context, to fleet.Place, namespace string) (nm.Standing, error) {
				there, err := standing(ctx, to, namespace)
				if m := p.view.Load().record.Arriving(); m != nil && to.Cluster == m.Origin.Cluster && there.Record.Migration == nil {
					change(&there.Record, m)
				}
				return there, err
			}
		}
	}
	t.Run("the origin forgets a move that it gave up", func(t *testing.T) {
		t.Parallel()
		forget := answering(func(r *custody.Record, _ *migration.Migration) {
			*r = custody.Record{Tenure: r.Tenure, Pointers: r.Pointers}
		})
		assert.Contains(t, destinationLost.found(t, forget), "no way out: the destination still waits")
	})
	t.Run("the destination waits to be told that the move is over", func(t *testing.T) {
		t.Parallel()
		wait := answering(func(r *custody.Record, m *migration.Migration) {
			if m.Phase.Committed() {
				r.Migration = m
			}
		})
		assert.Contains(t, linkLost.found(t, wait), "no way out: the destination still waits")
	})
	t.Run("a DELETE is forwarded past the cluster that it names", func(t *testing.T) {
		t.Parallel()
		assert.Contains(t, destinationLost.found(t, func(p *process) { p.pinned = gate.Lifecycle }), "a DELETE that names west deleted the namespace on east")
	})
	t.Run("a copy stays armed while it is made again", func(t *testing.T) {
		t.Parallel()
		w := changingMove.tell(t, 1, none, func(p *process) { p.ports.Journal.Records = staysArmed{p.ports.Journal.Records} })
		assert.Contains(t, strings.Join(w.violations, ""), "the copy is called complete while acme:Films")
	})
}

func TestAMoveIsRefusedIfANodeOfTheOriginCannotReachTheDestination(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w := newWorld(ctx, *seed)
		defer w.running.Wait()
		defer w.locked(cancel)
		// This node holds no shard, and would have to forward its clients' requests.
		w.cut = func(from, to fleet.Place) bool { return from.Node == "e3" && to.Cluster == "west" }
		w.start()

		blockers, _ := errors.AsType[migration.Blockers](w.moveFrom(w.east, toWest))

		require.Len(t, blockers, 1)
		assert.Equal(t, "no_route", blockers[0].Code)
		assert.Contains(t, blockers[0].Message, "node e3 of east cannot reach west/w2")
	})
}
