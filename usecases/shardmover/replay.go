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
	shipment *shipment
	fenced   bool
	batch    Batch
	room     Limit
	replayed int64
}

// replay brings every copy to the position that its log had at the start, and
// has the receiver confirm them all. With few changes that is one call.
func (sh *shipment) replay(ctx context.Context, order Order) (int64, error) {
	braking, stop := context.WithCancel(ctx)
	var brakes sync.WaitGroup
	defer brakes.Wait()
	defer stop()

	type pending struct {
		parcel *parcel
		upTo   uint64
	}
	var work []pending
	for _, p := range sh.delivered() {
		if upTo := sh.replayable(p); upTo > p.acked {
			work = append(work, pending{p, upTo})
			if image := p.image; order.Brake > 0 {
				brakes.Go(func() { _ = fault.Contain(func() error { return brake(braking, image, order.Brake) }) })
			}
		}
	}

	r := &replayer{shipment: sh, fenced: !order.Unfenced, batch: Batch{Job: sh.job(order)}, room: batchLimit}
	for _, w := range work {
		if err := r.add(ctx, w.parcel, w.upTo); err != nil {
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
func (sh *shipment) replayable(p *parcel) uint64 {
	position, err := p.image.Position()
	if err != nil {
		return p.acked
	}
	version := sh.sender.source.Version(p.id.Collection)
	if p.seen.version > p.collection.Version {
		return p.acked
	}
	earlier := p.seen.position
	p.seen.position, p.seen.version = position, version
	if version > p.collection.Version {
		return earlier
	}
	return position
}

// brake lets a shard's waiting writers through once per interval. They are
// slowed and never refused, however large their batches are.
func brake(ctx context.Context, image Image, interval time.Duration) error {
	for {
		release := image.HoldWrites()
		err := event.Wait(ctx, nil, interval)
		release()
		if err != nil {
			return err
		}
	}
}

// add puts a parcel's changes into the batch, and sends it whenever it is full.
func (r *replayer) add(ctx context.Context, p *parcel, upTo uint64) error {
	for p.serial != 0 && p.acked < upTo {
		changes, reached, err := p.image.Changes(ctx, p.acked, upTo, r.room)
		// A released node would index such an object otherwise, so it travels in files.
		if errors.Is(err, ErrLost) || !p.searchable && slices.ContainsFunc(changes, irregular) {
			r.shipment.forget(p)
			return nil
		} else if err != nil {
			return fmt.Errorf("read the log of %s: %w", p.id, err)
		}
		r.batch.Stretches = append(r.batch.Stretches, Stretch{From: p.mark(), To: reached, Changes: changes})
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
	for _, p := range r.shipment.parcels {
		if image, ok := p.image.(SearchableImage); ok && p.serial != 0 && image.ReadOnly() {
			r.batch.ReadOnly = append(r.batch.ReadOnly, p.id)
		}
	}
}

// confirmAll lists the copies that no stretch of the batch speaks for.
func (r *replayer) confirmAll() {
	inBatch := make(map[Mark]bool, len(r.batch.Stretches))
	for _, stretch := range r.batch.Stretches {
		inBatch[stretch.From] = true
	}
	for _, p := range r.shipment.delivered() {
		if !inBatch[p.mark()] {
			r.batch.Confirm = append(r.batch.Confirm, p.mark())
		}
	}
}

func (r *replayer) send(ctx context.Context) error {
	sh := r.shipment
	ack, err := sh.sender.link.Replay(ctx, sh.destination, r.batch)
	if err != nil {
		return fmt.Errorf("replay writes on %s: %w", sh.destination, err)
	}
	for _, stretch := range r.batch.Stretches {
		r.replayed += int64(len(stretch.Changes))
		sh.edit(func() {
			sh.changes += int64(len(stretch.Changes))
			sh.parcels[stretch.From.Shard].asked.changes += int64(len(stretch.Changes))
		})
	}
	r.batch, r.room = Batch{Job: r.batch.Job}, batchLimit

	var failed error
	for _, state := range ack.Copies {
		switch p := sh.parcels[state.Shard]; {
		case p == nil || p.serial == 0:
		case state.Mismatch:
			failed = errors.Join(failed, sh.reject(p, state.Broken))
		case state.Broken != "":
			sh.sender.logger.WithField("shard", p.id.String()).WithField("reason", state.Broken).Info("a copy is of no more use and will be made again")
			sh.forget(p)
		default:
			if state.Position > p.acked {
				p.mismatches = 0
			}
			sh.edit(func() { p.acked, p.tally = state.Position, state.Tally })
		}
	}
	return failed
}
