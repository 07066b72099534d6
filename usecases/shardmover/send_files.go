package shardmover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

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

	image := asSparse(t.image)
	defer image.StartTally()
	gentle := j.isLimited()
	if gentle {
		image.StartTally() // It has no speed to take from the stream.
	}
	offer, offsets, err := j.negotiate(ctx, order, t, image.SparseFiles())
	if err != nil {
		return err
	}
	// A receiver that cannot be told what to reindex is to reindex every gap the second time.
	delivery := Delivery{Offer: offer, Serial: j.sender.nextSerial(), Offsets: offsets, Mend: t.mismatches > 0, Gentle: gentle}
	var origin func() (shard.Answers, error)
	streamed := make(chan struct{})
	if searchable, ok := t.image.(SearchableImage); ok && t.active {
		var stop func()
		origin, stop = askMeanwhile(ctx, searchable, streamed)
		defer stop()
		delivery.Paged = true
	}
	sent := sync.OnceFunc(func() {
		image.StartTally()
		close(streamed)
	})
	found, err := j.link.Deliver(ctx, j.destination, delivery, func(to io.Writer) error {
		err := image.Send(ctx, &limitedWriter{ctx: ctx, to: to, job: j, transfer: t}, offer.Manifest.Files, offsets)
		if err == nil {
			t.arrived.Store(t.bytes)
			if !gentle { // A gentle move does one thing at a time.
				sent()
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	sent()
	if err := image.AwaitTally(); err != nil {
		return err
	}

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

func (j *sendJob) isLimited() bool {
	config, _ := j.sender.authorizer.Sending(j.namespace, j.uid)
	return config.MaxBytesPerSecond > 0 || j.sender.nodeRate.Limit() != rate.Inf
}

// negotiate returns the files in a form that the destination takes, and where each
// resumes. A small shard's first try needs no call, once that form is known.
// The progress counts what that form has, so a hole is no part of it.
func (j *sendJob) negotiate(ctx context.Context, order Order, t *transfer, files []shard.File) (offer Offer, offsets []int64, err error) {
	offer, offsets = Offer{Job: j.header(order), Manifest: t.image.Manifest()}, make([]int64, len(files))
	dense := offer.Manifest.Files
	offer.Manifest.Files = files
	var holes int64
	for _, file := range files {
		holes += file.Hole.Size
	}
	whole := offer.Manifest.Bytes()
	j.edit(func() { t.bytes = whole - holes })
	if t.tried || whole-holes >= askFirstBytes || holes > 0 && !j.sparse.Load() {
		prefixes, err := j.link.Offer(ctx, j.destination, offer)
		if err != nil {
			return offer, nil, err
		}
		if offsets, err = t.image.Matching(ctx, prefixes); err != nil {
			return offer, nil, err
		}
		if holes > 0 {
			sparse := slices.ContainsFunc(prefixes, func(p shard.Prefix) bool { return p.Sparse })
			if j.sparse.Store(sparse); !sparse {
				offer.Manifest.Files = dense
				j.edit(func() { t.bytes = whole })
			}
		}
	}
	t.tried = true
	var arrived int64
	for i, file := range offer.Manifest.Files {
		arrived += offsets[i] - min(max(offsets[i]-file.Hole.Offset, 0), file.Hole.Size)
	}
	t.arrived.Store(arrived)
	return offer, offsets, nil
}

func asSparse(image Image) sparseImage {
	if sparse, ok := image.(sparseImage); ok {
		return sparse
	}
	return denseImage{image}
}

// denseImage has no holes, and has counted its objects when its stream ends.
type denseImage struct{ Image }

func (i denseImage) SparseFiles() []shard.File { return i.Manifest().Files }
func (denseImage) StartTally()                 {}
func (denseImage) AwaitTally() error           { return nil }

func (i denseImage) Send(ctx context.Context, to io.Writer, _ []shard.File, offsets []int64) error {
	return i.Stream(ctx, to, offsets)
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
