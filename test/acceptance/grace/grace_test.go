package grace_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestANamespaceComesBackFromItsGracePeriodAsItWas(t *testing.T) {
	c := newCustomer(t, "regret", east().Nodes[1])
	c.undo(t, http.StatusNotFound, proxy())
	asked := time.Now()
	c.delete(t, http.StatusAccepted, west().Root(), "?cluster=east&grace=72h")
	c.requireClosed(t, east())
	due := c.dueAt(t)
	assert.WithinRange(t, due, asked.Add(72*time.Hour-time.Second), time.Now().Add(72*time.Hour))
	assert.Contains(t, expect(t, http.StatusOK, proxy(), http.MethodGet, "/v1/drover/deletions", ""), `"step":"grace"`)

	for _, refused := range [][3]string{
		{http.MethodPost, c.path(), "{}"},
		{http.MethodPut, c.path(), `{"home_node":"east-2"}`},
		{http.MethodPost, c.path() + "/resume", ""},
		{http.MethodPost, c.path() + "/suspend?cluster=east", ""},
		{http.MethodPatch, "/v1/drover/namespaces/regret/policy", `{"protected":true}`},
	} {
		assert.Contains(t, expect(t, http.StatusConflict, east().Root(), refused[0], refused[1], refused[2]), "drover undelete regret")
	}
	assert.Contains(t, expect(t, http.StatusUnprocessableEntity, proxy(), http.MethodPost, "/v1/drover/migrations", `{"namespace":"regret","destination":{"cluster":"west"}}`), "being_deleted")
	for _, again := range []string{"", "?grace=72h"} {
		c.delete(t, http.StatusAccepted, proxy(), again)
		assert.Equal(t, due, c.dueAt(t))
	}

	drover(t, "undelete regret", 0, `regret is back on east, and serves with the same keys`)
	c.requireServed(t, east())
	expect(t, http.StatusNotFound, proxy(), http.MethodGet, "/v1/drover/deletions/regret", "")

	expect(t, http.StatusAccepted, east().Root(), http.MethodPost, c.path()+"/suspend", "")
	c.delete(t, http.StatusAccepted, proxy(), "?grace=1h")
	drover(t, "undelete regret --cluster east", 0, `is suspended, as it was`)
	assert.Contains(t, expect(t, http.StatusOK, east().Root(), http.MethodGet, c.path(), ""), `"suspended"`)

	c.delete(t, http.StatusAccepted, proxy(), "?grace=1h")
	c.delete(t, http.StatusAccepted, proxy(), "?grace=0")
	c.undo(t, http.StatusConflict, west().Root())
	c.awaitRemoval(t)
	drover(t, "undelete regret", 3, `too late`)
}

func TestAGraceThatWouldNotBeReadDeletesNothing(t *testing.T) {
	c := newCustomer(t, "typo", east().Nodes[0])
	for _, at := range []*harness.Client{east().Root(), proxy()} {
		for _, query := range []string{"?grace=3d", "?grace=", "?grace=721h", "?grace=-1s", "?Grace=1h", "?grace_period=1h", "?grace=1h&erase=true", "?erase=yes"} {
			c.delete(t, http.StatusUnprocessableEntity, at, query)
		}
		expect(t, http.StatusUnprocessableEntity, at, http.MethodDelete, c.path(), `{"grace":"1h"}`)
	}
	c.delete(t, http.StatusForbidden, east().Client(c.key), "?grace=1h")
	c.undo(t, http.StatusForbidden, east().Client(c.key))
	c.requireServed(t, east())
}

// expiring fills the collection Session with objects that expire at that time.
func (c customer) expiring(t *testing.T, cluster *harness.Cluster, at time.Time) {
	t.Helper()
	class := harness.Collection("Session")
	class.Properties = append(class.Properties, &models.Property{Name: "expires", DataType: []string{"date"}})
	class.ObjectTTLConfig = &models.ObjectTTLConfig{Enabled: true, DeleteOn: "expires"}
	require.NoError(t, cluster.Client(c.key).CreateCollection(t.Context(), class))
	objects := make([]harness.Object, docs)
	for n := range objects {
		objects[n] = harness.Object{Collection: "Session", ID: harness.ID(n), Properties: harness.Properties{"expires": at.Format(time.RFC3339Nano)}}
	}
	require.NoError(t, cluster.Client(c.key).Batch(t.Context(), objects))
}

func (c customer) awaitExpiry(t *testing.T, cluster *harness.Cluster) {
	t.Helper()
	await(t, "the sessions of "+c.name+" to expire", func() error {
		left, err := cluster.Client(c.key).Objects(t.Context(), "Session", "")
		if err == nil && len(left) > 0 {
			return fmt.Errorf("%d are left", len(left))
		}
		return err
	})
}

