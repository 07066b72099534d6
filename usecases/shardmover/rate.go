package shardmover

import (
	"context"
	"io"
	"time"

	"golang.org/x/time/rate"

	"github.com/droverdb/drover/entities/event"
)

// slicesPerSecond cuts a limited stream into small writes, so that it is smooth
// and a changed limit takes effect at once.
const slicesPerSecond = 20

// limitedWriter counts a transfer's bytes, and keeps them to the job's and the node's rate.
type limitedWriter struct {
	ctx      context.Context //nolint:containedctx // io.Writer has no other way to take one.
	to       io.Writer
	job      *sendJob
	transfer *transfer
}

func (w *limitedWriter) Write(data []byte) (int, error) {
	j := w.job
	written := 0
	for written < len(data) {
		config, _ := j.sender.authorizer.Sending(j.namespace, j.uid)
		setRate(j.rate, config.MaxBytesPerSecond)
		size, wait := len(data)-written, time.Duration(0)
		limiters := []*rate.Limiter{j.rate, j.sender.nodeRate}
		for _, limiter := range limiters {
			if limiter.Limit() != rate.Inf {
				size = min(size, limiter.Burst())
			}
		}
		for _, limiter := range limiters {
			// A reservation fails only if the limit has just been lowered.
			if reservation := limiter.ReserveN(time.Now(), size); reservation.OK() {
				wait = max(wait, reservation.Delay())
			}
		}
		if wait > 0 {
			if err := event.Wait(w.ctx, nil, wait); err != nil {
				return written, err
			}
		}
		n, err := w.to.Write(data[written : written+size])
		written += n
		j.sent.Add(int64(n))
		w.transfer.arrived.Add(int64(n))
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func setRate(limiter *rate.Limiter, bytesPerSecond int64) {
	limit := rate.Inf
	if bytesPerSecond > 0 {
		limit = rate.Limit(bytesPerSecond)
	}
	if limiter.Limit() != limit {
		limiter.SetBurst(int(max(bytesPerSecond/slicesPerSecond, 1)))
		limiter.SetLimit(limit)
	}
}
