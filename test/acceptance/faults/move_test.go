package faults_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

var moveSerial atomic.Int64

// move is a migration that a test has started.
type move struct {
	name, namespace string
	from, to        *harness.Node
}

func (m move) String() string {
	return fmt.Sprintf("%s (%s to %s)", m.name, m.from.Name, m.to.Name)
}

// startMove asks until it is answered, which the name makes safe. request
// needs only its namespace, and its hold and limit if it has them.
func startMove(t *testing.T, request harness.MoveRequest, from, to *harness.Node) move {
	t.Helper()
	request.Name, request.Destination = fmt.Sprintf("move%04d", moveSerial.Add(1)), to.Place()
	if from.Cluster == to.Cluster {
		request.Destination.Cluster = ""
	}
	// Just after a fault, preflight may still name a node that is back already.
	require.NoError(t, harness.Await(t.Context(), "a move of "+request.Namespace+" to be accepted", func() error {
		_, err := from.Root().Move(t.Context(), request)
		return err
	}))
	return move{name: request.Name, namespace: request.Namespace, from: from, to: to}
}

func (c *customer) startMove(t *testing.T, to *harness.Node, hold bool) move {
	t.Helper()
	return startMove(t, harness.MoveRequest{Namespace: c.name, Hold: hold}, c.home, to)
}

func (m move) await(t *testing.T, phases ...migration.Phase) harness.Migration {
	t.Helper()
	status, err := m.from.Cluster.Root().WaitForPhase(t.Context(), m.name, phases...)
	require.NoError(t, err, m.String())
	return status
}

func (m move) awaitEnd(t *testing.T) harness.Migration {
	t.Helper()
	return m.await(t, migration.Completed, migration.Cancelled, migration.Failed)
}

// catch returns as soon as the move has come as far as the phase, with the
// phase that it saw. It polls without rest, because a cutover lasts milliseconds.
func (m move) catch(t *testing.T, leader *harness.Node, phase migration.Phase) migration.Phase {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	rank := func(p migration.Phase) int { return slices.Index(migration.Phases(), p) }
	for {
		status, err := leader.Root().Migration(ctx, m.name)
		if err == nil && rank(status.Phase) >= rank(phase) {
			return status.Phase
		}
		require.NoError(t, ctx.Err(), "waiting for %s to be %s; last seen: %s, %v", m, phase, status, err)
		time.Sleep(time.Millisecond)
	}
}

func (m move) amend(t *testing.T, via *harness.Cluster, action string, body any) {
	t.Helper()
	require.NoError(t, m.send(t, via, action, body))
}

// send sends an operator's action until a node answers it.
func (m move) send(t *testing.T, via *harness.Cluster, action string, body any) error {
	return harness.Await(t.Context(), action+" of "+m.String(), func() error {
		err := via.Root().Do(t.Context(), http.MethodPost, harness.MigrationsPath+"/"+m.name+"/"+action, body, nil)
		if harness.StatusOf(err)/100 == 4 {
			return harness.GiveUp(err)
		}
		return err
	})
}

func (m move) release(t *testing.T) {
	t.Helper()
	m.amend(t, m.from.Cluster, "cutover", nil)
}

func leaderOf(t *testing.T, cluster *harness.Cluster) *harness.Node {
	t.Helper()
	leader, err := cluster.Leader(t.Context())
	require.NoError(t, err)
	return leader
}

// delayLinks stretches the phases of a move between clusters.
func delayLinks(each time.Duration) {
	for _, link := range links() {
		link.Delay(each)
	}
}

// stopAt brings a move between clusters to a phase that lasts one round trip,
// and strikes before the destination has heard of it.
func (c *customer) stopAt(t *testing.T, to *harness.Node, phase migration.Phase, strike func() error) move {
	t.Helper()
	m := c.startMove(t, to, true)
	m.await(t, migration.Ready)
	leader := leaderOf(t, m.from.Cluster)
	fleet.Link(m.from.Cluster.Name, to.Cluster.Name).Delay(250 * time.Millisecond)
	m.release(t)
	seen := m.catch(t, leader, phase)
	require.NoError(t, strike())
	require.Equal(t, phase, seen, "the fault came too late")
	return m
}

func awaitTrue(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), what, func() error {
		if !condition() {
			return errors.New("not yet")
		}
		return nil
	}))
}
