package namespacesnapshot_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/internal/stores"
	"github.com/droverdb/drover/internal/stores/location"
	"github.com/droverdb/drover/internal/turns"
	"github.com/droverdb/drover/usecases/gate"
	nm "github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/namespacesnapshot"
	"github.com/droverdb/drover/usecases/ownership"
	"github.com/droverdb/drover/usecases/shardmover"
)

const vault = "vault"

var (
	// A story ends before the stall limit, so work that ends only by giving up is found out.
	limits = nm.Limits{PauseBudget: 2 * time.Second, Running: 1, Stall: 2 * storyLimit, Retention: time.Hour}
	quiet  = &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}

	errUnreachable = fault.Unavailable.Errorf("the peer does not answer")
)

// process is one life of a node: the product's own parts, wired as the plugin wires them.
type process struct {
	*node
	w    *world
	ctx  context.Context
	stop context.CancelFunc

	journal  *journal.Journal
	ports    namespacesnapshot.Ports
	part     namespacesnapshot.Node
	handlers namespacesnapshot.Calls
	// admitting queues the calls that take the product's mutex of that name.
	admitting chan struct{}
	// term is the one that this process believes it leads, or 0.
	term atomic.Uint64
	// watches counts open images and copies.
	watches atomic.Int64

	// The world's lock guards these.
	endTerm context.CancelFunc
	staged  map[staging]string
}

type termKey struct{}

// boot is called with the lock held.
func (w *world) boot(n *node) {
	p := &process{node: n, w: w, admitting: make(chan struct{}, 1), staged: map[staging]string{}}
	p.ctx, p.stop = context.WithCancel(w.ctx)
	p.journal = journal.New(taskLog{p})
	folders, err := stores.Open([]location.Location{{Name: vault, Folder: filepath.Join(w.folder, vault)}}, "")
	if err != nil {
		w.violated("%v", err)
	}
	p.ports = namespacesnapshot.Ports{
		Cluster: &nm.Cluster{
			Self: n.Place, Raft: raft{p}, Catalogs: catalogs{process: p}, Peers: p.peers(), Limits: limits, Logger: quiet, Turns: &turns.Turns{},
			Journal: nm.Journal{
				Records: journal.NewTable[custody.Record](p.journal, "namespace"),
				Archive: journal.NewTable[migration.Migration](p.journal, "migration"),
				Changed: p.journal.Changed,
			},
		},
		Snapshots: journal.NewTable[snapshot.Snapshot](p.journal, "snapshot"),
		Restores:  journal.NewTable[snapshot.Restore](p.journal, "restore"),
		Purges:    journal.NewTable[snapshot.Purge](p.journal, "snapshot-purge"),
		Registry:  ownership.NewRegistry(), Gate: p, Storage: storage{process: p},
		Stores: map[string]snapshot.Store{
			snapshot.Local: store{stores.NewLocal(filepath.Join(w.folder, n.Node)), p, snapshot.Local},
			vault:          store{folders[vault], p, vault},
		},
		Require: func(context.Context, string) error { return nil },
		Owing:   func(string) []string { return nil },
	}
	if w.plant != nil {
		w.plant(p)
	}
	p.part, n.process = namespacesnapshot.NewNode(p.ports, p.connect), p
	follower := nm.NewFollower(p.ports.Cluster, p.ports.Registry)
	w.supervise(p.ctx, follower.Mirror, p.part.Run)
	// That opens the gate. Only moves need the lease after it.
	starting, started := context.WithCancel(p.ctx)
	w.supervise(starting, follower.RenewLease)
	w.running.Go(func() {
		defer started()
		_ = event.Poll(p.ctx, func() bool { return p.ports.Registry.Trusted("") }) // It fails only as the process ends.
	})
}

// supervise starts a worker again when it fails, as the plugin does.
func (w *world) supervise(ctx context.Context, workers ...func(context.Context) error) {
	for _, work := range workers {
		w.running.Go(func() {
			for ctx.Err() == nil {
				if contained, ok := errors.AsType[*fault.Panic](work(ctx)); ok {
					w.locked(func() { w.violated("a worker panicked: %v\n%s", contained, contained.Stack) })
				}
				_ = event.Wait(ctx, nil, 100*time.Millisecond)
			}
		})
	}
}

