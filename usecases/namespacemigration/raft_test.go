package namespacemigration_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/catalog"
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

func (r raft) VerifyLeader(ctx context.Context) error {
	return r.atomically(ctx, call{port: "Raft.VerifyLeader", kind: reads}, func() error { return r.leads(ctx) })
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

// taskLog is the log under the real journal. As on the host, a write that changes
// nothing asks no quorum, so a deposed leader can succeed at it.
type taskLog struct{ *process }

func (l taskLog) Entries() []journal.Entry { return slices.Clone(l.view.Load().entries) }

func (l taskLog) CatchUp(ctx context.Context) error {
	if ctx.Value(termKey{}) == nil && l.term.Load() == 0 {
		return raft(l).Barrier(ctx)
	}
	return l.do(ctx, call{port: "Journal.CatchUp", kind: reads}, func() error { return l.believesItLeads(ctx) })
}

func (l taskLog) Create(ctx context.Context, id string, payload []byte) error {
	var index uint64
	if err := l.atomically(ctx, call{port: "Journal.Create", kind: writes}, func() error {
		if ctx.Value(termKey{}) != nil {
			if err := l.leads(ctx); err != nil {
				return err
			}
		} else if l.cutOff || l.cluster.leader == nil {
			return errNoQuorum
		}
		if slices.ContainsFunc(l.cluster.head().entries, func(e journal.Entry) bool { return e.ID == id }) {
			return errRaced
		}
		l.w.commit(l.cluster, func(s *state) {
			index = s.index
			s.entries = append(slices.Clip(s.entries), journal.Entry{ID: id, Index: index, Payload: payload})
		})
		return nil
	}); err != nil {
		return err
	}
	return l.reach(ctx, index)
}

func (l taskLog) Remove(ctx context.Context, entry journal.Entry) error {
	return l.write(ctx, "Journal.Remove", acme, func(s *state) {
		s.entries = slices.DeleteFunc(slices.Clone(s.entries), func(e journal.Entry) bool { return e.Index == entry.Index })
	})
}

// committed is a cluster's log as a quorum has it. It is only read.
type committed struct {
	journal.Log
	cluster *cluster
}

func (c committed) Entries() []journal.Entry { return slices.Clone(c.cluster.head().entries) }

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

// Level amends a collection in place if its layout allows, as the host does, and
// otherwise drops it and makes it anew, empty.
func (c catalogs) Level(ctx context.Context, want catalog.Catalog, node string) error {
	for _, have := range c.view.Load().catalog.Collections {
		if wanted, ok := want.Collection(have.Name); ok && wanted.Layout.Extends(have.Layout) {
			continue
		}
		if err := c.write(ctx, "Catalogs.Level", want.Namespace, func(s *state) { drop(&s.catalog, have.Name) }); err != nil {
			return err
		}
	}
	for _, collection := range want.Collections {
		if have, ok := c.view.Load().catalog.Collection(collection.Name); ok && bytes.Equal(have.Definition, collection.Definition) {
			continue
		}
		if err := c.write(ctx, "Catalogs.Level", want.Namespace, func(s *state) { put(&s.catalog, placed(collection, node, s.index)) }); err != nil {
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
