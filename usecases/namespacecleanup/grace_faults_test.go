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

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/grace"
	"github.com/droverdb/drover/internal/schedule"
)

const (
	period = 10 * time.Second
	// clientWait is how long the operator waits for an answer before asking again.
	clientWait = 2 * time.Second
	operator   = "olga"
)

var belongings = deletion.Contents{Users: 1, Collections: 1}

// plot is an operator's requests about the namespace acme, sent to n3, while n1 leads.
type plot struct {
	name      string
	suspended bool
	// races says that the order of its calls differs between runs.
	races bool
	play  func(*drama)
}

var plots = []plot{
	{name: "the deadline", play: func(d *drama) {
		d.close()
		d.awaitRemoval()
	}},
	{name: "an undo", play: closeAndUndo},
	{name: "an undo of a suspended one", suspended: true, play: closeAndUndo},
	{name: "an undo at once, and a second deletion", play: func(d *drama) {
		d.close()
		d.expect(d.undo(), "the undo came too late")
		time.Sleep(period / 2)
		d.close()
		d.awaitRemoval()
	}},
	{name: "an undo just before the deadline", races: true, play: func(d *drama) { undoBesideDeadline(d, -50*time.Millisecond) }},
	{name: "an undo just after the deadline", races: true, play: func(d *drama) { undoBesideDeadline(d, 50*time.Millisecond) }},
	{name: "an erasure during the grace period", play: func(d *drama) {
		d.close()
		d.expect(d.remove(grace.Options{Erase: true}), "the erasure was refused")
		d.expect(!d.undo(), "an erasure was undone")
		d.awaitRemoval()
	}},
	{name: "protection, and then an erasure", play: func(d *drama) {
		d.expect(d.protect(true), "the protection was refused")
		for _, options := range []grace.Options{{}, {Grace: new(period)}, {Erase: true}} {
			d.expect(!d.remove(options), "a protected namespace's deletion was accepted")
		}
		d.expect(d.protect(false), "the protection could not be lifted")
		d.expect(d.remove(grace.Options{Erase: true}), "the erasure was refused")
		d.awaitRemoval()
	}},
	{name: "a protection just after a deletion", races: true, play: func(d *drama) { protectBesideDeletion(d, time.Millisecond) }},
	{name: "a protection just before a deletion", races: true, play: func(d *drama) { protectBesideDeletion(d, -time.Millisecond) }},
}

func closeAndUndo(d *drama) {
	d.close()
	time.Sleep(period / 4)
	d.expect(d.undo(), "the undo came too late")
	d.stay()
}

func undoBesideDeadline(d *drama, after time.Duration) {
	d.close()
	time.Sleep(time.Until(d.dueAt()) + after)
	if d.undo() {
		d.stay()
	} else {
		d.awaitRemoval()
	}
}

func protectBesideDeletion(d *drama, after time.Duration) {
	var protected, deleted bool
	var both sync.WaitGroup
	both.Go(func() {
		time.Sleep(after)
		protected = d.protect(true)
	})
	time.Sleep(-after)
	deleted = d.remove(grace.Options{})
	both.Wait()
	if d.expect(protected != deleted, "of a protection and a deletion, not exactly one won"); protected {
		d.stay()
	} else {
		d.awaitRemoval()
	}
}

// drama is one run of a plot. Whatever goes wrong in it is a violation of its world.
type drama struct {
	*guardedWorld
	// script says where the mishap strikes.
	script  *story
	workers *workers
	plot    plot
	life    uint64
	// over lets stalled calls go on, once they can do most harm.
	over chan struct{}

	nodes sync.Mutex
	stops map[string]func()
}

func (d *drama) expect(holds bool, otherwise string) {
	if !holds {
		d.locked(func() { d.violate("%s", otherwise) })
	}
}

func (d *drama) promise(change func(*promise)) { d.locked(func() { change(d.promiseOf(d.life)) }) }