func (p *process) lead(term uint64) {
	p.term.Store(term)
	ctx, cancel := context.WithCancel(context.WithValue(p.ctx, termKey{}, term))
	p.endTerm = cancel
	p.w.supervise(ctx, p.part.Lead, p.cascade)
}

func (p *process) resign() {
	p.term.Store(0)
	p.endTerm()
}

// cascade stands in for namespacecleanup, which has a fault test of its own.
func (p *process) cascade(ctx context.Context) error {
	for {
		next := p.applied.Next()
		for namespace, c := range p.view.Load().catalogs {
			if c.State != catalog.Deleting {
				continue
			}
			if err := p.part.NoteDeletion(ctx, namespace); err != nil {
				return err
			}
			if err := p.ports.EndTenure(ctx, namespace); err != nil {
				return err
			}
			if err := p.write(ctx, "Cascade.Remove", func(s *state) { delete(s.catalogs, namespace) }); err != nil {
				return err
			}
		}
		if err := event.Wait(ctx, next, time.Hour); err != nil {
			return err
		}
	}
}

// Drain has nothing to wait for, since a client's request takes no time here.
func (p *process) Drain(context.Context, string) error { return nil }

func (p *process) connect(handlers namespacesnapshot.Calls) namespacesnapshot.Calls {
	handlers.Take, handlers.Restore = queued(p, handlers.Take), queued(p, handlers.Restore)
	p.handlers = handlers
	return namespacesnapshot.Calls{
		Take:     toNode(p, "Take", func(q *process) nm.Call[snapshot.Taking, snapshot.Taken] { return q.handlers.Take }),
		Capture:  toNode(p, "Capture", func(q *process) nm.Call[shardmover.Order, shardmover.Report] { return q.handlers.Capture }),
		Pause:    toNode(p, "Pause", func(q *process) nm.Call[snapshot.Pause, nm.None] { return q.handlers.Pause }),
		Seal:     toNode(p, "Seal", func(q *process) nm.Call[snapshot.Sealing, []snapshot.Image] { return q.handlers.Seal }),
		Manifest: toNode(p, "Manifest", func(q *process) nm.Call[snapshot.Info, snapshot.Manifest] { return q.handlers.Manifest }),
		Read:     toNode(p, "Read", func(q *process) nm.Call[snapshot.Reading, snapshot.Part] { return q.handlers.Read }),
		Remove:   toNode(p, "Remove", func(q *process) nm.Call[snapshot.Info, nm.None] { return q.handlers.Remove }),
		Purge:    toNode(p, "Purge", func(q *process) nm.Call[[]snapshot.Purge, []snapshot.Purge] { return q.handlers.Purge }),
		Cue:      toNode(p, "Cue", func(q *process) nm.Call[snapshot.Cue, nm.None] { return q.handlers.Cue }),
		Activity: toNode(p, "Activity", func(q *process) nm.Call[string, snapshot.Activity] { return q.handlers.Activity }),
		List:     toNode(p, "List", func(q *process) nm.Call[string, snapshot.Listing] { return q.handlers.List }),

		Standing:      toLeader(p, "Standing", func(q *process) nm.Call[string, snapshot.Standing] { return q.handlers.Standing }),
		Turn:          toLeader(p, "Turn", func(q *process) nm.Call[snapshot.Pause, nm.None] { return q.handlers.Turn }),
		Cancel:        toLeader(p, "Cancel", func(q *process) nm.Call[string, snapshot.Snapshot] { return q.handlers.Cancel }),
		Forget:        toLeader(p, "Forget", func(q *process) nm.Call[string, nm.None] { return q.handlers.Forget }),
		Restore:       toLeader(p, "Restore", func(q *process) nm.Call[snapshot.Restoring, snapshot.Restored] { return q.handlers.Restore }),
		Restores:      toLeader(p, "Restores", func(q *process) nm.Call[string, []snapshot.Restore] { return q.handlers.Restores }),
		CancelRestore: toLeader(p, "CancelRestore", func(q *process) nm.Call[string, snapshot.Restore] { return q.handlers.CancelRestore }),
		Redirect:      toLeader(p, "Redirect", func(q *process) nm.Call[snapshot.Redirect, nm.None] { return q.handlers.Redirect }),
	}
}

