package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// overdueAfter allows for an election, and for the deletions that were due before.
const overdueAfter = 5 * time.Minute

// WatchGrace registers the gauges of deletions that wait for their time. due returns
// the end of each one's grace period if this node leads, and must only read memory.
func WatchGrace(registry prometheus.Registerer, due func() []time.Time) {
	gauge := func(name, help string, value func(all []time.Time) int64) {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
			Namespace: prefix, Subsystem: "deletion", Name: name, Help: help + " It is 0 except on the leader.",
		}, func() float64 { return float64(value(due())) })
	}
	gauge("grace_namespaces", "Namespaces in a grace period.", func(all []time.Time) int64 { return int64(len(all)) })
	gauge("next_due_timestamp_seconds", "When the next grace period ends.", func(all []time.Time) (next int64) {
		for _, at := range all {
			if time.Until(at) > 0 && (next == 0 || at.Unix() < next) {
				next = at.Unix()
			}
		}
		return next
	})
	gauge("overdue_namespaces", "Namespaces whose grace period ended over 5 minutes ago, and whose deletion has not begun.", func(all []time.Time) (overdue int64) {
		for _, at := range all {
			if time.Since(at) > overdueAfter {
				overdue++
			}
		}
		return overdue
	})
}
