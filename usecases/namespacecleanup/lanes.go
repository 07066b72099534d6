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
	// or an entry's removal takes the whole lane.
	heavyWrites = 2
	// lease is how long a turn keeps others waiting. Work that outlasts it goes
	// on, but no longer counts, so that a stuck call holds up nobody for long.
	lease = 2 * time.Second
)

// lane admits work first come, first served, up to a width.
type lane struct{ room *semaphore.Weighted }

func newLane(width int64) lane { return lane{room: semaphore.NewWeighted(width)} }

func (l lane) take(ctx context.Context, width int64, work func() error) error {
	if err := l.room.Acquire(ctx, width); err != nil {
		return err
	}
	release := sync.OnceFunc(func() { l.room.Release(width) })
	expiry := time.AfterFunc(lease, release)
	defer release()
	defer expiry.Stop()
	return work()
}

// lanes is all that deletions share. A namespace holds a place in the pool for
// one short batch of writes and then queues again, so a big one cannot keep a
// small one out. Chunks and removals queue apart from the pool, so that however
// many wait, only one of each stands before a newcomer's collections.
type lanes struct {
	pool, chunks, removals lane
	// light and heavy bound what is in Raft's queue.
	light, heavy lane
}

func newLanes() lanes {
	return lanes{
		pool: newLane(defaultWorkers), chunks: newLane(1), removals: newLane(1),
		light: newLane(lightWrites), heavy: newLane(heavyWrites),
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
