package shardmover

import (
	"math"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
)

func (p *pair) requireFails(because string) {
	p.t.Helper()
	_, err := p.sender.Ship(p.t.Context(), p.order())
	require.ErrorContains(p.t, err, because)
	require.Equal(p.t, fault.Permanent, fault.KindOf(err))
}

func (p *pair) fenced() Order {
	order := p.order()
	order.Unfenced = false
	return order
}

func TestAGoodReplayResetsTheCountOfMismatches(t *testing.T) {
	p := newPair(t)
	replay := func(refused bool) Report {
		require.True(t, p.round().Complete)
		p.refuses = refused
		p.write()
		return p.round()
	}
	for range 2 * maxMismatches {
		assert.False(t, replay(true).Complete)
		assert.True(t, replay(false).Level)
	}

	for range maxMismatches - 1 {
		replay(true)
	}
	p.round()
	p.write()
	p.requireFails("failed verification 3 times")
}

func TestACopyThatAnswersWorseIsNeverComplete(t *testing.T) {
	p := newPair(t)
	p.findsNothing = true
	for range maxMismatches - 1 {
		report := p.round()
		assert.False(t, report.Complete)
		assert.Zero(t, report.Questions)
	}
	p.requireFails(`its index "index" does not find`)
}

func TestCopiesThatAnswerWorseAfterEachReplayFailTheMove(t *testing.T) {
	p := newPair(t)
	for attempt := 1; ; attempt++ {
		p.findsNothing = false
		require.True(t, p.round().Level)
		p.findsNothing = true
		if p.write(); attempt == maxMismatches {
			break
		}
		require.False(t, p.round().Complete)
	}
	p.requireFails("does not find")
}

func TestReplayedObjectsAreAskedAboutRarelyAndNeverUnderTheFence(t *testing.T) {
	p := newPair(t)
	assert.EqualValues(t, 1, p.round().Questions)
	p.write()
	report := p.ship(p.fenced())
	assert.True(t, report.Level)
	assert.EqualValues(t, 1, report.Questions)

	for range 100 {
		report = p.round()
		p.write()
	}
	assert.EqualValues(t, 4, report.Questions, "at the delivery, and after 1, 9 and 73 changes")
}

func TestAReleasedDestinationIsCreditedWithNoQuestions(t *testing.T) {
	p := newPair(t)
	p.released = true
	p.round()
	p.write()

	report := p.round()

	assert.True(t, report.Level)
	assert.Zero(t, report.Questions)
}

func TestWhatAReleasedDestinationWouldIndexOtherwiseTravelsInFiles(t *testing.T) {
	for released, captures := range map[bool]int{true: 2, false: 1} {
		p := newPair(t)
		p.released = released
		p.round()
		p.log = []shard.Change{{Spelling: "CAPITALS"}}

		p.round()

		assert.True(t, p.round().Level)
		assert.Equal(t, captures, p.captures)
	}
}

func gapsOf(numbers ...byte) (gaps []shard.Gap) {
	for _, n := range numbers {
		gaps = append(gaps, shard.Gap{ID: uuid.UUID{n}, Index: "index"})
	}
	return gaps
}

func TestOnlyGapsThatTheOriginLacksAreReindexedOnWhateverPage(t *testing.T) {
	p := newPair(t)
	p.gaps, p.sharedGaps = gapsOf(1, 2, 3, 4, 5, 6, 7, 8), gapsOf(1, 2, 3, 6, 7)

	assert.False(t, p.round().Complete)
	assert.Empty(t, p.reindexed, "the first cure is a new copy")
	assert.True(t, p.round().Level)
	assert.Equal(t, gapsOf(4, 5, 8), p.reindexed)
}

func TestAGapThatCannotBeReindexedFailsTheMove(t *testing.T) {
	p := newPair(t)
	p.gaps, p.reindexFails = gapsOf(1), true
	for range maxMismatches - 1 {
		assert.False(t, p.round().Complete)
	}
	p.requireFails("lacks object")
}

func TestReadOnlyIsSetUnderTheFenceAndLiftedWithIt(t *testing.T) {
	p := newPair(t)
	p.readOnly = true
	p.round()
	assert.False(t, p.isReadOnly)
	p.ship(p.fenced())
	assert.True(t, p.isReadOnly)
	p.round()
	assert.False(t, p.isReadOnly)
}

func TestARoundThatOnlyReplaysDeliversNothing(t *testing.T) {
	p := newPair(t)
	order := p.order()
	order.ReplayOnly = true

	assert.False(t, p.ship(order).Complete)
	assert.Zero(t, p.captures)

	p.round()
	p.write()
	assert.True(t, p.ship(order).Level)
}

func TestACopyOutlivesADeliveryThatFails(t *testing.T) {
	p := newPair(t)
	p.round()
	p.diskFails = true

	offer := Offer{Job: p.order().Job, Manifest: fakeImage{}.Manifest()}
	_, err := p.receiver.Deliver(t.Context(), east, Delivery{Offer: offer, Serial: math.MaxInt64}, nil)

	require.ErrorContains(t, err, "the disk fails")
	p.write()
	assert.True(t, p.round().Level)
	assert.Equal(t, 1, p.captures)
}

func TestACopyThatRewritesKeptFromBeingJudgedIsAskedAgainEvenUnderTheFence(t *testing.T) {
	for _, emptied := range []bool{false, true} {
		p := newPair(t)
		p.behind, p.findsNothing = true, true
		for range 2 * maxMismatches {
			report := p.round()
			require.True(t, report.Complete)
			require.Zero(t, report.Questions)
			p.write()
		}

		p.behind, p.findsNothing = false, emptied
		report := p.ship(p.fenced())

		assert.Equal(t, !emptied, report.Complete)
		assert.Equal(t, !emptied, report.Questions == 1)
	}
}
