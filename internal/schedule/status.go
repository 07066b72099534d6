package schedule

import (
	"time"

	"github.com/droverdb/drover/entities/fleet"
)

// grace is added to twice a schedule's interval before its snapshot is overdue.
const grace = time.Minute

// Status is how one namespace's schedule fares.
type Status struct {
	Namespace   string         `json:"namespace"`
	Incarnation string         `json:"incarnation,omitempty"`
	Schedule    fleet.Schedule `json:"schedule"`
	// Since is when the leader first saw the schedule.
	Since time.Time `json:"since"`
	// Good is the moment of the newest Completed snapshot in the schedule's store, if there is one.
	Good time.Time `json:"good,omitzero"`
	// Failure is why a try failed, unless a snapshot has completed since.
	Failure  string    `json:"failure,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
}

func (s *Status) series() series { return series{s.Namespace, s.Incarnation, s.Schedule.Store} }

// Age is that of the latest good snapshot. While there is none, it is the schedule's.
func (s *Status) Age(now time.Time) time.Duration {
	if s.Good.IsZero() {
		return now.Sub(s.Since)
	}
	return now.Sub(s.Good)
}

// Overdue reports whether a whole interval has gone by without its snapshot.
func (s *Status) Overdue(now time.Time) bool { return s.Age(now) > 2*s.Schedule.Every+grace }

// Statuses returns one for each namespace that has a schedule. They are known only to the leader.
func (w *Worker) Statuses() (all []Status, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.tracked {
		s := t.Status
		s.Good = w.latest.Good(s)
		all = append(all, s)
	}
	return all, w.tracked != nil
}
