package namespacemigration_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/turns"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/ownership"
	"github.com/droverdb/drover/usecases/shardmover"
)

var (
	limits = namespacemigration.Limits{PauseBudget: 2 * time.Second, Running: 1, Stall: time.Minute, Retention: 2 * time.Minute}
	quiet  = &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel}
)

// process is one life of a node: the product's own parts, wired as the plugin
// wires them, on fake ports.
type process struct {
	*node
	w    *world
	ctx  context.Context
	stop context.CancelFunc

	journal     *journal.Journal
	ports       *namespacemigration.Cluster
	registry    *ownership.Registry
	gate        *gate.Gate
	service     *namespacemigration.Service
	controller  *namespacemigration.Controller
	destination *namespacemigration.Destination
	part        *namespacemigration.Node
	receiver    *shardmover.Receiver
	// pinned is the rule of a DELETE that names this cluster.
	pinned gate.Rule
	// admitting queues calls of Begin. The fake clock would stand still while one
	// of them waited for the controller's mutex.
	admitting chan struct{}

	// term is the one that this process believes it leads, or 0.
	term atomic.Uint64
	// The world's lock guards these. watches counts open images and copies.
	endTerm   context.CancelFunc
	termEnded chan struct{}
	watches   int
}

type termKey struct{}

// boot is called with the lock held.
func (w *world) boot(n *node) {
	p := &process{node: n, w: w, registry: ownership.NewRegistry(), admitting: make(chan struct{}, 1)}
	p.ctx, p.stop = context.WithCancel(w.ctx)
	p.journal, p.pinned = journal.New(taskLog{p}), gate.Pinned
	p.ports = &namespacemigration.Cluster{
		Self: n.Place, Raft: raft{p}, Catalogs: catalogs{p}, Peers: p.peers(), Limits: limits, Logger: quiet, Turns: &turns.Turns{},
		Journal: namespacemigration.Journal{
			Records: journal.NewTable[custody.Record](p.journal, "namespace"),
			Archive: journal.NewTable[migration.Migration](p.journal, "migration"),
			Changed: p.journal.Changed,
		},
	}
	authorizer := namespacemigration.Authorizer{Self: n.Place, Journal: p.ports.Journal}
	p.gate = gate.New(p.registry, catalogs{p}, gate.Limits{Time: 10 * time.Second, Requests: 100}, unobserved{})
	p.receiver = shardmover.NewReceiver(storage{p}, authorizer)
	sender := shardmover.NewSender(storage{p}, link{p}, authorizer, 0, quiet)
	p.part = namespacemigration.NewNode(p.ports, p.registry, storage{p}, p, sender, p.receiver)
	p.controller = namespacemigration.NewController(p.ports, unobserved{w})
	p.destination = namespacemigration.NewDestination(p.ports, func(string) bool { return false }, p.owing)
	p.service = namespacemigration.NewService(n.Cluster, p.ports.Peers)
	if w.plant != nil {
		w.plant(p)
	}
	n.process = p

	follower := namespacemigration.NewFollower(p.ports, p.registry)
	for _, work := range []func(context.Context) error{follower.Mirror, follower.RenewLease, follower.ResolveDoubts, p.part.Tidy} {
		w.running.Go(func() { supervise(p.ctx, work) })
	}
}

func supervise(ctx context.Context, work func(context.Context) error) {
	for ctx.Err() == nil {
		_ = work(ctx) // As in the plugin, a worker that fails is started again.
		_ = event.Wait(ctx, nil, 100*time.Millisecond)
	}
}

// lead starts a term's workers, once those of this process's last term have ended.
func (p *process) lead(term uint64) {
	p.resign(p.term.Load())
	p.term.Store(term)
	ctx, cancel := context.WithCancel(context.WithValue(p.ctx, termKey{}, term))
	last, ended := p.termEnded, make(chan struct{})
	p.endTerm, p.termEnded = cancel, ended
	p.w.running.Go(func() {
		defer close(ended)
		if last != nil {
			<-last
		}
		supervise(ctx, p.controller.Run)
	})
	p.w.running.Go(func() { supervise(ctx, p.cascade) })
	p.w.running.Go(func() { supervise(ctx, p.housekeep) })
}

func (p *process) resign(term uint64) {
	if term != 0 && p.term.CompareAndSwap(term, 0) {
		p.endTerm()
	}
}

func (p *process) housekeep(ctx context.Context) error {
	every := 200 * time.Millisecond
	p.w.locked(func() {
		if p.w.away {
			every = housekeepEvery
		}
	})
	if err := event.Wait(ctx, nil, every); err != nil {
		return err
	}
	return errors.Join(p.controller.Expire(ctx, time.Now()), p.destination.Reconcile(ctx), p.journal.Compact(ctx, time.Now()))
}

// cascade stands in for namespacecleanup, which has a fault test of its own.
func (p *process) cascade(ctx context.Context) error {
	for {
		next := p.applied.Next()
		if p.view.Load().catalog.State == catalog.Deleting {
			if err := p.ports.EndTenure(ctx, acme); err != nil {
				return err
			}
			if err := p.write(ctx, "Cascade.Remove", acme, func(s *state) { s.catalog = catalog.Catalog{Namespace: acme} }); err != nil {
				return err
			}
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// owing names the nodes that have files of a namespace that is gone.
func (p *process) owing(string) (nodes []string) {
	p.w.locked(func() {
		for _, n := range p.cluster.nodes {
			if len(n.folders) > 0 && p.view.Load().catalog.State == catalog.Absent {
				nodes = append(nodes, n.Node)
			}
		}
	})
	return nodes
}

// Drain is the real gate's, as a fault point.
func (p *process) Drain(ctx context.Context, namespace string) error {
	return p.do(ctx, call{port: "Gate.Drain", kind: reads}, func() error { return p.gate.Drain(ctx, namespace) })
}

func (p *process) Oldest(ctx context.Context, namespace string, watch time.Duration) (gate.Running, error) {
	return p.gate.Oldest(ctx, namespace, watch)
}

func (p *process) QueueBatches(namespace string, turn time.Duration) {
	p.gate.QueueBatches(namespace, turn)
}

// unobserved only looks for panics, which the product would contain and retry.
type unobserved struct{ w *world }

func (unobserved) Entered(migration.Phase)    {}
func (unobserved) Paused(time.Duration, bool) {}
func (unobserved) HoldBegan()                 {}
func (unobserved) HoldEnded(time.Duration)    {}
func (unobserved) Refused(gate.Bound)         {}

func (o unobserved) StepFailed(phase migration.Phase, err error) {
	o.w.locked(func() {
		o.w.lastFailure = err
		if contained, ok := errors.AsType[*fault.Panic](err); ok {
			o.w.violated("a step panicked in %s: %v\n%s", phase, err, contained.Stack)
		}
	})
}
