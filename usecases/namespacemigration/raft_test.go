package namespacemigration_test

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

var (
	errNotLeader = fault.NotLeader.Errorf("this node does not lead")
	errNoQuorum  = errors.New("the entry did not reach a quorum")
	errRaced     = errors.New("another writer won")
)

// raft is the Raft port.
type raft struct{ *process }

func (r raft) Nodes() []string {
	names := make([]string, len(r.cluster.nodes))
	for i, n := range r.cluster.nodes {
		names[i] = n.Node
	}
	return names
}

func (r raft) StorageNodes() []string { return r.Nodes() }
func (r raft) Announce() uint64       { return r.view.Load().index }

// InTouch is wrong on a node that is cut off, as it is for a while on a real one.
func (r raft) InTouch() bool { return true }

func (r raft) Lead(ctx context.Context) (context.Context, error) {
	err := r.do(ctx, call{port: "Raft.Lead", kind: reads}, func() error { return r.believesItLeads(ctx) })
	if err != nil || ctx.Value(termKey{}) != nil {
		return ctx, err
	}
	return context.WithValue(ctx, termKey{}, r.term.Load()), nil
}

func (p *process) believesItLeads(ctx context.Context) error {
	term := p.term.Load()
	if bound, ok := ctx.Value(termKey{}).(uint64); term == 0 || ok && bound != term {
		return errNotLeader
	}
	return ctx.Err()
}

// leads is the truth, which only a quorum can tell. The lock is held.
func (p *process) leads(ctx context.Context) error {
	if err := p.believesItLeads(ctx); err != nil {
		return err
	}
	if p.ctx.Err() != nil || p.term.Load() != p.cluster.term {
		return errNoQuorum
	}
	return nil
}

func (r raft) Barrier(ctx context.Context) error {
	var index uint64
	if err := r.atomically(ctx, call{port: "Raft.Barrier", kind: reads}, func() error {
		if index = r.cluster.head().index; ctx.Value(termKey{}) != nil {
			return r.leads(ctx)
		}
		if r.cutOff || r.cluster.leader == nil {
			return errNoQuorum
		}
		return nil
	}); err != nil {
		return err
	}
	return r.reach(ctx, index)
}

func (p *process) AwaitApplied(ctx context.Context, index uint64) error {
	if p.view.Load().index >= index {
		return nil // The host cannot fail this.
	}
	return p.do(ctx, call{port: "Raft.AwaitApplied", kind: reads}, func() error {
		// Calls that one entry wakes go on at different instants.
		apart := 1 + time.Duration(time.Now().UnixNano())%callTime
		return cmp.Or(p.reach(ctx, index), event.Wait(ctx, nil, apart))
	})
}

