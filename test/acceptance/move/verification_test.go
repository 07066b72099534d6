package move_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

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

// The host leaves a node with no links out of a compacted HNSW log, so the
// origin has this vector in its memory alone.
func TestAShardsOnlyObjectIsIndexedThoughTheOriginsFilesLackIt(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	c.create(harness.TenantCollection("Doc"), "only")
	c.fill("Doc", "only", 1)
	home, written := c.node, time.Now().Unix()
	c.await("the next second, which names a new log", func() error {
		if time.Now().Unix() == written {
			return errors.New("not yet")
		}
		return nil
	})
	c.must(c.owner().SetTenants(c.ctx, "Doc", inactive, "only"))
	c.must(c.owner().SetTenants(c.ctx, "Doc", active, "only"))
	c.assertFoundByOwnVector("Doc", "only")
	c.await("the first log to be compacted", func() error {
		if logs := c.commitLogs(home, "Doc", "only"); !slices.ContainsFunc(logs, func(log string) bool { return strings.HasSuffix(log, ".snapshot") }) {
			return fmt.Errorf("there are %v", logs)
		}
		return nil
	})
	before := c.portrait(nil)

	move := c.moveTo(west)

	assert.Positive(t, move.Receipt.Mismatches, "the first copy must have lacked the vector")
	c.assertLooksLike(before, nil)
	c.assertFoundByOwnVector("Doc", "only")
}
