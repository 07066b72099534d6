package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/migration"
)

const megabyte = 1e6

// sample is one move or copy. What its method does not measure stays zero.
type sample struct {
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpu_seconds"`
	PeakMB     float64 `json:"peak_mb"`
	DataMB     float64 `json:"data_mb,omitempty"`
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

	OriginMB      float64 `json:"origin_mover_mb,omitempty"`
	DestinationMB float64 `json:"destination_mover_mb,omitempty"`

	// Floor is the plain copy of the same files, and Near the same move with no delay.
	Floor *sample `json:"floor,omitempty"`
	Near  *sample `json:"near,omitempty"`

	// requests are the writer's, and neighbours the origin's and the destination's.
	requests   requests
	neighbours [2]stretches
}

// stretches are a neighbour's latencies in milliseconds.
type stretches struct{ quiet, moving series }

func (s sample) String() string {
	parts := []string{number(s.Seconds) + " s"}
	for i, step := range s.Timeline[:max(len(s.Timeline)-1, 0)] {
		parts = append(parts, fmt.Sprintf("%s %s ms", step.Phase, number(millis(s.Timeline[i+1].At.Sub(step.At)))))
	}
	if s.Writes > 0 {
		parts = append(parts, fmt.Sprintf("longest wait %s ms, %d failed and %d lost of %d writes", number(s.WaitMs), s.Failed, s.Lost, s.Writes))
	}
	if s.FirstFailure != "" {
		parts = append(parts, fmt.Sprintf("first failure %q", s.FirstFailure))
	}
	if s.Floor != nil {
		parts = append(parts, fmt.Sprintf("synced after %s s, floor %s s", number(s.Synced), number(s.Floor.Seconds)))
	}
	return strings.Join(parts, ", ")
}

// samples are those of one trial.
type samples []sample

func (all samples) of(figure func(sample) float64) series {
	values := make(series, len(all))
	for i, s := range all {
		values[i] = figure(s)
	}
	return values
}

func (all samples) seconds() series { return all.of(func(s sample) float64 { return s.Seconds }) }
func (all samples) waits() series   { return all.of(func(s sample) float64 { return s.WaitMs }) }
func (all samples) pauses() series  { return all.of(func(s sample) float64 { return s.PauseMs }) }
func (all samples) quiet() series   { return all.of(func(s sample) float64 { return s.QuietWaitMs }) }

// companions returns the Floor or the Near of each sample that has one.
func (all samples) companions() (companions samples) {
	for _, s := range all {
		for _, companion := range []*sample{s.Floor, s.Near} {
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

// series is one figure of several samples. The statistics of none are NaN,
// which meets no target.
type series []float64

// quantile is the lowest value that has a share q of the values at or below it.
func (s series) quantile(q float64) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(s))[max(int(math.Ceil(q*float64(len(s))))-1, 0)]
}

func (s series) median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// String is the median, then the lowest and the highest value.
func (s series) String() string {
	if len(s) < 2 {
		return number(s.median())
	}
	return fmt.Sprintf("%s (%s to %s)", number(s.median()), number(s.quantile(0)), number(s.quantile(1)))
}

func number(value float64) string {
	decimals := 0
	switch size := math.Abs(value); {
	case size > 0 && size < 1:
		decimals = 3
	case size > 0 && size < 10:
		decimals = 2
	case size > 0 && size < 100:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
