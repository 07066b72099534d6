package placement

import (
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
	calls, failAt int

	local   *LocalCluster
	service *Service
}

func east(node string) fleet.Place { return fleet.Place{Cluster: "east", Node: node} }

// newWorld puts namespaces ns0, ns1 and so on, of 100 bytes each, on e1.
func newWorld(t *testing.T, namespaces int) *world {
	w := &world{t: t, now: time.Now(), state: []byte("{}"), homes: map[string]fleet.Place{}, sizes: map[string]int64{}, refuse: map[string]error{}, doomed: map[string]bool{}}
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
	return w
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
	cluster := survey.Cluster{Name: name}
	for _, nodeName := range map[string][]string{"east": {"e1", "e2", "e3"}, "west": {"w1"}}[name] {
		node := survey.Node{Name: nodeName, Storage: true, Drained: name == "east" && w.local.Drained(nodeName)}
		if node.Room.FreeDiskBytes = 10_000; nodeName == w.silent {
			node.Error = "no answer"
		}
		for _, ns := range slices.Sorted(maps.Keys(w.homes)) {
			if w.homes[ns] != (fleet.Place{Cluster: name, Node: nodeName}) {
				continue
			}
			holding := fleet.Holding{Namespace: ns, Node: nodeName, Shards: 1, Bytes: w.sizes[ns]}
			namespace := survey.Namespace{Name: ns, Home: nodeName, Holdings: []fleet.Holding{holding}}
			if m := w.Get(ns).Migration; m.Active() {
				namespace.Migration, namespace.Heading = m.Name, m.Destination
			}
			node.Holdings, cluster.Namespaces = append(node.Holdings, holding), append(cluster.Namespaces, namespace)
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	return cluster, nil
}

func (w *world) Get(namespace string) (record custody.Record) {
	for _, m := range w.created {
		if m.Namespace == namespace {
			record.Migration = m
		}
	}
	return record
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
		require.False(w.t, w.Get(r.Namespace).Migration.Active(), "%s is moved twice at once", r.Namespace)
		w.created = append(w.created, &migration.Migration{Name: r.Name, Namespace: r.Namespace, Destination: r.Destination, Phase: migration.Migrating})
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

// pass is one pass of a runner that has just become the leader's.
func (w *world) pass() {
	logger, _ := test.NewNullLogger()
	runner := &Runner{Ledger: w.local, Surveyor: w, Migrations: w, Custody: w, Retention: time.Hour, Logger: logger}
	w.now = w.now.Add(time.Second)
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
