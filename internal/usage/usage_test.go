package usage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
)

// world is the clusters east, of e1 and e2, and west, of w1, on one clock.
type world struct {
	now      time.Time
	clusters map[string]*cluster
	nodes    map[string]*member
}

type cluster struct {
	members []string
	present map[string]bool
	records map[string]custody.Record
	proxies []survey.Proxy
}

func (c *cluster) Nodes() []string                     { return c.members }
func (c *cluster) Home(name string) (string, bool)     { return "", c.present[name] }
func (c *cluster) Get(namespace string) custody.Record { return c.records[namespace] }
func (c *cluster) Trusted(string) bool                 { return true }
func (c *cluster) Unfinished() []custody.Record        { return slices.Collect(maps.Values(c.records)) }

func (c *cluster) Namespaces() (all []survey.Namespace) {
	for name := range c.present {
		all = append(all, survey.Namespace{Name: name})
	}
	return all
}

func (c *cluster) PointedTo() (clusters []string) {
	for _, record := range c.records {
		for _, pointer := range record.Pointers {
			clusters = append(clusters, pointer.Owner.Cluster)
		}
	}
	return clusters
}

type member struct {
	*Node
	file  memoryFile
	share Share
	lists []string
	// fails is the answer to every call, if it is set.
	fails error
}

type memoryFile struct {
	content []byte
	written chan struct{}
}

func (f *memoryFile) Read() ([]byte, error) {
	if f.content == nil {
		return nil, fs.ErrNotExist
	}
	return f.content, nil
}

func (f *memoryFile) Write(content []byte) error {
	if f.content = content; f.written != nil {
		f.written <- struct{}{}
	}
	return nil
}

func newWorld() *world {
	w := &world{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), clusters: map[string]*cluster{}, nodes: map[string]*member{}}
	for name, members := range map[string][]string{"east": {"e1", "e2"}, "west": {"w1"}} {
		c := &cluster{members: members, present: map[string]bool{}, records: map[string]custody.Record{}}
		w.clusters[name] = c
		for _, node := range members {
			m := &member{lists: []string{"east", "west"}}
			m.Node = &Node{
				Self: fleet.Place{Cluster: name, Node: node}, Counter: NewCounter(c, c, w.clock), Registry: c, Nodes: c.Nodes,
				Clusters: func() []string { return m.lists }, Barrier: func(context.Context) error { return nil },
				Share: func(context.Context, string) (Share, error) { return m.share, nil },
			}
			w.nodes[node] = m
		}
	}
	w.clusters["east"].present["acme"] = true
	w.pass(0)
	return w
}

func (w *world) clock() time.Time { return w.now }

func (w *world) pass(d time.Duration) {
	for _, m := range w.nodes {
		m.Counter.refresh()
	}
	w.now = w.now.Add(d)
}

func call[Q, A any](w *world, method func(*Node, context.Context, Q) (A, error)) func(context.Context, fleet.Place, Q) (A, error) {
	return func(ctx context.Context, at fleet.Place, question Q) (answer A, err error) {
		if m := w.nodes[at.Node]; m.fails == nil {
			return method(m.Node, ctx, question)
		}
		return answer, w.nodes[at.Node].fails
	}
}

// service is w1's.
func (w *world) service() *Service {
	return &Service{Node: w.nodes["w1"].Node, Calls: Calls{
		Members: func(_ context.Context, at fleet.Place) ([]string, error) { return w.clusters[at.Cluster].members, nil },
		Count:   call(w, (*Node).Count), Uses: call(w, (*Node).Uses), Dependence: call(w, (*Node).Dependence),
	}}
}

func (w *world) restart(t *testing.T, node string) {
	m := w.nodes[node]
	_, err := m.Counter.write(&m.file)
	require.NoError(t, err)
	c := w.clusters[m.Self.Cluster]
	m.Counter = NewCounter(c, c, w.clock)
	require.NoError(t, m.Counter.Load(&m.file))
}

func (w *world) moveWest() survey.Namespace {
	delete(w.clusters["east"].present, "acme")
	w.clusters["east"].records["acme"] = custody.Record{Namespace: "acme", Pointers: []custody.Claim{{Incarnation: "first", Epoch: 1, Owner: fleet.Place{Cluster: "west"}}}}
	w.clusters["west"].present["acme"] = true
	w.pass(0)
	return survey.Namespace{Name: "acme", Incarnation: "first"}
}

