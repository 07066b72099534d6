package shardmover

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

// linkFor returns the link for a job that sends a namespace's shards.
func linkFor(link Link, namespace string, config JobConfig) (Link, error) {
	switch config.DestinationNamespace {
	case "":
		return link, nil
	case namespace:
		// The receiver would take the shards that are being served for an earlier copy.
		if config.Origin.Cluster == config.Destination.Cluster {
			return nil, fault.Permanent.Errorf("a copy of %s on its own cluster needs another name", namespace)
		}
	}
	return renamingLink{link: link, origin: namespace, destination: config.DestinationNamespace}, nil
}

// renamingLink puts calls into the destination's names, and answers back into the
// origin's. Files and objects travel as they are.
type renamingLink struct {
	link                Link
	origin, destination string
}

func rename(id *shard.ID, from, to string) {
	if collection, ok := strings.CutPrefix(id.Collection, from+":"); ok {
		id.Collection = to + ":" + collection
	}
}

func (l renamingLink) renameOffer(offer Offer) Offer {
	offer.Namespace = l.destination
	rename(&offer.Manifest.Shard, l.origin, l.destination)
	return offer
}

func (l renamingLink) Offer(ctx context.Context, to fleet.Place, offer Offer) ([]shard.Prefix, error) {
	return l.link.Offer(ctx, to, l.renameOffer(offer))
}

func (l renamingLink) Deliver(ctx context.Context, to fleet.Place, delivery Delivery, stream func(io.Writer) error) (shard.Scan, error) {
	delivery.Offer = l.renameOffer(delivery.Offer)
	return l.link.Deliver(ctx, to, delivery, stream)
}

func (l renamingLink) Replay(ctx context.Context, to fleet.Place, batch Batch) (Ack, error) {
	batch.Namespace = l.destination
	// The sender reads its batch again after the call.
	batch.Stretches, batch.Confirm, batch.ReadOnly = slices.Clone(batch.Stretches), slices.Clone(batch.Confirm), slices.Clone(batch.ReadOnly)
	for i := range batch.Stretches {
		rename(&batch.Stretches[i].From.Shard, l.origin, l.destination)
	}
	for i := range batch.Confirm {
		rename(&batch.Confirm[i].Shard, l.origin, l.destination)
	}
	for i := range batch.ReadOnly {
		rename(&batch.ReadOnly[i], l.origin, l.destination)
	}
	if batch.Ask != nil {
		batch.Ask = new(*batch.Ask)
		rename(&batch.Ask.Copy.Shard, l.origin, l.destination)
	}
	if batch.Gaps != nil {
		batch.Gaps = new(*batch.Gaps)
		rename(&batch.Gaps.Copy.Shard, l.origin, l.destination)
	}
	ack, err := l.link.Replay(ctx, to, batch)
	for i := range ack.Copies {
		rename(&ack.Copies[i].Shard, l.destination, l.origin)
	}
	return ack, err
}
