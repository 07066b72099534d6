package gate

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// queueFor is how long batches are queued if nobody asks again.
	queueFor = 10 * time.Second
	// maxQueued bounds the batches that wait. Further ones go straight in.
	maxQueued = 64
)

// batchQueue lets a namespace's batches in one at a time.
type batchQueue struct {
	running chan struct{}
	waiting atomic.Int64
	turn    time.Duration
	ended   chan struct{}
	expiry  *time.Timer
}

// batchQueues has one for each namespace whose batches are queued.
type batchQueues struct {
	mu  sync.RWMutex
	all map[string]*batchQueue
}

// QueueBatches has a namespace's batches run one at a time, for some seconds from
// the last call, so that a drain finds one where it would find many. A batch keeps
// the others out for a turn at most, and none waits for more than half the time
// of a hold. None is refused. A turn of 0 ends it.
func (g *Gate) QueueBatches(namespace string, turn time.Duration) {
	queues := &g.queues
	queues.mu.Lock()
	defer queues.mu.Unlock()
	switch q := queues.all[namespace]; {
	case q != nil && turn > 0:
		q.expiry.Reset(queueFor)
	case q != nil:
		q.expiry.Stop()
		close(q.ended)
		delete(queues.all, namespace)
	case turn > 0:
		if queues.all == nil {
			queues.all = map[string]*batchQueue{}
		}
		queues.all[namespace] = &batchQueue{
			running: make(chan struct{}, 1), turn: turn, ended: make(chan struct{}),
			expiry: time.AfterFunc(queueFor, func() { g.QueueBatches(namespace, 0) }),
		}
	}
}

// awaitTurn returns what ends the request's turn, or nil if it goes in without one.
func (g *Gate) awaitTurn(ctx context.Context, request Request) (end func()) {
	if !request.Batch || len(request.Namespaces) != 1 {
		return nil
	}
	g.queues.mu.RLock()
	q := g.queues.all[request.Namespaces[0]]
	g.queues.mu.RUnlock()
	if q == nil {
		return nil
	}
	defer q.waiting.Add(-1)
	if q.waiting.Add(1) > maxQueued {
		return nil
	}
	select {
	case q.running <- struct{}{}:
		leave := sync.OnceFunc(func() { <-q.running })
		overdue := time.AfterFunc(q.turn, leave)
		return func() {
			overdue.Stop()
			leave()
		}
	case <-q.ended:
	case <-time.After(g.holds.limits.Time / 2):
	case <-ctx.Done():
	}
	return nil
}