func (w *world) retirement(t *testing.T) Retirement {
	var surveys []survey.Cluster
	for name, c := range w.clusters {
		s := survey.Cluster{Name: name, Namespaces: c.Namespaces()}
		for _, node := range c.members {
			s.Nodes = append(s.Nodes, survey.Node{Name: node, Stock: survey.Stock{Proxies: c.proxies}})
		}
		surveys = append(surveys, s)
	}
	return w.service().Retirement(t.Context(), surveys, Question{Cluster: "east", QuietFor: time.Hour})
}

var (
	acme    = survey.Namespace{Name: "acme"}
	errDown = errors.New("connection refused")
)

func TestASizeIsExactOnlyIfEveryShardWasCounted(t *testing.T) {
	whole, half := Share{Objects: 7, Bytes: 70, Shards: 2, Counted: 2}, Share{Objects: 3, Bytes: 30, Shards: 2, Counted: 1}
	for name, c := range map[string]struct {
		e1, e2  Share
		e2Fails error
		want    Size
	}{
		"on two nodes":             {half, half, nil, Size{6, 60, true, nil}},
		"empty":                    {Share{}, Share{}, nil, Size{0, 0, true, nil}},
		"a silent node has none":   {whole, Share{}, errDown, Size{7, 70, true, nil}},
		"a silent node has some":   {half, half, errDown, Size{3, 30, true, []string{"east/e2 did not answer"}}},
		"an older node has all":    {Share{Shards: 2}, whole, errors.ErrUnsupported, Size{0, 0, false, []string{"east/e2 runs an older Drover"}}},
		"a shard is counted twice": {whole, half, nil, Size{10, 100, true, []string{"its shards changed while they were counted, or lie on a node that has left"}}},
		"offloaded and unreadable": {
			Share{Objects: 1, Shards: 4, Counted: 1, Offloaded: 2, Unreadable: 1},
			Share{Shards: 4, Offloaded: 2},
			nil,
			Size{1, 0, true, []string{"2 offloaded tenants could not be counted", "1 shard could not be read"}},
		},
	} {
		w := newWorld()
		w.nodes["e1"].share, w.nodes["e2"].share, w.nodes["e2"].fails = c.e1, c.e2, c.e2Fails
		assert.Equal(t, c.want, w.service().Count(t.Context(), "east", "acme"), name)
	}
}

func TestARateIsTheMeanOfTheLastMinuteOverAllNodes(t *testing.T) {
	w := newWorld()
	minute := func(perNode int) {
		for range samples {
			for _, node := range []string{"e1", "e2"} {
				w.nodes[node].Counter.sample()
				for range perNode {
					w.nodes[node].Counter.Used("acme", w.now)
				}
			}
			w.pass(sampleEvery)
		}
	}
	minute(50)
	assert.InDelta(t, 10, w.service().Use(t.Context(), "east", acme).Rate, 0.001)
	minute(0)
	assert.Zero(t, w.service().Use(t.Context(), "east", acme).Rate)
}

func TestMadeUpNamesTakeNoMemory(t *testing.T) {
	w := newWorld()
	for n := range 1000 {
		w.nodes["e1"].Counter.Used(fmt.Sprint("n", n), w.now)
	}
	assert.Len(t, w.nodes["e1"].Counter.served, 1)
}

func TestALastUseOutlastsRestartsAndMovesButNotItsNamespace(t *testing.T) {
	w := newWorld()
	began := w.now
	w.pass(time.Hour)
	used := w.now
	w.nodes["e2"].Counter.Used("acme", used)
	w.pass(time.Hour)
	w.restart(t, "e2")
	assert.Equal(t, Use{Told: true, Last: used, Since: began}, w.service().Use(t.Context(), "east", acme))

	w.nodes["e2"].fails = errDown
	assert.Equal(t, Use{Told: true, Gaps: []string{"east/e2 did not answer"}}, w.service().Use(t.Context(), "east", acme))
	w.nodes["e2"].fails = nil

	moved := w.moveWest()
	w.restart(t, "e2")
	assert.Equal(t, Use{Told: true, Last: used, Since: w.now}, w.service().Use(t.Context(), "west", moved))
	assert.Zero(t, w.service().Use(t.Context(), "west", survey.Namespace{Name: "acme", Incarnation: "second"}).Last)

	w.nodes["w1"].Counter.Used("acme", w.now)
	w.nodes["w1"].Counter.Removed("acme")
	assert.Zero(t, w.service().Use(t.Context(), "west", acme).Last, "the next one of its name")
}

