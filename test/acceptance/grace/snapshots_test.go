package grace_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
)

func (c customer) snapshots(t *testing.T) (names []string) {
	t.Helper()
	var page payload.SnapshotPage
	require.NoError(t, proxy().Do(t.Context(), http.MethodGet, "/v1/drover/snapshots?namespace="+c.name, nil, &page))
	for _, s := range page.Snapshots {
		if s.Phase == "Completed" {
			names = append(names, s.Name)
		}
	}
	return names
}

func TestSnapshotsAreNeitherTakenNorExpiredInAGracePeriod(t *testing.T) {
	c, twin := newCustomer(t, "kept", west().Nodes[0]), newCustomer(t, "kept-twin", west().Nodes[0])
	awaitSnapshots := func(c customer, wanted func(int) bool) {
		await(t, "the snapshots of "+c.name, func() error {
			if names := c.snapshots(t); !wanted(len(names)) {
				return fmt.Errorf("it has: %s", strings.Join(names, ", "))
			}
			return nil
		})
	}
	takeTwo := func(c customer) {
		for _, store := range []string{"local", "vault"} {
			drover(t, "snapshot create "+c.name+" --keep-for 10s --store "+store, 0, c.name)
		}
	}
	takeTwo(c)
	c.patch(t, http.StatusOK, `{"snapshots":{"store":"vault","every":"2s"}}`)
	c.delete(t, http.StatusAccepted, proxy(), "")
	for path, body := range map[string]string{"snapshots": `{"namespace":"kept"}`, "restores": `{"from":{"namespace":"kept"},"namespace":"kept-copy"}`} {
		assert.Contains(t, expect(t, http.StatusConflict, proxy(), http.MethodPost, "/v1/drover/"+path, body), "drover undelete kept")
	}
	takeTwo(twin)
	before := c.snapshots(t)
	require.GreaterOrEqual(t, len(before), 2)
	drover(t, "restore --dry-run "+before[0], 3, "drover undelete kept")

	awaitSnapshots(twin, func(n int) bool { return n == 0 })
	assert.Equal(t, before, c.snapshots(t))

	c.undo(t, http.StatusOK, proxy())
	awaitSnapshots(c, func(n int) bool { return n > len(before) })
	c.patch(t, http.StatusOK, `{"snapshots":null}`)
}
