package upgrade_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

const residentCollection = "Doc"

// resident is a namespace that remembers which of its writes were acknowledged.
type resident struct {
	name, key string

	mu sync.Mutex
	// sent counts the objects that were sent, which are numbered from 0.
	sent         int
	acknowledged []int
}

func newResident(t *testing.T, cluster *harness.Cluster, name string, objects int) *resident {
	t.Helper()
	key, err := cluster.CreateNamespace(t.Context(), name, "")
	require.NoError(t, err)
	r := &resident{name: name, key: key}
	require.NoError(t, cluster.Client(key).CreateCollection(t.Context(), harness.Collection(residentCollection)))
	require.NoError(t, cluster.Settle(t.Context()))
	require.NoError(t, r.write(t.Context(), cluster.Client(key), objects))
	return r
}

func (r *resident) object(n int) harness.Object {
	return harness.Object{Collection: residentCollection, ID: harness.ID(n), Properties: harness.Properties{"text": fmt.Sprint(r.name, " ", n)}, Vector: []float32{float32(n), 1}}
}

func (r *resident) write(ctx context.Context, owner *harness.Client, count int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var numbers []int
	var objects []harness.Object
	for ; len(objects) < count; r.sent++ {
		numbers, objects = append(numbers, r.sent), append(objects, r.object(r.sent))
	}
	err := owner.BatchREST(ctx, objects)
	if err == nil {
		r.acknowledged = append(r.acknowledged, numbers...)
	}
	return err
}

// keepWriting writes until stop is called. Writes fail while a node restarts.
func (r *resident) keepWriting(t *testing.T, through *harness.Node) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for event.Wait(ctx, nil, 50*time.Millisecond) == nil {
			_ = r.write(context.WithoutCancel(ctx), through.Client(r.key), 1)
		}
	})
	stop = func() { cancel(); writing.Wait() }
	t.Cleanup(stop)
	return stop
}

// requireWhole writes one more object, reads all that were acknowledged, and finds the last by its vector.
func (r *resident) requireWhole(t *testing.T, owner *harness.Client) {
	t.Helper()
	ctx := t.Context()
	require.NoError(t, r.write(ctx, owner, 1), "%s at %s", r.name, owner.URL)
	r.mu.Lock()
	defer r.mu.Unlock()
	objects, err := owner.Objects(ctx, residentCollection, "")
	require.NoError(t, err)
	stored := map[string]harness.Object{}
	for _, object := range objects {
		object.Created, object.Updated = 0, 0
		stored[object.ID] = object
	}
	for _, n := range r.acknowledged {
		require.Equal(t, r.object(n), stored[harness.ID(n)], "%s at %s", r.name, owner.URL)
	}
	last := r.object(r.acknowledged[len(r.acknowledged)-1])
	nearest, err := owner.Nearest(ctx, residentCollection, "", last.Vector, 1)
	require.NoError(t, err)
	require.Equal(t, []string{last.ID}, nearest)
}

func (r *resident) requireNoFiles(t *testing.T, cluster *harness.Cluster) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), "the files of "+r.name+" to leave "+cluster.Name, func() error {
		paths, err := cluster.FindPaths(r.name + ":")
		if err == nil && len(paths) > 0 {
			err = fmt.Errorf("%d are left, such as %s", len(paths), paths[0])
		}
		return err
	}))
}

func (r *resident) moveTo(cluster string) harness.MoveRequest {
	return harness.MoveRequest{Namespace: r.name, Destination: harness.Place{Cluster: cluster}}
}

// awaitAnswer asks one of Drover's routes until its answer is as wanted.
func awaitAnswer[T any](t *testing.T, root *harness.Client, path string, wanted func(T) bool) (answer T) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), path, func() error {
		answer = *new(T)
		err := root.Do(t.Context(), http.MethodGet, "/v1/drover/"+path, nil, &answer)
		if err == nil && !wanted(answer) {
			err = fmt.Errorf("it is %+v", answer)
		}
		return err
	}))
	return answer
}

func awaitReceipt(t *testing.T, root *harness.Client, namespace, cluster string) *payload.DeletionReceipt {
	t.Helper()
	return awaitAnswer(t, root, "deletions/"+namespace+"?cluster="+cluster, func(d payload.Deletion) bool { return d.Step == "done" }).Receipt
}

