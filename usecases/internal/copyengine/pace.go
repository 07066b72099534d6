package copyengine

import "time"

const (
	// shortRound is short enough to fence without trying for better.
	shortRound = 15 * time.Millisecond
	// firstThrottle is the first interval for which writers are held. It doubles.
	firstThrottle = 50 * time.Millisecond
	// busyRound is the number of changes from which a round's time is put down to
	// the writers, and not to the link or the catalog.
	busyRound = 64
	// patience is how many rounds in a row may gain nothing before a longer pause
	// is accepted.
	patience = 6
)

// pace judges a run of rounds. A round replays what was written during the one
// before, so they shrink while the replay is faster than the writers, and the
// last one foretells the pause.
type pace struct {
	budget time.Duration
	// throttle is how the next round is to slow the writers.
	throttle time.Duration
	best     time.Duration
	idle     int
}

// judge reports whether to fence now.
func (p *pace) judge(r Round) (ready bool) {
	gained := r.beats(p.best)
	if gained {
		p.best, p.idle = max(r.took, 1), 0
	} else {
		p.idle++
	}
	outrun := r.Replayed >= busyRound && r.took > firstThrottle
	if outrun && !gained {
		p.throttle = min(max(2*p.throttle, firstThrottle), p.budget)
	}
	switch {
	case r.Complete && r.took <= shortRound:
		return true
	case r.took > p.budget/2:
		return false
	case r.Complete && !outrun:
		return !gained
	default:
		// Under the fence nothing changes, so a round there does complete.
		return p.idle >= patience
	}
}

// beats reports whether a round was clearly shorter than the best, which is 0
// before the first.
func (r Round) beats(best time.Duration) bool { return best == 0 || r.took < best*3/4 }

// closest is how near a copy has come to its end, over all its attempts.
type closest struct {
	round, throttle time.Duration
	sent            int64
}

// raise reports whether a round, or the throttle that follows it, is progress.
func (m *closest) raise(r Round, throttle time.Duration) bool {
	before := *m
	if r.beats(m.round) {
		m.round = max(r.took, 1)
	}
	m.throttle, m.sent = max(m.throttle, throttle), r.Progress.BytesSent
	return *m != before
}