func (p *process) reach(ctx context.Context, index uint64) error {
	for next := p.applied.Next(); p.view.Load().index < index; next = p.applied.Next() {
		select {
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// write is one entry by a leader.
func (p *process) write(ctx context.Context, port, namespace string, change func(*state)) error {
	return p.atomically(ctx, call{port: port, kind: writes}, func() error {
		if namespace != acme {
			p.w.violated("%s touched the namespace %q", port, namespace)
		}
		err := p.leads(ctx)
		if err == nil {
			p.w.commit(p.cluster, change)
		}
		return err
	})
}

// row is the one record of a table. Its version is the index of its last change.
type row[T any] struct {
	key     string
	value   T
	version uint64
}

// table is a compare-and-set journal. As in the real one, a write that changes
// nothing asks no quorum, so a deposed leader can succeed at it.
type table[T any] struct {
	*process
	of    func(*state) *row[T]
	clone func(T) T
}

func (t table[T]) Err() error { return nil }

func (t table[T]) Get(key string) (value T, ok bool) {
	if r := t.of(t.view.Load()); r.key == key && key != "" {
		return r.value, true
	}
	return value, false
}

func (t table[T]) List() []T {
	if r := t.of(t.view.Load()); r.key != "" {
		return []T{r.value}
	}
	return nil
}

func (t table[T]) Update(ctx context.Context, key string, change func(*T) error) (value T, err error) {
	err = t.do(ctx, call{port: "Journal.Update", kind: writes}, func() error {
		for {
			if err := t.believesItLeads(ctx); err != nil {
				return err
			}
			read := t.of(t.view.Load())
			value = t.clone(read.value)
			if err := change(&value); err != nil || reflect.DeepEqual(&value, &read.value) {
				return err
			}
			if err := t.swap(ctx, read.version, row[T]{key: key, value: t.clone(value)}); !errors.Is(err, errRaced) {
				return err
			}
		}
	})
	return value, err
}

func (t table[T]) Delete(ctx context.Context, key string, when func(T) bool) error {
	return t.do(ctx, call{port: "Journal.Delete", kind: writes}, func() error {
		if read := t.of(t.view.Load()); read.key == key && when(read.value) {
			return t.swap(ctx, read.version, row[T]{})
		}
		return nil
	})
}

func (t table[T]) swap(ctx context.Context, read uint64, next row[T]) (err error) {
	time.Sleep(callTime) // Another writer may come between. The host cannot be interrupted here.
	t.w.locked(func() {
		if err = t.leads(context.WithoutCancel(ctx)); err == nil && t.of(t.cluster.head()).version != read {
			err = errRaced
		}
		if err == nil {
			t.w.commit(t.cluster, func(s *state) {
				next.version = s.index
				*t.of(s) = next
			})
		}
	})
	return err
}

func cloneRecord(r custody.Record) custody.Record {
	r.Tenure, r.Migration, r.Incoming = copyOf(r.Tenure), copyOf(r.Migration), copyOf(r.Incoming)
	return r
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// catalogs is the Catalogs port. A method of several entries can fail between them.
type catalogs struct{ *process }

func (c catalogs) Busy(string) migration.Blockers                { return nil }
func (c catalogs) Objections(catalog.Catalog) migration.Blockers { return nil }
func (c catalogs) State(string) catalog.State                    { return c.view.Load().catalog.State }

func (c catalogs) Home(namespace string) (string, bool) {
	have := &c.view.Load().catalog
	return have.Home, namespace == neighbour || have.State != catalog.Absent
}

func (c catalogs) Read(string) (have catalog.Catalog, err error) {
	err = c.do(c.ctx, call{port: "Catalogs.Read", kind: reads}, func() error {
		have = c.view.Load().catalog
		return nil
	})
	return have, err
}

func (c catalogs) Create(ctx context.Context, namespace, home string) error {
	return c.write(ctx, "Catalogs.Create", namespace, func(s *state) {
		if s.catalog.State == catalog.Absent {
			s.catalog = catalog.Catalog{Namespace: namespace, State: catalog.Active, Home: home}
		}
	})
}

func (c catalogs) Level(ctx context.Context, want catalog.Catalog, node string) error {
	for _, collection := range want.Collections {
		if _, ok := c.view.Load().catalog.Collection(collection.Name); ok {
			continue
		}
		if err := c.write(ctx, "Catalogs.Level", want.Namespace, func(s *state) {
			s.catalog.Collections = append(slices.Clone(s.catalog.Collections), placed(collection, node, s.index))
		}); err != nil {
			return err
		}
	}
	return c.write(ctx, "Catalogs.Level", want.Namespace, func(s *state) { s.catalog.Users = want.Users })
}

func placed(c catalog.Collection, node string, index uint64) catalog.Collection {
	c.Version, c.Shards = index, []catalog.Shard{{Name: c.Shards[0].Name, Node: node, Activity: catalog.Open}}
	return c
}

func (c catalogs) Finish(ctx context.Context, namespace string, _ migration.Handover) error {
	return c.write(ctx, "Catalogs.Finish", namespace, func(*state) {})
}

func (c catalogs) Place(ctx context.Context, namespace string, placement migration.Placement) error {
	for i, collection := range c.view.Load().catalog.Collections {
		node := placement.Node(collection.Name, collection.Shards[0].Name)
		if node == collection.Shards[0].Node {
			continue
		}
		if err := c.write(ctx, "Catalogs.Place", namespace, func(s *state) {
			s.catalog.Collections = slices.Clone(s.catalog.Collections)
			s.catalog.Collections[i] = placed(collection, node, s.index)
		}); err != nil {
			return err
		}
	}
	return c.write(ctx, "Catalogs.Place", namespace, func(s *state) { s.catalog.Home = placement.Home })
}

func (c catalogs) MarkDeleting(ctx context.Context, namespace string) error {
	return c.write(ctx, "Catalogs.MarkDeleting", namespace, func(s *state) {
		if s.catalog.State.Live() {
			c.w.checkPurge(c.cluster)
			s.catalog.State = catalog.Deleting
		}
	})
}
