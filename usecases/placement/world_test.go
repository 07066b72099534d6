package placement

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
)

// world is every port: cluster east with the nodes e1 to e3, and west with w1.
type world struct {
	t        *testing.T
	now      time.Time
	state    []byte
	homes    map[string]fleet.Place
	sizes    map[string]int64
	silent   string
	starting bool
	created  []*migration.Migration
	// refuse answers Create for a namespace, and doomed ends its migrations as Failed.
	refuse map[string]error
	doomed map[string]bool
	// failAt makes the nth write or Create fail: if odd before its effect, if even after.
	calls, failAt   int
	surveys, writes int
	// runner, if set, makes every pass.
	runner *Runner

	// versions has Weaviate's on each node, and incarnations those of the namespaces that have one.
	versions, incarnations map[string]string
	leader                 string
	// untold says that west's survey leaves incarnations out, as an earlier release's does.
	untold     bool
	deletions  []deletion.Status
	departures departureTable
	// strays names a node of east that has a shard of a namespace beside its home, until that moves.
	strays map[string]string
	// allowed has the clusters that a policy allows, and due the end of a grace period.
	allowed map[string]fleet.ClusterSet
	due     map[string]time.Time

	returns *Returns
	local   *LocalCluster
	service *Service
}

func east(node string) fleet.Place { return fleet.Place{Cluster: "east", Node: node} }

// newWorld puts namespaces ns0, ns1 and so on, of 100 bytes each, on e1.
func newWorld(t *testing.T, namespaces int) *world {
	w := &world{t: t, now: time.Now().Add(-24 * time.Hour), state: []byte("{}"), homes: map[string]fleet.Place{}, sizes: map[string]int64{}, refuse: map[string]error{}, doomed: map[string]bool{}}
	for n := range namespaces {
		w.homes[fmt.Sprint("ns", n)], w.sizes[fmt.Sprint("ns", n)] = east("e1"), 100
	}
	w.local = NewLocalCluster(stateOf{w}, func() bool { return !w.starting })
	w.service = NewService(w, func(cluster string) ClusterClient {
		if cluster == "east" {
			return w.local
		}
		return NewLocalCluster(stateOf{&world{state: []byte("{}")}}, func() bool { return true })
	})
	w.versions, w.incarnations, w.departures = map[string]string{}, map[string]string{}, departureTable{w, map[string][]byte{}}
	w.returns = &Returns{
		Ledger: w.local, Surveyor: w, Departures: w.departures,
		Migrations: func() (kept []migration.Migration) {
			for _, m := range w.created {
				if m.Origin.Cluster == "east" {
					kept = append(kept, *m)
				}
			}
			return kept
		},
		Deletions:   func(context.Context) ([]deletion.Status, error) { return w.deletions, nil },
		Incarnation: func(_ context.Context, _, namespace string) (string, error) { return w.incarnations[namespace], nil },
	}
	w.service.AllowReturns(func(context.Context, string) (ReturnClient, error) { return w.returns, nil })
	w.service.AllowExclusions(func(context.Context, string) error { return nil })
	return w
}

type departureTable struct {
	*world
	records map[string][]byte
}

func (d departureTable) Get(namespace string) (record Departures, ok bool) {
	return record, json.Unmarshal(d.records[namespace], &record) == nil
}

func (d departureTable) List() (all []Departures) {
	for namespace := range d.records {
		record, _ := d.Get(namespace)
		all = append(all, record)
	}
	return all
}

func (d departureTable) Update(_ context.Context, namespace string, change func(*Departures) error) (record Departures, err error) {
	record, _ = d.Get(namespace)
	if err := errors.Join(d.fault(), change(&record)); err != nil {
		return record, err
	}
	d.records[namespace], err = json.Marshal(record)
	return record, errors.Join(err, d.fault())
}

