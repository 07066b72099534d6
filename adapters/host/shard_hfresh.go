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