// peers are the calls that belong to moves. Preflight finds nothing, so only a restore's own claim guards a name.
func (p *process) peers() *nm.Peers {
	return &nm.Peers{
		Clusters: []string{"east", "west"},
		Standing: toLeader(p, "Peers.Standing", func(q *process) nm.Call[string, nm.Standing] { return nm.NewController(q.ports.Cluster, nil).Standing }),
		Facts:    toNode(p, "Peers.Facts", func(*process) nm.Call[string, nm.Facts] { return always[string](nm.Facts{HostVersion: "1"}) }),
		Running:  always[nm.RunningQuery](gate.Running{}),
		Reach:    always[uint64](nm.None{}),
		Assess: func(_ context.Context, at fleet.Place, _ nm.Proposal) (nm.Assessment, error) {
			return nm.Assessment{Node: cmp.Or(at.Node, p.cluster.nodes[1].Node)}, nil
		},
	}
}

func always[Request, Answer any](answer Answer) nm.Call[Request, Answer] {
	return func(context.Context, fleet.Place, Request) (Answer, error) { return answer, nil }
}

func queued[Request, Answer any](p *process, handle nm.Call[Request, Answer]) nm.Call[Request, Answer] {
	return func(ctx context.Context, from fleet.Place, request Request) (Answer, error) {
		p.admitting <- struct{}{}
		defer func() { <-p.admitting }()
		return handle(ctx, from, request)
	}
}

func toLeader[Request, Answer any](p *process, port string, handler func(*process) nm.Call[Request, Answer]) nm.Call[Request, Answer] {
	return func(ctx context.Context, to fleet.Place, request Request) (Answer, error) {
		return toNode(p, port, handler)(ctx, fleet.Place{Cluster: to.Cluster}, request)
	}
}

func toNode[Request, Answer any](p *process, port string, handler func(*process) nm.Call[Request, Answer]) nm.Call[Request, Answer] {
	return func(ctx context.Context, to fleet.Place, request Request) (none Answer, _ error) {
		answers := make(chan Answer, 1)
		if err := p.do(ctx, call{port: port, to: to.String(), kind: sends}, func(ctx context.Context) error {
			callee := p.w.listener(to)
			if callee == nil {
				return errUnreachable
			}
			// The caller's giving up crosses the network. Its term does not.
			there, cancel := context.WithCancel(context.WithValue(callee.ctx, unseen{}, ctx.Value(unseen{})))
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			answer, err := handler(callee)(there, p.Place, request)
			if answers <- answer; callee.ctx.Err() != nil {
				return errUnreachable
			}
			return err
		}); err != nil {
			return none, err
		}
		return <-answers, nil
	}
}

// listener returns who gets a call. A deposed leader gets them until it knows.
func (w *world) listener(to fleet.Place) *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.nodes, func(n *node) bool {
		return n.process != nil && (n.Place == to || to == fleet.Place{Cluster: n.Cluster} && n.process.term.Load() != 0)
	})
	if i < 0 {
		return nil
	}
	return w.nodes[i].process
}

// store makes fault points of a real store's methods. What a fault inside one leaves is tested in its package.
type store struct {
	snapshot.Store
	p    *process
	name string
}

func (s store) Put(ctx context.Context, m snapshot.Manifest, from snapshot.Files, meter snapshot.Meter) (info snapshot.Info, err error) {
	err = s.p.do(ctx, call{port: "Store.Put", to: s.name, kind: writes}, func(ctx context.Context) (err error) {
		info, err = s.Store.Put(ctx, m, from, meter)
		return err
	})
	return info, err
}

func (s store) Remove(ctx context.Context, info snapshot.Info) error {
	return s.p.do(ctx, call{port: "Store.Remove", to: s.name, kind: writes}, func(ctx context.Context) error {
		var refused bool
		s.p.w.locked(func() {
			if refused = s.name == vault && s.p.w.refusals > 0; refused {
				s.p.w.refusals--
			}
		})
		if refused {
			return errInjected
		}
		return s.Store.Remove(ctx, info)
	})
}

func (s store) Sweep(ctx context.Context) error {
	return s.p.do(ctx, call{port: "Store.Sweep", to: s.name, kind: reads}, s.Store.Sweep)
}
