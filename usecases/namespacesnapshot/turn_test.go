package namespacesnapshot_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/gate"
	nm "github.com/droverdb/drover/usecases/namespacemigration"
)

// paused reports whether a node that has started holds the namespace's requests.
func (w *world) paused() (held bool) {
	w.locked(func() {
		held = slices.ContainsFunc(w.east.nodes, func(n *node) bool {
			return n.process.ports.Registry.Trusted("") && !n.process.ports.Registry.Trusted(acme)
		})
	})
	return held
}

// The leader removes, and another node takes the snapshot.
func TestRemovalsKeepOutOfThePauseAndStayPrompt(t *testing.T) {
	const takes, looks = 70 * time.Millisecond, 700
	var longestWait time.Duration
	overlaps := 0
	w := localSnapshot.tell(t, none, func(p *process) {
		if p.Node != "e1" {
			return
		}
		p.w.running.Go(func() {
			for range 10 {
				asked := time.Now()
				_ = p.ports.Turns.Remove(p.ctx, func() error { // It fails only as the story ends.
					longestWait = max(longestWait, time.Since(asked))
					for i := 0; i < looks && event.Wait(p.ctx, nil, takes/looks) == nil; i++ {
						if p.w.paused() {
							overlaps++
						}
					}
					return nil
				})
			}
		})
	})
	assert.Empty(t, w.violation)
	assert.Zero(t, overlaps)
	assert.Positive(t, longestWait, "no removal met the snapshot")
	assert.Less(t, longestWait, takes)
}

// slowWrite is a Storage on which a request keeps a shard from being captured under a pause, until a time.
type slowWrite struct {
	storage
	until  time.Time
	pauses *atomic.Int64
}

func (s slowWrite) AwaitApplied(ctx context.Context, index uint64) error {
	if s.Node == "e2" && time.Now().Before(s.until) && !s.ports.Registry.Trusted(acme) {
		s.pauses.Add(1)
		if err := event.Wait(ctx, nil, time.Until(s.until)); err != nil {
			return err
		}
	}
	return s.storage.AwaitApplied(ctx, index)
}

func TestAfterAPauseHasRunOutTheNextWaitsForTheSlowRequest(t *testing.T) {
	const lasts = 9 * time.Second
	var pauses atomic.Int64
	w := localSnapshot.tell(t, none, func(p *process) {
		began := time.Now()
		p.ports.Storage = slowWrite{storage{process: p}, began.Add(lasts), &pauses}
		p.ports.Peers.Running = func(context.Context, fleet.Place, nm.RunningQuery) (running gate.Running, _ error) {
			if age := time.Since(began); age < lasts {
				running.Age = age
			}
			return running, nil
		}
	})
	assert.Empty(t, w.violation)
	assert.EqualValues(t, 1, pauses.Load())
}
