package namespacemigration_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
)

const (
	// callTime is the longest that a port call takes before its effect.
	callTime   = 200 * time.Microsecond
	deposedFor = 150 * time.Millisecond
	downFor    = 60 * time.Millisecond
)

var (
	errInjected = errors.New("injected fault")
	errKilled   = errors.New("the process was killed")
)

// kind is a set of kinds of port call.
type kind uint8

const (
	// reads have no effect, so "before" and "after" are one fault point.
	reads kind = 1 << iota
	// tidies are a node's own housekeeping on its disk.
	tidies
	writes
	sends
	anyCall = reads | tidies | writes | sends
)

// call is a node's use of a port.
type call struct {
	node, port string
	to         fleet.Place
	kind       kind
	// instant calls take no time. The product makes them under a mutex and cannot
	// interrupt them, and the fake clock stands still while a mutex is waited for.
	instant bool
}

// point is the nth time that a call is made.
type point struct {
	call
	nth int
}

func (p point) String() string {
	return fmt.Sprintf("%s.%s(%s)#%d", p.node, p.port, cmp.Or(p.to.Node, p.to.Cluster), p.nth)
}

// mishap is what happens at a point.
type mishap struct {
	name string
	// at says at which calls it is tried.
	at kind
	// before and after run under the lock, on either side of the call's effect.
	before, after func(*world, *process)
	// lost keeps the call from its effect, and unanswered only fails it.
	lost, unanswered bool
	// hang is how long the call waits before its effect, unless its caller gives up.
	hang time.Duration
	// late, if set, waits until a lost call is to arrive after all.
	late func(*world, point)
}

func (m mishap) among(points []point) []point {
	return slices.DeleteFunc(slices.Clone(points), func(at point) bool { return m.at&at.kind == 0 })
}

// plan gives the mishap at a point, or nil.
type plan func(*world, point) *mishap

// script is the faults of one run, and what it has passed.
type script struct {
	counts map[call]int
	// faults is nil until the story begins.
	faults plan
	passed []point
	struck []string
	// troubles counts the faults and the operator's actions that are not over.
	troubles    int
	lastFailure error
	// cut, if set, says which calls between nodes do not get through.
	cut func(from, to fleet.Place) bool
	// breakStream ends the next delivery half way. streamed counts the bytes of all.
	breakStream bool
	streamed    int
	// away says that a side is, or has been, gone for long.
	away bool
}

func (w *world) next(c call) point {
	w.counts[c]++
	return point{c, w.counts[c]}
}

// roll depends on the seed and the point, and not on the order in which
// goroutines ask. Waits drawn from it give each call an instant of its own on
// the fake clock, which is what makes a run repeatable.
func (w *world) roll(at point) uint64 {
	const prime = 0x9e3779b97f4a7c15
	hash := (w.seed+1)*prime + uint64(at.nth)
	for _, text := range [...]string{at.node, at.port, at.to.Cluster, at.to.Node} {
		for i := range len(text) {
			hash = (hash ^ hash>>29 ^ uint64(text[i])) * prime
		}
	}
	return hash >> 16
}

func (w *world) upTo(limit time.Duration, at point) time.Duration {
	return 1 + time.Duration(w.roll(at)%uint64(limit))
}

func (p *process) do(ctx context.Context, c call, effect func() error) error {
	return p.interfere(ctx, c, effect, nil)
}

// atomically is a port call whose effect runs under the lock.
func (p *process) atomically(ctx context.Context, c call, effect func() error) error {
	return p.do(ctx, c, func() error {
		p.w.mu.Lock()
		defer p.w.mu.Unlock()
		if p.ctx.Err() != nil {
			return errKilled
		}
		return effect()
	})
}

// interfere is on the way of every port call that can fail.
func (p *process) interfere(ctx context.Context, c call, effect func() error, lateEffect func()) (err error) {
	w := p.w
	if p.ctx.Err() != nil {
		return errKilled
	} else if err := context.Cause(ctx); err != nil {
		return err
	}
	c.node = p.Node
	var at point
	w.locked(func() { at = w.next(c) })
	if !c.instant {
		if err := event.Wait(ctx, nil, w.upTo(callTime, at)); err != nil {
			return err
		}
	}
	m := p.arrive(at, lateEffect)
	if m.hang > 0 {
		if err := event.Wait(ctx, nil, m.hang); err != nil {
			return err
		}
	}
	if p.ctx.Err() != nil {
		return errKilled
	}
	if !m.lost {
		err = effect()
	}
	w.locked(func() {
		if m.after != nil {
			m.after(w, p)
		}
		w.step()
	})
	if m.lost || m.unanswered || p.ctx.Err() != nil {
		return errInjected
	}
	return err
}

var noMishap = &mishap{}

// arrive notes a point, and begins its mishap.
func (p *process) arrive(at point, lateEffect func()) *mishap {
	w := p.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.faults == nil {
		return noMishap
	}
	w.passed = append(w.passed, at)
	m := w.faults(w, at)
	if m == nil {
		return noMishap
	}
	w.struck = append(w.struck, at.String()+" "+m.name)
	if m.before != nil {
		m.before(w, p)
	}
	if m.late != nil {
		w.trouble(func() {
			m.late(w, at)
			lateEffect()
		})
	}
	return m
}

// trouble starts work that the story's end waits for. The lock is held.
func (w *world) trouble(work func()) {
	w.troubles++
	w.running.Go(func() {
		work()
		w.locked(func() {
			w.troubles--
			w.step()
		})
	})
}
