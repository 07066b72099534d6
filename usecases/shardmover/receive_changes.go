package shardmover

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/contained"
)

// parallelReplays is how many shards of one batch are written at once.
const parallelReplays = 4

// Replay applies a batch, and reports every copy that it moved or that is not
// where the sender thinks.
func (r *Receiver) Replay(ctx context.Context, from fleet.Place, batch Batch) (Ack, error) {
	if _, err := r.admit(ctx, from, batch.Job); err != nil {
		return Ack{}, err
	}
	if batch.Ask != nil || batch.Gaps != nil {
		return r.answer(ctx, batch)
	}
	readOnly := make(map[shard.ID]bool, len(batch.ReadOnly))
	for _, id := range batch.ReadOnly {
		readOnly[id] = true
	}
	var ack Ack
	for _, at := range batch.Confirm {
		state, err := r.advance(ctx, batch.Job, LogRange{From: at, To: at.Position}, readOnly[at.Shard])
		if err != nil {
			return Ack{}, err
		}
		if state.Broken != "" || state.Position != at.Position {
			ack.Copies = append(ack.Copies, state)
		}
	}
	moved := make([]CopyState, len(batch.Stretches))
	var group errgroup.Group
	group.SetLimit(parallelReplays)
	for i, logRange := range batch.Stretches {
		contained.Go(&group, func() (err error) {
			moved[i], err = r.advance(ctx, batch.Job, logRange, readOnly[logRange.From.Shard])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Ack{}, err
	}
	ack.Copies = append(ack.Copies, moved...)
	return ack, nil
}

func (r *Receiver) advance(ctx context.Context, job Job, logRange LogRange, readOnly bool) (CopyState, error) {
	state := absentCopy(logRange.From.Shard)
	err := r.withCopy(ctx, job, logRange.From, func(ctx context.Context, s *slot) (err error) {
		state, err = s.advance(ctx, logRange, readOnly)
		return err
	})
	return state, err
}

func (s *slot) advance(ctx context.Context, r LogRange, readOnly bool) (CopyState, error) {
	if slices.ContainsFunc(r.Changes, func(c shard.Change) bool { return shard.SumObject(c.Object) != c.Sum }) {
		return CopyState{}, fmt.Errorf("a write to %s was damaged on the way", r.From.Shard)
	}
	err := s.copy.Check()
	if err == nil && r.From.Position == s.position && r.To > s.position {
		// A write that is cut short would leave an object stored and not indexed.
		var difference shard.Checksum
		if difference, err = s.copy.Apply(context.WithoutCancel(ctx), r.Changes); err == nil {
			s.position, s.checksum = r.To, s.checksum.Plus(difference)
		}
	}
	if searchable, ok := s.copy.(SearchableCopy); ok && err == nil {
		err = searchable.SetReadOnly(readOnly)
	}
	if err != nil {
		return s.discard(r.From.Shard, err)
	}
	return CopyState{Shard: r.From.Shard, Position: s.position, Tally: s.checksum}, nil
}
