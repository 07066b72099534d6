package receipt_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/receipt"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	retention = time.Hour
	keepFor   = 100 * time.Hour
)

var errInjected = errors.New("an injected fault")

// world is a fleet in memory. One lock guards all of it.
type world struct {
	t        *testing.T
	mu       sync.Mutex
	listed   []string
	clusters map[string]*cluster
	// away has the clusters and nodes that give an error for every call.
	away map[string]error
	// failAt is the call to a port that fails, counted from 1, and after says that it has its effect first.
	calls, failAt int
	after         bool
}

type cluster struct {
	*world
	name          string
	members       []string
	services      map[string]*receipt.Service
	handlers      map[string]receipt.Calls
	changed       event.Signal
	receipts      *table[receipt.Record]
	namespaces    *table[custody.Record]
	moves         *table[migration.Migration]
	pages         *table[deletion.Page]
	confirmations *table[deletion.Confirmation]
	present       map[string]bool
	backend       receipt.Backend
	offloaded     map[string]int
	local         map[string][]snapshot.Info
	uploads       []upload
	stores        map[string]receipt.Vault
	stop          func()
}

// upload goes on until it is cancelled and its node is up, and then leaves its snapshot in the store all the same.
type upload struct {
	snapshot.Snapshot
	into *vault
}

// inWorld has east with two nodes and west with one. They share the store main, and west has the store own too.
func inWorld(t *testing.T, test func(w *world, east, west *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, listed: []string{"east", "west"}, clusters: map[string]*cluster{}, away: map[string]error{}}
		main := w.newVault("m")
		test(w, w.add("east", map[string]receipt.Vault{"main": main}, "east-0", "east-1"),
			w.add("west", map[string]receipt.Vault{"main": main, "own": w.newVault("o")}, "west-0"))
	})
}

func (w *world) edit(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// port runs one call under the lock.
func (w *world) port(effect func() error) (err error) {
	w.edit(func() {
		if w.calls++; w.calls != w.failAt || w.after {
			err = effect()
		}
		if w.calls == w.failAt {
			err = errInjected
		}
	})
	return err
}

func (w *world) add(name string, stores map[string]receipt.Vault, members ...string) *cluster {
	c := &cluster{
		world: w, name: name, members: members, stores: stores, services: map[string]*receipt.Service{}, backend: receipt.Backend{Name: "s3"},
		present: map[string]bool{}, offloaded: map[string]int{}, local: map[string][]snapshot.Info{}, handlers: map[string]receipt.Calls{}, stop: func() {},
	}
	c.receipts, c.namespaces, c.moves = newTable[receipt.Record](c), newTable[custody.Record](c), newTable[migration.Migration](c)
	c.pages, c.confirmations = newTable[deletion.Page](c), newTable[deletion.Confirmation](c)
	logger := logrus.New()
	logger.SetOutput(io.Discard)
	for _, member := range members {
		n := node{c, member}
		c.services[member] = receipt.NewService(receipt.Ports{
			Self: fleet.Place{Cluster: name, Node: member}, Host: n, Snapshots: n, Offload: n, Stores: stores, Retention: retention, KeepFor: keepFor, Logger: logger,
			Clusters: func() (all []string) {
				w.edit(func() { all = slices.DeleteFunc(slices.Clone(w.listed), func(c string) bool { return c == name }) })
				return append([]string{name}, all...)
			},
			Journal: receipt.Journal{Receipts: c.receipts, Namespaces: c.namespaces, Moves: c.moves, Pages: c.pages, Confirmations: c.confirmations, Changed: c.changed.Next},
			Require: func(context.Context, string) error { return nil },
		}, func(here receipt.Calls) receipt.Calls {
			c.handlers[member] = here
			return w.network()
		})
	}
	w.edit(func() { w.clusters[name] = c })
	w.t.Cleanup(func() { c.stop() })
	return c
}

func (w *world) network() receipt.Calls {
	return receipt.Calls{
		Known:    over(w, func(h receipt.Calls) receipt.Call[string, receipt.Known] { return h.Known }),
		Cluster:  over(w, func(h receipt.Calls) receipt.Call[receipt.Question, receipt.ClusterAnswer] { return h.Cluster }),
		Mentions: over(w, func(h receipt.Calls) receipt.Call[receipt.Mentions, []string] { return h.Mentions }),
		Begin:    over(w, func(h receipt.Calls) receipt.Call[receipt.Deletion, struct{}] { return h.Begin }),
		Node:     over(w, func(h receipt.Calls) receipt.Call[receipt.Question, receipt.NodeAnswer] { return h.Node }),
		Store:    over(w, func(h receipt.Calls) receipt.Call[receipt.Question, receipt.Findings] { return h.Store }),
	}
}

func over[Request, Answer any](w *world, pick func(receipt.Calls) receipt.Call[Request, Answer]) receipt.Call[Request, Answer] {
	return func(ctx context.Context, to fleet.Place, request Request) (answer Answer, err error) {
		var handlers receipt.Calls
		if err := w.port(func() error {
			c := w.clusters[to.Cluster]
			if to.Node == "" {
				to.Node = c.members[0]
			}
			handlers = c.handlers[to.Node]
			return errors.Join(w.away[to.Cluster], w.away[to.Node])
		}); err != nil {
			return answer, err
		}
		answer, err = pick(handlers)(ctx, to, throughJSON(request))
		return throughJSON(answer), err
	}
}

func throughJSON[T any](value T) (copied T) {
	encoded, err := json.Marshal(value)
	if err := errors.Join(err, json.Unmarshal(encoded, &copied)); err != nil {
		panic(err)
	}
	return copied
}

func (c *cluster) service() *receipt.Service { return c.services[c.name+"-0"] }

// lead begins a new term.
func (c *cluster) lead() {
	c.stop()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = c.service().Lead(ctx) })
	for store := range c.stores {
		running.Go(func() { _ = c.service().Archive(ctx, store) })
	}
	c.stop = func() {
		cancel()
		running.Wait()
	}
}

