package namespacecleanup

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/turns"
)

const (
	// shortestWatch is how often the leader looks for new marks. The host has no
	// way to be told of one, and looking costs no I/O.
	shortestWatch = 10 * time.Millisecond
	// quietRefusals is how many refused removals in a row are nobody's concern.
	quietRefusals = 2
	// idleInterval stands in for a periodic tick that is switched off, since
	// receipts must still expire.
	idleInterval = time.Hour
)

// ErrTickRunning is the answer to a Tick while another has not returned.
var ErrTickRunning = errors.New("a namespace cleanup tick is already running")

// Coordinator empties and removes marked namespaces. It acts only on the leader.
type Coordinator struct {
	sources  Sources
	raft     Raft
	isLeader func() bool
	logger   logrus.FieldLogger

	store         *Store
	observer      Observer
	backoff       Backoff
	beforeRemoval func(ctx context.Context, namespace string) error
	beforeCascade func(context.Context, deletion.Record) error
	size          func(ctx context.Context, namespace string) deletion.Size
	limits        limits
	turns         *turns.Turns

	// ticking is held by the running tick, and guards what follows.
	ticking  sync.Mutex
	endTick  context.CancelFunc
	failures map[deletion.Mark]deletion.Failure
}

// Option adds to a Coordinator.
type Option func(*Coordinator)

// WithStore records every deletion before it starts, with its failures and its end.
func WithStore(store *Store) Option { return func(c *Coordinator) { c.store = store } }

// WithWorkers sets how many namespaces work on a step at once.
func WithWorkers(workers int) Option {
	return func(c *Coordinator) { c.limits.pool = newLimiter(int64(max(workers, 1))) }
}

// WithTurns keeps every removal out of the fences of moves.
func WithTurns(shared *turns.Turns) Option { return func(c *Coordinator) { c.turns = shared } }

// WithObserver reports to metrics.
func WithObserver(observer Observer) Option { return func(c *Coordinator) { c.observer = observer } }

// WithBackoff makes a failed deletion wait out its time, and no longer: it is
// then tried again even within a tick that others keep running. Without it,
// every tick tries every deletion once.
func WithBackoff(backoff Backoff) Option { return func(c *Coordinator) { c.backoff = backoff } }

// WithBeforeRemoval runs a function once a namespace is empty, before its entry
// is removed. It may run more than once, and an error fails the step.
func WithBeforeRemoval(run func(ctx context.Context, namespace string) error) Option {
	return func(c *Coordinator) { c.beforeRemoval = run }
}

// NewCoordinator returns a coordinator. rbac is nil when RBAC is off.
func NewCoordinator(namespaces Namespaces, schema Schema, users Users, raft Raft, rbac RBAC,
	isLeader func() bool, logger logrus.FieldLogger, options ...Option,
) *Coordinator {
	c := &Coordinator{
		sources:  Sources{Namespaces: namespaces, Schema: schema, Users: users, RBAC: rbac},
		raft:     raft,
		isLeader: isLeader,
		logger:   logger.WithField("action", "drover_deletion"),
		observer: unobserved{},
		limits:   newLimits(),
		failures: map[deletion.Mark]deletion.Failure{},
	}
	for _, option := range options {
		option(c)
	}
	return c
}

// Run ticks at once, whenever a deletion is due, and at every interval, until
// the context ends. Call it when leadership is won, once this node has applied
// all that earlier leaders committed.
func (c *Coordinator) Run(ctx context.Context, interval func() time.Duration) {
	defer c.observer.Deleting(0)
	for ctx.Err() == nil {
		if err := c.Tick(ctx); err != nil {
			c.logger.WithError(err).Warn("namespace cleanup tick skipped")
		}
		c.awaitWork(ctx, interval)
	}
}

func (c *Coordinator) awaitWork(ctx context.Context, interval func() time.Duration) {
	since := time.Now()
	for wait := shortestWatch; event.Wait(ctx, nil, wait) == nil; {
		period := interval()
		if period <= 0 {
			period = idleInterval
		}
		if c.store != nil && c.store.behind.Load() {
			period = min(period, flushGap)
		}
		var marks []deletion.Mark
		marks, wait = c.watch()
		if time.Since(since) >= period || c.anyDue(marks) {
			return
		}
	}
}

// watch lists the marks, and says when to look again so that looking takes at
// most a hundredth of a core, however many namespaces there are.
func (c *Coordinator) watch() ([]deletion.Mark, time.Duration) {
	start := time.Now()
	marks := c.sources.Namespaces.Deleting()
	wait := min(max(shortestWatch, 100*time.Since(start)), 10*shortestWatch)
	c.observer.Deleting(len(marks))
	return marks, wait
}

func (c *Coordinator) anyDue(marks []deletion.Mark) bool {
	c.ticking.Lock()
	defer c.ticking.Unlock()
	for _, mark := range marks {
		if c.due(mark) {
			return true
		}
	}
	return false
}

