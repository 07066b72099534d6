// Package turns keeps a cluster's removals and fences apart. Raft applies one entry
// at a time, and a fence ends with a Raft write, so a removal that is applied
// during a fence keeps the namespace's clients waiting.
//
// Fences run beside fences, and removals beside removals. Once one kind waits, no
// more of the other start, and all that wait then go together. So neither starves.
//
// Both kinds start on the leader, whose memory is enough: turns only save time,
// and no invariant rests on them. For the same reason every turn runs out.
package turns

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// longestRemoval and longestFence are how long one turn keeps the other kind waiting.
	longestRemoval = 5 * time.Second
	longestFence   = 15 * time.Second
	// followerLag is how long after a removal a follower may still be applying it.
	followerLag = 10 * time.Second
)

// Turns is ready to use as its zero value. A nil one lets everything go at once.
type Turns struct {
	mu sync.Mutex
	// running are all of one kind. waiting are in their order of arrival.
	running, waiting []*turn
	lastRemoval      time.Time
}

type turn struct {
	// fence is the fence's name, or empty for a removal.
	fence   string
	limit   time.Duration
	granted chan struct{}
	expiry  *time.Timer
}

func (u *turn) isRemoval() bool { return u.fence == "" }

// Remove runs a removal while no fence stands.
func (t *Turns) Remove(ctx context.Context, removal func() error) error {
	if t == nil {
		return removal()
	}
	u := &turn{limit: longestRemoval}
	if err := t.take(ctx, u); err != nil {
		return err
	}
	defer t.end(func(other *turn) bool { return other == u })
	return removal()
}

// BeginFence returns once no removal runs, and keeps them out until EndFence or
// the limit. It replaces an earlier turn of that name, which must not be empty.
// recent says that a removal has just run, which followers may still be applying.
func (t *Turns) BeginFence(ctx context.Context, name string, limit time.Duration) (recent bool, err error) {
	if t == nil {
		return false, nil
	}
	t.EndFence(name)
	if err := t.take(ctx, &turn{fence: name, limit: min(limit, longestFence)}); err != nil {
		return false, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.lastRemoval) < followerLag, nil
}

// EndFence ends the turn of that name, if it has one.
func (t *Turns) EndFence(name string) {
	if t != nil {
		t.end(func(u *turn) bool { return !u.isRemoval() && u.fence == name })
	}
}

func (t *Turns) take(ctx context.Context, u *turn) error {
	u.granted = make(chan struct{})
	t.mu.Lock()
	t.waiting = append(t.waiting, u)
	t.grant()
	t.mu.Unlock()
	select {
	case <-u.granted:
		return nil
	case <-ctx.Done():
		t.mu.Lock()
		t.waiting = slices.DeleteFunc(t.waiting, func(other *turn) bool { return other == u })
		t.mu.Unlock()
		t.end(func(other *turn) bool { return other == u })
		return context.Cause(ctx)
	}
}

// end ends the running turns that are over.
func (t *Turns) end(over func(*turn) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = slices.DeleteFunc(t.running, func(u *turn) bool {
		if !over(u) {
			return false
		}
		if u.expiry.Stop(); u.isRemoval() {
			t.lastRemoval = time.Now()
		}
		return true
	})
	t.grant()
}

// grant starts all of the first waiter's kind, unless the other kind is running.
func (t *Turns) grant() {
	if len(t.waiting) == 0 {
		return
	}
	removals := t.waiting[0].isRemoval()
	if len(t.running) > 0 && t.running[0].isRemoval() != removals {
		return
	}
	t.waiting = slices.DeleteFunc(t.waiting, func(u *turn) bool {
		if u.isRemoval() != removals {
			return false
		}
		u.expiry = time.AfterFunc(u.limit, func() { t.end(func(other *turn) bool { return other == u }) })
		t.running = append(t.running, u)
		close(u.granted)
		return true
	})
}
