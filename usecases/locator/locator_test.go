package locator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// cluster has at most the namespace acme, with one key.
type cluster struct {
	record custody.Record
	key    string
	// lagging hides the namespace until the next barrier.
	lagging  atomic.Bool
	down     bool
	hangs    bool
	barriers atomic.Int64
	local    *LocalNode
}

func (c *cluster) Get(string) custody.Record { return c.record }
func (c *cluster) Trusted(string) bool       { return true }
func (c *cluster) NamespaceClaim() string    { return "" }

func (c *cluster) Home(namespace string) (string, bool) {
	return "home", namespace == "acme" && c.key != "" && !c.lagging.Load()
}

func (c *cluster) NamespaceOfKey(key string) (string, bool) {
	if key != c.key || c.lagging.Load() {
		return "", false
	}
	return "acme", true
}

func (c *cluster) Barrier(context.Context) error {
	time.Sleep(10 * time.Millisecond)
	c.barriers.Add(1)
	c.lagging.Store(false)
	return nil
}

type world struct {
	clusters map[string]*cluster
	asked    atomic.Int64
}

func newWorld(east, west, north *cluster) (*world, *Locator) {
	w := &world{clusters: map[string]*cluster{"east": east, "west": west, "north": north}}
	for name, c := range w.clusters {
		c.local = NewLocalNode(name, c, c)
	}
	return w, New(w, time.Now)
}

func (*world) Clusters() []string { return []string{"east", "west", "north"} }

func (w *world) Ask(ctx context.Context, name string, question Question) (Answer, error) {
	w.asked.Add(1)
	c := w.clusters[name]
	if c.hangs {
		<-ctx.Done()
	}
	if c.down || c.hangs {
		return Answer{}, errors.New("unreachable")
	}
	defer time.Sleep(time.Millisecond) // The answer's way back.
	return c.local.Answer(ctx, question)
}

func claim(epoch uint64, owner string) custody.Claim {
	return custody.Claim{Incarnation: "x", Epoch: epoch, Owner: fleet.Place{Cluster: owner}}
}

func owner(epoch uint64) *cluster {
	return &cluster{key: "k", record: custody.Record{Tenure: &custody.Tenure{Incarnation: "x", Epoch: epoch}}}
}

func pointing(epoch uint64, to string) *cluster {
	return &cluster{record: custody.Record{Pointers: []custody.Claim{claim(epoch, to)}}}
}

func eastToWest(phase migration.Phase) migration.Migration {
	return migration.Migration{Phase: phase, Incarnation: "x", Epoch: 1, Origin: fleet.Place{Cluster: "east"}, Destination: fleet.Place{Cluster: "west"}}
}

func origin(phase migration.Phase) *cluster {
	c := &cluster{key: "k", record: custody.Record{Migration: new(eastToWest(phase))}}
	if phase.Committed() {
		c.record.HandOver(claim(1, "west"))
	}
	return c
}

func barred() *cluster {
	return &cluster{key: "k", record: custody.Record{Incoming: &custody.Incoming{Claimed: true, Migration: eastToWest(migration.Migrating)}}}
}

func TestWhoOwns(t *testing.T) {
	successor := pointing(1, "west")
	successor.key = "other"
	for name, c := range map[string]struct {
		east, west, north *cluster
		byName, byKey     string
	}{
		"never moved":                    {&cluster{}, &cluster{key: "k"}, &cluster{}, "west", "west"},
		"being copied":                   {origin(migration.Migrating), barred(), &cluster{}, "east", "east"},
		"committed, not yet taken up":    {origin(migration.DestinationFinalize), barred(), &cluster{}, "west", "west"},
		"origin has not heard":           {origin(migration.Cutover), owner(1), &cluster{}, "west", "west"},
		"moved on":                       {pointing(1, "west"), pointing(2, "north"), owner(2), "north", "north"},
		"owner down, old copy up":        {origin(migration.OriginCleanup), &cluster{down: true}, &cluster{}, "west", "west"},
		"unrelated namesakes":            {&cluster{key: "other"}, &cluster{key: "k"}, &cluster{}, "conflict", "west"},
		"name taken again at the origin": {successor, owner(1), &cluster{}, "conflict", "west"},
		"pointer to one since deleted":   {pointing(1, "west"), &cluster{}, &cluster{key: "other"}, "north", "not_found"},
		"namesake of an unheard owner":   {pointing(1, "west"), &cluster{down: true}, &cluster{key: "other"}, "unavailable", "unavailable"},
		"unknown":                        {&cluster{}, &cluster{}, &cluster{}, "not_found", "not_found"},
		"unknown, one cluster down":      {&cluster{}, &cluster{}, &cluster{down: true}, "unavailable", "unavailable"},
		"known, another cluster down":    {&cluster{key: "k"}, &cluster{}, &cluster{down: true}, "east", "east"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, l := newWorld(c.east, c.west, c.north)
				for subject, want := range map[Subject]string{{Namespace: "acme"}: c.byName, {Key: "k"}: c.byKey} {
					location, err := l.Locate(t.Context(), subject)
					assert.Equal(t, want, location.Claim.Owner.Cluster+string(fault.KindOf(err)), "%+v", subject)
				}
			})
		})
	}
}

