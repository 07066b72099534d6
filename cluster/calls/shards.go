package calls

import (
	"context"
	"io"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

type shardLink struct {
	client  *peer.Client
	offer   call[shardmover.Offer, []shard.Prefix]
	replay  call[shardmover.Batch, shardmover.Ack]
	deliver peer.Upload[shardmover.Delivery, shard.Scan]
}

// Shards has the server answer with the receiver, and returns the link to others.
func (w Wire) Shards(receiver *shardmover.Receiver) shardmover.Link {
	l := shardLink{
		client:  w.Client,
		offer:   declare(w, toNode, "shard.offer", listBytes, receiver.Offer),
		replay:  declare(w, toNode, "shard.replay", replayBytes, receiver.Replay),
		deliver: peer.Upload[shardmover.Delivery, shard.Scan]{Name: "shard.deliver", MaxBytes: listBytes},
	}
	l.deliver.Handle(w.Server, func(ctx context.Context, delivery shardmover.Delivery, files io.Reader) (shard.Scan, error) {
		return receiver.Deliver(ctx, peer.Caller(ctx), delivery, files)
	})
	return l
}

func (l shardLink) Offer(ctx context.Context, to fleet.Place, offer shardmover.Offer) ([]shard.Prefix, error) {
	return l.offer(ctx, to, offer)
}

func (l shardLink) Deliver(ctx context.Context, to fleet.Place, delivery shardmover.Delivery, stream func(io.Writer) error) (shard.Scan, error) {
	return l.deliver.Call(ctx, l.client, peer.Node(to), delivery, stream)
}

func (l shardLink) Replay(ctx context.Context, to fleet.Place, batch shardmover.Batch) (shardmover.Ack, error) {
	return l.replay(ctx, to, batch)
}
