package faults_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestTheOriginServesAgainWhenTheDestinationFailsInsideTheCutover(t *testing.T) {
	harness.Slow(t)
	for name, strike := range map[string]func(context.Context, *harness.Node) error{
		"it stalls": pause,
		"it dies":   func(ctx context.Context, node *harness.Node) error { return kill(ctx, node) },
	} {
		t.Run(name, func(t *testing.T) {
			healAfter(t)
			c, to := newCustomer(t, east().Nodes[0]), west().Nodes[1]
			stop := c.work(t, 1)
			m := c.stopAt(t, to, migration.Cutover, func() error { return strike(t.Context(), to) })

			// This write meets the fence. It would get 503 if the fence outlasted the hold.
			require.NoError(t, c.write(t.Context(), c.home))
			status, err := east().Root().Migration(t.Context(), m.name)
			require.NoError(t, err)
			require.False(t, status.Phase.Committed(), "it committed to a destination that never confirmed: %s", status)

			require.NoError(t, heal(t.Context()))
			require.GreaterOrEqual(t, m.await(t, migration.Completed).Attempts, 2)
			c.home = to
			stop()
			c.verify(t)
		})
	}
}

type settlement struct {
	Keep migration.Side `json:"keep"`
}

// loseAtTheCommit kills a whole cluster when the origin has committed and the
// destination does not know.
func (c *customer) loseAtTheCommit(t *testing.T, to *harness.Node, lost *harness.Cluster) move {
	return c.stopAt(t, to, migration.DestinationFinalize, func() error {
		for _, link := range links() {
			link.Cut()
		}
		return kill(t.Context(), lost.Nodes...)
	})
}

// reunite brings a lost cluster back, at first still cut off, while clients try every door.
func (c *customer) reunite(t *testing.T, lost *harness.Cluster) {
	require.NoError(t, lost.Start(t.Context()))
	require.NoError(t, onEach(t.Context(), lost.Nodes, func(node *harness.Node, ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, requestLimit/2)
		defer cancel()
		if c.write(ctx, node) == nil {
			t.Errorf("%s took a write while the other side was open", node.Name)
		}
		return nil
	}))
	require.NoError(t, heal(t.Context()))
	c.awaitWrites(t, 5)
}

func TestSettleKeepsTheOriginWhenTheDestinationIsGone(t *testing.T) {
	harness.Slow(t)
	healAfter(t)
	c := newCustomer(t, east().Nodes[1])
	stop := c.work(t, 2)
	m := c.loseAtTheCommit(t, west().Nodes[0], west())

	status, err := east().Root().WaitForMigration(t.Context(), m.name, "say what it waits for", func(s harness.Migration) bool { return len(s.Conditions) > 0 })
	require.NoError(t, err)
	require.Equal(t, migration.DestinationFinalize, status.Phase)
	require.Contains(t, status.String(), "west")

	m.amend(t, east(), "settle", settlement{Keep: migration.OriginSide})
	m.await(t, migration.Failed)
	require.NoError(t, c.write(t.Context(), c.home))

	c.reunite(t, west())
	stop()
	c.verify(t)
}

func TestSettleKeepsTheDestinationWhenTheOriginIsGone(t *testing.T) {
	harness.Slow(t)
	healAfter(t)
	c, to := newCustomer(t, east().Nodes[2]), west().Nodes[2]
	stop := c.work(t, 3)
	m := c.loseAtTheCommit(t, to, east())

	_, err := west().Root().WaitForMigration(t.Context(), m.name, "say that its origin is gone", func(s harness.Migration) bool { return s.Has(migration.OriginUnreachable) })
	require.NoError(t, err)

	m.amend(t, west(), "settle", settlement{Keep: migration.DestinationSide})
	c.home = to
	awaitTrue(t, "the destination to serve", func() bool { return c.write(t.Context(), to) == nil })

	c.reunite(t, east())
	m.await(t, migration.Completed)
	stop()
	c.verify(t)
}

func TestANodeWithAnUnfinishedMoveRefusesToStartWithThePluginOff(t *testing.T) {
	healAfter(t)
	c, to := newCustomer(t, east().Nodes[0]), west().Nodes[0]
	m := c.startMove(t, to, true)
	m.await(t, migration.Ready)

	ends := []*harness.Node{m.from, to}
	require.NoError(t, kill(t.Context(), ends...))
	for _, node := range ends {
		node.Env["DROVER_ENABLED"] = "false"
		err := node.Start(t.Context())
		delete(node.Env, "DROVER_ENABLED")
		if err == nil {
			require.NoError(t, node.Kill(t.Context()))
		}
		require.ErrorIs(t, err, harness.ErrExited, node.Name)
		require.ErrorContains(t, err, "DROVER_ENABLED")
	}

	require.NoError(t, heal(t.Context()))
	m.release(t)
	m.await(t, migration.Completed)
	c.home = to
	c.verify(t)
}
