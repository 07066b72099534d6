package move_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/weaviate/weaviate/entities/models"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
)

func TestAHeldMoveKeepsLittleOfWhatItHasReplayed(t *testing.T) {
	t.Parallel()
	const objects, kept = 80, 9 << 20
	c := newCustomer(t, east)
	c.create(&models.Class{Class: "Picture", Properties: []*models.Property{property("content", "blob")}})
	picture := func(n, size int) harness.Object {
		content := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", size)))
		return harness.Object{Collection: "Picture", ID: harness.ID(n), Properties: harness.Properties{"content": content}}
	}
	move := c.hold(west)

	var writers errgroup.Group
	writers.SetLimit(4)
	for n := range objects {
		writers.Go(func() error {
			_, err := c.owner().CreateObject(c.ctx, picture(n, 256<<10))
			return err
		})
	}
	c.must(writers.Wait())

	written := objects
	c.await("the logs to shrink", func() error {
		move = c.until(move, "catch up", func(m harness.Migration) bool { return m.Progress.ObjectsDone == int64(written) })
		for _, cluster := range []string{east, west} {
			if size := c.logBytes(cluster); size > kept {
				// A file is removed when a later write is replayed.
				c.put(picture(written, 1))
				written++
				return fmt.Errorf("%s keeps %d bytes", cluster, size)
			}
		}
		return nil
	})
	move = c.release(move)

	assert.Len(t, c.objects("Picture", ""), written)
	assert.Zero(t, move.Receipt.Mismatches)
	assert.Less(t, move.FileBytesSent(), int64(kept), "the shard was copied again")
	assert.Greater(t, move.Progress.BytesSent, int64(objects*256<<10), "the replayed writes are counted")
}

func (c *customer) logBytes(cluster string) (size int64) {
	c.t.Helper()
	var files []string
	for _, node := range fleet.Cluster(cluster).Nodes {
		found, err := filepath.Glob(filepath.Join(node.DataDir, c.name+":*", "*", "changelog", "*"))
		c.must(err)
		files = append(files, found...)
	}
	assert.NotEmpty(c.t, files, "the host keeps its change logs elsewhere")
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	return size
}
