package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Peer is the observer of a peer client and server.
type Peer struct {
	*Panics
	calls    *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	sent     *prometheus.CounterVec
	received prometheus.Counter
	refused  *prometheus.CounterVec
}

// NewPeer registers the metrics of the peer protocol.
func NewPeer(registry prometheus.Registerer, panics *Panics) *Peer {
	with := promauto.With(registry)
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Namespace: prefix, Subsystem: "peer", Name: name, Help: help}
	}
	return &Peer{
		Panics: panics,
		calls: with.NewCounterVec(counter("calls_total", "Finished calls to peers, by their cluster, the method and the outcome."),
			[]string{"peer_cluster", "method", "outcome"}),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: prefix, Subsystem: "peer", Name: "call_duration_seconds",
			Help:    "Time until a peer answered, by method.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"method"}),
		sent:     with.NewCounterVec(counter("sent_bytes_total", "Bytes uploaded to peers, by their cluster."), []string{"peer_cluster"}),
		received: with.NewCounter(counter("received_bytes_total", "Bytes that peers have uploaded to this node.")),
		refused:  with.NewCounterVec(counter("refused_total", "Requests and connections that the peer listener turned away, by reason."), []string{"reason"}),
	}
}

// Called records a finished call.
func (p *Peer) Called(cluster, method string, took time.Duration, err error) {
	p.calls.WithLabelValues(cluster, method, outcome(err)).Inc()
	p.seconds.WithLabelValues(method).Observe(took.Seconds())
}

// Uploaded records bytes sent.
func (p *Peer) Uploaded(cluster string, bytes int) {
	p.sent.WithLabelValues(cluster).Add(float64(bytes))
}

// Received records bytes received.
func (p *Peer) Received(bytes int) { p.received.Add(float64(bytes)) }

// Refused records a refusal.
func (p *Peer) Refused(reason string) { p.refused.WithLabelValues(reason).Inc() }
