package shardmover

import (
	"context"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

var renamedShard = shard.ID{Collection: "acme-test:Doc", Name: onlyShard.Name}

// journal has, by namespace, the jobs of one cluster that copies to itself.
type journal map[string]string

func (j journal) Sending(namespace, uid string) (JobConfig, bool) {
	destination, ok := j[namespace]
	return JobConfig{Origin: east, Destination: east, DestinationNamespace: destination}, ok && uid == "uid"
}

func (j journal) Receiving(namespace, uid string) (JobConfig, bool) { return j.Sending(namespace, uid) }

// recordingSink notes each shard that reaches the destination's storage.
type recordingSink struct {
	*pair
	offered, staged, installed []shard.ID
	spare                      bool
}

func (s *recordingSink) Prefixes(_ context.Context, _ string, m shard.Manifest) ([]shard.Prefix, error) {
	s.offered = append(s.offered, m.Shard)
	return nil, nil
}

func (s *recordingSink) Stage(_ context.Context, _ string, m shard.Manifest, _ []int64, _ io.Reader) error {
	s.staged = append(s.staged, m.Shard)
	return nil
}

func (s *recordingSink) Install(ctx context.Context, uid string, m shard.Manifest, spare bool) (Copy, error) {
	s.installed, s.spare = append(s.installed, m.Shard), spare
	return s.pair.Install(ctx, uid, m, spare)
}

func newRenamingPair(t *testing.T, origin, destination journal) (*pair, *recordingSink) {
	p := newPair(t)
	sink := &recordingSink{pair: p}
	logger, _ := test.NewNullLogger()
	p.sender, p.receiver = NewSender(p, fakeLink{p}, origin, 0, logger), NewReceiver(sink, destination)
	return p, sink
}

func TestShardsAreCopiedReplayedAndVerifiedUnderAnotherName(t *testing.T) {
	p, sink := newRenamingPair(t, journal{"acme": "acme-test"}, journal{"acme-test": "acme-test"})
	p.gaps, p.readOnly = gapsOf(1), true

	require.False(t, p.round().Complete, "the first copy has a gap")
	report := p.round()
	require.True(t, report.Level)
	assert.EqualValues(t, 1, report.Questions)
	assert.Equal(t, gapsOf(1), p.reindexed)

	p.write()
	p.write()
	report = p.round()
	assert.True(t, report.Level)
	assert.EqualValues(t, 2, report.Replayed)
	assert.EqualValues(t, 2, report.Questions)

	assert.True(t, p.ship(p.fenced()).Level, "a round without changes confirms the copy")
	assert.True(t, p.isReadOnly)
	assert.Equal(t, []shard.ID{renamedShard}, sink.offered)
	assert.Equal(t, []shard.ID{renamedShard, renamedShard}, sink.installed)
	assert.False(t, sink.spare, "the new namespace's own schema places the shard here")
	assert.NoError(t, p.receiver.Intact(t.Context(), "uid", []shard.ID{renamedShard}))
	assert.ErrorIs(t, p.receiver.Intact(t.Context(), "uid", []shard.ID{onlyShard}), ErrLost)

	p.refuses = true
	p.write()
	report = p.round()
	assert.False(t, report.Complete)
	assert.EqualValues(t, 2, report.Mismatches, "the gap, and the write that the copy refused")
}

func TestALostCopyUnderAnotherNameIsNoticedWithoutAWrite(t *testing.T) {
	p, _ := newRenamingPair(t, journal{"acme": "acme-test"}, journal{"acme-test": "acme-test"})
	require.True(t, p.round().Level)

	p.receiver.Release(func(namespace, _ string) bool { return namespace != "acme-test" })

	assert.False(t, p.round().Complete)
	assert.True(t, p.round().Level)
}

func TestTheReceiverRefusesShardsThatItsJournalDoesNotName(t *testing.T) {
	for name, c := range map[string]struct {
		namespace, collection string
		kind                  fault.Kind
	}{
		"a job under the origin's name":   {"acme", "acme:Doc", fault.Conflict},
		"a job under a third name":        {"other", "other:Doc", fault.Conflict},
		"a shard under the origin's name": {"acme-test", "acme:Doc", fault.Invalid},
		"a shard under a longer name":     {"acme-test", "acme-test2:Doc", fault.Invalid},
	} {
		t.Run(name, func(t *testing.T) {
			p, sink := newRenamingPair(t, nil, journal{"acme": "acme-test", "acme-test": "acme-test"})
			id := shard.ID{Collection: c.collection, Name: onlyShard.Name}
			offer := Offer{Job: Job{UID: "uid", Namespace: c.namespace}, Manifest: shard.Manifest{Shard: id}}

			_, err := p.receiver.Offer(t.Context(), east, offer)
			assert.Equal(t, c.kind, fault.KindOf(err))
			_, err = p.receiver.Deliver(t.Context(), east, Delivery{Offer: offer, Serial: math.MaxInt64}, nil)
			assert.Equal(t, c.kind, fault.KindOf(err))
			assert.Empty(t, slices.Concat(sink.offered, sink.staged, sink.installed))
		})
	}
}

func TestANameThatOnlyTheSendersJournalHasIsRefused(t *testing.T) {
	p, sink := newRenamingPair(t, journal{"acme": "other"}, journal{"acme-test": "acme-test"})

	_, err := p.sender.Ship(t.Context(), p.order())

	assert.ErrorContains(t, err, `that brings "other"`)
	assert.Empty(t, sink.staged)
}

func TestANamespaceIsNotCopiedOverItself(t *testing.T) {
	p, sink := newRenamingPair(t, journal{"acme": "acme"}, journal{"acme": "acme"})

	p.requireFails("needs another name")

	assert.Empty(t, sink.staged)
}

func TestAMoveBetweenNodesKeepsItsNamesAndInstallsASpareCopy(t *testing.T) {
	p, sink := newRenamingPair(t, journal{"acme": ""}, journal{"acme": ""})

	require.True(t, p.round().Level)

	assert.Equal(t, []shard.ID{onlyShard}, sink.installed)
	assert.True(t, sink.spare)
}
