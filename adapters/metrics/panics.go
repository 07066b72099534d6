package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Panics counts the panics that Drover has contained.
type Panics struct{ contained prometheus.Counter }

// NewPanics registers the counter. The log says where each panic was.
func NewPanics(registry prometheus.Registerer) *Panics {
	return &Panics{contained: promauto.With(registry).NewCounter(prometheus.CounterOpts{
		Namespace: prefix, Name: "panics_total",
		Help: "Panics in Drover that were contained. Each is a bug, and its stack is in the log.",
	})}
}

// Panicked counts one.
func (p *Panics) Panicked() { p.contained.Inc() }
