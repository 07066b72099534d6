package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/droverdb/drover/entities/deletion"
)

// Deletion is the observer of the deletion coordinator and the disk sweep.
type Deletion struct {
	deleting prometheus.Gauge
	seconds  prometheus.Histogram
	failures *prometheus.CounterVec
	owed     prometheus.Gauge
	swept    prometheus.Counter
}

// NewDeletion registers the metrics of deletion.
func NewDeletion(registry prometheus.Registerer) *Deletion {
	with := promauto.With(registry)
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: prefix, Subsystem: "deletion", Name: name, Help: help}
	}
	d := &Deletion{
		deleting: with.NewGauge(prometheus.GaugeOpts(opts("namespaces", "Namespaces that are marked and not yet gone. It is 0 except on the leader."))),
		seconds: with.NewHistogram(prometheus.HistogramOpts{
			Namespace: prefix, Subsystem: "deletion", Name: "duration_seconds",
			Help:    "Time that the attempt took which removed a namespace. Its count is the namespaces that this node has removed.",
			Buckets: prometheus.ExponentialBuckets(0.125, 2, 13),
		}),
		failures: with.NewCounterVec(prometheus.CounterOpts(opts("failures_total", "Failed tries, by step.")), []string{"step"}),
		owed:     with.NewGauge(prometheus.GaugeOpts(opts("sweeps_owed", "Deleted namespaces for which this node has yet to confirm its disk."))),
		swept:    with.NewCounter(prometheus.CounterOpts(opts("swept_folders_total", "Folders of deleted namespaces that the sweep found on this node and removed."))),
	}
	// Prometheus sees no increase in a series that begins at 1.
	for _, step := range []deletion.Step{deletion.Users, deletion.Aliases, deletion.Collections, deletion.Roles, deletion.Entry, deletion.Sweep} {
		d.failures.WithLabelValues(string(step))
	}
	return d
}

// Deleting records how many namespaces are marked.
func (d *Deletion) Deleting(namespaces int) { d.deleting.Set(float64(namespaces)) }

// Finished records a namespace's removal.
func (d *Deletion) Finished(took time.Duration) { d.seconds.Observe(took.Seconds()) }

// Failed records a failed try.
func (d *Deletion) Failed(step deletion.Step) { d.failures.WithLabelValues(string(step)).Inc() }

// Owed records how many sweeps this node owes.
func (d *Deletion) Owed(sweeps int) { d.owed.Set(float64(sweeps)) }

// Swept records removed folders.
func (d *Deletion) Swept(folders int) { d.swept.Add(float64(folders)) }
