package grace

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/event"
)

const (
	// ClockTolerance is how far a leader's clock may be ahead of that of the node
	// which took the request, if the leader has started since.
	ClockTolerance = time.Minute
	// patience is how long the leader leaves a step to the node that wrote the record.
	patience = time.Second
	// lookEvery notices a new leadership or a change of the host's state, which nothing announces.
	lookEvery = 250 * time.Millisecond
	// shortestRest keeps a mass deletion from waking the watch for each of its writes.
	shortestRest = 20 * time.Millisecond
	idleRest     = time.Hour
)

// watched is what one node remembers of a deletion. Its times are monotonic.
type watched struct {
	// earliest is when the grace period is known to be over, and changed when the outcome was first seen.
	earliest, changed time.Time
	outcome           deletion.Outcome
	failure           string
}

// Run times every grace period and, while this node leads, ends those that are
// over and finishes what other nodes have left. Call it once this node has read
// the journal from a leader with a quorum.
func (s *Service) Run(ctx context.Context) error {
	var known map[string]*watched
	for {
		changed, began := s.Changed(), time.Now()
		records := s.Pending()
		known = s.watch(ctx, records, known)
		// However many there are, looking takes at most a twentieth of a core.
		rest := max(shortestRest, min(20*time.Since(began), lookEvery))
		wait := idleRest
		for _, r := range records {
			wait = min(wait, s.tend(ctx, r, known[r.Deletion.ID]))
		}
		if err := event.Wait(ctx, nil, min(rest, wait)); err != nil {
			return err
		}
		if err := event.Wait(ctx, changed, wait-rest); err != nil {
			return err
		}
	}
}

// watch notes the deletions that are new. before is nil at the first look.
func (s *Service) watch(ctx context.Context, records []custody.Record, before map[string]*watched) map[string]*watched {
	known, now := make(map[string]*watched, len(records)), time.Now()
	for _, r := range records {
		p := r.Deletion
		w := before[p.ID]
		if w == nil {
			w = &watched{changed: now, outcome: p.Outcome}
			if left := periodOf(p); p.InGrace() {
				if before == nil {
					left = min(left, p.DueAt.Add(ClockTolerance).Sub(s.Now()))
				}
				w.earliest = now.Add(left)
				s.Enforce(ctx, r.Namespace)
			}
		}
		if w.outcome != p.Outcome {
			w.changed, w.outcome = now, p.Outcome
		}
		known[p.ID] = w
	}
	return known
}

// tend does what is due for one deletion, and returns when to look at it again.
func (s *Service) tend(ctx context.Context, r custody.Record, w *watched) time.Duration {
	if !s.IsLeader() {
		return lookEvery
	}
	var err error
	p := r.Deletion
	left := max(time.Until(w.earliest), p.DueAt.Sub(s.Now()))
	switch {
	case p.InGrace() && left <= 0:
		err = s.end(ctx, r.Namespace, p.ID)
	case time.Since(w.changed) >= patience && next(r, s.Host.Entry(r.Namespace), "") != none:
		err = s.align(ctx, r.Namespace, "")
	}
	if err != nil && ctx.Err() == nil && err.Error() != w.failure {
		w.failure = err.Error()
		s.Logger.WithField("action", "drover_deletion").WithField("namespace", r.Namespace).WithError(err).Warn("a step before the namespace's removal or return failed, and will be tried again")
	}
	if p.InGrace() && left > 0 {
		return min(left, lookEvery)
	}
	return lookEvery
}

// end is the deadline's write. It waits out a fence, as a client's DELETE would.
func (s *Service) end(ctx context.Context, namespace, id string) error {
	_, err := s.Records.Update(ctx, namespace, func(r *custody.Record) error {
		if p := r.Deletion; p.InGrace() && p.ID == id && !r.Migration.Fenced() {
			p.Outcome, p.Index = deletion.Final, s.Host.Entry(namespace).Index
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.align(ctx, namespace, "")
}
