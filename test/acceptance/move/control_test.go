package move_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestNamedRequestIsSafeToRepeatOnAnyNode(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east).withDocs()
	request := c.request(west)
	request.Name, request.Hold = unique("move-"), true
	// The destination takes the first request.
	first, err := fleet.Cluster(west).Root().Move(c.ctx, request)
	require.NoError(t, err)
	require.Equal(t, request.Name, first.Name)
	repeat := func(want migration.Phase) {
		for _, cluster := range []string{east, west, lazy} {
			for _, node := range fleet.Cluster(cluster).Nodes {
				again, err := node.Root().Move(c.ctx, request)
				require.NoError(t, err, node.Name)
				assert.Equal(t, want, again.Phase, node.Name)
				assert.Equal(t, first.Entered(migration.Pending), again.Entered(migration.Pending), node.Name)
			}
		}
	}
	c.reach(first, migration.Ready)
	repeat(migration.Ready)

	changed := request
	changed.Hold = false
	_, err = c.root().Move(c.ctx, changed)
	assert.Equal(t, http.StatusConflict, harness.StatusOf(err), "the same name with another body: %v", err)
	_, err = c.root().Move(c.ctx, c.request(west))
	assert.Equal(t, http.StatusConflict, harness.StatusOf(err), "a second move of a moving namespace: %v", err)

	c.release(first)
	repeat(migration.Completed)
	var page struct{ Migrations []harness.Migration }
	c.must(c.root().Do(c.ctx, http.MethodGet, harness.MigrationsPath+"?namespace="+c.name, nil, &page))
	assert.Len(t, page.Migrations, 1)
}

func TestHeldMoveStaysLevelAndHidesItsCopy(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east).withDocs()
	move := c.hold(west)
	c.put(c.doc("Doc", "", 200, "while held"))

	move = c.until(move, "catch up", func(m harness.Migration) bool { return m.Progress.Backlog == 0 && m.Progress.ObjectsDone == 201 })

	assert.Equal(t, migration.Ready, move.Phase)
	assert.True(t, move.Has(migration.Held), move.Conditions)
	assert.Equal(t, int64(201), move.Progress.ObjectsTotal)
	assert.Equal(t, [2]int64{1, 1}, [2]int64{move.Progress.ShardsDone, move.Progress.ShardsTotal})
	assert.Positive(t, move.Progress.BytesTotal)
	assert.Equal(t, move.Progress.BytesTotal, move.Progress.BytesDone)

	// The destination may refuse a write or pass it on, but never takes it itself.
	_, err := fleet.Cluster(west).Client(c.key).CreateObject(c.ctx, c.doc("Doc", "", 201, "at the barred copy"))
	want := 201
	if err == nil {
		want++
	}
	assert.Len(t, c.objects("Doc", ""), want)
	c.release(move)
	assert.Len(t, c.objects("Doc", ""), want)
}

func TestRateIsKeptAndCanBeChangedWhileTheMoveRuns(t *testing.T) {
	t.Parallel()
	c := newCustomer(t, east)
	c.create(harness.Collection("Doc"))
	c.fill("Doc", "", 2000)
	move := c.crawlTo(west)
	// At this rate the copy would take longer than any wait here allows.
	require.Greater(t, move.Progress.BytesTotal, int64(500*crawl))

	c.must(c.root().Limit(c.ctx, move.Name, 32<<10))
	move = c.until(move, "send 100 KiB", func(m harness.Migration) bool { return m.Progress.BytesSent > 100<<10 })
	assert.Equal(t, migration.Migrating, move.Phase)
	assert.Less(t, move.Progress.BytesDone, move.Progress.BytesTotal)

	c.must(c.root().Limit(c.ctx, move.Name, 0))
	c.follow(move)
	assert.Len(t, c.objects("Doc", ""), 2000)
}

func TestMovesBeyondTheLimitWaitTheirTurn(t *testing.T) {
	first, second := newCustomer(t, narrow).withDocs(), newCustomer(t, narrow).withDocs()
	running := first.crawlTo(west)

	waiting := second.until(second.start(second.request(west)), "be queued", func(m harness.Migration) bool { return m.Has(migration.Queued) })

	assert.Equal(t, migration.Pending, waiting.Phase)
	second.put(second.doc("Doc", "", 200, "while queued"))
	first.must(first.root().Limit(first.ctx, running.Name, 0))
	running, waiting = first.follow(running), second.follow(waiting)
	assert.False(t, waiting.Entered(migration.Preparing).Before(running.Entered(migration.Cutover)), "the second began before the first had copied")
	assert.Len(t, second.objects("Doc", ""), 201)
}
