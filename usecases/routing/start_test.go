package routing_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/routing"
)

// starting is a node that knows no record until it has read the journal.
type starting struct {
	world
	started atomic.Bool
}

func (s *starting) Trusted(string) bool { return s.started.Load() }

func (s *starting) Records() []custody.Record {
	if !s.started.Load() {
		return nil
	}
	return s.world.Records()
}

func TestBackupHeldAtTheStartLeavesOutWhatTurnsOutToBeArriving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &starting{world: world{present: true, record: custody.Record{Namespace: "acme", Incoming: &custody.Incoming{Claimed: true}}}}
		node := routing.NewNode(routing.NodePorts{Gate: gate.New(s, s, gate.Limits{Time: time.Minute, Requests: 1}, s), Registry: s})
		time.AfterFunc(time.Second, func() { s.started.Store(true) })
		decision, err := node.Route(t.Context(), routing.Call{Sweeping: true, Request: gate.Request{Rule: gate.Partial}})
		require.Equal(t, "serve", describe(decision, err))
		assert.Equal(t, []string{"acme"}, decision.Missing)
	})
}