func TestACollectionWithTTLComesBackWithEveryObjectThatItHad(t *testing.T) {
	ctx, node := t.Context(), west().Nodes[0]
	c, twin := newCustomer(t, "expiring", node), newCustomer(t, "expiring-twin", node)
	// The host is not to delete the objects between the undo and their count.
	schedule := func(every string) {
		node.Env = node.Env.With(harness.Env{"OBJECTS_TTL_DELETE_SCHEDULE": "@every " + every})
		require.NoError(t, node.Restart(ctx))
	}
	schedule("24h")
	c.expiring(t, west(), time.Now())
	twin.expiring(t, west(), time.Now())
	c.delete(t, http.StatusAccepted, west().Root(), "")
	assert.WithinDuration(t, time.Now().Add(72*time.Hour), c.dueAt(t), time.Hour, "the cluster's default")

	schedule("1s")
	twin.awaitExpiry(t, west())
	require.NoError(t, west().Client(twin.key).DeleteCollection(ctx, "Session"))
	twin.expiring(t, west(), time.Now())
	twin.awaitExpiry(t, west()) // So a whole run of the host's has ended.
	c.requireClosed(t, west())

	schedule("24h")
	c.undo(t, http.StatusOK, east().Root())
	c.requireServed(t, west())
	sessions, err := west().Client(c.key).Objects(ctx, "Session", "")
	require.NoError(t, err)
	assert.Len(t, sessions, docs)

	schedule("1s")
	c.awaitExpiry(t, west())
}

func TestANamespaceIsDrainedOffItsNodeWithItsDeadline(t *testing.T) {
	home := east().Nodes[2]
	c := newCustomer(t, "drained", home)
	c.delete(t, http.StatusAccepted, proxy(), "?grace=1h")
	due := c.dueAt(t)
	drover(t, "drain "+home.Name, 0, `moved`)
	drover(t, "drain --undo "+home.Name, 0, `takes namespaces again`)
	assert.NotContains(t, expect(t, http.StatusOK, proxy(), http.MethodGet, c.path(), ""), home.Name)
	assert.Len(t, c.snapshots(t), 1, "the copy that the move kept")
	assert.Equal(t, due, c.dueAt(t))
	c.requireClosed(t, east())

	c.undo(t, http.StatusOK, proxy())
	c.requireServed(t, east())
	require.NoError(t, east().Client(c.key).SetTenants(t.Context(), "Note", "ACTIVE", "cold"))
	await(t, "the inactive tenant's objects", func() error {
		objects, err := east().Client(c.key).Objects(t.Context(), "Note", "cold")
		if err == nil && len(objects) != docs {
			return harness.GiveUp(fmt.Errorf("it has %d", len(objects)))
		}
		return err
	})
}

func TestAGracePeriodCancelsAMoveToAnotherCluster(t *testing.T) {
	ctx := t.Context()
	c := newCustomer(t, "leaving", east().Nodes[0])
	held, err := east().Root().MoveAndWait(ctx, harness.MoveRequest{Namespace: c.name, Destination: harness.Place{Cluster: "west"}, Hold: true})
	require.NoError(t, err)
	c.delete(t, http.StatusAccepted, west().Root(), "?grace=1h")
	_, err = east().Root().WaitForPhase(ctx, held.Name, migration.Cancelled)
	require.NoError(t, err)
	c.undo(t, http.StatusOK, west().Root())
	c.requireServed(t, east())
}

func TestTheNextLeaderRemovesAtTheDeadlineAndNoSooner(t *testing.T) {
	ctx := t.Context()
	leader, err := east().Leader(ctx)
	require.NoError(t, err)
	c := newCustomer(t, "doomed", leader)
	c.delete(t, http.StatusAccepted, leader.Root(), "?grace=8s")
	due := c.dueAt(t)
	require.NoError(t, leader.Kill(ctx))
	assert.False(t, c.awaitRemoval(t).Before(due))
	c.undo(t, http.StatusConflict, east().Root())

	require.NoError(t, leader.Start(ctx))
	await(t, "the name to be free", func() error { return east().Root().Do(ctx, http.MethodPost, c.path(), struct{}{}, nil) })
	assert.Contains(t, expect(t, http.StatusOK, east().Root(), http.MethodGet, c.path(), ""), `"active"`)
	require.NoError(t, east().Settle(ctx))
}

func TestOfAnUndoAndTheDeadlineTheAnswerSaysWhichWon(t *testing.T) {
	for i, period := range []string{"1ms", "5ms", "20ms", "50ms", "200ms", "1h"} {
		c := customer{name: fmt.Sprint("close", i)}
		expect(t, http.StatusCreated, east().Root(), http.MethodPost, c.path(), "{}")
		c.delete(t, http.StatusAccepted, east().Nodes[i%3].Root(), "?grace="+period)
		answer, err := east().Root().Send(t.Context(), http.MethodPost, "/v1/drover/deletions/"+c.name+"/undo", []byte(`{"cluster":"east"}`))
		require.NoError(t, err)
		t.Logf("with a grace of %s the undo got %d", period, answer.Status)
		if answer.Status != http.StatusOK {
			require.Equal(t, http.StatusConflict, answer.Status, "%s", answer.Body)
			c.awaitRemoval(t)
			continue
		}
		// A later deadline has passed once this one is gone.
		later := customer{name: c.name + "-later"}
		expect(t, http.StatusCreated, east().Root(), http.MethodPost, later.path(), "{}")
		later.delete(t, http.StatusAccepted, east().Root(), "?grace=300ms")
		later.awaitRemoval(t)
		assert.Contains(t, expect(t, http.StatusOK, east().Root(), http.MethodGet, c.path(), ""), `"active"`)
	}
}
