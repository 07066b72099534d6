// Package recovery_test loses one side of a move, and checks what the clusters
// make of it when they meet again. Each test has a small fleet of its own.
package recovery_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

const (
	acme    = "acme"
	theMove = "the-move"
)

// pair is two clusters, with a customer on east.
type pair struct {
	*harness.Fleet
	t          *testing.T
	east, west *harness.Cluster
	key        string
	objects    int
}

func startPair(t *testing.T, eastNodes, objects int, env harness.Env) *pair {
	t.Parallel()
	fleet := harness.StartFor(t, harness.Spec{
		Links: true, Env: env, Clusters: []harness.ClusterSpec{{Name: "east", Nodes: eastNodes}, {Name: "west", Nodes: 1}},
	})
	p := &pair{Fleet: fleet, t: t, east: fleet.Cluster("east"), west: fleet.Cluster("west"), objects: objects}
	p.key = p.customer(acme, p.east.Nodes[0])
	return p
}

func (p *pair) customer(name string, home *harness.Node) (key string) {
	key, err := p.east.CreateNamespace(p.t.Context(), name, home.Name)
	require.NoError(p.t, err)
	p.fill(home.Client(key), "Doc")
	return key
}

func (p *pair) fill(owner *harness.Client, collection string) {
	require.NoError(p.t, owner.CreateCollection(p.t.Context(), harness.Collection(collection)))
	require.NoError(p.t, p.east.Settle(p.t.Context()))
	objects := make([]harness.Object, p.objects)
	for n := range objects {
		objects[n] = harness.Object{Collection: collection, ID: harness.ID(n), Properties: harness.Properties{"text": fmt.Sprint("text ", n)}, Vector: []float32{float32(n), 1}}
	}
	require.NoError(p.t, owner.BatchREST(p.t.Context(), objects))
}

func (p *pair) await(what string, check func() error) {
	p.t.Helper()
	require.NoError(p.t, harness.Await(p.t.Context(), what, check))
}

func (p *pair) hold() {
	_, err := p.east.Root().MoveAndWait(p.t.Context(), harness.MoveRequest{Name: theMove, Namespace: acme, Destination: harness.Place{Cluster: "west"}, Hold: true})
	require.NoError(p.t, err)
}

func (p *pair) settle(at *harness.Cluster, keep migration.Side) error {
	return at.Root().Do(p.t.Context(), http.MethodPost, harness.MigrationsPath+"/"+theMove+"/settle", struct {
		Keep migration.Side `json:"keep"`
	}{keep}, nil)
}

// awaitExpiry waits until east no longer has the move. West is away, so the answer is 503.
func (p *pair) awaitExpiry() {
	p.await("the move to expire", func() error {
		status, err := p.east.Root().Migration(p.t.Context(), theMove)
		if err != nil && strings.Contains(err.Error(), "is on none of the clusters that answer") {
			return nil
		}
		return errors.Join(err, errors.New(status.String()))
	})
}

func (p *pair) awaitServing(at *harness.Cluster) {
	p.t.Helper()
	p.await(at.Name+" to serve every object", func() error {
		objects, err := at.Client(p.key).Objects(p.t.Context(), "Doc", "")
		if err == nil && len(objects) != p.objects {
			return harness.GiveUp(fmt.Errorf("it has %d of %d", len(objects), p.objects))
		}
		return err
	})
}

// moveAgain asks until the earlier move is out of the way. No status meanwhile
// may call a cluster silent, since both answer.
func (p *pair) moveAgain(to *harness.Cluster) {
	p.t.Helper()
	ctx := p.t.Context()
	p.await("a new move to be accepted", func() error {
		if status, err := p.east.Root().Migration(ctx, theMove); err == nil && status.Has(migration.OriginUnreachable) {
			return harness.GiveUp(fmt.Errorf("east says that it does not answer: %s", status))
		}
		_, err := p.east.Root().Move(ctx, harness.MoveRequest{Namespace: acme, Destination: harness.Place{Cluster: to.Name}})
		return err
	})
	from := map[*harness.Cluster]*harness.Cluster{p.east: p.west, p.west: p.east}[to]
	p.awaitNoFiles(from)
	p.awaitServing(to)
}

func (p *pair) awaitNoFiles(at *harness.Cluster) {
	p.t.Helper()
	p.await(at.Name+" to have no copy", func() error {
		paths, err := at.FindPaths(acme + ":")
		if len(paths) > 0 {
			return fmt.Errorf("it has %s", paths[0])
		}
		return err
	})
}

func TestADestinationThatReturnsAfterTheRetentionDiscardsItsCopy(t *testing.T) {
	harness.Slow(t)
	p := startPair(t, 1, 20, harness.Env{"DROVER_RETENTION": "1s"})
	p.hold()
	require.NoError(t, p.west.Nodes[0].Kill(t.Context()))
	require.NoError(t, p.settle(p.east, migration.OriginSide))
	p.awaitExpiry()

	require.NoError(t, p.west.Start(t.Context()))

	p.awaitNoFiles(p.west)
	p.awaitServing(p.east)
	p.moveAgain(p.west)
}