func TestCountingBeginsAgainWhenWhatANodeKnewIsGone(t *testing.T) {
	for name, lose := range map[string]func(*world){
		"it leaves": func(w *world) { w.clusters["east"].members = []string{"e1"} },
		"its file is damaged": func(w *world) {
			w.nodes["e2"].Counter = NewCounter(w.clusters["east"], w.clusters["east"], w.clock)
			require.Error(t, w.nodes["e2"].Counter.Load(&memoryFile{content: []byte(`{"format":2}`)}))
		},
	} {
		w := newWorld()
		w.clusters["east"].present["globex"] = true
		w.moveWest()
		w.pass(48 * time.Hour)
		lose(w)
		assert.Equal(t, w.now, w.service().Use(t.Context(), "east", survey.Namespace{Name: "globex"}).Since, name)
		assert.Equal(t, w.now, w.retirement(t).Since, name)
	}
}

func TestAUseAfterAQuietTimeIsSavedWithoutWaitingForAStop(t *testing.T) {
	w := newWorld()
	counter, file := w.nodes["e1"].Counter, &memoryFile{written: make(chan struct{})}
	<-counter.unsaved
	ctx, stop := context.WithCancel(t.Context())
	go counter.Save(ctx, file, func(err error) { t.Error(err) })
	counter.OldAddressUsed("globex")
	<-file.written
	assert.Contains(t, string(file.content), "globex")

	counter.OldAddressUsed("globex")
	assert.Empty(t, counter.unsaved, "a busy namespace causes no write for each request")
	stop()
	<-file.written
}

func TestAClusterIsUnusedOnlyIfNothingNeedsItAndEverybodyHasSaidSo(t *testing.T) {
	toEast := migration.Migration{Destination: fleet.Place{Cluster: "east"}}
	for name, c := range map[string]struct {
		then func(*world)
		want State
		why  string
	}{
		"quiet":           {func(*world) {}, Unused, ""},
		"a namespace":     {func(w *world) { w.clusters["east"].present["globex"] = true }, InUse, "it still has globex"},
		"a silent node":   {func(w *world) { w.nodes["e2"].fails = errDown }, Unknown, "east/e2 did not answer"},
		"an older node":   {func(w *world) { w.nodes["e1"].fails = errors.ErrUnsupported }, Unknown, "east/e1 runs an older Drover"},
		"emptied lately":  {func(w *world) { w.nodes["e1"].Counter.Removed("acme"); w.pass(time.Minute) }, Unknown, "only 1m0s of the 1h0m0s"},
		"a client lately": {func(w *world) { w.nodes["e2"].Counter.OldAddressUsed("acme"); w.restart(t, "e2") }, InUse, "old address for clients of acme"},
		"a client before": {func(w *world) { w.nodes["e2"].Counter.OldAddressUsed("acme"); w.pass(61 * time.Minute) }, Unused, ""},
		"a move that it has not heard the end of": {func(w *world) {
			w.clusters["west"].records["globex"] = custody.Record{Namespace: "globex", Unannounced: []migration.Migration{toEast}}
		}, InUse, "has not ended for globex"},
		"a proxy that lists both": {func(w *world) {
			w.clusters["east"].proxies = []survey.Proxy{{Name: "p", Clusters: []string{"east", "west"}}}
		}, Unused, ""},
		"a proxy that lacks west": {func(w *world) {
			w.clusters["east"].proxies = []survey.Proxy{{Name: "p", Clusters: []string{"east"}}}
		}, InUse, "the proxy at p goes through it, because it does not list west"},
		"a proxy's default": {func(w *world) {
			w.clusters["east"].proxies = []survey.Proxy{{Name: "p", Clusters: []string{"east", "west"}, Default: "east"}}
		}, Unused, "--default-cluster"},
		"a cluster that lacks west": {func(w *world) {
			north := &cluster{members: []string{"n1"}, records: map[string]custody.Record{"acme": {Pointers: []custody.Claim{{Owner: fleet.Place{Cluster: "east"}}}}}}
			node := *w.nodes["w1"].Node
			node.Self, node.Registry, node.Clusters = fleet.Place{Cluster: "north", Node: "n1"}, north, func() []string { return []string{"north", "east"} }
			w.clusters["north"], w.nodes["n1"] = north, &member{Node: &node}
		}, InUse, "node north/n1 goes through it, because it does not list west"},
	} {
		w := newWorld()
		w.moveWest()
		w.pass(2 * time.Hour)
		c.then(w)
		r := w.retirement(t)
		assert.Equal(t, c.want, r.State(), "%s: %+v", name, r)
		assert.Contains(t, fmt.Sprint(r.Reasons, r.Unknown, r.Warnings), c.why, name)
	}
}
