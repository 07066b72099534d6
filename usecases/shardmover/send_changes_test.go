package shardmover

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

// meteredLink counts the JSON of the batches that carry writes.
type meteredLink struct {
	Link
	bytes int
}

func (l *meteredLink) Replay(ctx context.Context, to fleet.Place, batch Batch) (Ack, error) {
	if encoded, _ := json.Marshal(batch); len(batch.Stretches) > 0 {
		l.bytes += len(encoded)
	}
	return l.Link.Replay(ctx, to, batch)
}

func TestReplayedWritesAreCountedAndKeepToTheLimitOutsideTheFence(t *testing.T) {
	const limit = 10_000
	for _, c := range []struct {
		name       string
		move, node int64
		fenced     bool
	}{{name: "the move's limit", move: limit}, {name: "the node's", node: limit}, {name: "the fence", move: limit, node: limit, fenced: true}} {
		synctest.Test(t, func(t *testing.T) {
			p := newPair(t)
			link := &meteredLink{Link: fakeLink{p}}
			p.sender = NewSender(p, link, sameConfig{MaxBytesPerSecond: c.move}, c.node, p.sender.logger)
			p.round()
			for n := range 200 {
				object := append(make([]byte, 3*n), uuid.NewString()...)
				p.log = append(p.log, shard.Change{ID: uuid.New(), Object: object, Sum: shard.SumObject(object)})
			}
			order, began := p.order(), time.Now()
			order.Unfenced = !c.fenced

			report := p.ship(order)

			require.True(t, report.Level)
			assert.InEpsilon(t, link.bytes, report.Progress.BytesSent, 0.02, c.name)
			assert.Equal(t, report.Progress.BytesSent, report.Progress.BytesReplayed)
			if c.fenced {
				assert.Zero(t, time.Since(began))
			} else {
				assert.InEpsilon(t, link.bytes/limit, time.Since(began).Seconds(), 0.1, c.name)
			}
		})
	}
}

// rewrittenShard has writers who rewrite what is asked about, unless they are held.
type rewrittenShard struct{ *pair }

func (s rewrittenShard) Capture(ctx context.Context, uid string, id shard.ID, active bool) (Image, error) {
	_, err := s.pair.Capture(ctx, uid, id, active)
	return rewrittenImage{fakeImage(s), new(int)}, err
}

type rewrittenImage struct {
	fakeImage
	asks *int
}

func (i rewrittenImage) HoldWrites() func() {
	i.behind, i.findsNothing = false, false
	return func() { i.behind, i.findsNothing = true, true }
}

func (i rewrittenImage) Ask(ctx context.Context) (shard.Answers, error) {
	*i.asks++
	return i.fakeImage.Ask(ctx)
}

func TestACopyWhoseObjectsAreAlwaysRewrittenIsJudgedBeforeTheFence(t *testing.T) {
	p := newPair(t)
	p.sender = NewSender(rewrittenShard{p}, fakeLink{p}, p, 0, p.sender.logger)
	p.behind, p.findsNothing = true, true

	assert.EqualValues(t, 1, p.round().Questions)

	image, _ := p.sender.job("uid").transfers[onlyShard].image.(rewrittenImage)
	*image.asks = 0
	p.write()
	assert.True(t, p.ship(p.fenced()).Level)
	assert.Zero(t, *image.asks, "it was searched under the fence")
}