// remove records a finished deletion as the cascade does.
func (c *cluster) remove(record deletion.Record) {
	time.Sleep(time.Second)
	record.Started = time.Now().UnixMilli()
	record.Index = uint64(record.Started)
	var members []string
	c.edit(func() { members = slices.Clone(c.members) })
	c.pages.set("0", func(p *deletion.Page) { p.Add(record, members) })
	for c.service().Note(c.t.Context(), record) != nil {
		time.Sleep(time.Millisecond)
	}
	c.namespaces.set(record.Namespace, func(r *custody.Record) { r.Tenure = nil })
	c.edit(func() { delete(c.present, record.Namespace) })
	for _, member := range members {
		c.confirm(member)
	}
	c.pages.set("0", func(p *deletion.Page) { p.Lines[len(p.Lines)-1].Finished = time.Now().UnixMilli() })
	time.Sleep(time.Second)
}

func (c *cluster) confirm(member string) {
	page, _ := c.pages.Get("0")
	c.confirmations.set(member, func(f *deletion.Confirmation) { f.Node, f.Through = member, uint64(page.Used) })
}

func (c *cluster) serve(namespace string, tenure custody.Tenure) {
	c.namespaces.set(namespace, func(r *custody.Record) { r.Namespace, r.Tenure = namespace, &tenure })
	c.edit(func() { c.present[namespace] = true })
}

func (c *cluster) backUp(id string, namespaces ...string) {
	c.edit(func() {
		c.backend.Backups = append(c.backend.Backups, receipt.HostBackup{ID: id, StartedAt: time.Now().UTC(), Namespaces: namespaces})
	})
}

func (c *cluster) vault(name string) *vault { return c.stores[name].(*vault) }

func (c *cluster) get(id string) receipt.Receipt {
	c.t.Helper()
	r, _, err := c.service().Get(c.t.Context(), receipt.Selector{Namespace: "acme", ID: id})
	require.NoError(c.t, err)
	return r
}

// node implements the ports of one node.
type node struct {
	*cluster
	member string
}

func (n node) Barrier(context.Context) error { return n.port(func() error { return nil }) }

func (n node) Nodes() (members []string) {
	n.edit(func() { members = slices.Clone(n.members) })
	return members
}

func (n node) Lookup(namespace string) (present, _ bool) {
	n.edit(func() { present = n.present[namespace] })
	return present, false
}

func (n node) NamespaceNames() (names []string) {
	n.edit(func() { names = slices.Collect(maps.Keys(n.present)) })
	return names
}

func (n node) Backends(context.Context) (backends []receipt.Backend) {
	n.edit(func() { backends = []receipt.Backend{n.backend} })
	return backends
}

func (n node) Count(_ context.Context, namespace string) (objects int, where string, err error) {
	err = n.port(func() error { objects = n.offloaded[namespace]; return nil })
	return objects, "s3://cold/" + namespace + ":", err
}

func (n node) Readers(_ context.Context, incarnation string, cancel bool) (running []snapshot.Snapshot, _ []snapshot.Restore, err error) {
	err = n.port(func() error {
		n.uploads = slices.DeleteFunc(n.uploads, func(u upload) bool {
			ends := u.Phase == snapshot.Undoing && n.away[u.Origin.Node] == nil
			if ends {
				u.into.snapshots = append(u.into.snapshots, u.Info)
			}
			return ends
		})
		for i, u := range n.uploads {
			if u.Incarnation != incarnation {
				continue
			}
			if running = append(running, u.Snapshot); cancel {
				n.uploads[i].Phase = snapshot.Undoing
			}
		}
		return nil
	})
	return running, nil, err
}

