package namespacesnapshot_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/shardmover"
)

var errNoQuorum = errors.New("the entry did not reach a quorum")

// raft is the Raft port.
type raft struct{ *process }

func (r raft) Nodes() []string        { return []string{r.cluster.nodes[0].Node, r.cluster.nodes[1].Node} }
func (r raft) StorageNodes() []string { return r.Nodes() }
func (r raft) Announce() uint64       { return r.view.Load().index }
func (r raft) InTouch() bool          { return true }

func (r raft) Lead(ctx context.Context) (context.Context, error) {
	term := r.term.Load()
	if bound, ok := ctx.Value(termKey{}).(uint64); term == 0 || ok && bound != term {
		return ctx, fault.NotLeader.Errorf("this node does not lead")
	}
	return context.WithValue(ctx, termKey{}, term), nil
}

func (r raft) Barrier(ctx context.Context) error {
	return r.withQuorum(ctx, call{port: "Raft.Barrier", kind: reads}, func() error { return nil })
}

func (p *process) AwaitApplied(ctx context.Context, index uint64) error {
	for next := p.applied.Next(); p.view.Load().index < index; next = p.applied.Next() {
		if err := event.Wait(ctx, next, storyLimit); err != nil {
			return err
		}
		settle()
	}
	return nil
}

// withQuorum runs work under the lock, and waits until this node has applied all that came before.
func (p *process) withQuorum(ctx context.Context, c call, work func() error) error {
	return p.do(ctx, c, func(ctx context.Context) (err error) {
		var index uint64
		p.w.locked(func() {
			term, bound := ctx.Value(termKey{}).(uint64)
			if err = errNoQuorum; p.ctx.Err() == nil && !p.cutOff && p.cluster.leader != nil && (!bound || term == p.cluster.term) {
				err = work()
				index = p.cluster.head.index
			}
		})
		return errors.Join(err, p.AwaitApplied(ctx, index))
	})
}

func (p *process) write(ctx context.Context, port string, change func(*state)) error {
	return p.withQuorum(ctx, call{port: port, kind: writes}, func() error {
		p.w.commit(p.cluster, change)
		return nil
	})
}

// taskLog is the log under the real journal. As on the host, a leader catches up
// without a quorum, so a deposed one can succeed at it.
type taskLog struct{ *process }

func (l taskLog) Entries() []journal.Entry { return slices.Clone(l.view.Load().entries) }

func (l taskLog) CatchUp(ctx context.Context) error {
	if ctx.Value(termKey{}) == nil && l.term.Load() == 0 {
		return raft(l).Barrier(ctx)
	}
	_, err := raft(l).Lead(ctx)
	return err
}

func (l taskLog) Create(ctx context.Context, id string, payload []byte) error {
	table, _, _ := strings.Cut(id, "/")
	return l.withQuorum(ctx, call{port: "Journal.Create", to: table, kind: writes}, func() error {
		if slices.ContainsFunc(l.cluster.head.entries, func(e journal.Entry) bool { return e.ID == id }) {
			return errors.New("another writer won")
		}
		l.w.commit(l.cluster, func(s *state) { s.entries = append(s.entries, journal.Entry{ID: id, Index: s.index, Payload: payload}) })
		return nil
	})
}

func (taskLog) Remove(context.Context, journal.Entry) error { return errors.ErrUnsupported }

// catalogs is as much of the Catalogs port as snapshots use.
type catalogs struct {
	namespacemigration.Catalogs
	*process
}

func (catalogs) Busy(string) migration.Blockers                { return nil }
func (catalogs) Objections(catalog.Catalog) migration.Blockers { return nil }
func (c catalogs) State(namespace string) catalog.State {
	return c.view.Load().catalogs[namespace].State
}

func (c catalogs) Read(namespace string) (catalog.Catalog, error) {
	return c.view.Load().catalogs[namespace], nil
}

func (c catalogs) change(ctx context.Context, port, namespace string, change func(*catalog.Catalog)) error {
	return c.write(ctx, port, func(s *state) {
		have := s.catalogs[namespace]
		if have.Home == newcomer {
			c.w.violated("%s touched a namespace that a client had made", port)
		}
		change(&have)
		s.catalogs[namespace] = have
	})
}

func (c catalogs) Create(ctx context.Context, namespace, home string) error {
	return c.change(ctx, "Catalogs.Create", namespace, func(have *catalog.Catalog) {
		if have.State == catalog.Absent {
			*have = catalog.Catalog{Namespace: namespace, State: catalog.Active, Home: home}
		}
	})
}

func (c catalogs) Level(ctx context.Context, want catalog.Catalog, node string) error {
	return c.change(ctx, "Catalogs.Level", want.Namespace, func(have *catalog.Catalog) {
		want.State, want.Home, want.Collections = have.State, have.Home, slices.Clone(want.Collections)
		for i := range want.Collections {
			want.Collections[i].Shards = []catalog.Shard{{Name: "s", Node: node, Activity: catalog.Open}}
		}
		*have = want
	})
}

func (c catalogs) Finish(ctx context.Context, namespace string, _ migration.Handover) error {
	return c.change(ctx, "Catalogs.Finish", namespace, func(*catalog.Catalog) {})
}

func (c catalogs) MarkDeleting(ctx context.Context, namespace string) error {
	return c.change(ctx, "Catalogs.MarkDeleting", namespace, func(have *catalog.Catalog) { have.State = catalog.Deleting })
}