func TestNewKeyIsFoundDespiteAnEarlierMissAndALaggingFollower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		west := &cluster{}
		_, l := newWorld(&cluster{}, west, &cluster{})
		_, err := l.Locate(t.Context(), Subject{Key: "k"})
		require.Equal(t, fault.NotFound, fault.KindOf(err))

		west.key = "k"
		west.lagging.Store(true)
		location, err := l.Locate(t.Context(), Subject{Key: "k"})
		require.NoError(t, err)
		assert.Equal(t, Location{Namespace: "acme", Claim: custody.Claim{Owner: fleet.Place{Cluster: "west", Node: "home"}}}, location)
	})
}

func TestCallersShareALookupAndItsResultUntilItIsForgottenOrDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := owner(0)
		w, l := newWorld(east, &cluster{}, &cluster{})
		roundsAfterBurst := func() int64 {
			var callers sync.WaitGroup
			for range 20 {
				callers.Go(func() {
					location, err := l.Locate(t.Context(), Subject{Namespace: "acme"})
					assert.NoError(t, err)
					assert.Equal(t, "east", location.Claim.Owner.Cluster)
				})
			}
			callers.Wait()
			return w.asked.Load() / 3
		}
		assert.EqualValues(t, 1, roundsAfterBurst())
		assert.EqualValues(t, 1, roundsAfterBurst())
		l.Forget(Subject{Namespace: "acme"})
		assert.EqualValues(t, 2, roundsAfterBurst())
		time.Sleep(2 * nameLife)
		assert.EqualValues(t, 3, roundsAfterBurst())

		east.down = true
		time.Sleep(2 * nameLife)
		assert.Greater(t, roundsAfterBurst(), int64(3), "what cannot be checked is kept")
	})
}

func TestMadeUpKeysCostNoMemoryAndFewBarriers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := &cluster{}
		_, l := newWorld(east, &cluster{}, &cluster{})
		var callers sync.WaitGroup
		for i := range 1000 {
			callers.Go(func() {
				_, err := l.Locate(t.Context(), Subject{Key: fmt.Sprint(i)})
				assert.Equal(t, fault.NotFound, fault.KindOf(err))
			})
		}
		callers.Wait()
		assert.Empty(t, l.cache)
		assert.Less(t, east.barriers.Load(), int64(30))
	})
}

func TestCacheIsBounded(t *testing.T) {
	_, l := newWorld(&cluster{}, &cluster{}, &cluster{})
	for i := range maxCached + 10 {
		l.store(query{Subject: Subject{Key: fmt.Sprint(i)}}, Location{})
	}
	assert.Len(t, l.cache, maxCached)
}

func TestSilentClusterSlowsOnlyTheFirstLookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, l := newWorld(owner(0), &cluster{}, &cluster{hangs: true})
		for _, want := range []time.Duration{askTimeout, suspectGrace + time.Millisecond} {
			began := time.Now()
			_, err := l.Locate(t.Context(), Subject{Key: "k"})
			require.NoError(t, err)
			assert.Equal(t, want, time.Since(began))
			l.Forget(Subject{Key: "k"})
		}
	})
}

func TestFollowSkipsAClusterThatIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, l := newWorld(pointing(1, "west"), &cluster{down: true}, owner(2))
		require.Equal(t, claim(1, "west"), l.Newest("acme", claim(1, "west")))
		assert.Equal(t, "north", l.Follow(t.Context(), "acme", claim(1, "west")).Owner.Cluster)
		assert.Equal(t, "north", l.Newest("acme", claim(1, "west")).Owner.Cluster)
		assert.Equal(t, claim(3, "west"), l.Newest("acme", claim(3, "west")))
	})
}

func TestStrictLookupNeedsANewAnswerFromEveryCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		west := &cluster{key: "other", down: true}
		_, l := newWorld(&cluster{key: "k"}, west, &cluster{})
		_, err := l.Locate(t.Context(), Subject{Namespace: "acme"})
		require.NoError(t, err)
		_, err = l.Locate(t.Context(), Subject{Namespace: "acme", Strict: true})
		assert.Equal(t, fault.Unavailable, fault.KindOf(err))
		assert.Equal(t, []string{"west"}, Silent(err))

		west.down = false
		west.lagging.Store(true)
		_, err = l.Locate(t.Context(), Subject{Namespace: "acme", Strict: true})
		assert.Equal(t, []string{"east", "west"}, Owners(err))
	})
}

func TestRecheckAsksAgainOnlyAboutThatPlaceAndKeepsWhatItCannotCheck(t *testing.T) {
	east := owner(0)
	w, l := newWorld(east, &cluster{}, &cluster{})
	asksAfter := func(place fleet.Place) bool {
		before := w.asked.Load()
		l.Recheck(place)
		location, err := l.Locate(t.Context(), Subject{Key: "k"})
		require.NoError(t, err)
		require.Equal(t, "east", location.Claim.Owner.Cluster)
		return w.asked.Load() > before
	}
	asksAfter(fleet.Place{})
	assert.False(t, asksAfter(fleet.Place{Cluster: "east", Node: "other"}))
	assert.False(t, asksAfter(fleet.Place{Cluster: "west"}))
	assert.True(t, asksAfter(fleet.Place{Cluster: "east", Node: "home"}))
	east.down = true
	assert.True(t, asksAfter(fleet.Place{Cluster: "east"}))
}
