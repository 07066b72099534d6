package namespacecleanup

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// defaultWorkers is how many namespaces work on a step at once.
	defaultWorkers = 8
	// lightWrites is how many cheap entries, of a millisecond or two, are in flight.
	lightWrites = 8
	// heavyWrites is how many collections are dropped at once. A chunk of tenants
	// or an entry's removal takes all the slots.
	heavyWrites = 2
	// longestTurn is how long a turn keeps others waiting. Work that outlasts it goes
	// on, but no longer counts, so that a stuck call holds up nobody for long.
	longestTurn = 2 * time.Second
)

// limiter is a first come, first served semaphore whose slots come back after longestTurn.
type limiter struct{ slots *semaphore.Weighted }

func newLimiter(slots int64) limiter { return limiter{slots: semaphore.NewWeighted(slots)} }

func (l limiter) take(ctx context.Context, slots int64, work func() error) error {
	if err := l.slots.Acquire(ctx, slots); err != nil {
		return err
	}
	release := sync.OnceFunc(func() { l.slots.Release(slots) })
	expiry := time.AfterFunc(longestTurn, release)
	defer release()
	defer expiry.Stop()
	return work()
}

// limits are shared by all deletions. A namespace holds a place in the pool for
// one short batch of writes and then queues again, so a big one cannot keep a
// small one out. Chunks and removals queue apart from the pool, so that however
// many wait, only one of each stands before a newcomer's collections.
type limits struct {
	pool, chunks, removals limiter
	// light and heavy bound what is in Raft's queue.
	light, heavy limiter
	// counts bounds the namespaces whose objects are being counted.
	counts limiter
}

func newLimits() limits {
	return limits{
		pool: newLimiter(defaultWorkers), chunks: newLimiter(1), removals: newLimiter(1),
		light: newLimiter(lightWrites), heavy: newLimiter(heavyWrites), counts: newLimiter(defaultWorkers),
	}
}

const (
	// chunkBudget is how long one chunk of tenants should keep Raft busy.
	chunkBudget = 40 * time.Millisecond
	// firstChunk is also the most active tenants that go with their collection.
	firstChunk   = 4
	largestChunk = 64
)

// nextChunk sizes a chunk by the last one. It grows slowly, because tenants that
// are not loaded cost nothing and say nothing about the next ones.
func nextChunk(size int, took time.Duration) int {
	fits := int(int64(size) * int64(chunkBudget) / max(int64(took), 1))
	return max(1, min(fits, size+firstChunk, largestChunk))
}
