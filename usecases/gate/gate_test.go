package gate

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// node is a registry, a catalog and an observer.
type node struct {
	records, absent sync.Map
	changed         event.Signal
	distrust        atomic.Bool
	holding         atomic.Int64
	// onHome runs in the middle of a decision.
	onHome func()
}

func (n *node) Get(namespace string) custody.Record {
	value, _ := n.records.Load(namespace)
	record, _ := value.(custody.Record)
	return record
}

func (n *node) Home(namespace string) (string, bool) {
	if n.onHome != nil {
		n.onHome()
	}
	_, absent := n.absent.Load(namespace)
	return "", !absent
}

func (n *node) Trusted(string) bool      { return !n.distrust.Load() }
func (n *node) Changed() <-chan struct{} { return n.changed.Next() }
func (n *node) HoldBegan()               { n.holding.Add(1) }
func (n *node) HoldEnded(time.Duration)  { n.holding.Add(-1) }
func (n *node) Refused(Bound)            {}

func (n *node) set(namespace string, record custody.Record) {
	n.records.Store(namespace, record)
	n.changed.Fire()
}

func newGate() (*Gate, *node) {
	n := new(node)
	return New(n, n, Limits{Time: 10 * time.Second, Requests: 3, Bytes: 100}, n), n
}

func leaving(phase migration.Phase) custody.Record {
	record := custody.Record{Migration: &migration.Migration{
		Phase: phase, Incarnation: "x", Epoch: 1, Origin: fleet.Place{Cluster: "east"}, Destination: fleet.Place{Cluster: "west"},
	}}
	if phase.Committed() {
		record.HandOver(custody.Claim{Incarnation: "x", Epoch: 1, Owner: fleet.Place{Cluster: "west"}})
	}
	return record
}

func arriving() custody.Record {
	return custody.Record{Incoming: &custody.Incoming{Claimed: true, Migration: *leaving(migration.Migrating).Migration}}
}

func request(namespaces ...string) Request { return Request{Namespaces: namespaces} }

type admission struct {
	Decision
	err error
}

// begin lets a request run until it is decided or held.
func begin(ctx context.Context, g *Gate, r Request) <-chan admission {
	result := make(chan admission, 1)
	go func() {
		decision, err := g.Admit(ctx, r)
		result <- admission{decision, err}
	}()
	synctest.Wait()
	return result
}

func serve(t *testing.T, g *Gate, r Request) *Permit {
	t.Helper()
	decision, err := g.Admit(t.Context(), r)
	require.NoError(t, err)
	require.Equal(t, custody.Serve, decision.Verdict)
	return decision.Ticket
}

func TestDrainWaitsForEarlierPermitsOfItsNamespaceOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := newGate()
		earlier, lasting := serve(t, g, request("other", "acme")), serve(t, g, Request{Namespaces: []string{"acme"}, Lasting: true})
		bystander := serve(t, g, Request{Namespaces: []string{"acme2"}, Lasting: true})
		drained := make(chan error, 1)
		go func() { drained <- g.Drain(t.Context(), "acme") }()
		synctest.Wait()
		serve(t, g, request("acme"))

		require.Error(t, lasting.Context().Err(), "a lasting request is evicted")
		require.NoError(t, earlier.Context().Err())
		require.NoError(t, bystander.Context().Err())
		lasting.Release()
		lasting.Release()
		synctest.Wait()
		require.Empty(t, drained)
		earlier.Release()
		require.NoError(t, <-drained)

		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, g.Drain(brief, "acme"), context.DeadlineExceeded, "the later permit is still out")
	})
}

func TestNoRequestRunsBehindADrainedFence(t *testing.T) {
	n := new(node)
	g := New(n, n, Limits{Time: time.Minute, Requests: 100}, n)
	var (
		clients      sync.WaitGroup
		sealed       atomic.Bool
		served, late atomic.Int64
	)
	ctx, stop := context.WithCancel(t.Context())
	for range 4 {
		clients.Go(func() {
			for ctx.Err() == nil {
				if decision, err := g.Admit(ctx, request("acme")); err == nil {
					served.Add(1)
					if sealed.Load() {
						late.Add(1)
					}
					decision.Ticket.Release()
				}
			}
		})
	}
	for range 50 {
		before := served.Load()
		require.NoError(t, event.Poll(ctx, func() bool { return served.Load() > before }))
		n.set("acme", leaving(migration.Cutover))
		require.NoError(t, g.Drain(ctx, "acme"))
		sealed.Store(true)
		require.NoError(t, event.Poll(ctx, func() bool { return n.holding.Load() == 4 }))
		sealed.Store(false)
		n.set("acme", leaving(migration.Migrating))
	}
	stop()
	clients.Wait()
	assert.Zero(t, late.Load())
	assert.Empty(t, g.permits.out)
	assert.Empty(t, g.holds.queues)
}

func TestHeldRequestBlocksNoDrainAndFollowsTheDecision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, n := newGate()
		n.set("acme", leaving(migration.Cutover))
		alone, mixed := begin(t.Context(), g, request("acme")), begin(t.Context(), g, request("other", "acme"))
		require.NoError(t, g.Drain(t.Context(), "acme"))
		require.NoError(t, g.Drain(t.Context(), "other"))
		require.Empty(t, alone)

		n.set("acme", leaving(migration.DestinationFinalize))
		got := <-alone
		require.NoError(t, got.err)
		assert.Equal(t, custody.Forward, got.Verdict)
		assert.Equal(t, "west", got.Elsewhere[0].Route.To.Owner.Cluster)
		assert.Equal(t, fault.Conflict, fault.KindOf((<-mixed).err))
		assert.Empty(t, g.permits.out)
	})
}

func TestHoldsAreBoundedForEachNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, n := newGate()
		n.set("acme", leaving(migration.Cutover))
		n.set("other", leaving(migration.Cutover))
		sized := func(namespace string, bytes int64) <-chan admission {
			return begin(t.Context(), g, Request{Namespaces: []string{namespace}, Bytes: func() int64 { return bytes }})
		}
		requireRefused := func(result <-chan admission, bound Bound) {
			err := (<-result).err
			require.Equal(t, fault.Unavailable, fault.KindOf(err))
			require.ErrorContains(t, err, "limit on "+string(bound))
		}
		began := time.Now()
		held := []<-chan admission{sized("acme", 60)}
		requireRefused(sized("acme", 41), BoundBytes)
		held = append(held, sized("acme", 40), sized("acme", 0))
		requireRefused(sized("acme", 0), BoundRequests)
		held = append(held, sized("other", 100))

		ctx, leave := context.WithCancel(t.Context())
		impatient := begin(ctx, g, request("other"))
		leave()
		require.ErrorIs(t, (<-impatient).err, context.Canceled)
		for _, result := range held {
			requireRefused(result, BoundTime)
		}
		assert.Equal(t, 10*time.Second, time.Since(began))
		assert.Empty(t, g.holds.queues)
		assert.Zero(t, n.holding.Load())
	})
}

func TestStartingNodeHoldsAndMadeUpNamesShareOneQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, n := newGate()
		n.distrust.Store(true)
		var results []<-chan admission
		for i := range 5 {
			n.absent.Store(fmt.Sprint("made-up-", i), true)
			results = append(results, begin(t.Context(), g, request(fmt.Sprint("made-up-", i))))
		}
		existing := begin(t.Context(), g, request("acme"))
		require.EqualValues(t, 4, n.holding.Load())
		require.Error(t, (<-results[4]).err)
		serve(t, g, Request{Namespaces: []string{"acme"}, Rule: NeverHeld})

		n.distrust.Store(false) // Nothing announces this.
		require.NoError(t, (<-existing).err)
	})
}

func TestRules(t *testing.T) {
	const conflict custody.Verdict = -1
	returning := arriving()
	returning.Pointers = leaving(migration.Completed).Pointers
	records := []custody.Record{leaving(migration.Ready), leaving(migration.OriginCleanup), leaving(migration.Completed), arriving(), returning}
	for rule, want := range map[Rule][]custody.Verdict{
		Ordinary:       {custody.Serve, custody.Forward, custody.Forward, custody.Bar, custody.Forward},
		NeverHeld:      {custody.Serve, custody.Forward, custody.Forward, custody.Bar, custody.Forward},
		Lifecycle:      {custody.Serve, custody.Forward, custody.Forward, custody.Forward, custody.Forward},
		Pinned:         {custody.Serve, custody.Bar, custody.Serve, custody.Bar, custody.Bar},
		NotWhileMoving: {conflict, conflict, custody.Forward, conflict, conflict},
		Creating:       {conflict, conflict, custody.Serve, conflict, conflict},
		Inquiry:        {custody.Serve, custody.Serve, custody.Serve, custody.Bar, custody.Bar},
		Partial:        {custody.Serve, custody.Serve, custody.Serve, custody.Serve, custody.Serve},
	} {
		for i, record := range records {
			g, n := newGate()
			n.set("acme", record)
			if !record.Moving() {
				n.absent.Store("acme", true)
			}
			decision, err := g.Admit(t.Context(), Request{Namespaces: []string{"acme"}, Rule: rule})
			if fault.KindOf(err) == fault.Conflict {
				decision.Verdict = conflict
			}
			assert.Equal(t, want[i], decision.Verdict, "rule %d, record %d", rule, i)
			if rule == Partial {
				assert.Equal(t, i > 0, len(decision.Elsewhere) == 1, "what record %d leaves out", i)
			}
		}
	}
}

func TestCopyThatArrivesDuringADecisionIsNotTakenForANewNamespace(t *testing.T) {
	g, n := newGate()
	gone := leaving(migration.Completed)
	n.set("acme", gone)
	n.onHome = sync.OnceFunc(func() {
		returning := arriving()
		returning.Pointers = gone.Pointers
		n.set("acme", returning)
	})
	decision, err := g.Admit(t.Context(), request("acme"))
	require.NoError(t, err)
	assert.Equal(t, custody.Forward, decision.Verdict)
}

func TestExtendedPermitIsDrainedForItsNewNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, n := newGate()
		n.set("fenced", leaving(migration.Cutover))
		permit := serve(t, g, Request{Lasting: true})
		require.True(t, permit.Extend([]string{"acme"}, nil))
		require.False(t, permit.Extend([]string{"fenced"}, nil))
		context.AfterFunc(permit.Context(), permit.Release)
		require.NoError(t, g.Drain(t.Context(), "acme"))
		require.Error(t, permit.Context().Err())

		greedy, taken := serve(t, g, Request{}), 0
		for taken <= maxExtent && greedy.Extend([]string{fmt.Sprint("n", taken)}, nil) {
			taken++
		}
		assert.Equal(t, maxExtent, taken)
	})
}