func TestADestinationThatMissedTheEndConfirmsByItself(t *testing.T) {
	harness.Slow(t)
	p := startPair(t, 1, 20, harness.Env{"DROVER_RETENTION": "1s", "DROVER_PAUSE_BUDGET": "1m", "DROVER_HOLD_TIMEOUT": "2m"})
	ctx, there, back := t.Context(), p.Link("east", "west"), p.Link("west", "east")
	p.hold()
	back.Cut()
	// A slow link leaves time to see the phase before its first call arrives.
	there.Delay(time.Second)
	require.NoError(t, p.east.Root().Cutover(ctx, theMove))
	_, err := p.east.Root().WaitForPhase(ctx, theMove, migration.OriginCleanup)
	require.NoError(t, err)
	there.Cut()
	status, err := p.west.Root().Migration(ctx, theMove)
	require.NoError(t, err)
	require.True(t, status.Has(migration.OriginUnreachable), "west must not have heard of the end: %s", status)
	require.NoError(t, p.settle(p.east, migration.DestinationSide))
	p.awaitExpiry()
	require.NoError(t, p.west.Nodes[0].Restart(ctx))

	there.Heal()
	back.Heal()

	p.awaitServing(p.west)
	p.moveAgain(p.east)
}

func TestACopyThatIsBeingMadeAgainIsNotCalledComplete(t *testing.T) {
	harness.Slow(t)
	p := startPair(t, 1, 500, nil)
	ctx, owner := t.Context(), p.east.Client(p.key)
	p.hold()
	require.NoError(t, p.east.Root().Limit(ctx, theMove, migration.MinBytesPerSecond))

	// The destination drops the collection. The restart has the new one sent as files, which crawl.
	require.NoError(t, owner.DeleteCollection(ctx, "Doc"))
	p.fill(owner, "Doc")
	require.NoError(t, p.east.Nodes[0].Restart(ctx))
	status, err := p.east.Root().WaitForMigration(ctx, theMove, "copy the shard again", func(m harness.Migration) bool {
		return m.Progress.ShardsDone < m.Progress.ShardsTotal && m.Progress.BytesSent > 0 && m.Progress.BytesTotal > 100*migration.MinBytesPerSecond
	})
	require.NoError(t, err)
	assert.Equal(t, migration.Migrating, status.Phase)
	assert.False(t, status.Has(migration.Held), status)
	require.NoError(t, p.east.Nodes[0].Kill(ctx))

	status, err = p.west.Root().Migration(ctx, theMove)
	require.NoError(t, err)
	assert.Contains(t, status.String(), "its copy is incomplete")
	err = p.settle(p.west, migration.DestinationSide)
	require.Equal(t, http.StatusConflict, harness.StatusOf(err), err)

	// Nothing is lost by the refusal: the move goes on when the origin is back.
	require.NoError(t, p.east.Start(ctx))
	p.await("the limit to be lifted", func() error { return p.east.Root().Limit(ctx, theMove, 0) })
	_, err = p.east.Root().WaitForPhase(ctx, theMove, migration.Ready)
	require.NoError(t, err)
	require.NoError(t, p.east.Nodes[0].Kill(ctx))
	require.NoError(t, p.settle(p.west, migration.DestinationSide))
	p.awaitServing(p.west)
}

func TestHeldMovesLeaveTheSlotsForCopyingToADrain(t *testing.T) {
	harness.Slow(t)
	const held = 6
	p := startPair(t, 2, 5, harness.Env{"DROVER_MAX_HELD_MIGRATIONS": fmt.Sprint(held)})
	ctx, root, drained := t.Context(), p.east.Root(), p.east.Nodes[1]
	request := func(namespace string) harness.MoveRequest {
		return harness.MoveRequest{Name: namespace, Namespace: namespace, Destination: harness.Place{Cluster: "west"}, Hold: true}
	}
	var names []string
	for n := range held {
		names = append(names, fmt.Sprint("held", n))
		p.customer(names[n], p.east.Nodes[0])
		_, err := root.Move(ctx, request(names[n]))
		require.NoError(t, err)
	}
	requireHeld := func() {
		for _, name := range names {
			_, err := root.WaitForPhase(ctx, name, migration.Ready)
			require.NoError(t, err)
		}
	}
	requireHeld()

	_, err := root.Move(ctx, request(acme))
	require.Equal(t, http.StatusUnprocessableEntity, harness.StatusOf(err), err)
	assert.ErrorContains(t, err, "DROVER_MAX_HELD_MIGRATIONS")

	p.customer("urgent", drained)
	drain, err := p.Command(ctx, root, "drain", drained.Name)
	require.NoError(t, err)
	output, err := drain.CombinedOutput()
	require.NoError(t, err, string(output))
	paths, err := drained.FindPaths("urgent:doc/")
	require.NoError(t, err)
	assert.Empty(t, paths)
	requireHeld()
}
