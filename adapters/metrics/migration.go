package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

// Migration is the observer of the migration controller, which runs on the
// origin's leader. Sum its metrics over a cluster's nodes.
type Migration struct {
	panics   *Panics
	entered  *prometheus.CounterVec
	pauses   *prometheus.HistogramVec
	failures *prometheus.CounterVec
}

const (
	committed = "committed"
	aborted   = "aborted"
)

// NewMigration registers the metrics of what happens to migrations.
func NewMigration(registry prometheus.Registerer, panics *Panics) *Migration {
	with := promauto.With(registry)
	m := &Migration{
		panics: panics,
		entered: with.NewCounterVec(prometheus.CounterOpts{
			Namespace: prefix, Subsystem: "migration", Name: "phases_entered_total",
			Help: "Phases that this node has moved migrations into. Cutover counts attempts, and Completed, Cancelled and Failed count ends.",
		}, []string{"phase"}),
		pauses: with.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: prefix, Subsystem: "migration", Name: "pause_seconds",
			Help:    "Time for which a cutover held a namespace's requests, by whether it committed or was aborted.",
			Buckets: prometheus.ExponentialBuckets(0.005, 2, 13),
		}, []string{"outcome"}),
		failures: with.NewCounterVec(prometheus.CounterOpts{
			Namespace: prefix, Subsystem: "migration", Name: "errors_total",
			Help: "Steps of migrations that failed, by phase and kind of error. Most are tried again.",
		}, []string{"phase", "kind"}),
	}
	// Prometheus sees no increase in a series that begins at 1.
	for _, phase := range migration.Phases() {
		m.entered.WithLabelValues(string(phase))
	}
	m.pauses.WithLabelValues(committed)
	m.pauses.WithLabelValues(aborted)
	return m
}

// Entered records a phase.
func (m *Migration) Entered(phase migration.Phase) { m.entered.WithLabelValues(string(phase)).Inc() }

// Paused records a cutover's pause.
func (m *Migration) Paused(pause time.Duration, didCommit bool) {
	label := aborted
	if didCommit {
		label = committed
	}
	m.pauses.WithLabelValues(label).Observe(pause.Seconds())
}

// StepFailed records an error.
func (m *Migration) StepFailed(phase migration.Phase, err error) {
	m.failures.WithLabelValues(string(phase), outcome(err)).Inc()
	if _, ok := errors.AsType[*fault.Panic](err); ok {
		m.panics.Panicked()
	}
}

// scrapeLimit bounds a scrape's wait for the nodes' progress.
const scrapeLimit = 2 * time.Second

// unfinished reads the migrations at each scrape, so that no gauge outlives its
// migration or this node's leadership.
type unfinished struct {
	list                                         func(context.Context) []migration.Status
	count, waiting, done, total, backlog, oldest *prometheus.Desc
}

// WatchMigrations registers the gauges of unfinished migrations. list returns
// those that start in this cluster if this node leads, and otherwise none.
func WatchMigrations(registry prometheus.Registerer, list func(context.Context) []migration.Status) {
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(prometheus.BuildFQName(prefix, "migration", name), help+" It is 0 except on the origin's leader.", labels, nil)
	}
	registry.MustRegister(&unfinished{
		list:    list,
		count:   gauge("unfinished", "Migrations that have not ended, by phase.", "phase"),
		waiting: gauge("conditions", "Unfinished migrations that have a condition, by its type.", "type"),
		done:    gauge("copied_bytes", "Bytes that unfinished migrations have copied."),
		total:   gauge("size_bytes", "Bytes that unfinished migrations must copy in all."),
		backlog: gauge("backlog_writes", "Writes that unfinished migrations have logged and not yet replayed."),
		oldest:  gauge("oldest_unfinished_age_seconds", "Age of the oldest migration that has not ended, held ones included."),
	})
}

func (u *unfinished) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{u.count, u.waiting, u.done, u.total, u.backlog, u.oldest} {
		descriptions <- description
	}
}

func (u *unfinished) Collect(samples chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeLimit)
	defer cancel()
	var statuses []migration.Status
	// The registry would let a panic here end the database's process.
	if err := fault.Contain(func() error { statuses = u.list(ctx); return nil }); err != nil {
		samples <- prometheus.NewInvalidMetric(u.count, err)
		return
	}
	var sum migration.Progress
	var oldest time.Duration
	phases, conditions := map[migration.Phase]int64{}, map[migration.ConditionType]int64{}
	for _, status := range statuses {
		if !status.Active() {
			continue
		}
		phases[status.Phase]++
		for _, condition := range status.Conditions {
			conditions[condition.Type]++
		}
		sum, oldest = sum.Add(status.Progress), max(oldest, time.Since(status.CreatedAt()))
	}
	report := func(description *prometheus.Desc, value int64, labels ...string) {
		samples <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), labels...)
	}
	for _, phase := range migration.Phases() {
		if !phase.Ended() {
			report(u.count, phases[phase], string(phase))
		}
	}
	for _, condition := range []migration.ConditionType{
		migration.Queued, migration.Held, migration.Scheduled, migration.Late, migration.Waiting, migration.Retrying, migration.SlowingWriters, migration.Undoing, migration.OriginKept,
	} {
		report(u.waiting, conditions[condition], string(condition))
	}
	report(u.done, sum.BytesDone)
	report(u.total, sum.BytesTotal)
	report(u.backlog, sum.Backlog)
	report(u.oldest, int64(oldest.Seconds()))
}
