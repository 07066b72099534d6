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

func (sh *shipment) deliverAll(ctx context.Context, order Order) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeliveries)
	for _, p := range sh.sorted(func(p *parcel) bool { return p.serial == 0 }) {
		group.Go(func() error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			err := fault.Contain(func() error { return sh.deliver(ctx, order, p) })
			if errors.Is(err, ErrLost) {
				// The catalog has changed under the order; the next round knows how.
				sh.forget(p)
			} else if err != nil {
				return fmt.Errorf("copy shard %s to %s: %w", p.id, sh.destination, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (sh *shipment) deliver(ctx context.Context, order Order, p *parcel) error {
	if p.image == nil {
		image, err := sh.sender.source.Capture(ctx, sh.uid, p.id, p.active)
		if err != nil {
			return err
		}
		sh.edit(func() { p.image, p.bytes = image, image.Manifest().Bytes() })
		p.seen.position, p.seen.version = 0, sh.sender.source.Version(p.id.Collection)
	}
	if p.seen.version > p.collection.Version {
		return nil // The files may hold a property that the destination lacks so far.
	}

	offer := Offer{Job: sh.job(order), Manifest: p.image.Manifest()}
	offsets, err := sh.resumeAt(ctx, p, offer)
	if err != nil {
		return err
	}
	// A receiver that cannot be told what to mend is to mend every gap the second time.
	delivery := Delivery{Offer: offer, Serial: sh.sender.nextSerial(), Offsets: offsets, Mend: p.mismatches > 0}
	var origin func() (shard.Answers, error)
	streamed := make(chan struct{})
	if image, ok := p.image.(SearchableImage); ok && p.active {
		var stop func()
		origin, stop = askMeanwhile(ctx, image, streamed)
		defer stop()
		delivery.Paged = true
	}
	sent := sync.OnceFunc(func() { close(streamed) })
	survey, err := sh.sender.link.Deliver(ctx, sh.destination, delivery, func(to io.Writer) error {
		err := p.image.Stream(ctx, &meter{ctx: ctx, to: to, shipment: sh, parcel: p}, offsets)
		if err == nil {
			sent()
		}
		return err
	})
	if err != nil {
		return err
	}
	sent()

	why, err := sh.verify(ctx, order, p, Mark{Shard: p.id, Serial: delivery.Serial}, survey, origin)
	if err != nil {
		return err
	} else if why != "" {
		return sh.reject(p, why)
	}
	p.image.DropFiles()
	p.arrived.Store(p.bytes)
	sh.edit(func() { p.serial, p.acked, p.tally = delivery.Serial, 0, survey.Tally })
	return nil
}

func (sh *shipment) job(order Order) Job {
	return Job{UID: sh.uid, Namespace: sh.namespace, Index: order.DestinationIndex}
}

func (sh *shipment) resumeAt(ctx context.Context, p *parcel, offer Offer) ([]int64, error) {
	offsets := make([]int64, len(offer.Manifest.Files))
	if p.tried || p.bytes >= askFirstBytes {
		prefixes, err := sh.sender.link.Offer(ctx, sh.destination, offer)
		if err != nil {
			return nil, err
		}
		if offsets, err = p.image.Matching(ctx, prefixes); err != nil {
			return nil, err
		}
	}
	p.tried = true
	var arrived int64
	for _, offset := range offsets {
		arrived += offset
	}
	p.arrived.Store(arrived)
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
