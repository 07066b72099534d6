package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/droverdb/drover/internal/schedule"
)

// maxScheduled bounds the namespaces that have a series of their own.
const maxScheduled = 1000

type schedules struct {
	list         func() ([]schedule.Status, bool)
	age, overdue *prometheus.Desc
}

// WatchSchedules registers the metrics of scheduled snapshots. list must only read memory.
func WatchSchedules(registry prometheus.Registerer, list func() ([]schedule.Status, bool)) {
	registry.MustRegister(&schedules{
		list: list,
		age: prometheus.NewDesc(prometheus.BuildFQName(prefix, "snapshot", "latest_age_seconds"),
			"Age of a scheduled namespace's latest good snapshot. Only the leader has it.", []string{"scheduled_namespace"}, nil),
		overdue: prometheus.NewDesc(prometheus.BuildFQName(prefix, "snapshot", "overdue_namespaces"),
			"Scheduled namespaces whose latest good snapshot is older than two intervals and a minute. It is 0 except on the leader.", nil, nil),
	})
}

func (s *schedules) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- s.age
	descriptions <- s.overdue
}

func (s *schedules) Collect(samples chan<- prometheus.Metric) {
	statuses, _ := s.list()
	now, overdue := time.Now(), 0
	slices.SortFunc(statuses, func(a, b schedule.Status) int {
		return cmp.Compare(b.Age(now)-b.Schedule.Every, a.Age(now)-a.Schedule.Every)
	})
	for i, status := range statuses {
		if status.Overdue(now) {
			overdue++
		}
		if i < maxScheduled {
			samples <- prometheus.MustNewConstMetric(s.age, prometheus.GaugeValue, status.Age(now).Seconds(), status.Namespace)
		}
	}
	samples <- prometheus.MustNewConstMetric(s.overdue, prometheus.GaugeValue, float64(overdue))
}

// WatchLosses registers the count of namespaces that have lost data with a disk.
func WatchLosses(registry prometheus.Registerer, count func() int) {
	promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
		Namespace: prefix, Subsystem: "disk", Name: "lost_namespaces",
		Help: "Namespaces of this cluster that had shards on a lost disk, and have been neither deleted nor accepted.",
	}, func() float64 { return float64(count()) })
}
