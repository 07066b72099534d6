package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/placement"
)

// gaugeOf is one gauge of a kind of work, and how to read it from a summary of that kind.
type gaugeOf[S any] struct {
	name, help string
	value      func(S) float64
}

// byKind reads the journal at each scrape. So no gauge outlives its work, and a
// failure still shows after the leader has changed, which a counter's would not.
type byKind[S any] struct {
	gauges       []gaugeOf[S]
	descriptions []*prometheus.Desc
	// read returns a summary for every kind.
	read func() map[string]S
}

func watchByKind[S any](registry prometheus.Registerer, subsystem string, read func() map[string]S, gauges []gaugeOf[S]) {
	c := &byKind[S]{gauges: gauges, read: read}
	for _, g := range gauges {
		c.descriptions = append(c.descriptions, prometheus.NewDesc(prometheus.BuildFQName(prefix, subsystem, g.name), g.help+" It is 0 except on the leader.", []string{"kind"}, nil))
	}
	registry.MustRegister(c)
}

func (c *byKind[S]) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range c.descriptions {
		descriptions <- description
	}
}

func (c *byKind[S]) Collect(samples chan<- prometheus.Metric) {
	var summaries map[string]S
	// The registry would let a panic here end the database's process.
	if err := fault.Contain(func() error { summaries = c.read(); return nil }); err != nil {
		samples <- prometheus.NewInvalidMetric(c.descriptions[0], err)
		return
	}
	for kind, summary := range summaries {
		for i, g := range c.gauges {
			samples <- prometheus.MustNewConstMetric(c.descriptions[i], prometheus.GaugeValue, g.value(summary), kind)
		}
	}
}

// workSummary is what all long work has. The values are those of its gauges.
type workSummary struct{ unfinished, oldest, lastFailure float64 }

func (w *workSummary) add(created, ended time.Time, failed bool) {
	if ended.IsZero() {
		w.unfinished, w.oldest = w.unfinished+1, max(w.oldest, time.Since(created).Seconds())
	} else if failed {
		w.lastFailure = max(w.lastFailure, float64(ended.Unix()))
	}
}

type operationSummary struct {
	workSummary
	waiting, stuck, remaining, remainingBytes float64
}

// WatchOperations registers the gauges of drains, returns and rebalances. list
// returns this cluster's if this node leads, and must only read memory.
func WatchOperations(registry prometheus.Registerer, list func() []placement.Operation) {
	read := func() map[string]*operationSummary {
		all := map[string]*operationSummary{string(placement.Drain): {}, string(placement.Return): {}, string(placement.Rebalance): {}}
		for _, o := range list() {
			s := all[string(o.Kind)]
			if s == nil {
				continue // It is a later version's.
			}
			if s.add(o.CreatedAt, o.EndedAt, o.Phase == placement.Failed); o.Phase.Ended() {
				continue
			}
			namespaces, bytes := o.Remaining()
			s.remaining, s.remainingBytes, s.stuck = s.remaining+float64(namespaces), s.remainingBytes+float64(bytes), s.stuck+float64(len(o.Stuck))
			if o.Waiting != "" {
				s.waiting++
			}
		}
		return all
	}
	type summary = *operationSummary
	watchByKind(registry, "operation", read, []gaugeOf[summary]{
		{"unfinished", "Operations that have not ended.", func(s summary) float64 { return s.unfinished }},
		{"waiting", "Unfinished operations that wait for something.", func(s summary) float64 { return s.waiting }},
		{"remaining_namespaces", "Namespaces that unfinished operations have yet to move.", func(s summary) float64 { return s.remaining }},
		{"remaining_bytes", "Bytes that unfinished operations have yet to move.", func(s summary) float64 { return s.remainingBytes }},
		{"stuck_namespaces", "Namespaces that unfinished operations cannot move, up to 25 each.", func(s summary) float64 { return s.stuck }},
		{"last_failure_timestamp_seconds", "When the latest operation that failed ended, while it is kept.", func(s summary) float64 { return s.lastFailure }},
	})
}

// WatchSnapshots registers the gauges of this cluster's snapshots and restores.
// The functions must only read memory.
func WatchSnapshots(registry prometheus.Registerer, leads func() bool, snapshots func() []snapshot.Snapshot, restores func() []snapshot.Restore) {
	read := func() map[string]workSummary {
		var taken, restored workSummary
		if leads() {
			for _, s := range snapshots() {
				taken.add(s.CreatedAt, s.EndedAt, s.Phase == snapshot.Failed)
			}
			for _, r := range restores() {
				restored.add(r.CreatedAt, r.EndedAt, r.Phase == snapshot.Failed)
			}
		}
		return map[string]workSummary{"snapshot": taken, "restore": restored}
	}
	watchByKind(registry, "snapshot", read, []gaugeOf[workSummary]{
		{"unfinished", "Snapshots and restores that have not ended.", func(s workSummary) float64 { return s.unfinished }},
		{"oldest_unfinished_age_seconds", "Age of the oldest snapshot or restore that has not ended.", func(s workSummary) float64 { return s.oldest }},
		{"last_failure_timestamp_seconds", "When the latest snapshot or restore that failed ended, while it is kept.", func(s workSummary) float64 { return s.lastFailure }},
	})
}
