package namespacemigration_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/index"
	nm "github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/ownership"
)

// countingTable counts the records that are read from it. Its keys are never deleted.
type countingTable[T any] struct {
	nm.Table[T]
	mu      sync.Mutex
	values  map[string]*T
	changes []string
	read    int
}

func (c *countingTable[T]) Err() error { return nil }

func (c *countingTable[T]) put(key string, value T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values[key], c.changes = &value, append(c.changes, key)
}

func (c *countingTable[T]) Get(key string) (value T, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.read++; c.values[key] != nil {
		return *c.values[key], true
	}
	return value, false
}

func (c *countingTable[T]) List() (values []T) {
	for _, value := range c.Since(0).Set {
		values = append(values, *value)
	}
	return values
}

func (c *countingTable[T]) Since(version uint64) index.Delta[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	delta := index.Delta[T]{Version: uint64(len(c.changes)), Whole: version == 0, Set: map[string]*T{}}
	for _, key := range c.changes[version:] {
		delta.Set[key] = c.values[key]
	}
	c.read += len(delta.Set)
	return delta
}

type alwaysLeads struct{ nm.Raft }

func (alwaysLeads) Lead(ctx context.Context) (context.Context, error) { return ctx, nil }
func (alwaysLeads) Barrier(context.Context) error                     { return nil }
func (alwaysLeads) InTouch() bool                                     { return true }

type noNamespaces struct{ nm.Catalogs }

func (noNamespaces) State(string) catalog.State { return catalog.Absent }

func endedMove(namespace, uid string, at time.Time) migration.Migration {
	return migration.Migration{
		UID: uid, Name: uid, Namespace: namespace, Origin: fleet.Place{Cluster: "east"}, Phase: migration.Completed,
		Timeline: []migration.Step{{Phase: migration.Pending, At: at}, {Phase: migration.Completed, At: at}},
	}
}

func TestALeaderReadsNoMoreRecordsAfterTenThousandMoves(t *testing.T) {
	type work struct{ read, listed int }
	measure := func(t *testing.T, history int) (w work) {
		records := &countingTable[custody.Record]{values: map[string]*custody.Record{}}
		archive := &countingTable[migration.Migration]{values: map[string]*migration.Migration{}}
		moved := func(i int) {
			name, at := fmt.Sprint("customer", i), time.Now().Add(time.Duration(i)*time.Millisecond)
			records.put(name, custody.Record{
				Namespace: name, Migration: new(endedMove(name, name+"-second", at)), Pointers: []custody.Claim{{Incarnation: name, Epoch: 1, Owner: fleet.Place{Cluster: "west"}}},
			})
			archive.put(name+"-first", endedMove(name, name+"-first", at.Add(-time.Minute)))
		}
		for i := range history {
			moved(i)
		}
		var changed event.Signal
		cluster := &nm.Cluster{
			Journal: nm.Journal{Records: records, Archive: archive, Changed: changed.Next},
			Raft:    alwaysLeads{}, Catalogs: noNamespaces{}, Limits: nm.Limits{Retention: time.Hour},
		}
		controller, destination, registry := nm.NewController(cluster, nil), nm.NewDestination(cluster, nil, nil), ownership.NewRegistry()
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { _ = controller.Run(ctx) })
		running.Go(func() { _ = nm.NewFollower(cluster, registry).Mirror(ctx) })

		// The first round builds the indexes.
		for round := range 2 {
			synctest.Wait()
			records.read, archive.read, w.listed = 0, 0, 0
			moved(history + round)
			changed.Fire()
			synctest.Wait()
			require.NoError(t, controller.Expire(ctx, time.Now()))
			require.NoError(t, destination.Reconcile(ctx))
			require.Empty(t, controller.Unfinished(ctx))
			newest := fmt.Sprint("customer", history+round, "-second")
			for query, want := range map[nm.Query]string{{Name: "customer3-first"}: "customer3-first", {Namespace: "customer3"}: "customer3-first", {Ended: 5}: newest} {
				listings, err := controller.Migrations(ctx, fleet.Place{}, query)
				require.NoError(t, err)
				require.True(t, slices.ContainsFunc(listings, func(l nm.Listing) bool { return l.Status.UID == want }), "%+v", query)
				w.listed += len(listings)
			}
		}
		w.read = records.read + archive.read
		require.Len(t, registry.Records(), history+2)
		require.Empty(t, registry.Unfinished())
		require.Equal(t, []string{"west"}, registry.PointedTo())
		return w
	}
	synctest.Test(t, func(t *testing.T) { require.Equal(t, measure(t, 10), measure(t, 10_000)) })
}

func TestAShortListShowsTheOriginsWordOnAMoveThatIsStillArriving(t *testing.T) {
	ended := endedMove(acme, "old", time.Now())
	ended.Phase = migration.Failed
	arriving := ended
	arriving.Phase = migration.Migrating
	service := nm.NewService("east", &nm.Peers{
		Clusters: []string{"east", "west"},
		Migrations: func(_ context.Context, at fleet.Place, query nm.Query) ([]nm.Listing, error) {
			switch {
			case at.Cluster == "west":
				return []nm.Listing{{Status: migration.Status{Migration: arriving}, Arriving: true}}, nil
			case query.Name == ended.Name:
				return []nm.Listing{{Status: migration.Status{Migration: ended}}}, nil
			}
			return nil, nil
		},
	})

	statuses, _, err := service.Select(t.Context(), nm.Query{Ended: 5})

	require.NoError(t, err)
	require.Equal(t, []migration.Status{{Migration: ended}}, statuses)
}

func TestAMoveThatNamesItsOriginAsksNoOtherClusterForTheNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked sync.Map
		service := nm.NewService("east", &nm.Peers{
			Clusters: []string{"east", "north", "west"},
			Standing: func(_ context.Context, at fleet.Place, _ string) (nm.Standing, error) {
				asked.Store(at.Cluster, true)
				return nm.Standing{State: catalog.Active}, nil
			},
			Migrations: func(ctx context.Context, at fleet.Place, _ nm.Query) ([]nm.Listing, error) {
				if at.Cluster == "north" {
					<-ctx.Done()
				}
				return nil, ctx.Err()
			},
			Begin: func(context.Context, fleet.Place, migration.Request) (nm.Admission, error) {
				return nm.Admission{}, nil
			},
		})
		began := time.Now() // The clock is fake.

		_, err := service.Create(t.Context(), migration.Request{Name: "named", Namespace: acme, OriginCluster: "east", Destination: fleet.Place{Cluster: "west"}})

		require.NoError(t, err)
		require.Equal(t, map[any]any{"east": true}, maps.Collect(asked.Range))
		require.Less(t, time.Since(began), time.Second, "a cluster that hangs, and has no part in the move, was waited for")
	})
}
