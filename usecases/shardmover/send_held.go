package shardmover

import (
	"context"
	"sync"
	"time"
)

const (
	// heldAskLimit bounds how long a shard's writers wait for its searches.
	heldAskLimit = 250 * time.Millisecond
	// maxHeldAsks is how often in a row they may wait in vain.
	maxHeldAsks = 3
)

// askWhileHeld judges the copies whose objects were rewritten between the two
// sides' searches. The fence would allow that too, but there every request of the
// namespace waits for it. Here only the writes to one shard do.
func (r *replayer) askWhileHeld(ctx context.Context, order Order) error {
	for _, t := range r.job.sorted(func(t *transfer) bool { return t.asked.inconclusive && t.heldAsks < maxHeldAsks }) {
		image, ok := t.image.(SearchableImage)
		if !ok || r.behind || r.job.schemaAhead(t) {
			continue
		}
		if err := r.catchUpAndAsk(ctx, order, t, image); err != nil {
			return err
		}
		if t.heldAsks++; !t.asked.inconclusive {
			t.heldAsks = 0
		}
	}
	return nil
}

func (r *replayer) catchUpAndAsk(ctx context.Context, order Order, t *transfer, image SearchableImage) error {
	release := sync.OnceFunc(image.HoldWrites())
	defer release()
	defer time.AfterFunc(heldAskLimit, release).Stop()

	err := r.add(ctx, t, r.job.replayable(t))
	if err == nil && len(r.batch.Stretches) > 0 {
		err = r.send(ctx)
	}
	if err != nil || t.serial == 0 || r.behind {
		return err
	}
	return r.job.ask(ctx, order, t, image)
}
