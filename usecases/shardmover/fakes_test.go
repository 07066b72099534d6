package shardmover

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

var (
	onlyShard = shard.ID{Collection: "acme:Doc", Name: "only"}
	east      = fleet.Place{Cluster: "east", Node: "e"}
)

// pair is a real sender and a real receiver, and the storage of both: one shard
// with one index.
type pair struct {
	t        *testing.T
	sender   *Sender
	receiver *Receiver

	// The origin.
	version  uint64
	log      []shard.Change
	captures int
	readOnly bool
	// sharedGaps are the gaps that the origin has too.
	sharedGaps []shard.Gap

	// The destination, and what is wrong with it.
	released     bool
	gaps         []shard.Gap
	reindexFails bool
	findsNothing bool
	// behind makes it answer about an older version of the object.
	behind     bool
	refuses    bool
	diskFails  bool
	reindexed  []shard.Gap
	isReadOnly bool
}

func newPair(t *testing.T) *pair {
	p := &pair{t: t, version: 1}
	logger, _ := test.NewNullLogger()
	p.sender, p.receiver = NewSender(p, fakeLink{p}, p, 0, logger), NewReceiver(p, p)
	return p
}

func (p *pair) order() Order {
	return Order{
		Job: Job{UID: "uid", Namespace: "acme"}, Unfenced: true,
		Collections: []Assignment{{Name: onlyShard.Collection, Version: p.version, Active: []string{onlyShard.Name}}},
	}
}

func (p *pair) ship(order Order) Report {
	p.t.Helper()
	report, err := p.sender.Ship(p.t.Context(), order)
	require.NoError(p.t, err)
	return report
}

func (p *pair) round() Report { p.t.Helper(); return p.ship(p.order()) }

func (p *pair) write() { p.log = append(p.log, shard.Change{ID: uuid.New()}) }

func (p *pair) Sending(string, string) (JobConfig, bool)   { return JobConfig{Origin: east}, true }
func (p *pair) Receiving(string, string) (JobConfig, bool) { return JobConfig{Origin: east}, true }
func (p *pair) AwaitApplied(context.Context, uint64) error { return nil }
func (p *pair) Version(string) uint64                      { return p.version }
func (p *pair) Size(shard.ID) int64                        { return 0 }

func (p *pair) Capture(context.Context, string, shard.ID, bool) (Image, error) {
	p.captures, p.log = p.captures+1, nil
	return fakeImage{p}, nil
}

func (p *pair) Prefixes(context.Context, string, shard.Manifest) ([]shard.Prefix, error) {
	return nil, nil
}

func (p *pair) Stage(context.Context, string, shard.Manifest, []int64, io.Reader) error {
	if p.diskFails {
		return errors.New("the disk fails")
	}
	return nil
}

func (p *pair) Install(context.Context, string, shard.Manifest, bool) (Copy, error) {
	installed := &fakeCopy{pair: p, own: slices.Clone(p.gaps)}
	if p.released {
		return struct{ Copy }{installed}, nil
	}
	return installed, nil
}

func oneAnswer(found bool) shard.Answers {
	return shard.Answers{Indexes: []string{"index"}, Answers: []shard.Answer{{Question: shard.Question{Index: "index"}, Found: found}}}
}

type fakeImage struct{ *pair }

func (fakeImage) Manifest() shard.Manifest                                  { return shard.Manifest{Shard: onlyShard, Active: true} }
func (fakeImage) Tally() shard.Checksum                                     { return shard.Checksum{} }
func (fakeImage) Matching(context.Context, []shard.Prefix) ([]int64, error) { return nil, nil }
func (fakeImage) Stream(context.Context, io.Writer, []int64) error          { return nil }
func (fakeImage) DropFiles()                                                {}
func (fakeImage) HoldWrites() func()                                        { return func() {} }
func (fakeImage) Close()                                                    {}
func (fakeImage) FirstIndexed(gaps []shard.Gap) (shard.Gap, bool, error)    { return gaps[0], true, nil }
func (fakeImage) Ask(context.Context) (shard.Answers, error)                { return oneAnswer(true), nil }
func (i fakeImage) Position() (uint64, error)                               { return uint64(len(i.log)), nil }
func (i fakeImage) ReadOnly() bool                                          { return i.readOnly }

func (fakeImage) Indexes(context.Context) (shard.Answers, error) {
	return shard.Answers{Indexes: []string{"index"}}, nil
}

func (i fakeImage) Changes(_ context.Context, after, upTo uint64, _ Limit) ([]shard.Change, uint64, error) {
	return i.log[after:upTo], upTo, nil
}

func (i fakeImage) Indexed(_ context.Context, gaps []shard.Gap) ([]shard.Gap, error) {
	return slices.DeleteFunc(slices.Clone(gaps), func(gap shard.Gap) bool { return slices.Contains(i.sharedGaps, gap) }), nil
}

// fakeCopy reports its gaps two to a page.
type fakeCopy struct {
	*pair
	own []shard.Gap
}

func (*fakeCopy) Check() error { return nil }
func (*fakeCopy) Close()       {}
func (c *fakeCopy) Survey(context.Context) (shard.Scan, error) {
	return shard.Scan{Gaps: c.own}, nil
}
func (c *fakeCopy) SetReadOnly(readOnly bool) error { c.isReadOnly = readOnly; return nil }

func (c *fakeCopy) ScanAfter(_ context.Context, id *uuid.UUID) (shard.Scan, error) {
	rest := slices.DeleteFunc(slices.Clone(c.own), func(gap shard.Gap) bool { return id != nil && !after(gap.ID, *id) })
	return shard.Scan{Gaps: rest[:min(2, len(rest))], MoreGaps: len(rest) > 2}, nil
}

func (c *fakeCopy) Mend(_ context.Context, gaps []shard.Gap) error {
	if c.reindexed = append(c.reindexed, gaps...); !c.reindexFails {
		c.own = slices.DeleteFunc(c.own, func(gap shard.Gap) bool { return slices.Contains(gaps, gap) })
	}
	return nil
}

func (c *fakeCopy) Apply(context.Context, []shard.Change) (shard.Checksum, error) {
	if c.refuses {
		return shard.Checksum{}, ErrMismatch
	}
	return shard.Checksum{}, nil
}

func (c *fakeCopy) Answer(context.Context, []shard.Question) (shard.Answers, error) {
	answers := oneAnswer(!c.findsNothing)
	if c.behind {
		answers.Answers[0].Sum = shard.Sum{1}
	}
	return answers, nil
}

type fakeLink struct{ *pair }

func (l fakeLink) Offer(ctx context.Context, _ fleet.Place, offer Offer) ([]shard.Prefix, error) {
	return l.receiver.Offer(ctx, east, offer)
}

func (l fakeLink) Deliver(ctx context.Context, _ fleet.Place, d Delivery, stream func(io.Writer) error) (shard.Scan, error) {
	if err := stream(io.Discard); err != nil {
		return shard.Scan{}, err
	}
	return l.receiver.Deliver(ctx, east, d, nil)
}

func (l fakeLink) Replay(ctx context.Context, _ fleet.Place, batch Batch) (Ack, error) {
	return l.receiver.Replay(ctx, east, batch)
}