func entriesOf(infos []snapshot.Info) (entries []snapshot.Entry) {
	for _, info := range infos {
		entries = append(entries, snapshot.Entry{Info: info})
	}
	return entries
}

func without(infos []snapshot.Info, incarnation string) []snapshot.Info {
	return slices.DeleteFunc(infos, func(i snapshot.Info) bool { return i.Incarnation == incarnation })
}

func (n node) LocalSnapshots(context.Context) (entries []snapshot.Entry, err error) {
	err = n.port(func() error { entries = entriesOf(n.local[n.member]); return nil })
	return entries, err
}

func (n node) EraseLocal(_ context.Context, incarnation string) error {
	return n.port(func() error { n.local[n.member] = without(n.local[n.member], incarnation); return nil })
}

type vault struct {
	*world
	id        string
	down      bool
	snapshots []snapshot.Info
	receipts  map[string]receipt.Stored
}

func (w *world) newVault(id string) *vault {
	return &vault{world: w, id: id, receipts: map[string]receipt.Stored{}}
}

func (v *vault) call(effect func()) error {
	return v.port(func() error {
		if v.down {
			return fault.Unavailable.Errorf("it gave no answer about backups/globex")
		}
		effect()
		return nil
	})
}

func (v *vault) Identify(context.Context, bool) (string, error) { return v.id, v.call(func() {}) }

func (v *vault) List(context.Context, string) (entries []snapshot.Entry, err error) {
	err = v.call(func() { entries = entriesOf(v.snapshots) })
	return entries, err
}

func (v *vault) Holds(_ context.Context, _, incarnation string) (holds bool, err error) {
	err = v.call(func() { holds = len(without(slices.Clone(v.snapshots), incarnation)) < len(v.snapshots) })
	return holds, err
}

func (v *vault) Erase(_ context.Context, _, incarnation string) error {
	return v.call(func() { v.snapshots = without(v.snapshots, incarnation) })
}

func (v *vault) PutReceipt(_ context.Context, namespace string, label receipt.Label, content []byte) error {
	return v.call(func() { v.receipts[namespace+"/"+label.Name] = receipt.Stored{Label: label, Content: content} })
}

func (v *vault) Receipts(_ context.Context, namespace string) (found []receipt.Stored, _, err error) {
	err = v.call(func() {
		for key, stored := range v.receipts {
			if strings.HasPrefix(key, namespace+"/") && stored.Until.After(time.Now()) {
				found = append(found, stored)
			}
		}
	})
	return found, nil, err
}

func (v *vault) ExpireReceipts(context.Context) (kept []receipt.Label, err error) {
	err = v.call(func() {
		maps.DeleteFunc(v.receipts, func(_ string, s receipt.Stored) bool { return !s.Until.After(time.Now()) })
		for _, stored := range v.receipts {
			kept = append(kept, stored.Label)
		}
	})
	return kept, err
}

// table keeps its records as JSON would.
type table[T any] struct {
	c      *cluster
	values map[string]T
}

func newTable[T any](c *cluster) *table[T] { return &table[T]{c, map[string]T{}} }

func (t *table[T]) Get(key string) (value T, ok bool) {
	t.c.edit(func() { value, ok = t.values[key] })
	return value, ok
}

func (t *table[T]) List() (values []T) {
	t.c.edit(func() {
		for _, key := range slices.Sorted(maps.Keys(t.values)) {
			values = append(values, t.values[key])
		}
	})
	return values
}

func (t *table[T]) change(key string, change func(*T) error) (T, error) {
	value := throughJSON(t.values[key])
	err := change(&value)
	if err == nil {
		t.values[key] = throughJSON(value)
		t.c.changed.Fire()
	}
	return value, err
}

func (t *table[T]) set(key string, change func(*T)) {
	t.c.edit(func() { _, _ = t.change(key, func(value *T) error { change(value); return nil }) })
}

func (t *table[T]) Update(_ context.Context, key string, change func(*T) error) (value T, err error) {
	err = t.c.port(func() error { value, err = t.change(key, change); return err })
	return value, err
}

func (t *table[T]) Delete(_ context.Context, key string, when func(T) bool) error {
	return t.c.port(func() error {
		if value, ok := t.values[key]; ok && when(value) {
			delete(t.values, key)
		}
		return nil
	})
}
