package shardmover

import (
	"context"
	"errors"
	"fmt"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

// answer serves a batch that asks a copy questions, or for its gaps.
func (r *Receiver) answer(ctx context.Context, batch Batch) (Ack, error) {
	if ask := batch.Ask; ask != nil {
		if len(ask.Questions) > shard.MaxQuestions {
			return Ack{}, fault.Invalid.Errorf("%d questions came for %s, and the limit is %d", len(ask.Questions), ask.Copy.Shard, shard.MaxQuestions)
		}
		return r.search(ctx, batch.Job, ask.Copy, func(ctx context.Context, c SearchableCopy) (Ack, error) {
			answers, err := c.Answer(ctx, ask.Questions)
			return Ack{Answers: &answers}, err
		})
	}
	request := batch.Gaps
	return r.search(ctx, batch.Job, request.Copy, func(ctx context.Context, c SearchableCopy) (Ack, error) {
		if len(request.Mend) > 0 {
			// A write that is cut short would leave an object deleted.
			if err := c.Mend(context.WithoutCancel(ctx), request.Mend); err != nil {
				return Ack{}, fmt.Errorf("%w: index %d objects that its files lack: %w", ErrMismatch, len(request.Mend), err)
			}
		}
		page, err := c.SurveyAfter(ctx, request.After)
		return Ack{Gaps: &page}, err
	})
}

// search gives work the copy that a mark names. If that copy is gone, or turns
// out to be of no use, the ack says so and has nothing else.
func (r *Receiver) search(ctx context.Context, job Job, mark Mark, work func(context.Context, SearchableCopy) (Ack, error)) (Ack, error) {
	absent := Ack{Copies: []CopyState{absentCopy(mark.Shard)}}
	b := r.berth(job, mark.Shard, false)
	if b == nil {
		return absent, nil
	}
	ctx, done, err := b.turn.take(ctx)
	if err != nil {
		return Ack{}, err
	}
	defer done()
	searchable, ok := b.copy.(SearchableCopy)
	if !ok || b.serial != mark.Serial {
		return absent, nil
	}
	ack, err := work(ctx, searchable)
	if err == nil {
		err = searchable.Check()
	}
	if errors.Is(err, ErrLost) || errors.Is(err, ErrMismatch) {
		state, err := b.breakOff(mark.Shard, err)
		return Ack{Copies: []CopyState{state}}, err
	}
	return ack, err
}
