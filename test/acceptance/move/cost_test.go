package move_test

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestASmallTenantGetsNoEmptyShardAndItsPaddingStaysBehind(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	c.create(harness.TenantCollection("Doc"), "small")
	c.fill("Doc", "small", 200)
	// The host compacts a log once it has started another, which takes a new second.
	var snapshot string
	c.await("the host to write a snapshot of the graph", func() error {
		logs := c.commitLogs(c.node, "Doc", "small")
		if at := slices.IndexFunc(logs, func(log string) bool { return filepath.Ext(log) == ".snapshot" }); at >= 0 {
			snapshot = logs[at]
			return nil
		}
		if len(logs) == 1 {
			c.must(c.owner().SetTenants(c.ctx, "Doc", inactive, "small"))
			c.must(c.owner().SetTenants(c.ctx, "Doc", active, "small"))
			c.objects("Doc", "small")
		}
		return errors.New("there is none")
	})
	want, err := os.ReadFile(snapshot)
	c.must(err)
	destination := leaderOf(t, west)
	copied := filepath.Join(destination.DataDir, c.name+":doc", "small")

	move := c.until(c.crawlTo(west), "send a byte", func(m harness.Migration) bool { return m.Progress.BytesSent > 0 })
	assert.NoDirExists(t, copied)
	c.must(c.root().Limit(c.ctx, move.Name, 0))
	move = c.follow(move)

	assert.Less(t, move.Progress.BytesSent, int64(len(want))/10)
	assert.InEpsilon(t, move.Progress.BytesSent, move.Progress.BytesTotal, 0.1, "the progress counts the padding")
	got, err := os.ReadFile(filepath.Join(copied, "main.hnsw.commitlog.d", filepath.Base(snapshot)))
	c.must(err)
	assert.True(t, slices.Equal(want, got), "the snapshots differ")
	c.assertFoundByOwnVector("Doc", "small")
}

func TestALimitedMoveFillsALargeShardsVectorCacheOnOneCore(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	c := newCustomer(t, east)
	class := harness.Collection("Doc")
	class.Properties = append(class.Properties, property("content", "blob"))
	c.create(class)
	for n := range 7 {
		object := c.doc("Doc", "", n, "large")
		object.Properties["content"] = base64.StdEncoding.EncodeToString([]byte(strings.Repeat("0123456789abcdef", 4<<20/16)))
		c.put(object)
	}
	request := c.request(west)
	request.Hold, request.MaxBytesPerSecond = true, 1<<30

	move := c.reach(c.start(request), migration.Ready)

	var filled []string
	for line := range strings.Lines(leaderOf(t, west).Logs()) {
		if strings.Contains(line, c.name+":Doc") && strings.Contains(line, "prefilled vector cache") {
			filled = append(filled, line)
		}
	}
	require.NotEmpty(t, filled)
	assert.NotContains(t, filled[0], `"parallel":true`)
	assert.Equal(t, int64(7), c.release(move).Receipt.Objects)
}
