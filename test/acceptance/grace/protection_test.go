package grace_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func (c customer) requireProtected(t *testing.T, cluster *harness.Cluster) {
	t.Helper()
	for _, at := range []*harness.Client{east().Nodes[0].Root(), east().Nodes[1].Root(), east().Nodes[2].Root(), west().Root(), proxy()} {
		for _, option := range []string{"", "&grace=0", "&grace=1h", "&erase=true"} {
			assert.Contains(t, c.delete(t, http.StatusConflict, at, "?cluster="+cluster.Name+option), "drover unprotect")
		}
	}
	c.delete(t, http.StatusConflict, cluster.Root(), "")
	c.delete(t, http.StatusConflict, proxy(), "")
	c.requireServed(t, cluster)
}

func TestProtectionHoldsAtEveryAddressAndMovesWithTheNamespace(t *testing.T) {
	ctx := t.Context()
	c := newCustomer(t, "guarded", east().Nodes[0])
	c.patch(t, http.StatusOK, `{"snapshots":{"every":"24h"}}`)
	drover(t, "protect guarded", 0, `guarded is protected from deletion`)
	drover(t, "delete guarded --yes", 3, `protected`)
	c.requireProtected(t, east())
	assert.Contains(t, c.patch(t, http.StatusUnprocessableEntity, `{"allowed_clusters":["wets"]}`), "east, west")

	held, err := east().Root().MoveAndWait(ctx, harness.MoveRequest{Namespace: c.name, Destination: harness.Place{Cluster: "west"}, Hold: true})
	require.NoError(t, err)
	c.patch(t, http.StatusOK, `{"allowed_clusters":["west","east","west"]}`)
	require.NoError(t, east().Root().Cutover(ctx, held.Name))
	_, err = east().Root().WaitForPhase(ctx, held.Name, migration.Completed)
	require.NoError(t, err, "the protection must not keep the origin's copy")
	policy := c.patch(t, http.StatusOK, `{}`)
	for _, part := range []string{`"protected":true`, `"allowed_clusters":["east","west"]`, `"every":"24h"`} {
		assert.Contains(t, policy, part)
	}
	c.requireProtected(t, west())
	c.delete(t, http.StatusConflict, east().Root(), "")

	drover(t, "unprotect guarded", 0, `no longer protected`)
	assert.Contains(t, c.patch(t, http.StatusOK, `{"allowed_clusters":[]}`), `"allowed_clusters":[]`)
	c.delete(t, http.StatusAccepted, east().Root(), "?grace=0")
	c.awaitRemoval(t)
}

func TestOfAProtectionAndADeletionExactlyOneWins(t *testing.T) {
	ctx := t.Context()
	for _, name := range []string{"race0", "race1", "race2", "race3", "race4", "race5"} {
		c := customer{name: name}
		expect(t, http.StatusCreated, east().Root(), http.MethodPost, c.path(), "{}")
		var protected, deleted harness.Answer
		var both errgroup.Group
		both.Go(func() (err error) {
			protected, err = east().Nodes[1].Root().Send(ctx, http.MethodPatch, "/v1/drover/namespaces/"+name+"/policy", []byte(`{"protected":true,"cluster":"east"}`))
			return err
		})
		both.Go(func() (err error) {
			deleted, err = east().Nodes[2].Root().Send(ctx, http.MethodDelete, c.path(), nil)
			return err
		})
		require.NoError(t, both.Wait())
		if protected.Status == http.StatusOK {
			require.Equal(t, http.StatusConflict, deleted.Status, "%s", deleted.Body)
			assert.Contains(t, expect(t, http.StatusOK, east().Root(), http.MethodGet, c.path(), ""), `"active"`)
		} else {
			require.Contains(t, []int{http.StatusConflict, http.StatusNotFound}, protected.Status, "%s", protected.Body)
			require.Equal(t, http.StatusAccepted, deleted.Status, "%s", deleted.Body)
			c.awaitRemoval(t)
		}
	}
}
