package shardmover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/shard"
)

// batchLimit bounds the memory of a replay on both sides.
var batchLimit = Limit{Changes: 1024, Bytes: 2 << 20}

// replayer fills and sends the batches of one round.
type replayer struct {
	job    *sendJob
	fenced bool
	batch  Batch
	room   Limit
	// until is zero if the replay may take as long as it needs.
	until time.Time

	// These are for the Report.
	replayed, covered int64
	behind            bool
	limited           time.Duration
}

func (j *sendJob) newReplayer(order Order) *replayer {
	r := &replayer{job: j, fenced: !order.Unfenced, batch: Batch{Job: j.header(order)}}
	if order.ReplayFor > 0 {
		r.until = time.Now().Add(order.ReplayFor)
	}
	r.startBatch()
	return r
}

func (r *replayer) startBatch() {
	r.batch, r.room = Batch{Job: r.batch.Job}, batchLimit
	if !r.fenced {
		r.room = r.job.limitedBatch()
	}
}

// replay brings every copy to the position that its log had at the start, or as
// far as the order's time allows, and has the receiver confirm them all. With few
// changes that is one call.
func (r *replayer) replay(ctx context.Context, order Order) (err error) {
	j := r.job
	var changed []*transfer
	upTo := map[*transfer]uint64{}
	for _, t := range j.delivered() {
		if position := j.replayable(t); position > t.acked {
			changed, upTo[t] = append(changed, t), position
		}
	}
	j.throttle.set(order.Brake, changed)
	defer func(began time.Time) {
		if err == nil && r.covered > 0 && time.Since(began) > longReplay {
			j.throttle.linger()
		} else {
			j.throttle.end()
		}
	}(time.Now())

	for _, t := range changed {
		if err := r.add(ctx, t, upTo[t]); err != nil {
			return err
		}
	}
	r.confirmAll()
	r.markReadOnly()
	return r.send(ctx)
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

// add puts a transfer's changes into the batch, and sends it whenever it is full.
func (r *replayer) add(ctx context.Context, t *transfer, upTo uint64) error {
	for t.serial != 0 && t.acked < upTo {
		if r.behind = r.outOfTime(); r.behind {
			return nil
		}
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
		r.room.Bytes -= sizeOnLink(changes)
		if reached == upTo && r.room.Changes > 0 && r.room.Bytes > 0 {
			return nil
		}
		if err := r.send(ctx); err != nil {
			return err
		}
	}
	return nil
}

// outOfTime is false until a batch has been sent, and while the next is being filled.
func (r *replayer) outOfTime() bool {
	return !r.until.IsZero() && r.covered > 0 && len(r.batch.Stretches) == 0 && time.Now().After(r.until)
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

// pay counts the batch's bytes, and waits until the limits let them leave. Under
// the fence it does not wait, because the namespace's clients would.
func (r *replayer) pay(ctx context.Context) error {
	var size int
	for _, logRange := range r.batch.Stretches {
		size += sizeOnLink(logRange.Changes)
	}
	for owed := size; owed > 0 && !r.fenced; {
		paid, waited, err := r.job.awaitRate(ctx, owed)
		if err != nil {
			return err
		}
		owed, r.limited = owed-paid, r.limited+waited
	}
	r.job.replaySent.Add(int64(size))
	return nil
}

func (r *replayer) send(ctx context.Context) error {
	if err := r.pay(ctx); err != nil {
		return err
	}
	j := r.job
	ack, err := j.link.Replay(ctx, j.destination, r.batch)
	if err != nil {
		return fmt.Errorf("replay writes on %s: %w", j.destination, err)
	}
	for _, logRange := range r.batch.Stretches {
		r.replayed += int64(len(logRange.Changes))
		r.covered += int64(logRange.To - logRange.From.Position) //nolint:gosec // A count of writes.
		j.edit(func() {
			j.changes += int64(len(logRange.Changes))
			j.transfers[logRange.From.Shard].asked.changes += int64(len(logRange.Changes))
		})
	}
	r.startBatch()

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
