package schedule

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/index"
	"github.com/droverdb/drover/internal/snapshot"
)

func TestADefaultIsReadOrRefusedByItsCause(t *testing.T) {
	s, err := Parse("store=main, every=1h,keep_for=168h")
	require.NoError(t, err)
	require.Equal(t, fleet.Schedule{Store: "main", Every: time.Hour, KeepFor: 168 * time.Hour}, s)
	for text, cause := range map[string]string{
		"1h": "no part of a schedule", "store=main": "every is 0s", "every=1d": "use a duration", "every=1h,every=2h": "twice",
		"every=1h,keep_for=-1h": "keep_for is -1h", "every=1h,store=": "not valid",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, cause, text)
	}
}

// table is a journal's table that gives itself whole at every change.
type table[T any] struct {
	mu      sync.Mutex
	values  map[string]*T
	version uint64
}

func (t *table[T]) set(key string, value *T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	values := map[string]*T{}
	maps.Copy(values, t.values)
	if delete(values, key); value != nil {
		values[key] = value
	}
	t.values, t.version = values, t.version+1
}

func (t *table[T]) Since(uint64) index.Delta[T] {
	t.mu.Lock()
	defer t.mu.Unlock()
	return index.Delta[T]{Version: t.version, Whole: true, Set: t.values}
}

func (t *table[T]) Get(key string) (value T, ok bool) {
	if found := t.Since(0).Set[key]; found != nil {
		return *found, true
	}
	return value, false
}

func (t *table[T]) List() (all []T) {
	for _, value := range t.Since(0).Set {
		all = append(all, *value)
	}
	return all
}

// world is a cluster whose snapshots end at once, in the phase that outcome says.
type world struct {
	records      table[custody.Record]
	work, stored table[snapshot.Snapshot]
	changed      event.Signal

	mu              sync.Mutex
	outcome         snapshot.Phase
	asked, listings int
}

var hourly = fleet.Schedule{Store: "vault", Every: time.Hour}

func (w *world) add(name string, s fleet.Schedule) {
	w.records.set(name, &custody.Record{Namespace: name, Tenure: &custody.Tenure{Incarnation: name, Schedule: s}})
	w.changed.Fire()
}

func (w *world) Namespaces() (all []survey.Namespace) {
	for _, r := range w.records.List() {
		all = append(all, survey.Namespace{Name: r.Namespace, Home: "n1"})
	}
	return all
}

func (w *world) Namespace(name string) (survey.Namespace, bool) {
	return survey.Namespace{Name: name, Home: "n1"}, true
}

func (w *world) Create(_ context.Context, r snapshot.Request) (s snapshot.Snapshot, _ error) {
	defer w.changed.Fire()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asked++; w.outcome == "" {
		return s, errors.New("the store is away")
	}
	s.Info = snapshot.Info{
		UID: fmt.Sprint(w.asked), Namespace: r.Namespace, Incarnation: r.Namespace, Store: r.Store, Scheduled: r.Scheduled,
		CreatedAt: time.Now(), Origin: fleet.Place{Cluster: r.Cluster, Node: "n1"},
	}
	if s.Phase = w.outcome; s.Phase == snapshot.Failed {
		s.Error, s.EndedAt = "the store is full", time.Now()
	}
	if w.work.set(s.UID, &s); s.Phase == snapshot.Completed {
		w.stored.set(s.UID, &s)
		w.work.set(s.UID, nil)
	}
	return s, nil
}

func (w *world) List(context.Context, snapshot.Filter) ([]snapshot.Snapshot, []string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listings++
	return slices.Concat(w.work.List(), w.stored.List()), nil, nil
}

func (w *world) Delete(_ context.Context, name string) (snapshot.Snapshot, error) {
	w.work.set(name[1:], nil)
	w.stored.set(name[1:], nil)
	return snapshot.Snapshot{}, nil
}

