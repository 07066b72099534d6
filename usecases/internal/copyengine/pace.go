package copyengine

import "time"

const (
	// shortRound is short enough to fence without trying for better.
	shortRound = 15 * time.Millisecond
	// busyRound is the number of changes from which a round's time is put down to
	// the writers, and not to the link or the catalog.
	busyRound = 64
	// patience is how many rounds in a row may gain nothing before a longer pause
	// is accepted.
	patience = 6

	// firstThrottle is the shortest interval for which writers are held.
	firstThrottle = 50 * time.Millisecond
	// The throttle aims at aimedGrowth, and stays as it is between the other two.
	lowGrowth, aimedGrowth, highGrowth = 0.2, 0.5, 0.75
	// maxStep bounds the factor by which one round raises the throttle.
	maxStep = 4
	// calmFor is how long no round must have been busy for the throttle to end.
	calmFor = 2 * time.Second

	// A round replays for shortestSlice, or for intervalsPerSlice of the throttle,
	// so that a long backlog is not replayed at a setting which is wrong.
	shortestSlice     = 500 * time.Millisecond
	intervalsPerSlice = 4
)

// pace judges rounds, and sets the throttle from their growth: the writes that
// arrive for each one that is replayed. Below 1 the backlog shrinks, and then the
// rounds do, since each replays what was written during the one before. The last
// one foretells the pause.
//
// Writers who are let through half as often write at least half as much. So a
// step by the ratio of growth to its aim does not overshoot.
type pace struct {
	// throttle is how the next round is to slow the writers.
	throttle time.Duration
	lastBusy time.Time

	// The rest is about the present run of rounds. backlog is what the last one left.
	wasBusy bool
	backlog int64
	best    time.Duration
	idle    int
}

// restart begins a run. The throttle stays, because the writers are the same.
func (p *pace) restart() { *p = pace{throttle: p.throttle, lastBusy: p.lastBusy} }

func (p *pace) slice() time.Duration { return max(shortestSlice, intervalsPerSlice*p.throttle) }

// judge reports whether to fence now.
func (p *pace) judge(r Round, budget time.Duration) (ready bool) {
	heldThroughout := p.throttle >= r.took
	p.steer(r, budget)
	if r.Behind {
		return false
	}
	gained := r.beats(p.best)
	if gained {
		p.best, p.idle = max(r.took, 1), 0
	} else {
		p.idle++
	}
	switch pause := r.foretold(); {
	case r.Complete && r.took <= shortRound:
		return true
	case pause > budget/2:
		// A busy machine may never do better, and a try costs no more than the budget.
		return pause <= budget*9/10 && p.idle >= 2*patience
	case r.Complete && (!r.busy() || heldThroughout):
		return !gained
	default:
		// Under the fence nothing changes, so a round there does complete.
		return p.idle >= patience
	}
}

func (p *pace) steer(r Round, budget time.Duration) {
	arrived := r.Progress.Backlog + r.covered() - p.backlog
	followsBusy := p.wasBusy
	p.backlog, p.wasBusy = r.Progress.Backlog, r.busy()
	if !r.busy() {
		if time.Since(p.lastBusy) > calmFor {
			p.throttle = 0
		}
		return
	}
	p.lastBusy = time.Now()
	// Any other round also has what was written before it, with nobody slowed.
	if !followsBusy {
		return
	}
	switch growth := float64(arrived) / float64(max(r.covered(), 1)); {
	case growth > highGrowth && (r.Behind || r.took > 2*p.throttle):
		// A round of fewer intervals says little, since writes come in bursts.
		raised := min(time.Duration(float64(p.throttle)*min(growth/aimedGrowth, maxStep)), r.took)
		p.throttle = min(max(raised, firstThrottle), budget)
	case growth < lowGrowth && r.Behind:
		if p.throttle = p.throttle * 3 / 4; p.throttle < firstThrottle {
			p.throttle = 0
		}
	}
}

// covered falls back on the count of changes, which is all that an earlier release reports.
func (r Round) covered() int64 { return max(r.Covered, r.Replayed) }

// busy reports whether the writers made the round long.
func (r Round) busy() bool { return r.Behind || r.covered() >= busyRound && r.took > firstThrottle }

// limited reports whether the round spent most of its time waiting for a limit on bytes.
func (r Round) limited() bool { return r.Limited > r.took/2 }

// foretold is how long the next round would take under the fence, where no limit applies.
func (r Round) foretold() time.Duration {
	work := r.took - r.Limited
	if r.busy() && r.Progress.Backlog > r.covered() {
		return time.Duration(float64(work) * float64(r.Progress.Backlog) / float64(max(r.covered(), 1)))
	}
	return work
}

// beats reports whether a round was clearly shorter than the best, which is 0
// before the first.
func (r Round) beats(best time.Duration) bool { return best == 0 || r.took < best*3/4 }

// closest is how near a copy has come to its end, over all its attempts.
type closest struct {
	round, throttle time.Duration
	fileBytes       int64
}

// raise reports whether a round, or the throttle that follows it, is progress.
func (m *closest) raise(r Round, throttle time.Duration) bool {
	before := *m
	if !r.Behind && r.beats(m.round) {
		m.round = max(r.took, 1)
	}
	m.throttle, m.fileBytes = max(m.throttle, throttle), r.Progress.BytesSent-r.Progress.BytesReplayed
	return *m != before
}
