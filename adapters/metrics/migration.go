package metrics

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

// Migration counts what the migration controller does while this node leads.
type Migration struct {
	entered  *prometheus.CounterVec
	pauses   *prometheus.HistogramVec
	failures *prometheus.CounterVec
	panics   *Panics
}

// NewMigration registers the metrics of the migration controller.
func NewMigration(registry prometheus.Registerer, panics *Panics) *Migration {
	with := promauto.With(registry)
	m := &Migration{
		panics: panics,
		entered: with.NewCounterVec(prometheus.CounterOpts{
			Namespace: prefix, Subsystem: "migration", Name: "phases_entered_total", Help: "Phases that this node has recorded as leader.",
		}, []string{"phase"}),
		pauses: with.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: prefix, Subsystem: "migration", Name: "pause_seconds", Help: "How long each cutover's fence stood, by whether it committed or was aborted.",
			Buckets: prometheus.ExponentialBuckets(0.005, 2, 12),
		}, []string{"outcome"}),
		failures: with.NewCounterVec(prometheus.CounterOpts{
			Namespace: prefix, Subsystem: "migration", Name: "errors_total", Help: "Steps that failed, by phase. Most are tried again.",
		}, []string{"phase"}),
	}
	for _, phase := range migration.Phases() {
		m.entered.WithLabelValues(string(phase))
		m.failures.WithLabelValues(string(phase))
	}
	m.pauses.WithLabelValues("committed")
	m.pauses.WithLabelValues("aborted")
	return m
}

// Entered records a phase.
func (m *Migration) Entered(phase migration.Phase) { m.entered.WithLabelValues(string(phase)).Inc() }

// Paused records a fence.
func (m *Migration) Paused(pause time.Duration, committed bool) {
	outcome := "aborted"
	if committed {
		outcome = "committed"
	}
	m.pauses.WithLabelValues(outcome).Observe(pause.Seconds())
}

// StepFailed records an error.
func (m *Migration) StepFailed(phase migration.Phase, err error) {
	m.failures.WithLabelValues(string(phase)).Inc()
	if _, contained := errors.AsType[*fault.Panic](err); contained {
		m.panics.Panicked()
	}
}
