package shardmover

import (
	"context"
	"fmt"
	"io"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

// enter admits a call about one image, and gives it the shard's lock.
func (r *Receiver) enter(ctx context.Context, from fleet.Place, offer Offer, work func(context.Context, *slot, JobConfig) error) error {
	config, err := r.admit(ctx, from, offer.Job)
	if err != nil {
		return err
	}
	if err := offer.Manifest.Check(offer.Namespace); err != nil {
		return err
	}
	s := r.slot(offer.Job, offer.Manifest.Shard, true)
	if s == nil {
		return fault.Conflict.Errorf("migration %s has ended on this node", offer.UID)
	}
	ctx, done, err := s.lock.acquire(ctx)
	if err != nil {
		return err
	}
	defer done()
	return work(ctx, s, config)
}

// Offer returns what this node has of an image's files.
func (r *Receiver) Offer(ctx context.Context, from fleet.Place, offer Offer) (prefixes []shard.Prefix, err error) {
	err = r.enter(ctx, from, offer, func(ctx context.Context, _ *slot, _ JobConfig) error {
		prefixes, err = r.sink.Prefixes(ctx, offer.UID, offer.Manifest)
		return err
	})
	return prefixes, err
}

// Deliver takes an image's files, makes them the shard's copy, and scans it.
// An earlier copy stays as it is until all the files are staged.
func (r *Receiver) Deliver(ctx context.Context, from fleet.Place, d Delivery, files io.Reader) (found shard.Scan, err error) {
	err = r.enter(ctx, from, d.Offer, func(ctx context.Context, s *slot, config JobConfig) error {
		if d.Serial <= s.latest {
			return fault.Conflict.Errorf("a later delivery of %s has arrived", d.Manifest.Shard)
		}
		s.latest = d.Serial
		if err := r.sink.Stage(ctx, d.UID, d.Manifest, d.Offsets, files); err != nil {
			return err
		}
		if _, err := r.admit(ctx, from, d.Job); err != nil {
			return err
		}
		if guard, ok := r.authorizer.(replacementGuard); ok {
			if err := guard.Replacing(ctx, d.Namespace, d.UID); err != nil {
				return err
			}
		}
		s.closeCopy()
		spare := config.Origin.Cluster == config.Destination.Cluster && config.DestinationNamespace == ""
		install := r.sink.Install
		if sink, ok := r.sink.(gentleSink); ok && d.Gentle {
			install = sink.InstallGently
		}
		installed, err := install(ctx, d.UID, d.Manifest, spare)
		if err != nil {
			return err
		}
		if found, err = scan(ctx, installed, d); err != nil {
			installed.Close()
			return err
		}
		s.copy, s.serial, s.position, s.checksum = installed, d.Serial, 0, found.Tally
		return nil
	})
	return found, err
}

func scan(ctx context.Context, installed Copy, d Delivery) (shard.Scan, error) {
	if searchable, ok := installed.(SearchableCopy); ok && d.Paged && d.Manifest.Active {
		found, err := searchable.ScanAfter(ctx, nil)
		found.Searchable = true
		return found, err
	}
	found, err := installed.Survey(ctx)
	if err != nil || !d.Mend || len(found.Gaps) == 0 {
		return found, err
	}
	if err := installed.Mend(ctx, found.Gaps); err != nil {
		return shard.Scan{}, fmt.Errorf("index %d objects that its files lack: %w", len(found.Gaps), err)
	}
	return installed.Survey(ctx)
}
