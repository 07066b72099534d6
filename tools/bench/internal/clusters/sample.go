package clusters

import (
	"fmt"
	"strings"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/tools/bench/internal/stats"
)

const megabyte = 1e6

// sample is one move or copy. What its method does not measure stays zero.
type sample struct {
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpu_seconds"`
	PeakMB     float64 `json:"peak_mb"`
	DataMB     float64 `json:"data_mb,omitempty"`
	SentMB     float64 `json:"sent_mb,omitempty"`
	Files      int     `json:"files,omitempty"`

	// Sent, Synced and Verified are seconds from the start of Migrating.
	Sent     float64          `json:"sent_seconds,omitempty"`
	Synced   float64          `json:"synced_seconds,omitempty"`
	Verified float64          `json:"verified_seconds,omitempty"`
	PauseMs  float64          `json:"pause_ms,omitempty"`
	Attempts int              `json:"attempts,omitempty"`
	Timeline []migration.Step `json:"timeline,omitempty"`

	Writes       int     `json:"writes,omitempty"`
	Failed       int     `json:"failed,omitempty"`
	FirstFailure string  `json:"first_failure,omitempty"`
	Lost         int     `json:"lost,omitempty"`
	WaitMs       float64 `json:"longest_wait_ms,omitempty"`
	QuietWaitMs  float64 `json:"quiet_longest_wait_ms,omitempty"`

	// Slowest are the writer's or the destination's neighbour's, to be looked up in a trace.
	Slowest []slowRequest `json:"slowest,omitempty"`

	OriginMB      float64 `json:"origin_mover_mb,omitempty"`
	DestinationMB float64 `json:"destination_mover_mb,omitempty"`

	// StoredSeconds is when a snapshot or a backup ended, and its restore began.
	StoredSeconds float64 `json:"stored_seconds,omitempty"`
	// AddedMB is what a clone's sealed files or a later snapshot add, and UnchangedMB
	// what a snapshot of the same data does.
	AddedMB     float64 `json:"added_mb,omitempty"`
	UnchangedMB float64 `json:"unchanged_mb,omitempty"`
	UnsealedMB  float64 `json:"unsealed_mb,omitempty"`

	// Floor is the plain copy of the same files or the host's load of them, Near
	// the same move with no delay, and Release the same move by the release.
	Floor   *sample `json:"floor,omitempty"`
	Near    *sample `json:"near,omitempty"`
	Release *sample `json:"release,omitempty"`

	// requests are the writer's, and neighbours the origin's and the destination's.
	requests   requests
	neighbours [2]stretches
}

// stretches are a neighbour's latencies in milliseconds.
type stretches struct {
	quiet, moving stats.Series
	// parts is moving again, split as moveParts names it.
	parts [len(moveParts)]stats.Series
}

func (s sample) String() string {
	parts := []string{stats.Number(s.Seconds) + " s"}
	for i, step := range s.Timeline[:max(len(s.Timeline)-1, 0)] {
		parts = append(parts, fmt.Sprintf("%s %s ms", step.Phase, stats.Number(stats.Millis(s.Timeline[i+1].At.Sub(step.At)))))
	}
	if s.Writes > 0 {
		parts = append(parts, fmt.Sprintf("longest wait %s ms, %d failed and %d lost of %d writes", stats.Number(s.WaitMs), s.Failed, s.Lost, s.Writes))
	}
	if s.FirstFailure != "" {
		parts = append(parts, fmt.Sprintf("first failure %q", s.FirstFailure))
	}
	if s.Floor != nil && len(s.Timeline) > 0 {
		parts = append(parts, fmt.Sprintf("synced after %s s, floor %s s", stats.Number(s.Synced), stats.Number(s.Floor.Seconds)))
	}
	return strings.Join(parts, ", ")
}

// samples are those of one trial.
type samples []sample

func (all samples) of(figure func(sample) float64) stats.Series { return stats.Of(all, figure) }

func (all samples) seconds() stats.Series { return all.of(func(s sample) float64 { return s.Seconds }) }
func (all samples) waits() stats.Series   { return all.of(func(s sample) float64 { return s.WaitMs }) }
func (all samples) pauses() stats.Series  { return all.of(func(s sample) float64 { return s.PauseMs }) }
func (all samples) quiet() stats.Series {
	return all.of(func(s sample) float64 { return s.QuietWaitMs })
}

// companions returns the Floor, the Near or the Release of each sample that has one.
func (all samples) companions() (companions samples) {
	for _, s := range all {
		for _, companion := range []*sample{s.Floor, s.Near, s.Release} {
			if companion != nil {
				companions = append(companions, *companion)
			}
		}
	}
	return companions
}

func (all samples) harm() (writes, failed, lost int) {
	for _, s := range all {
		writes, failed, lost = writes+s.Writes, failed+s.Failed, lost+s.Lost
	}
	return writes, failed, lost
}