// releasedWork is what two released clusters have done, and are doing, from east to west.
type releasedWork struct {
	east, west *harness.Cluster
	// moved has left, and held waits for its cutover. The drain of east is
	// copying draining, and has yet to start on queued.
	moved, deleted, held, draining, queued *resident

	finished           harness.Migration
	heldMove, slowMove string
	receipts           map[string]*payload.DeletionReceipt
}

func newReleasedWork(t *testing.T) *releasedWork {
	t.Helper()
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{releasedCluster("east", 1), releasedCluster("west", 1)}})
	east := fleet.Cluster("east")
	root := east.Root()
	w := &releasedWork{
		east: east, west: fleet.Cluster("west"),
		moved: newResident(t, east, "moved", 20), deleted: newResident(t, east, "deleted", 20), held: newResident(t, east, "held", 20),
		draining: newResident(t, east, "draining", 2000), queued: newResident(t, east, "queued", 20),
	}
	var err error
	w.finished, err = root.MoveAndWait(ctx, w.moved.moveTo("west"))
	require.NoError(t, err)
	require.NoError(t, root.DeleteNamespace(ctx, w.deleted.name))
	w.receipts = map[string]*payload.DeletionReceipt{}
	for _, name := range []string{w.moved.name, w.deleted.name} {
		w.receipts[name] = awaitReceipt(t, root, name, "east")
	}

	request := w.held.moveTo("west")
	request.Hold = true
	held, err := root.MoveAndWait(ctx, request)
	require.NoError(t, err)
	w.heldMove = held.Name

	drain := payload.DrainRequest{Name: "emptying", Cluster: "east", Destination: payload.Place{Cluster: "west"}, Concurrency: 1, MaxBytesPerSecond: 1024}
	require.NoError(t, root.Do(ctx, http.MethodPost, "/v1/drover/drains", drain, nil))
	running := awaitAnswer(t, root, "operations/emptying", func(o payload.Operation) bool { return len(o.Moving) > 0 })
	require.Equal(t, w.draining.name, running.Moving[0].Namespace)
	w.slowMove = running.Moving[0].Migration
	_, err = root.WaitForMigration(ctx, w.slowMove, "be copying", func(m harness.Migration) bool { return m.Phase == migration.Migrating })
	require.NoError(t, err)
	return w
}

func (w *releasedWork) leaving() []*resident { return []*resident{w.held, w.draining, w.queued} }

// requireKept checks the pointer, the receipts and the drain's mark through both clusters.
func (w *releasedWork) requireKept(t *testing.T) {
	t.Helper()
	ctx := t.Context()
	for _, cluster := range []*harness.Cluster{w.east, w.west} {
		root := cluster.Root()
		finished, err := root.WaitForPhase(ctx, w.finished.Name, migration.Completed)
		require.NoError(t, err)
		assert.Equal(t, w.finished, finished)
		for name, receipt := range w.receipts {
			got := awaitReceipt(t, root, name, "east")
			// An upgraded node names a cluster that is too old to be asked for its backups.
			for _, other := range []*harness.Cluster{w.east, w.west} {
				if got.Backups != nil && cluster.Nodes[0].Binary != harness.ReleasedServer && other.Nodes[0].Binary == harness.ReleasedServer {
					got.Backups.Unlisted = slices.DeleteFunc(got.Backups.Unlisted, func(note string) bool { return strings.Contains(note, other.Name) })
				}
			}
			assert.Equal(t, receipt, got, "the receipt of %s, asked of %s", name, cluster.Name)
		}
		w.moved.requireWhole(t, cluster.Client(w.moved.key))
		_, err = cluster.Client(w.deleted.key).Collections(ctx)
		assert.Equal(t, http.StatusUnauthorized, harness.StatusOf(err), err)
	}
	assert.ErrorContains(t, w.east.Root().Do(ctx, http.MethodPost, "/v1/namespaces/latecomer", nil, nil), "drained")
}

// lift takes the limit off a move, unless that has ended.
func (w *releasedWork) lift(t *testing.T, move string) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), "the limit of "+move+" to be lifted", func() error {
		if err := w.east.Root().Limit(t.Context(), move, 0); harness.StatusOf(err) != http.StatusConflict {
			return err
		}
		return nil
	}))
}

