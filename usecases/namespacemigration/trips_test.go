package namespacemigration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
