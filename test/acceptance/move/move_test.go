package move_test

import (
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

// write starts a writer on Doc, through the node that the customer uses now.
func (c *customer) write(seed uint64) *workload.Writer {
	c.t.Helper()
	writer := workload.StartWriter(c.ctx, workload.Writes{
		Client: c.owner(), Collection: "Doc", Existing: c.objects("Doc", ""), PerSecond: 200, Seed: seed, Marker: c.marker,
	})
	c.t.Cleanup(func() { writer.Stop() })
	c.must(writer.AwaitMore(c.ctx, 20))
	return writer
}

// assertKept stops the writer, and checks that no write failed or is lost.
func (c *customer) assertKept(writer *workload.Writer) workload.Report {
	c.t.Helper()
	c.must(writer.AwaitMore(c.ctx, 20))
	report := writer.Stop()
	assert.NoError(c.t, report.Err())
	assert.NoError(c.t, report.Model.Check(c.objects("Doc", "")))
	return report
}

func TestMoveUnderWriter(t *testing.T) {
	t.Parallel()
	c := newCustomerAt(t, followerOf(t, east), unique("ns")).withDocs()
	writer := c.write(1)

	move := c.moveTo(west)

	report := c.assertKept(writer)
	c.assertNoText(east)
	assert.Equal(t, harness.Place{Cluster: west, Node: "solo"}, move.Destination)
	assert.Positive(t, move.PauseMillis)
	assert.Equal(t, int64(1), move.Receipt.Shards)
	assert.Positive(t, move.Receipt.Objects)
	assert.NotEmpty(t, move.Receipt.ObjectDigest)
	assert.NotEmpty(t, move.Receipt.MetadataDigest)
	assert.Zero(t, move.Receipt.Mismatches)
	t.Logf("%d writes, pause %.0f ms, longest wait %s", report.Acknowledged(), move.PauseMillis, report.LongestWait())
}

// With DATASET set to an IDX file, such as Fashion-MNIST's training images, this
// moves all of it.
func TestDatasetArrivesWholeAndSearchesTheSame(t *testing.T) {
	dataset := workload.Seeded(1, 2000, 64)
	if file := os.Getenv("DATASET"); file != "" {
		var err error
		dataset, err = workload.LoadIDX(file)
		require.NoError(t, err)
	}
	c := newCustomerAt(t, followerOf(t, east), unique("ns"))
	c.create(harness.Collection("Doc"))
	c.must(workload.Import(c.ctx, c.owner(), dataset.Objects("Doc", "", c.marker)))
	stored := workload.NewModel(c.objects("Doc", ""))
	require.Equal(t, len(dataset), stored.Len())
	neighbours := func() [][]string {
		ids, err := workload.Neighbours(c.ctx, c.owner(), "Doc", "", dataset.Queries(100))
		c.must(err)
		return ids
	}
	before := neighbours()
	require.Len(t, before[0], 10)

	move := c.moveTo(west)
	t.Logf("quiet: %d objects, %d MB, copy and verification %s, pause %.0f ms", len(dataset), move.Progress.BytesTotal/1e6, move.CopyTime(), move.PauseMillis)
	assert.Equal(t, int64(len(dataset)), move.Receipt.Objects)
	assert.Equal(t, before, neighbours())
	c.must(c.node.Restart(c.ctx))
	assert.Equal(t, before, neighbours(), "after the destination was killed")
	assert.NoError(t, stored.Check(c.objects("Doc", "")))

	c.moveTo(east)
	writer := c.write(1)
	request := c.request(west)
	request.Hold = true
	// The hold makes sure that the writer meets objects that are already copied.
	move = c.reach(c.start(request), migration.Ready)
	copyTime := move.Entered(migration.Ready).Sub(move.Entered(migration.Migrating))
	c.must(writer.AwaitMore(c.ctx, 200))
	move = c.release(move)

	report := c.assertKept(writer)
	t.Logf("under a writer: copy and verification %s, pause %.0f ms, longest wait %s; %d created, %d replaced, %d deleted, %d failed",
		copyTime, move.PauseMillis, report.LongestWait(), report.Created, report.Replaced, report.Deleted, report.Failed())
	assert.Positive(t, report.Replaced)
	assert.Positive(t, report.Deleted)
	c.assertNoText(east)
	found, err := fleet.Cluster(west).FindText(c.marker)
	c.must(err)
	assert.NotEmpty(t, found, "the search of the disks must be able to find the text")
	c.must(c.root().DeleteNamespace(c.ctx, c.name))
	c.awaitNoTrace(west)
}

func TestNamespaceMovesThereAndBackTwiceAfterACancelledMove(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	c := newCustomer(t, east).withDocs()
	cancelled := c.hold(west)
	c.must(c.root().Cancel(c.ctx, cancelled.Name))
	c.reach(cancelled, migration.Cancelled)

	// Each stay removes something that the other cluster once had.
	for stay, cluster := range []string{west, east, west, east} {
		name := string(rune('A' + stay))
		c.must(c.owner().DeleteObject(c.ctx, "Doc", "", harness.ID(stay)))
		c.put(c.doc("Doc", "", 200+stay, "new"))
		c.create(harness.Collection("Stay" + name))
		c.must(c.owner().CreateAlias(c.ctx, "Alias"+name, "Doc"))
		c.createRole("role"+name, "read_data")
		if earlier := string(rune('A' + stay - 1)); stay > 0 {
			c.must(c.owner().DeleteCollection(c.ctx, "Stay"+earlier))
			c.do(http.MethodDelete, "/v1/aliases/Alias"+earlier, nil)
			c.do(http.MethodDelete, "/v1/authz/roles/role"+earlier, nil)
		}
		before := c.portrait(nil)
		c.moveTo(cluster)
		c.assertLooksLike(before, nil)
	}
	c.assertFoundByOwnVector("Doc", "")
}

func TestNamespacesMoveInBothDirectionsAtOnce(t *testing.T) {
	t.Parallel()
	customers := map[*customer]string{}
	for _, route := range [][2]string{{east, west}, {east, west}, {west, east}} {
		customers[newCustomer(t, route[0]).withDocs()] = route[1]
	}
	moves, writers := map[*customer]harness.Migration{}, map[*customer]*workload.Writer{}
	for c, destination := range customers {
		writers[c], moves[c] = c.write(1), c.crawlTo(destination)
	}
	for c, move := range moves {
		c.must(c.root().Limit(c.ctx, move.Name, 0))
	}
	for c, move := range moves {
		c.follow(move)
		c.assertKept(writers[c])
	}
}

func TestOtherCustomersOfBothClustersAreUntouched(t *testing.T) {
	t.Parallel()
	// The names begin alike, and what is inside has the same names.
	name := unique("ns")
	moving := newCustomerAt(t, leaderOf(t, west), name)
	staying := []*customer{newCustomerAt(t, leaderOf(t, west), name[:len(name)-1]), newCustomerAt(t, followerOf(t, east), name[:len(name)-2])}
	portraits := map[*customer]portrait{}
	for _, c := range append(staying, moving) {
		c.withDocs().createRole("reader", "read_data")
		c.must(c.owner().AssignRoles(c.ctx, "owner", "reader"))
		c.must(c.owner().CreateAlias(c.ctx, "Latest", "Doc"))
		portraits[c] = c.portrait(nil)
	}

	request := moving.request(east)
	request.Destination.Node = "east-2"
	moving.follow(moving.start(request))

	for c, before := range portraits {
		c.assertLooksLike(before, nil)
	}
	entry, err := moving.root().Namespace(t.Context(), name)
	require.NoError(t, err)
	assert.Equal(t, "east-2", entry.HomeNode)
	for _, node := range fleet.Cluster(east).Nodes {
		found, err := node.FindText(moving.marker)
		require.NoError(t, err)
		assert.Equal(t, node.Name == "east-2", len(found) > 0, "%s has %v", node.Name, found)
	}
}
