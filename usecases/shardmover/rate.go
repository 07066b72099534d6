package shardmover

import (
	"context"
	"encoding/base64"
	"io"
	"time"

	"golang.org/x/time/rate"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/shard"
)

const (
	// slicesPerSecond cuts a limited stream into small writes, so that it is smooth
	// and a changed limit takes effect at once.
	slicesPerSecond = 20
	// batchesPerSecond does the same for a replay, whose batches each cost a round trip.
	batchesPerSecond = 4
	// changeOverhead is the JSON of a change without its object.
	changeOverhead = 106
)

// limitedWriter counts a transfer's bytes, and keeps them to the job's and the node's rate.
type limitedWriter struct {
	ctx      context.Context //nolint:containedctx // io.Writer has no other way to take one.
	to       io.Writer
	job      *sendJob
	transfer *transfer
}

func (w *limitedWriter) Write(data []byte) (int, error) {
	written := 0
	for written < len(data) {
		size, _, err := w.job.awaitRate(w.ctx, len(data)-written)
		if err != nil {
			return written, err
		}
		n, err := w.to.Write(data[written : written+size])
		written += n
		w.job.sent.Add(int64(n))
		w.transfer.arrived.Add(int64(n))
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// limiters returns those that limit the job now.
func (j *sendJob) limiters() (limiters []*rate.Limiter) {
	config, _ := j.sender.authorizer.Sending(j.namespace, j.uid)
	setRate(j.rate, config.MaxBytesPerSecond)
	for _, limiter := range [...]*rate.Limiter{j.rate, j.sender.nodeRate} {
		if limiter.Limit() != rate.Inf {
			limiters = append(limiters, limiter)
		}
	}
	return limiters
}

// awaitRate waits until some of the wanted bytes may leave, and says how many.
func (j *sendJob) awaitRate(ctx context.Context, wanted int) (size int, waited time.Duration, err error) {
	limiters := j.limiters()
	size = wanted
	for _, limiter := range limiters {
		size = min(size, limiter.Burst())
	}
	for _, limiter := range limiters {
		// A reservation fails only if the limit has just been lowered.
		if reservation := limiter.ReserveN(time.Now(), size); reservation.OK() {
			waited = max(waited, reservation.Delay())
		}
	}
	if waited > 0 {
		err = event.Wait(ctx, nil, waited)
	}
	return size, waited, err
}

// limitedBatch is batchLimit, or less under a limit on the rate.
func (j *sendJob) limitedBatch() Limit {
	limit := batchLimit
	for _, limiter := range j.limiters() {
		limit.Bytes = max(min(limit.Bytes, int(limiter.Limit()/batchesPerSecond)), 1)
		limit.Changes = max(min(limit.Changes, limit.Bytes/changeOverhead), 1)
	}
	return limit
}

// sizeOnLink is, within a few bytes each, what changes take in a batch's JSON.
func sizeOnLink(changes []shard.Change) (size int) {
	for _, change := range changes {
		size += changeOverhead + base64.StdEncoding.EncodedLen(len(change.Object)) + len(change.Spelling)
	}
	return size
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