func (d departureTable) Delete(_ context.Context, namespace string, when func(Departures) bool) error {
	if record, ok := d.Get(namespace); ok && when(record) {
		delete(d.records, namespace)
	}
	return nil
}

func (w *world) fault() error {
	if w.calls++; w.calls == w.failAt {
		return errors.New("the outcome is unknown")
	}
	return nil
}

type stateOf struct{ *world }

func (b stateOf) Get(string) (state State, ok bool) {
	return state, json.Unmarshal(b.state, &state) == nil
}

func (b stateOf) Update(_ context.Context, key string, change func(*State) error) (state State, err error) {
	state, _ = b.Get(key)
	if err := b.fault(); err != nil {
		return state, err
	}
	if err := change(&state); err != nil {
		return state, err
	}
	b.writes++
	b.state, err = json.Marshal(state)
	return state, errors.Join(err, b.fault())
}

func (w *world) Clusters() []string               { return []string{"east", "west"} }
func (w *world) Announce(context.Context, string) {}

func (w *world) SurveyAll(ctx context.Context) []survey.Cluster {
	e, _ := w.Survey(ctx, "east")
	other, _ := w.Survey(ctx, "west")
	return []survey.Cluster{e, other}
}

func (w *world) Survey(_ context.Context, name string) (survey.Cluster, error) {
	w.surveys++
	cluster := survey.Cluster{Name: name, Leader: w.leader, TellsIncarnations: name == "east" || !w.untold}
	for _, nodeName := range map[string][]string{"east": {"e1", "e2", "e3"}, "west": {"w1"}}[name] {
		node := survey.Node{Name: nodeName, Storage: true, Drained: name == "east" && w.local.Drained(nodeName)}
		node.HostVersion = w.versions[nodeName]
		if node.Room.FreeDiskBytes = 10_000; nodeName == w.silent {
			node.Error = "no answer"
		}
		for _, ns := range slices.Sorted(maps.Keys(w.homes)) {
			if w.homes[ns] != (fleet.Place{Cluster: name, Node: nodeName}) {
				continue
			}
			holding := fleet.Holding{Namespace: ns, Node: nodeName, Shards: 1, Bytes: w.sizes[ns]}
			namespace := survey.Namespace{Name: ns, Home: nodeName, Holdings: []fleet.Holding{holding}, Policy: fleet.Policy{AllowedClusters: w.allowed[ns]}, DueAt: w.due[ns]}
			if stray := w.strays[ns]; stray != "" {
				namespace.Holdings = append(namespace.Holdings, fleet.Holding{Namespace: ns, Node: stray, Shards: 1, Bytes: 1})
			}
			if cluster.TellsIncarnations {
				namespace.Incarnation = w.incarnations[ns]
			}
			if m := w.latest(ns); m.Active() {
				namespace.Migration, namespace.Heading = m.Name, m.Destination
			}
			node.Holdings, cluster.Namespaces = append(node.Holdings, holding), append(cluster.Namespaces, namespace)
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	slices.SortFunc(cluster.Namespaces, func(a, b survey.Namespace) int { return cmp.Compare(a.Name, b.Name) })
	return cluster, nil
}

// Get is east's record.
func (w *world) Get(namespace string) (record custody.Record) {
	for _, m := range w.created {
		if m.Namespace == namespace && m.Origin.Cluster == "east" {
			record.Migration = m
		}
	}
	return record
}

func (w *world) latest(namespace string) (latest *migration.Migration) {
	for _, m := range w.created {
		if m.Namespace == namespace {
			latest = m
		}
	}
	return latest
}

func (w *world) named(name string) *migration.Migration {
	if i := slices.IndexFunc(w.created, func(m *migration.Migration) bool { return m.Name == name }); i >= 0 {
		return w.created[i]
	}
	return nil
}

func (w *world) Create(_ context.Context, r migration.Request) (migration.Status, error) {
	if err := errors.Join(w.fault(), w.refuse[r.Namespace]); err != nil {
		return migration.Status{}, err
	}
	if w.named(r.Name) == nil {
		require.False(w.t, w.latest(r.Namespace).Active(), "%s is moved twice at once", r.Namespace)
		m := &migration.Migration{
			Name: r.Name, Namespace: r.Namespace, Origin: w.homes[r.Namespace], Destination: r.Destination,
			Phase: migration.Migrating, Timeline: []migration.Step{{Phase: migration.Pending, At: w.now}},
		}
		require.Equal(w.t, cmp.Or(r.OriginCluster, m.Origin.Cluster), m.Origin.Cluster)
		if !m.BetweenNodes() {
			m.Incarnation = cmp.Or(w.incarnations[r.Namespace], r.Name)
		}
		w.created = append(w.created, m)
	}
	return migration.Status{Migration: *w.named(r.Name)}, w.fault()
}

func (w *world) Amend(_ context.Context, name string, a migration.Amendment) (migration.Status, error) {
	m := w.named(name)
	if m == nil {
		return migration.Status{}, fault.NotFound.Errorf("no migration %s", name)
	}
	err := m.Amend(a, w.now)
	return migration.Status{Migration: *m}, err
}

func (w *world) running() []*migration.Migration {
	return slices.DeleteFunc(slices.Clone(w.created), func(m *migration.Migration) bool { return !m.Active() })
}

func (w *world) newRunner() *Runner {
	logger, _ := test.NewNullLogger()
	return &Runner{Ledger: w.local, Surveyor: w, Migrations: w, Custody: w, Retention: time.Hour, Logger: logger, Returns: w.returns, Home: func(namespace string) (string, bool) {
		return w.homes[namespace].Node, w.homes[namespace].Cluster == "east"
	}}
}

// pass is one pass of a runner that has just become the leader's, unless one stays.
func (w *world) pass() {
	runner := w.runner
	w.now = w.now.Add(5 * time.Millisecond)
	if runner == nil {
		runner, w.now = w.newRunner(), w.now.Add(time.Second)
	}
	if err := runner.pass(w.t.Context(), w.now); w.failAt == 0 {
		require.NoError(w.t, err)
	}
}

// finishOne ends the oldest running migration.
func (w *world) finishOne() {
	running := w.running()
	if len(running) == 0 {
		return
	}
	switch m := running[0]; {
	case m.Undo != nil:
		m.Phase = m.Undo.Outcome
	case w.doomed[m.Namespace]:
		m.Phase, m.Error = migration.Failed, "the disk is full"
	default:
		m.Phase, w.homes[m.Namespace] = migration.Completed, m.Destination
		delete(w.strays, m.Namespace)
		w.incarnations[m.Namespace] = cmp.Or(m.Incarnation, w.incarnations[m.Namespace])
		if m.Origin.Cluster == "east" && !m.BetweenNodes() {
			require.NoError(w.t, w.returns.NoteRemoval(w.t.Context(), m.Namespace))
		}
	}
}

func (w *world) start(request Request) Operation {
	o, err := w.service.Start(w.t.Context(), request)
	require.NoError(w.t, err)
	return o
}

func (w *world) operation(name string) Operation {
	o, err := w.service.Get(w.t.Context(), name)
	require.NoError(w.t, err)
	return o
}

// toEnd runs an operation out, and holds it to its concurrency on the way.
func (w *world) toEnd(o Operation) Operation {
	for range 1000 {
		w.pass()
		w.pass()
		require.LessOrEqual(w.t, len(w.running()), o.Concurrency)
		if o = w.operation(o.Name); o.Phase.Ended() {
			return o
		}
		w.finishOne()
	}
	require.FailNow(w.t, "it does not end", "%+v", o)
	return o
}

func (w *world) spread() map[string]int {
	counts := map[string]int{}
	for _, home := range w.homes {
		counts[home.Node]++
	}
	return counts
}
