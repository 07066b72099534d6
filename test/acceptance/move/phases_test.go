package move_test

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// takeTheOnlySlot keeps narrow's other moves Pending until free is called.
func takeTheOnlySlot(t *testing.T) (free func()) {
	t.Helper()
	c := newCustomer(t, narrow).withDocs()
	move := c.crawlTo(east)
	return sync.OnceFunc(func() {
		c.must(c.root().Cancel(c.ctx, move.Name))
		c.reach(move, migration.Cancelled)
	})
}

// stopIn starts a move from narrow to west, and keeps it in a phase until goOn is called.
func (c *customer) stopIn(phase migration.Phase) (move harness.Migration, goOn func()) {
	c.t.Helper()
	link := fleet.Link(narrow, west)
	c.t.Cleanup(link.Heal)
	switch phase {
	case migration.Pending:
		free := takeTheOnlySlot(c.t)
		move, goOn = c.start(c.request(west)), free
	case migration.Preparing:
		free := takeTheOnlySlot(c.t)
		move, goOn = c.start(c.request(west)), link.Heal
		link.Stall()
		free()
	case migration.Migrating:
		move, goOn = c.crawlTo(west), func() {}
	case migration.Ready:
		move, goOn = c.hold(west), func() {}
	default:
		// Each later phase needs an answer from the destination. A slow link
		// leaves time to see the phase, and a stalled one then keeps it.
		move, goOn = c.hold(west), link.Heal
		link.Delay(400 * time.Millisecond)
		c.must(c.root().Cutover(c.ctx, move.Name))
		c.reach(move, phase)
		link.Stall()
	}
	return c.reach(move, phase), goOn
}

// furnished gives the customer something of every kind that a move creates.
func (c *customer) furnished() *customer {
	c.t.Helper()
	c.withDocs().create(harness.TenantCollection("Shop"), "awake", "asleep")
	c.fill("Shop", "asleep", 10)
	c.must(c.owner().SetTenants(c.ctx, "Shop", inactive, "asleep"))
	c.must(c.owner().CreateAlias(c.ctx, "Latest", "Doc"))
	c.createRole("reader", "read_data")
	c.must(c.owner().AssignRoles(c.ctx, "owner", "reader"))
	return c
}

// ownFiles lists a node's files, less Raft's and those in the collections of
// other customers, which change by themselves.
func (c *customer) ownFiles(node *harness.Node) []string {
	c.t.Helper()
	files, err := node.Files()
	c.must(err)
	return slices.DeleteFunc(files, func(path string) bool {
		top, below, _ := strings.Cut(path, "/")
		return below != "" && (top == "raft" || strings.Contains(top, ":") && !strings.HasPrefix(top, c.name))
	})
}

func TestCancelInEachPhaseLeavesTheDestinationAsItWas(t *testing.T) {
	neighbour := newCustomer(t, narrow).furnished()
	neighbour.moveTo(west)
	neighbourBefore := neighbour.portrait(nil)
	moving := newCustomer(t, narrow).furnished()
	filesBefore := moving.ownFiles(neighbour.node)

	for n, phase := range []migration.Phase{migration.Pending, migration.Preparing, migration.Migrating, migration.Ready, migration.Cutover} {
		t.Run(string(phase), func(t *testing.T) {
			c, neighbour := moving.in(t), neighbour.in(t)
			before := c.portrait(nil)
			move, goOn := c.stopIn(phase)

			c.must(c.root().Cancel(c.ctx, move.Name))
			c.assertLooksLike(before, nil) // The origin serves before the destination has heard.
			goOn()
			c.reach(move, migration.Cancelled)

			assert.ElementsMatch(t, filesBefore, c.ownFiles(neighbour.node))
			c.awaitNoTrace(west)
			c.assertNoText(west)
			neighbour.assertLooksLike(neighbourBefore, nil)
			c.put(c.doc("Doc", "", 200+n, "after the cancel"))
		})
	}
}

// in is the same customer for a subtest.
func (c *customer) in(t *testing.T) *customer {
	scoped := *c
	scoped.t, scoped.ctx = t, t.Context()
	return &scoped
}

func TestCancelAfterTheCommitIsRefused(t *testing.T) {
	c := newCustomer(t, narrow).withDocs()
	before := c.portrait(nil)
	move, goOn := c.stopIn(migration.DestinationFinalize)

	err := c.root().Cancel(c.ctx, move.Name)

	assert.Equal(t, http.StatusConflict, harness.StatusOf(err))
	assert.ErrorContains(t, err, "move it back")
	goOn()
	c.follow(move)
	c.assertLooksLike(before, nil)
}

func TestCancelThatRacesTheCommitHasOneWinnerAndSaysWhich(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	c := newCustomer(t, east).withDocs()
	other := map[string]string{east: west, west: east}
	// The cancel comes later after each win and earlier after each loss, which
	// closes in on the moment of the commit.
	delay, wins := 16*time.Millisecond, 0
	const rounds = 8
	for round := range rounds {
		destination := other[c.node.Cluster.Name]
		move := c.hold(destination)
		c.put(c.doc("Doc", "", 200+round, "before the race"))
		before := c.portrait(nil)
		c.must(c.root().Cutover(c.ctx, move.Name))
		time.Sleep(delay)

		if err := c.root().Cancel(c.ctx, move.Name); err == nil {
			c.reach(move, migration.Cancelled)
			c.awaitNoTrace(destination)
			delay, wins = delay*3/2, wins+1
		} else {
			require.Equal(t, http.StatusConflict, harness.StatusOf(err), err)
			require.ErrorContains(t, err, "move it back")
			c.follow(move)
			delay /= 2
		}
		c.assertLooksLike(before, nil)
	}
	t.Logf("the cancel won %d of %d races", wins, rounds)
}

func TestNamespaceDeletedInEachPhaseIsGoneFromBothSides(t *testing.T) {
	harness.Slow(t)
	for _, phase := range migration.Phases() {
		if phase.Ended() {
			continue
		}
		t.Run(string(phase), func(t *testing.T) {
			c := newCustomer(t, narrow).furnished()
			move, goOn := c.stopIn(phase)

			// From the fence on, the request waits for the move, so it cannot be
			// answered before the move goes on.
			sent, markSent := context.WithCancel(c.ctx)
			var deleting errgroup.Group
			deleting.Go(func() error {
				defer markSent()
				trace := &httptrace.ClientTrace{}
				if phase == migration.Cutover || phase.Committed() {
					trace.WroteRequest = func(httptrace.WroteRequestInfo) { markSent() }
				}
				return c.root().DeleteNamespace(httptrace.WithClientTrace(c.ctx, trace), c.name)
			})
			<-sent.Done()
			goOn()
			require.NoError(t, deleting.Wait())

			c.until(move, "end", func(m harness.Migration) bool { return m.Phase.Ended() })
			for _, cluster := range []string{narrow, west} {
				c.awaitNoTrace(cluster)
				c.assertNoText(cluster)
				c.must(fleet.Cluster(cluster).Root().WaitUntilGone(c.ctx, c.name))
				_, err := fleet.Cluster(cluster).Client(c.key).Collections(c.ctx)
				assert.Equal(t, http.StatusUnauthorized, harness.StatusOf(err), "the key on %s: %v", cluster, err)
			}
		})
	}
}
