package namespacemigration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
)

// callsAt counts a run's calls of one port, on all nodes.
func (w *world) callsAt(port string) (n int) {
	for _, at := range w.passed {
		if at.port == port {
			n++
		}
	}
	return n
}

func TestAPlainMoveRepeatsNoPreflightAndMakesFewWrites(t *testing.T) {
	for _, c := range []struct {
		story  story
		writes int
	}{{clusterMove, 11}, {nodeMove, 6}} {
		w := c.story.tell(t, 1, none, nil)
		require.Empty(t, w.violations)
		assert.Equal(t, 2, w.callsAt("Assess"), "one preflight at the request, and one before the cutover")
		assert.Equal(t, c.writes, w.callsAt("Journal.Create"), c.story.name)
	}
}

func TestTheWayToTheDestinationIsTriedAgainOnlyIfTimeHasPassed(t *testing.T) {
	slow := story{to: toWest, hold: true, in: migration.Ready, act: func(w *world) {
		w.after(10*time.Second, func() {
			w.persist(func(p *process) bool {
				_, err := p.service.Amend(p.ctx, moveName, migration.Amendment{Action: migration.Release})
				return err == nil
			})
		})
	}}
	// A story's calls are counted from its act, so each has one round of three nodes.
	for _, s := range []story{clusterMove, slow} {
		w := s.tell(t, 1, none, nil)
		require.Empty(t, w.violations)
		assert.Equal(t, 3, w.callsAt("Probe"), "held: %t", s.hold)
	}
}