// start starts a node's watch, in place of the one that it had. A leader never learns that it has been deposed.
func (d *drama) start(name string) {
	d.nodes.Lock()
	defer d.nodes.Unlock()
	if stop := d.stops[name]; stop != nil {
		stop()
	}
	led := false
	graces := d.member(name).graces(func() bool {
		led = led || d.node(name).isLeader()
		return led
	})
	d.stops[name] = d.workers.start(func(ctx context.Context) { _ = graces.Run(ctx) })
}

func (d *drama) lead(name string) {
	d.locked(func() { d.leader = name })
	cascade := d.member(name).cascade()
	d.workers.start(func(ctx context.Context) { cascade.Run(ctx, periodic) })
}

func (d *drama) interfere(c call, effect func() error) (err error) {
	if c.isRaft() {
		d.checkRemoval(c)
	}
	// The sweep's faults are those of any deletion.
	if c.node == "client" || c.bySweeper() || !d.script.strikes(c) {
		return effect()
	}
	mishap := d.script.mishap
	if mishap.effect {
		err = effect()
	}
	if mishap.restart && c.node == "n1" {
		d.lead("n2")
	}
	if !mishap.stall {
		if mishap.restart {
			d.start(c.node)
		}
		return errInjected
	}
	select {
	case <-d.over:
	case <-d.workers.t.Context().Done():
	}
	if !mishap.effect {
		err = effect()
	}
	return err
}

// send repeats a request until its answer is certain.
func (d *drama) send(request func(context.Context, guardedNode) error) error {
	for range 5 {
		answer := make(chan error, 1)
		giveUp := d.workers.start(func(ctx context.Context) { answer <- request(ctx, d.member("n3")) })
		select {
		case err := <-answer:
			if kind := fault.KindOf(err); err == nil || kind == fault.Conflict || kind == fault.NotFound {
				giveUp()
				return err
			}
		case <-time.After(clientWait):
		}
		giveUp()
	}
	d.expect(false, "a request never got an answer")
	return errInjected
}

// remove reports whether the deletion was accepted.
func (d *drama) remove(options grace.Options) bool {
	var before promise
	d.promise(func(p *promise) {
		before = *p
		p.asked, p.undone, p.erase, p.notBefore = true, false, options.Erase, time.Now().Add(value(options.Grace))
	})
	err := d.send(func(ctx context.Context, n guardedNode) error {
		return n.graces(nil).Delete(ctx, grace.Request{Namespace: "acme", By: operator, Options: options})
	})
	refused := fault.KindOf(err) == fault.Conflict
	if refused {
		d.promise(func(p *promise) { p.asked, p.erase = before.asked, before.erase })
	}
	return !refused
}