// requireFinished follows the held move and the drain to their ends, and stops the writers.
func (w *releasedWork) requireFinished(t *testing.T, writers []func()) {
	t.Helper()
	ctx, root := t.Context(), w.east.Root()
	for _, move := range []string{w.heldMove, w.slowMove} {
		_, err := root.WaitForPhase(ctx, move, migration.Completed)
		require.NoError(t, err)
	}
	drain := awaitAnswer(t, root, "operations/emptying", func(o payload.Operation) bool {
		for _, move := range o.Moving {
			w.lift(t, move.Migration)
		}
		return o.EndedAt != nil
	})
	require.Equal(t, "Completed", drain.Phase, "%+v", drain)
	assert.EqualValues(t, 2, drain.Moved)
	for _, stop := range writers {
		stop()
	}
	moves := awaitAnswer(t, root, "migrations", func(payload.MigrationPage) bool { return true }).Migrations
	assert.Len(t, moves, 4, "no move was undone and made again")
	for _, r := range w.leaving() {
		r.requireNoFiles(t, w.east)
		r.requireWhole(t, w.east.Client(r.key))
		r.requireWhole(t, w.west.Client(r.key))
		t.Logf("%s has all %d writes that were acknowledged, of %d", r.name, len(r.acknowledged), r.sent)
	}
	w.requireKept(t)
}

func (w *releasedWork) startWriters(t *testing.T) (writers []func()) {
	t.Helper()
	for _, r := range w.leaving() {
		writers = append(writers, r.keepWriting(t, w.east.Nodes[0]))
	}
	return writers
}

func TestTheReleasesWorkFinishesWhenTheOriginIsUpgradedFirst(t *testing.T) {
	t.Parallel()
	ctx, w := t.Context(), newReleasedWork(t)
	root, writers := w.east.Root(), w.startWriters(t)

	upgradeNodes(t, w.east.Nodes...)
	w.requireKept(t)
	require.NoError(t, root.Cutover(ctx, w.heldMove))
	w.lift(t, w.slowMove)
	for _, move := range []string{w.heldMove, w.slowMove} {
		waiting, err := root.WaitForMigration(ctx, move, "say that it waits for west's upgrade", func(m harness.Migration) bool {
			said := fmt.Sprint(m.Conditions)
			return strings.Contains(said, "west") && strings.Contains(said, "1.39.0")
		})
		require.NoError(t, err)
		require.Empty(t, waiting.Error)
		t.Log(waiting)
	}
	_, err := root.Move(ctx, w.queued.moveTo("west"))
	assert.Equal(t, http.StatusUnprocessableEntity, harness.StatusOf(err), err)
	assert.ErrorContains(t, err, "1.39.0")
	for _, r := range w.leaving() {
		r.requireWhole(t, w.east.Client(r.key))
	}
	for _, move := range []string{w.heldMove, w.slowMove} {
		waiting, err := root.Migration(ctx, move)
		require.NoError(t, err)
		require.Contains(t, []migration.Phase{migration.Migrating, migration.Ready}, waiting.Phase, waiting)
	}

	westUpgraded := time.Now()
	upgradeNodes(t, w.west.Nodes...)
	w.requireFinished(t, writers)
	for _, move := range []string{w.heldMove, w.slowMove} {
		ended, err := root.Migration(ctx, move)
		require.NoError(t, err)
		assert.WithinRange(t, ended.Entered(migration.Cutover), westUpgraded, time.Now(), ended)
	}
}

func TestTheReleasesWorkFinishesWhenTheDestinationIsUpgradedFirst(t *testing.T) {
	t.Parallel()
	ctx, w := t.Context(), newReleasedWork(t)
	root, writers := w.east.Root(), w.startWriters(t)

	upgradeNodes(t, w.west.Nodes...)
	w.requireKept(t)
	for _, r := range w.leaving() {
		r.requireWhole(t, w.east.Client(r.key))
	}
	// The released origin drives this one to its end.
	w.lift(t, w.slowMove)
	_, err := root.WaitForPhase(ctx, w.slowMove, migration.Completed)
	require.NoError(t, err)

	upgradeNodes(t, w.east.Nodes...)
	w.requireKept(t)
	_, err = root.WaitForMigration(ctx, w.heldMove, "be held still", func(m harness.Migration) bool { return m.Has(migration.Held) })
	require.NoError(t, err)
	require.NoError(t, root.Cutover(ctx, w.heldMove))
	w.requireFinished(t, writers)
}