func (c *Coordinator) due(mark deletion.Mark) bool {
	return !time.Now().Before(c.failures[mark].NextRetry)
}

// Tick works on every marked namespace, also those marked meanwhile, until each
// is gone or has failed. A failure is logged and left for a later try. Lost
// leadership and a cancelled context end the tick early, and are no error: the
// next leader carries on. The only error is ErrTickRunning.
func (c *Coordinator) Tick(ctx context.Context) error {
	if !c.ticking.TryLock() {
		return ErrTickRunning
	}
	defer c.ticking.Unlock()
	ctx, c.endTick = context.WithCancel(ctx)
	defer c.endTick()
	if c.leading(ctx) != nil {
		return nil
	}
	if c.store != nil {
		defer c.keepFlushing(ctx)()
	}
	c.supervise(ctx)
	return nil
}

// outcome is how one attempt ended.
type outcome struct {
	mark deletion.Mark
	step deletion.Step
	took time.Duration
	err  error
}

// supervise starts an attempt for each deletion that is due, and returns when
// none is running.
func (c *Coordinator) supervise(ctx context.Context) {
	outcomes := make(chan outcome)
	running := 0
	// started holds the marks that this tick is not to start again.
	started := map[deletion.Mark]bool{}
	for {
		marks, wait := c.watch()
		for _, mark := range marks {
			if ctx.Err() == nil && !started[mark] && c.due(mark) {
				started[mark] = true
				running++
				go func() { outcomes <- c.attempt(ctx, mark) }()
			}
		}
		if running == 0 {
			maps.DeleteFunc(c.failures, func(mark deletion.Mark, _ deletion.Failure) bool { return !c.sources.marked(mark) })
			return
		}
		select {
		case <-time.After(wait):
		case o := <-outcomes:
			running--
			if failed := c.conclude(ctx, o); failed && c.backoff.First > 0 {
				delete(started, o.mark)
			}
		}
	}
}

func (c *Coordinator) attempt(ctx context.Context, mark deletion.Mark) outcome {
	start := time.Now()
	o := outcome{mark: mark, step: deletion.Users}
	o.err = c.endTickIfNotLeader(fault.Contain(func() (err error) {
		o.step, err = (&cascade{Coordinator: c, mark: mark}).run(ctx)
		return err
	}))
	o.took = time.Since(start)
	return o
}

// conclude takes note of an outcome, and reports whether it is to be tried again.
func (c *Coordinator) conclude(ctx context.Context, o outcome) bool {
	logger := c.logger.WithField("namespace", o.mark.Namespace)
	if o.err == nil {
		c.observer.Finished(o.took)
		logger.WithField("took", o.took.String()).Info("namespace removed")
		if c.store != nil {
			c.store.noteEnd(o.mark)
		}
		return false
	}
	if ctx.Err() != nil || errors.Is(o.err, errUnmarked) {
		return false
	}
	failure := c.backoff.after(c.failures[o.mark], o.step, o.err)
	c.failures[o.mark] = failure
	logger = logger.WithError(o.err).WithField("step", o.step).WithField("attempts", failure.Attempts)
	if _, refused := errors.AsType[refusal](o.err); refused && failure.Attempts <= quietRefusals {
		logger.Debug("namespace is not empty yet")
		return true
	}
	if p, ok := errors.AsType[*fault.Panic](o.err); ok {
		logger = logger.WithField("stack", p.Stack)
	}
	logger.Error("namespace deletion failed, and will be tried again")
	c.observer.Failed(o.step)
	if c.store != nil {
		c.store.noteFailure(o.mark, failure)
	}
	return true
}

// keepFlushing brings the store up to date now and then, and once more when the
// function that it returns is called.
func (c *Coordinator) keepFlushing(ctx context.Context) (finish func()) {
	flush := func() {
		err := fault.Contain(func() error { return c.store.flush(ctx, c.sources.marked, c.leading) })
		if c.endTickIfNotLeader(err) != nil && ctx.Err() == nil {
			c.logger.WithError(err).Warn("deletion receipts are behind, and will be written later")
		}
	}
	waiting, stop := context.WithCancel(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() {
		for event.Wait(waiting, nil, flushGap) == nil {
			flush()
		}
	})
	return func() {
		stop()
		keeper.Wait()
		flush()
	}
}

// leading says why no write may be made now, if so.
func (c *Coordinator) leading(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !c.isLeader() {
		return fault.NotLeader.Errorf("this node is not the leader")
	}
	return nil
}

// endTickIfNotLeader passes an error on, having stopped all other writes if it
// says that leadership is lost.
func (c *Coordinator) endTickIfNotLeader(err error) error {
	if fault.KindOf(err) == fault.NotLeader {
		c.endTick()
	}
	return err
}
