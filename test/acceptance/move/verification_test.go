package move_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

// heldWithOneTenant returns a held move to west of the shard Doc/only.
func heldWithOneTenant(t *testing.T) (*customer, harness.Migration) {
	t.Helper()
	c := newCustomer(t, east)
	c.create(harness.TenantCollection("Doc"), "only")
	c.fill("Doc", "only", 100)
	return c, c.hold(west)
}

// tamper changes object 7 of the barred copy through the host's data port, which
// the nodes of a cluster use among themselves and which has no gate.
func (c *customer) tamper(method, body string) {
	c.t.Helper()
	url := leaderOf(c.t, west).ClusterURL + "/indices/" + c.name + ":Doc/shards/only/objects/" + harness.ID(7)
	request, err := http.NewRequestWithContext(c.ctx, method, url, strings.NewReader(body))
	c.must(err)
	request.Header.Set("Content-Type", "application/vnd.weaviate.mergedoc+json")
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	c.must(err)
	defer response.Body.Close()
	require.Equal(c.t, http.StatusNoContent, response.StatusCode)
}

func TestObjectAlteredOnTheDestinationIsRepaired(t *testing.T) {
	t.Parallel()
	for name, method := range map[string]string{"changed": http.MethodPatch, "deleted": http.MethodDelete} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, move := heldWithOneTenant(t)
			extra := probes("only", "Doc")
			before := c.portrait(extra)
			c.tamper(method, `{"class": "`+c.name+`:Doc", "id": "`+harness.ID(7)+`", "primitiveSchema": {"text": "tampered"}, "updateTime": 1}`)

			move = c.release(move)

			c.assertLooksLike(before, extra)
			assert.Positive(t, move.Receipt.Mismatches, "the receipt must own up to the failed copy")
		})
	}
}

func TestVectorsMissingFromTheDestinationsIndexAreRepaired(t *testing.T) {
	c, move := heldWithOneTenant(t)
	extra := probes("only", "Doc")
	before := c.portrait(extra)
	destination := leaderOf(t, west)
	c.must(destination.Kill(c.ctx))
	for _, log := range c.commitLogs(destination, "Doc", "only") {
		c.must(os.Remove(log))
	}
	c.must(destination.Start(c.ctx))

	c.release(move)

	c.assertLooksLike(before, extra)
	c.assertFoundByOwnVector("Doc", "only")
}
