package shardmover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

// batchLimit bounds the memory of a replay on both sides.
var batchLimit = Limit{Changes: 1024, Bytes: 2 << 20}

// replayer fills and sends the batches of one round.
type replayer struct {
	job      *sendJob
	fenced   bool
	batch    Batch
	room     Limit
	replayed int64
}

// replay brings every copy to the position that its log had at the start, and
// has the receiver confirm them all. With few changes that is one call.
func (j *sendJob) replay(ctx context.Context, order Order) (int64, error) {
	throttling, stop := context.WithCancel(ctx)
	var throttles sync.WaitGroup
	defer throttles.Wait()
	defer stop()

	type pending struct {
		*transfer
		upTo uint64
	}
	var work []pending
	for _, t := range j.delivered() {
		if upTo := j.replayable(t); upTo > t.acked {
			work = append(work, pending{t, upTo})
			if image := t.image; order.Brake > 0 {
				throttles.Go(func() { _ = fault.Contain(func() error { return throttle(throttling, image, order.Brake) }) })
			}
		}
	}

	r := &replayer{job: j, fenced: !order.Unfenced, batch: Batch{Job: j.header(order)}, room: batchLimit}
	for _, w := range work {
		if err := r.add(ctx, w.transfer, w.upTo); err != nil {
			return 0, err
		}
	}
	r.confirmAll()
	r.markReadOnly()
	err := r.send(ctx)
	return r.replayed, err
}

// replayable returns the latest position whose objects need no more of the
// schema than the destination has. The version is read after the position, so
// it covers every write up to there.
func (j *sendJob) replayable(t *transfer) uint64 {
	position, err := t.image.Position()
	if err != nil {
		return t.acked
	}
	version := j.sender.source.Version(t.id.Collection)
	if t.seen.version > t.collection.Version {
		return t.acked
	}
	earlier := t.seen.position
	t.seen.position, t.seen.version = position, version
	if version > t.collection.Version {
		return earlier
	}
	return position
}

// throttle lets a shard's waiting writers through once per interval. They are
// slowed and never refused, however large their batches are.
func throttle(ctx context.Context, image Image, interval time.Duration) error {
	for {
		release := image.HoldWrites()
		err := event.Wait(ctx, nil, interval)
		release()
		if err != nil {
			return err
		}
	}
}

// add puts a transfer's changes into the batch, and sends it whenever it is full.
func (r *replayer) add(ctx context.Context, t *transfer, upTo uint64) error {
	for t.serial != 0 && t.acked < upTo {
		changes, reached, err := t.image.Changes(ctx, t.acked, upTo, r.room)
		// An earlier release would index such an object differently, so it travels in files.
		if errors.Is(err, ErrLost) || !t.searchable && slices.ContainsFunc(changes, irregular) {
			r.job.forget(t)
			return nil
		} else if err != nil {
			return fmt.Errorf("read the log of %s: %w", t.id, err)
		}
		r.batch.Stretches = append(r.batch.Stretches, LogRange{From: t.position(), To: reached, Changes: changes})
		r.room.Changes -= len(changes)
		for _, change := range changes {
			r.room.Bytes -= len(change.Object)
		}
		if reached == upTo && r.room.Changes > 0 && r.room.Bytes > 0 {
			return nil
		}
		if err := r.send(ctx); err != nil {
			return err
		}
	}
	return nil
}

func irregular(c shard.Change) bool { return c.Spelling != "" || len(c.Unindexed) > 0 }

// markReadOnly passes on what an operator has set, but only under the fence: a
// read-only copy would miss the changes to its collection.
func (r *replayer) markReadOnly() {
	if !r.fenced {
		return
	}
	for _, t := range r.job.transfers {
		if image, ok := t.image.(SearchableImage); ok && t.serial != 0 && image.ReadOnly() {
			r.batch.ReadOnly = append(r.batch.ReadOnly, t.id)
		}
	}
}

// confirmAll lists the copies that no range of the batch speaks for.
func (r *replayer) confirmAll() {
	inBatch := make(map[CopyPosition]bool, len(r.batch.Stretches))
	for _, logRange := range r.batch.Stretches {
		inBatch[logRange.From] = true
	}
	for _, t := range r.job.delivered() {
		if !inBatch[t.position()] {
			r.batch.Confirm = append(r.batch.Confirm, t.position())
		}
	}
}

func (r *replayer) send(ctx context.Context) error {
	j := r.job
	ack, err := j.link.Replay(ctx, j.destination, r.batch)
	if err != nil {
		return fmt.Errorf("replay writes on %s: %w", j.destination, err)
	}
	for _, logRange := range r.batch.Stretches {
		r.replayed += int64(len(logRange.Changes))
		j.edit(func() {
			j.changes += int64(len(logRange.Changes))
			j.transfers[logRange.From.Shard].asked.changes += int64(len(logRange.Changes))
		})
	}
	r.batch, r.room = Batch{Job: r.batch.Job}, batchLimit

	var failed error
	for _, state := range ack.Copies {
		switch t := j.transfers[state.Shard]; {
		case t == nil || t.serial == 0:
		case state.Mismatch:
			failed = errors.Join(failed, j.reject(t, state.Broken))
		case state.Broken != "":
			j.sender.logger.WithField("shard", t.id.String()).WithField("reason", state.Broken).Info("a copy is of no more use and will be made again")
			j.forget(t)
		default:
			if state.Position > t.acked {
				t.mismatches = 0
			}
			j.edit(func() { t.acked, t.checksum = state.Position, state.Tally })
		}
	}
	return failed
}
