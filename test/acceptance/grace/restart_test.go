package grace_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

// The host opens no shard of a namespace that is suspended when it starts, and a
// search that comes through another node opens none either.
func TestANamespaceServesOnEveryNodeThoughItsHomeStartedWhileItWasClosed(t *testing.T) {
	ctx, home, other := t.Context(), east().Nodes[2], east().Nodes[0]
	undone, missed := newCustomer(t, "undone", home), newCustomer(t, "undone-meanwhile", home)
	undone.delete(t, http.StatusAccepted, home.Root(), "?grace=1h")
	missed.delete(t, http.StatusAccepted, home.Root(), "?grace=1h")
	require.NoError(t, east().Settle(ctx))

	require.NoError(t, home.Stop(ctx))
	await(t, "an undo with the home node down", func() error {
		return other.Root().Do(ctx, http.MethodPost, "/v1/drover/deletions/"+missed.name+"/undo", nil, nil)
	})
	require.NoError(t, home.Start(ctx))
	require.NoError(t, east().Settle(ctx))
	undone.undo(t, http.StatusOK, other.Root())

	for _, c := range []customer{undone, missed} {
		for tenant, collection := range map[string]string{"": "Doc", "hot": "Note"} {
			var found []harness.Object
			await(t, collection+" of "+c.name+" to answer through another node", func() (err error) {
				found, err = other.Client(c.key).Objects(ctx, collection, tenant)
				return err
			})
			require.Len(t, found, docs)
		}
		c.requireServed(t, east())
	}
}
