package shardmover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

const (
	// parallelDeliveries hides round trips and syncs behind one another.
	parallelDeliveries = 8
	// askFirstBytes is the size from which it pays to ask what has arrived, in
	// case this node has restarted since an earlier try.
	askFirstBytes = 4 << 20
)

func (j *sendJob) deliverAll(ctx context.Context, order Order) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeliveries)
	for _, t := range j.sorted(func(t *transfer) bool { return t.serial == 0 }) {
		group.Go(func() error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			err := fault.Contain(func() error { return j.deliver(ctx, order, t) })
			if errors.Is(err, ErrLost) {
				// The catalog has changed under the order; the next round knows how.
				j.forget(t)
			} else if err != nil {
				return fmt.Errorf("copy shard %s to %s: %w", t.id, j.destination, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (j *sendJob) deliver(ctx context.Context, order Order, t *transfer) error {
	if t.image == nil {
		image, err := j.sender.source.Capture(ctx, j.uid, t.id, t.active)
		if err != nil {
			return err
		}
		j.edit(func() { t.image, t.bytes = image, image.Manifest().Bytes() })
		t.seen.position, t.seen.version = 0, j.sender.source.Version(t.id.Collection)
	}
	if t.seen.version > t.collection.Version {
		return nil // The files may hold a property that the destination lacks so far.
	}

	offer := Offer{Job: j.header(order), Manifest: t.image.Manifest()}
	offsets, err := j.resumeAt(ctx, t, offer)
	if err != nil {
		return err
	}
	// A receiver that cannot be told what to reindex is to reindex every gap the second time.
	delivery := Delivery{Offer: offer, Serial: j.sender.nextSerial(), Offsets: offsets, Mend: t.mismatches > 0}
	var origin func() (shard.Answers, error)
	streamed := make(chan struct{})
	if image, ok := t.image.(SearchableImage); ok && t.active {
		var stop func()
		origin, stop = askMeanwhile(ctx, image, streamed)
		defer stop()
		delivery.Paged = true
	}
	sent := sync.OnceFunc(func() { close(streamed) })
	found, err := j.link.Deliver(ctx, j.destination, delivery, func(to io.Writer) error {
		err := t.image.Stream(ctx, &limitedWriter{ctx: ctx, to: to, job: j, transfer: t}, offsets)
		if err == nil {
			sent()
		}
		return err
	})
	if err != nil {
		return err
	}
	sent()

	why, err := j.verify(ctx, order, t, CopyPosition{Shard: t.id, Serial: delivery.Serial}, found, origin)
	if err != nil {
		return err
	} else if why != "" {
		return j.reject(t, why)
	}
	t.image.DropFiles()
	t.arrived.Store(t.bytes)
	j.edit(func() { t.serial, t.acked, t.checksum = delivery.Serial, 0, found.Tally })
	return nil
}

func (j *sendJob) header(order Order) Job {
	return Job{UID: j.uid, Namespace: j.namespace, Index: order.DestinationIndex}
}

func (j *sendJob) resumeAt(ctx context.Context, t *transfer, offer Offer) ([]int64, error) {
	offsets := make([]int64, len(offer.Manifest.Files))
	if t.tried || t.bytes >= askFirstBytes {
		prefixes, err := j.link.Offer(ctx, j.destination, offer)
		if err != nil {
			return nil, err
		}
		if offsets, err = t.image.Matching(ctx, prefixes); err != nil {
			return nil, err
		}
	}
	t.tried = true
	var arrived int64
	for _, offset := range offsets {
		arrived += offset
	}
	t.arrived.Store(arrived)
	return offsets, nil
}

// askMeanwhile has the origin answer its questions once the files have left,
// while the destination loads them.
func askMeanwhile(ctx context.Context, image SearchableImage, streamed <-chan struct{}) (wait func() (shard.Answers, error), stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var answers shard.Answers
	var asking errgroup.Group
	asking.Go(func() error {
		select {
		case <-streamed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		return fault.Contain(func() (err error) {
			answers, err = image.Ask(ctx)
			return err
		})
	})
	wait = func() (shard.Answers, error) {
		err := asking.Wait()
		return answers, err
	}
	return wait, func() {
		cancel()
		_ = asking.Wait() // Whoever needs the answers has waited for them.
	}
}

// nextSerial follows the clock, so that it goes on rising after a restart.
func (s *Sender) nextSerial() int64 {
	for {
		last := s.serial.Load()
		if next := max(last+1, time.Now().UnixNano()); s.serial.CompareAndSwap(last, next) {
			return next
		}
	}
}
