// Package stats sums up the samples of a benchmark.
package stats

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/montanaflynn/stats"
)

// Series is one figure of several samples. The statistics of none are NaN,
// which meets no target.
type Series []float64

// Of returns one figure of each sample.
func Of[Sample any](samples []Sample, figure func(Sample) float64) Series {
	values := make(Series, len(samples))
	for i, sample := range samples {
		values[i] = figure(sample)
	}
	return values
}

// Quantile is the lowest value that has a share q of the values at or below it.
func (s Series) Quantile(q float64) float64 {
	return orNaN(stats.PercentileNearestRank(stats.Float64Data(s), 100*min(max(q, 0), 1)))
}

// Median is the middle value, or the mean of the two in the middle.
func (s Series) Median() float64 { return orNaN(stats.Median(stats.Float64Data(s))) }

// Mean is the average.
func (s Series) Mean() float64 { return orNaN(stats.Mean(stats.Float64Data(s))) }

// MedianInterval is the median's 95% confidence interval, by ranks.
func (s Series) MedianInterval() (low, high float64) {
	reach := 0.98 / math.Sqrt(float64(len(s)))
	return s.Quantile(0.5 - reach), s.Quantile(0.5 + reach)
}

func orNaN(value float64, err error) float64 {
	if err != nil {
		return math.NaN()
	}
	return value
}

// String is the median, then the lowest and the highest value.
func (s Series) String() string {
	if len(s) < 2 {
		return Number(s.Median())
	}
	return fmt.Sprintf("%s (%s to %s)", Number(s.Median()), Number(s.Quantile(0)), Number(s.Quantile(1)))
}

// Number writes a value with about three digits.
func Number(value float64) string {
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

// Millis is a duration in milliseconds.
func Millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