func value[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func (d *drama) dueAt() time.Time {
	status, _ := d.member("client").statuses().Get(d.workers.t.Context(), "acme")
	d.expect(status.Step == deletion.Grace && status.Remaining == belongings && status.Request.By == operator, fmt.Sprintf("the status in the grace period is %+v", status))
	return status.Request.DueAt
}

func (d *drama) close() {
	d.expect(d.remove(grace.Options{Grace: new(period)}), "the deletion was refused")
	d.promise(func(p *promise) { p.closed = true })
	record, _ := d.member("client").Get("acme")
	d.expect(record.Closed() && d.member("client").Entry("acme").State == catalog.Suspended, "a deletion was accepted, and the namespace is not closed")
	due := d.dueAt()
	d.promise(func(p *promise) {
		if due.After(p.notBefore) {
			p.notBefore = due
		}
	})
}

// undo reports whether it won. A repeated one may hear that there is nothing left to undo.
func (d *drama) undo() bool {
	d.promise(func(p *promise) { p.closed = false })
	err := d.send(func(ctx context.Context, n guardedNode) error {
		_, err := n.graces(nil).Undo(ctx, grace.Undo{Namespace: "acme"})
		return err
	})
	if fault.KindOf(err) == fault.Conflict {
		return false
	}
	d.promise(func(p *promise) { p.undone, p.asked = true, false })
	d.expectAsBefore("just after its undo")
	return true
}

func (d *drama) protect(protected bool) bool {
	d.promise(func(p *promise) { p.protected = false })
	err := d.send(func(ctx context.Context, n guardedNode) error {
		_, err := n.policies().Answer(ctx, schedule.Change{Namespace: "acme", Protected: &protected})
		return err
	})
	d.promise(func(p *promise) { p.protected = protected && err == nil })
	return err == nil
}

func (d *drama) expectAsBefore(when string) {
	record, _ := d.member("client").Get("acme")
	d.locked(func() {
		c := d.customers["acme"]
		if c == nil || c.mark.Index != 0 || c.suspended != d.plot.suspended || c.contents() != belongings || record.Deletion != nil {
			d.violate("acme is not as it was %s: %+v, with the deletion %+v", when, c, record.Deletion)
		}
	})
}

func (d *drama) letLateCallsLand() {
	close(d.over)
	time.Sleep(2 * period)
}

func (d *drama) stay() {
	d.letLateCallsLand()
	d.expectAsBefore("in the end")
}

// awaitRemoval also gives the name to the next customer, whom nothing may touch.
func (d *drama) awaitRemoval() {
	ctx, cancel := context.WithTimeout(d.workers.t.Context(), 4*period)
	defer cancel()
	statuses := d.member("client").statuses()
	var status deletion.Status
	if event.Poll(ctx, func() bool { status, _ = statuses.Get(ctx, "acme"); return status.Step == deletion.Done }) != nil {
		d.expect(false, fmt.Sprintf("the deletion never ended: %+v", status))
		return
	}
	var erase bool
	d.promise(func(p *promise) { erase = p.erase })
	d.expect(status.Request.By == operator && status.Request.Erase == erase && status.Size == counted && status.Receipt.Removed == belongings, fmt.Sprintf("the receipt is %+v", status))
	d.plot.suspended = false
	d.create("acme", belongings)
	d.letLateCallsLand()
	d.expectAsBefore("created for the next customer")
	_, left := d.member("client").Get("acme")
	d.expect(!left, "the deletion has left a record")
}

func newDrama(t *testing.T, p plot, planted bugs, at point, mishap mishap) *drama {
	d := &drama{
		guardedWorld: guard(newWorld()), script: &story{at: at, mishap: mishap}, workers: newWorkers(t),
		plot: p, over: make(chan struct{}), stops: map[string]func(){},
	}
	d.bugs, d.intercept = planted, d.interfere
	d.create("acme", belongings)
	d.life, d.customers["acme"].suspended = d.customers["acme"].life, p.suspended
	return d
}

// perform returns every point that the plot passed, and what went wrong.
func perform(t *testing.T, p plot, planted bugs, at point, mishap mishap) (points []point, violations []string) {
	synctest.Test(t, func(t *testing.T) {
		d := newDrama(t, p, planted, at, mishap)
		d.workers.sweep(d.world, d.members...)
		for _, name := range d.members {
			d.start(name)
		}
		d.lead("n1")
		synctest.Wait()
		p.play(d)

		d.script.mu.Lock()
		defer d.script.mu.Unlock()
		d.expect(d.script.struck || p.races || at == point{}, "the fault point was never reached")
		points = slices.Clone(d.script.points)
		d.locked(func() { violations = slices.Clone(d.violations) })
	})
	return points, violations
}

// everyFault performs a plot without a fault, and then once for each, until seen returns false.
func everyFault(t *testing.T, p plot, planted bugs, seen func(fault string, violations []string) bool) {
	points, violations := perform(t, p, planted, point{}, mishap{})
	require.NotEmpty(t, points)
	if !seen("no fault", violations) {
		return
	}
	for _, at := range points {
		for _, mishap := range mishaps {
			if _, violations := perform(t, p, planted, at, mishap); !seen(fmt.Sprintf("%s %s #%d %s", at.call.node, at.call, at.nth, mishap.name), violations) {
				return
			}
		}
	}
}

func TestGraceUndoProtectionAndErasureSurviveAFaultAtEveryPortCall(t *testing.T) {
	for _, p := range plots {
		t.Run(p.name, func(t *testing.T) {
			covered := -1
			everyFault(t, p, bugs{}, func(fault string, violations []string) bool {
				covered++
				return assert.Empty(t, violations, fault)
			})
			t.Logf("%d fault points covered", covered)
		})
	}
}

func TestTheInvariantsOfGraceCatchPlantedBugs(t *testing.T) {
	for _, c := range []struct {
		planted         bugs
		plot, violation string
	}{
		{bugs{lateStates: true}, "the deadline", "becomes deleting, and nobody has asked"},
		{bugs{lateStates: true}, "an undo", "becomes suspended, and nobody has asked"},
		{bugs{blindWrites: true}, "an undo just after the deadline", "marked after its undo"},
		{bugs{blindWrites: true}, "a protection just after a deletion", "marked while it is protected"},
		{bugs{dropsPolicy: true}, "protection, and then an erasure", "marked while it is protected"},
		{bugs{dropsRequest: true}, "an erasure during the grace period", "before the erasure was noted"},
	} {
		t.Run(c.plot+": "+c.violation, func(t *testing.T) {
			caught := false
			everyFault(t, plots[slices.IndexFunc(plots, func(p plot) bool { return p.name == c.plot })], c.planted, func(_ string, violations []string) bool {
				caught = slices.ContainsFunc(violations, func(v string) bool { return strings.Contains(v, c.violation) })
				return !caught
			})
			assert.True(t, caught)
		})
	}
}

func TestNothingIsRemovedBeforeItsDeadlineUnderALeaderWhoseClockIsWrong(t *testing.T) {
	const long, year = 10 * time.Minute, 365 * 24 * time.Hour
	for _, c := range []struct {
		name string
		// The leader's clock is wrong from the start, and jumps halfway.
		ahead, jump time.Duration
		restarts    bool
		// late is how long after the deadline it marks, and is negative beyond what is promised.
		late time.Duration
	}{
		{name: "right"},
		{name: "a year ahead", ahead: year},
		{name: "jumps a year ahead", jump: year},
		{name: "two minutes behind", ahead: -2 * time.Minute, late: 2 * time.Minute},
		{name: "right, and restarted", restarts: true, late: grace.ClockTolerance},
		{name: "ahead by the tolerance, and restarted", ahead: grace.ClockTolerance, restarts: true},
		{name: "restarted, and then jumps a year ahead", jump: year, restarts: true, late: grace.ClockTolerance},
		{name: "ahead by more, and restarted", ahead: grace.ClockTolerance + 10*time.Second, restarts: true, late: -10 * time.Second},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := newDrama(t, plot{}, bugs{}, point{}, mishap{})
				d.ahead["n1"] = c.ahead
				d.start("n1")
				synctest.Wait()
				deadline := time.Now().Add(long)
				require.True(t, d.remove(grace.Options{Grace: new(long)}))
				if time.Sleep(long / 4); c.restarts {
					d.start("n1")
				}
				time.Sleep(long / 4)
				d.locked(func() { d.ahead["n1"] += c.jump })

				ctx, cancel := context.WithTimeout(t.Context(), long)
				defer cancel()
				require.NoError(t, event.Poll(ctx, func() bool { return d.member("client").Entry("acme").State == catalog.Deleting }))
				assert.WithinRange(t, time.Now(), deadline.Add(c.late), deadline.Add(c.late+time.Second))
				d.locked(func() {
					if c.late >= 0 {
						assert.Empty(t, d.violations)
					} else if assert.Len(t, d.violations, 1) {
						assert.Contains(t, d.violations[0], "before its deadline")
					}
				})
			})
		})
	}
}