// lead runs a new leader for a time, and returns its last statuses.
func (w *world) lead(t *testing.T, byDefault fleet.Schedule, term time.Duration) []Status {
	logger, _ := test.NewNullLogger()
	worker := &Worker{Cluster: "east", Default: byDefault, Snapshots: w, Host: w, Records: &w.records, Work: &w.work, Changed: w.changed.Next, Logger: logger}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { _ = worker.Take(ctx) })
	running.Go(func() { _ = worker.List(ctx) })
	<-time.After(term)
	statuses, _ := worker.Statuses()
	return statuses
}

func TestWithoutAScheduleNothingIsListedOrTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{outcome: snapshot.Completed}
		w.add("acme", fleet.Schedule{Off: true})
		require.Empty(t, w.lead(t, hourly, 3*time.Hour))
		w.add("globex", fleet.Schedule{})
		require.Empty(t, w.lead(t, fleet.Schedule{}, 3*time.Hour))
		require.Zero(t, w.asked+w.listings)
	})
}

func TestANewLeaderKeepsTheInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{outcome: snapshot.Completed}
		w.add("acme", hourly)
		w.lead(t, fleet.Schedule{}, 90*time.Minute)
		require.Equal(t, 2, w.asked)
		status := w.lead(t, fleet.Schedule{}, 20*time.Minute)[0]
		require.Equal(t, 2, w.asked)
		require.InDelta(t, 50, status.Age(time.Now()).Minutes(), 1)
		w.lead(t, fleet.Schedule{}, 20*time.Minute)
		require.Equal(t, 3, w.asked)
	})
}

func TestADamagedSnapshotIsNotGoodEvenIfTheListingIsNotWhole(t *testing.T) {
	now := time.Now()
	older := snapshot.Snapshot{Info: snapshot.Info{Namespace: "acme", Store: "vault", CreatedAt: now.Add(-time.Hour)}, Work: snapshot.Work{Phase: snapshot.Completed}}
	newer := older
	newer.CreatedAt = now
	worker := &Worker{tracked: map[string]*tracked{"acme": {Status: Status{Namespace: "acme", Schedule: hourly}}}}
	goodAfter := func(listed ...snapshot.Snapshot) time.Time {
		worker.noteListing(listed, false, now)
		statuses, _ := worker.Statuses()
		return statuses[0].Good
	}
	require.Equal(t, now, goodAfter(newer, older))
	require.Equal(t, now, goodAfter(), "the store does not answer")
	newer.Work = snapshot.Work{Phase: snapshot.Failed, Conditions: []migration.Condition{{Type: snapshot.Damaged}}}
	require.Equal(t, older.CreatedAt, goodAfter(newer, older))
}

func TestANodeMakesOnlyAFewAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{outcome: snapshot.Uploading}
		for i := range 10 {
			w.add(fmt.Sprint("ns", i), fleet.Schedule{})
		}
		w.lead(t, hourly, 2*time.Hour)
		require.Equal(t, perNode, w.asked)
	})
}

func TestAFailingScheduleBacksOffFallsOverdueAndRecovers(t *testing.T) {
	for outcome, cause := range map[snapshot.Phase]string{"": "away", snapshot.Failed: "full"} {
		synctest.Test(t, func(t *testing.T) {
			w := &world{outcome: outcome}
			w.add("acme", hourly)
			unreadable := snapshot.Snapshot{
				Info: snapshot.Info{UID: "x", Namespace: "acme", Incarnation: "acme", Store: "vault", Scheduled: true, Origin: fleet.Place{Cluster: "east"}},
				Work: snapshot.Work{Phase: snapshot.Failed, Error: "there is no key for it"},
			}
			w.stored.set(unreadable.UID, &unreadable)
			status := w.lead(t, fleet.Schedule{}, 3*time.Hour)[0]
			require.Contains(t, status.Failure, cause)
			require.True(t, status.Overdue(time.Now()))
			require.InDelta(t, 20, w.asked, 3)
			require.LessOrEqual(t, len(w.work.List()), 1)
			require.Len(t, w.stored.List(), 1)

			time.AfterFunc(time.Minute, func() {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.outcome = snapshot.Completed
			})
			status = w.lead(t, fleet.Schedule{}, 5*time.Minute)[0]
			require.Empty(t, status.Failure)
			require.False(t, status.Good.IsZero())
		})
	}
}
