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
		if len(request.Reindex) > 0 {
			// A write that is cut short would leave an object deleted.
			if err := c.Mend(context.WithoutCancel(ctx), request.Reindex); err != nil {
				return Ack{}, fmt.Errorf("%w: index %d objects that its files lack: %w", ErrMismatch, len(request.Reindex), err)
			}
		}
		page, err := c.ScanAfter(ctx, request.After)
		return Ack{Gaps: &page}, err
	})
}

// search gives work the copy that a position names. If that copy is gone, or turns
// out to be of no use, the ack says so and has nothing else.
func (r *Receiver) search(ctx context.Context, job Job, at CopyPosition, work func(context.Context, SearchableCopy) (Ack, error)) (Ack, error) {
	ack := Ack{Copies: []CopyState{absentCopy(at.Shard)}}
	err := r.withCopy(ctx, job, at, func(ctx context.Context, s *slot) (err error) {
		searchable, ok := s.copy.(SearchableCopy)
		if !ok {
			return nil
		}
		if ack, err = work(ctx, searchable); err == nil {
			err = searchable.Check()
		}
		if errors.Is(err, ErrLost) || errors.Is(err, ErrMismatch) {
			ack = Ack{Copies: make([]CopyState, 1)}
			ack.Copies[0], err = s.discard(at.Shard, err)
		}
		return err
	})
	return ack, err
}
