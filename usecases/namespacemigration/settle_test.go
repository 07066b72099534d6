package namespacemigration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

// lostFor is long enough for an operator to settle before the side is back.
const lostFor = time.Second

// settle sends the command to a node, and returns the kind of its refusal.
func (w *world) settle(at *node, keep migration.Side) (refused fault.Kind) {
	p := w.listener(at.Place)
	_, err := p.service.Amend(p.ctx, moveName, migration.Amendment{Action: migration.Settle, Keep: keep})
	w.locked(func() { w.keptOrigin = w.keptOrigin || err == nil && keep == migration.OriginSide })
	return fault.KindOf(err)
}

func loseDestination(w *world, _ *process) {
	m := w.migration()
	if !m.Active() {
		return
	}
	w.givenUp = migration.DestinationSide
	for _, n := range w.nodes {
		if n.Place == m.Destination || n.cluster == w.west {
			w.kill(n, lostFor+n.lag)
		}
	}
	w.trouble(func() {
		time.Sleep(operatorsRest)
		w.settle(w.node("e1"), migration.OriginSide)
	})
}

func loseOrigin(w *world, _ *process) {
	w.givenUp = migration.OriginSide
	for i, n := range w.east.nodes {
		w.kill(n, lostFor+time.Duration(i)*quickLag)
	}
	w.trouble(func() {
		time.Sleep(operatorsRest)
		at := w.node("w1")
		if w.settle(at, migration.DestinationSide) == fault.Conflict {
			w.settle(at, migration.OriginSide) // The copy was never complete.
		}
		// An origin that was given up keeps its copy until it is told to let go.
		time.Sleep(2 * lostFor)
		var kept bool
		if w.locked(func() { kept = w.migration().Active() && w.migration().Handover.Diverged }); kept {
			w.locked(func() {
				if !w.east.head().catalog.State.Live() {
					w.violated("the origin's copy was purged, with writes that the destination may lack")
				}
			})
			w.settle(at, migration.DestinationSide)
		}
	})
}

// The operator does what docs/stuck.md says, and then the lost side starts again.
func TestSettlingNeverOpensBothSides(t *testing.T) {
	for _, c := range []struct {
		lost  string
		story story
		lose  func(*world, *process)
	}{
		{"the origin", clusterMove, loseOrigin},
		{"the destination", clusterMove, loseDestination},
		{"the new node", nodeMove, loseDestination},
	} {
		t.Run(c.lost+" is lost", func(t *testing.T) {
			t.Parallel()
			ends := c.story.sweep(t, mishap{at: writes, after: c.lose}, min(*stride, 2))
			assert.NotZero(t, ends[migration.Failed])
			assert.NotZero(t, ends[migration.Completed])
			t.Logf("the runs ended as %v", ends)
		})
	}
}