// held is a shard on a disk. It is one file.
type held struct {
	content          string
	verified, synced bool
}

// contentOf is a shard once the client has made so many writes, to each shard in turn.
func contentOf(index, writes int) string {
	return fmt.Sprintf("the shard %d after %d writes", index, (writes+len(shards)-1-index)/len(shards))
}

func namespaceOf(id shard.ID) string {
	namespace, _, _ := strings.Cut(id.Collection, ":")
	return namespace
}

type staging struct {
	uid   string
	shard shard.ID
}

// storage is the Storage port.
type storage struct {
	*process
	// neverSyncs is a planted bug.
	neverSyncs bool
}

func (storage) Version(string) uint64 { return 0 }
func (storage) Size(shard.ID) int64   { return 0 }

func (s storage) Capture(_ context.Context, _ string, id shard.ID, _ bool) (shardmover.Image, error) {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	if s.disk[id] == nil {
		return nil, shardmover.ErrLost
	}
	s.watches.Add(1)
	i := &image{p: s.process, id: id, content: s.disk[id].content}
	i.path = sync.OnceValue(func() string {
		file, err := os.CreateTemp(s.w.folder, "frozen")
		if err != nil {
			return "" // The snapshot cannot open that, and so never ends.
		}
		defer file.Close()
		_, _ = file.WriteString(i.content) // Nor can it read a short file.
		return file.Name()
	})
	return i, nil
}

func (storage) CaptureStray(context.Context, string, shard.ID, bool) (shardmover.Image, error) {
	return nil, errors.ErrUnsupported
}

func (storage) FrozenPath(taken shardmover.Image, _ int) string { return taken.(*image).path() }

func (s storage) StageFrom(ctx context.Context, uid string, m shard.Manifest, from snapshot.Files, index int) error {
	return s.do(ctx, call{port: "Storage.StageFrom", to: m.Shard.String(), kind: writes}, func(ctx context.Context) error {
		content, err := readShard(ctx, from, index)
		s.w.locked(func() { s.staged[staging{uid, m.Shard}] = content })
		return err
	})
}

func readShard(ctx context.Context, from snapshot.Files, index int) (string, error) {
	file, err := from.Open(ctx, snapshot.FileRef{Shard: index}, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func (s storage) Install(ctx context.Context, uid string, m shard.Manifest, _ bool) (shardmover.Copy, error) {
	installed := &held{}
	if err := s.do(ctx, call{port: "Storage.Install", to: m.Shard.String(), kind: writes}, func(context.Context) error {
		s.w.mu.Lock()
		defer s.w.mu.Unlock()
		if !s.view.Load().catalogs[namespaceOf(m.Shard)].State.Live() || s.ctx.Err() != nil {
			return shardmover.ErrLost
		}
		if s.serves(namespaceOf(m.Shard)) {
			s.w.violated("%s was replaced while it served", m.Shard)
		}
		if installed.content = s.staged[staging{uid, m.Shard}]; s.w.spoiling {
			installed.content += "?"
		}
		s.disk[m.Shard] = installed
		return nil
	}); err != nil {
		return nil, err
	}
	s.watches.Add(1)
	return shardCopy{p: s.process, held: installed}, nil
}

func (s storage) Sync(ctx context.Context, _ string) error {
	return s.do(ctx, call{port: "Storage.Sync", kind: writes}, func(context.Context) error {
		s.w.locked(func() {
			for _, h := range s.disk {
				h.synced = h.synced || !s.neverSyncs
			}
		})
		return nil
	})
}

func (s storage) Tidy(keep func(uid string) bool) error {
	s.w.locked(func() { maps.DeleteFunc(s.staged, func(at staging, _ string) bool { return !keep(at.uid) }) })
	return nil
}

type image struct {
	shardmover.Image
	p       *process
	id      shard.ID
	content string
	path    func() string
}

func (i *image) Manifest() shard.Manifest {
	return shard.Manifest{Shard: i.id, Active: true, Files: []shard.File{{Path: "lsm/objects/segment-1.db", Size: int64(len(i.content))}}}
}

func (i *image) Tally() shard.Checksum                          { return shard.ChecksumOf([]byte(i.content)) }
func (*image) Stream(context.Context, io.Writer, []int64) error { return nil }
func (i *image) Close()                                         { i.p.watches.Add(-1) }

func (i *image) Position() (uint64, error) {
	i.p.w.mu.Lock()
	defer i.p.w.mu.Unlock()
	if now := i.p.disk[i.id]; now == nil {
		return 0, shardmover.ErrLost
	} else if now.content != i.content {
		return 1, nil
	}
	return 0, nil
}

type shardCopy struct {
	shardmover.Copy
	p    *process
	held *held
}

func (c shardCopy) ScanAfter(context.Context, *uuid.UUID) (shard.Scan, error) {
	c.p.w.locked(func() { c.held.verified = true })
	return shard.Scan{Tally: shard.ChecksumOf([]byte(c.held.content))}, nil
}

func (shardCopy) Answer(context.Context, []shard.Question) (shard.Answers, error) {
	return shard.Answers{}, nil
}

func (shardCopy) SetReadOnly(bool) error { return nil }
func (shardCopy) Check() error           { return nil }
func (c shardCopy) Close()               { c.p.watches.Add(-1) }
