package host

import (
	"context"
	"errors"

	"github.com/weaviate/weaviate/adapters/repos/db/queue"
	"github.com/weaviate/weaviate/adapters/repos/db/vector/hfresh"
)

// postedDocs returns the vectors that a search of an HFresh index can reach:
// those in the posting of a centroid. The index's own ContainsDoc is true for
// every id that was never deleted.
func postedDocs(ctx context.Context, index *hfresh.HFresh) (set docSet, err error) {
	set = docSet{}
	(*centroidGraph.in(index.Centroids)).Iterate(func(centroid uint64) bool {
		var posting hfresh.Posting
		if posting, err = index.PostingStore.Get(ctx, centroid); errors.Is(err, hfresh.ErrPostingNotFound) {
			err = nil
		}
		for _, vector := range posting {
			set.add(vector.ID())
		}
		return err == nil && ctx.Err() == nil
	})
	return set, errors.Join(err, context.Cause(ctx))
}

// taskQueues returns the queues in which HFresh indexes keep their own
// background work. They run with synchronous indexing too.
func (x indexes) taskQueues() (queues []*queue.DiskQueue) {
	for _, index := range x.vectors {
		if fresh, ok := index.(*hfresh.HFresh); ok {
			queues = append(queues, *freshSplits.in(fresh), *freshReassigns.in(fresh), *freshMerges.in(fresh), freshAnalyses(fresh))
		}
	}
	return queues
}

// pauseTasks keeps the host from running a shard's task queues, and returns how
// to let it go on, also with an error. The host knows these queues by the shard's
// name without its collection, so shards of one name share a lock.
func (s *Storage) pauseTasks(ctx context.Context, name string, queues []*queue.DiskQueue) (resume func(), err error) {
	if len(queues) == 0 {
		return func() {}, nil
	}
	s.taskLocks.Lock(name)
	for _, queue := range queues {
		err = errors.Join(err, queue.Pause(ctx))
	}
	return func() {
		for _, queue := range queues {
			queue.Resume()
		}
		s.taskLocks.Unlock(name)
	}, err
}

// runTasks works off one chunk of each of a copy's task queues. The host would
// not, once it has loaded a shard of the same name in another collection, and
// until they have run, the index's files lack the sizes that a search needs.
func (c *shardCopy) runTasks(ctx context.Context, x indexes) error {
	queues := x.taskQueues()
	resume, err := c.storage.pauseTasks(ctx, c.id.Name, queues)
	defer resume()
	for _, queue := range queues {
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		batch, err := queue.DequeueBatch()
		if err != nil {
			return err
		}
		if batch == nil {
			continue
		}
		for _, task := range batch.Tasks {
			// A chunk is read once, so it is finished. The host too drops a task that fails.
			_ = task.Execute(context.WithoutCancel(ctx))
		}
		batch.Done()
	}
	return err
}
