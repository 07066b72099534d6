package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/droverdb/drover/usecases/gate"
)

const (
	// maxOldAddresses caps the namespaces that get a series of their own.
	maxOldAddresses = 1000
	// otherNamespaces is the label of the rest. No namespace can have this name.
	otherNamespaces = "_other"
)

// Gate is the observer of a node's gate and router.
type Gate struct {
	holding    prometheus.Gauge
	held       prometheus.Histogram
	refused    *prometheus.CounterVec
	oldAddress *prometheus.CounterVec
	lastUse    *prometheus.GaugeVec

	mu       sync.Mutex
	labelled map[string]bool
}

// NewGate registers the metrics of holds and of old addresses.
func NewGate(registry prometheus.Registerer) *Gate {
	with := promauto.With(registry)
	named := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: prefix, Subsystem: "gate", Name: name, Help: help}
	}
	g := &Gate{
		holding: with.NewGauge(prometheus.GaugeOpts(named("held_requests", "Requests that are being held now."))),
		held: with.NewHistogram(prometheus.HistogramOpts{
			Namespace: prefix, Subsystem: "gate", Name: "hold_duration_seconds",
			Help:    "How long requests were held. Those that were not held are not counted.",
			Buckets: prometheus.ExponentialBuckets(0.005, 2, 12),
		}),
		refused: with.NewCounterVec(prometheus.CounterOpts(named("refused_total",
			"Requests that got 503 or UNAVAILABLE at a bound on holds, by the bound.")), []string{"bound"}),
		oldAddress: with.NewCounterVec(prometheus.CounterOpts(named("old_address_requests_total",
			"Requests that clients sent to this cluster for a namespace that has left it.")), []string{"moved_namespace"}),
		lastUse: with.NewGaugeVec(prometheus.GaugeOpts(named("old_address_last_use_timestamp_seconds",
			"When a client last sent this node a request for a namespace that has left.")), []string{"moved_namespace"}),
		labelled: map[string]bool{},
	}
	for _, bound := range []gate.Bound{gate.BoundTime, gate.BoundRequests, gate.BoundBytes} {
		g.refused.WithLabelValues(string(bound))
	}
	return g
}

// HoldBegan records that a request waits.
func (g *Gate) HoldBegan() { g.holding.Inc() }

// HoldEnded records that it no longer does.
func (g *Gate) HoldEnded(waited time.Duration) {
	g.holding.Dec()
	g.held.Observe(waited.Seconds())
}

// Refused records a refusal.
func (g *Gate) Refused(bound gate.Bound) { g.refused.WithLabelValues(string(bound)).Inc() }

// OldAddressUsed records a client's own request for a namespace that has left.
func (g *Gate) OldAddressUsed(namespace string) {
	label := g.label(namespace)
	g.oldAddress.WithLabelValues(label).Inc()
	g.lastUse.WithLabelValues(label).SetToCurrentTime()
}

func (g *Gate) label(namespace string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.labelled[namespace] && len(g.labelled) >= maxOldAddresses {
		return otherNamespaces
	}
	g.labelled[namespace] = true
	return namespace
}

// Forwarding is the observer of a gateway, on a node or in a proxy.
type Forwarding struct{ forwarded *prometheus.CounterVec }

// NewForwarding registers the count of forwarded requests.
func NewForwarding(registry prometheus.Registerer) *Forwarding {
	return &Forwarding{forwarded: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Namespace: prefix, Subsystem: "gate", Name: "forwarded_total",
		Help: "Requests sent on to another cluster, by protocol and by whether it answered.",
	}, []string{"protocol", "result"})}
}

// Forwarded records one request.
func (f *Forwarding) Forwarded(protocol, result string) {
	f.forwarded.WithLabelValues(protocol, result).Inc()
}
