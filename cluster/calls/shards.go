package calls

import (
	"context"
	"io"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/shardmover"
)

// replayBytes bounds a batch of writes. As base64 it fits an object of 180 MiB,
// where the host's gRPC takes 100 by default.
const replayBytes = 256 << 20

type shardLink struct {
	client  *peer.Client
	offer   namespacemigration.Call[shardmover.Offer, []shard.Prefix]
	replay  namespacemigration.Call[shardmover.Batch, shardmover.Ack]
	deliver peer.Upload[shardmover.Delivery, shard.Survey]
}

// Shards has the server answer with the receiver, and returns the link to others.
func (w Wire) Shards(receiver *shardmover.Receiver) shardmover.Link {
	l := shardLink{
		client:  w.Client,
		offer:   link(w, peer.Node, "shard.offer", catalogBytes, receiver.Offer),
		replay:  link(w, peer.Node, "shard.replay", replayBytes, receiver.Replay),
		deliver: peer.Upload[shardmover.Delivery, shard.Survey]{Name: "shard.deliver", MaxBytes: catalogBytes},
	}
	l.deliver.Handle(w.Server, func(ctx context.Context, delivery shardmover.Delivery, files io.Reader) (shard.Survey, error) {
		return receiver.Deliver(ctx, peer.Caller(ctx), delivery, files)
	})
	return l
}

func (l shardLink) Offer(ctx context.Context, to fleet.Place, offer shardmover.Offer) ([]shard.Prefix, error) {
	return l.offer(ctx, to, offer)
}

func (l shardLink) Deliver(ctx context.Context, to fleet.Place, delivery shardmover.Delivery, stream func(io.Writer) error) (shard.Survey, error) {
	return l.deliver.Call(ctx, l.client, peer.Node(to), delivery, stream)
}

func (l shardLink) Replay(ctx context.Context, to fleet.Place, batch shardmover.Batch) (shardmover.Ack, error) {
	return l.replay(ctx, to, batch)
}
