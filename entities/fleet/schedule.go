package fleet

import (
	"time"

	"github.com/droverdb/drover/entities/fault"
)

// The bounds of a schedule's durations.
const (
	shortestSchedule = time.Second
	longestSchedule  = 3650 * 24 * time.Hour
)

// Schedule says how often a namespace's snapshots are taken. A namespace with the
// zero Schedule has none of its own, and follows its cluster's default.
type Schedule struct {
	Store string        `json:"store,omitempty"`
	Every time.Duration `json:"every,omitempty"`
	// KeepFor is 0 for snapshots that stay.
	KeepFor time.Duration `json:"keep_for,omitempty"`
	// Off means no snapshots, whatever the default is. It stands alone.
	Off bool `json:"off,omitempty"`
}

// Check reports what in the schedule can never be right.
func (s Schedule) Check() error {
	switch {
	case s == Schedule{} || s == Schedule{Off: true}:
		return nil
	case s.Off:
		return fault.Invalid.Errorf("a schedule that is off has no store, every or keep_for")
	case s.Every < shortestSchedule || s.Every > longestSchedule:
		return fault.Invalid.Errorf("every is %s: a schedule needs one from 1s to 87600h", s.Every)
	case s.KeepFor != 0 && (s.KeepFor < shortestSchedule || s.KeepFor > longestSchedule):
		return fault.Invalid.Errorf("keep_for is %s: use 1s to 87600h, or 0 for snapshots that stay", s.KeepFor)
	}
	return CheckName("store", s.Store)
}
