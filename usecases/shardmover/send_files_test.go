package shardmover

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/shard"
)

// paddedPair is a pair whose shards each have one file that is nearly all hole.
type paddedPair struct {
	*pair
	limit int64

	mu sync.Mutex
	// events are what both ends did, in order.
	events []string
}

func newPaddedPair(t *testing.T) *paddedPair {
	p := &paddedPair{pair: newPair(t)}
	logger, _ := test.NewNullLogger()
	p.sender, p.receiver = NewSender(p, fakeLink{p.pair}, p, 0, logger), NewReceiver(p, p)
	return p
}

func (p *paddedPair) note(event string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.events = append(p.events, event)
}

// add has one more shard delivered, and returns what that took.
func (p *paddedPair) add(names ...string) []string {
	order := p.order()
	order.Collections[0].Active, p.events = names, nil
	require.True(p.t, p.ship(order).Complete)
	return p.events
}

func (p *paddedPair) Sending(string, string) (JobConfig, bool) {
	return JobConfig{Origin: east, MaxBytesPerSecond: p.limit}, true
}

func (p *paddedPair) Capture(_ context.Context, _ string, id shard.ID, _ bool) (Image, error) {
	return &paddedImage{fakeImage: fakeImage{p.pair}, of: p, id: id}, nil
}

func (p *paddedPair) Prefixes(context.Context, string, shard.Manifest) ([]shard.Prefix, error) {
	p.note("offer")
	return []shard.Prefix{{Sparse: !p.released}}, nil
}

func (p *paddedPair) Stage(ctx context.Context, uid string, m shard.Manifest, offsets []int64, from io.Reader) error {
	p.note(fmt.Sprint("stage ", m.Files[0].Hole.Size))
	return p.pair.Stage(ctx, uid, m, offsets, from)
}

func (p *paddedPair) InstallGently(ctx context.Context, uid string, m shard.Manifest, spare bool) (Copy, error) {
	p.note("gently")
	return p.Install(ctx, uid, m, spare)
}

type paddedImage struct {
	fakeImage
	of       *paddedPair
	id       shard.ID
	counting sync.Once
}

func (i *paddedImage) Manifest() shard.Manifest {
	return shard.Manifest{Shard: i.id, Active: true, Files: []shard.File{{Path: "main.hnsw.commitlog.d/1.snapshot", Size: askFirstBytes}}}
}

func (i *paddedImage) SparseFiles() []shard.File {
	files := i.Manifest().Files
	files[0].Hole = shard.Hole{Offset: 10, Size: 1000}
	return files
}

func (i *paddedImage) Send(_ context.Context, _ io.Writer, files []shard.File, _ []int64) error {
	i.of.note(fmt.Sprint("send ", files[0].Hole.Size))
	return nil
}

func (*paddedImage) Matching(context.Context, []shard.Prefix) ([]int64, error) {
	return []int64{0}, nil
}

func (i *paddedImage) StartTally()     { i.counting.Do(func() { i.of.note("count") }) }
func (*paddedImage) AwaitTally() error { return nil }

func TestHolesAreLeftOutWithNoFurtherOfferOnceTheDestinationTakesThem(t *testing.T) {
	p := newPaddedPair(t)
	assert.Equal(t, []string{"offer", "send 1000", "count", "stage 1000"}, p.add("a"))
	assert.Equal(t, []string{"send 1000", "count", "stage 1000"}, p.add("a", "b"))
	progress := p.sender.Progress("uid")
	assert.EqualValues(t, 2*(askFirstBytes-1000), progress.BytesTotal)
	assert.Equal(t, progress.BytesTotal, progress.BytesDone)
}

func TestAnEarlierReleaseIsSentEveryByteAlsoIfItComesBackMidway(t *testing.T) {
	dense := []string{"offer", "send 0", "count", "stage 0"}
	p := newPaddedPair(t)
	p.released = true
	assert.Equal(t, dense, p.add("a"))
	assert.Equal(t, dense, p.add("a", "b"))
	assert.EqualValues(t, 2*askFirstBytes, p.sender.Progress("uid").BytesTotal)

	p = newPaddedPair(t)
	p.add("a")
	p.released, p.diskFails = true, true // It finds the stream too short.
	order := p.order()
	order.Collections[0].Active = []string{"b"}
	_, err := p.sender.Ship(t.Context(), order)
	require.Error(t, err)
	p.diskFails = false
	assert.Equal(t, slices.Delete(dense, 2, 3), p.add("b"))
}

func TestALimitedMoveCountsAtOnceAndLoadsGently(t *testing.T) {
	p := newPaddedPair(t)
	p.limit = 1 << 20
	assert.Equal(t, []string{"count", "offer", "send 1000", "stage 1000", "gently"}, p.add("a"))
}
