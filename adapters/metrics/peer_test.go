package metrics

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
)

// scrapeLines returns the samples that start with a prefix, as Prometheus reads them.
func scrapeLines(t *testing.T, registry *prometheus.Registry, prefix string) (lines []string) {
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	require.Equal(t, http.StatusOK, w.Code, w.Body.String())
	for line := range strings.Lines(w.Body.String()) {
		if strings.HasPrefix(line, prefix) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

func TestPeerTrafficIsCountedUnderBoundedLabels(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	p := NewPeer(registry, NewPanics(registry))
	for _, err := range []error{
		nil, errors.New("acme is broken"), fault.Kind("a kind that a peer made up").Errorf("x"),
		fault.Unavailable.Errorf("cut"), fault.Unavailable.Errorf("no answer: %w", context.Canceled),
	} {
		p.Called("west", "ship", time.Millisecond, err)
	}
	p.Uploaded("west", 5)
	p.Uploaded("west", 2)
	p.Panicked()

	assert.Equal(t, []string{
		`drover_peer_calls_total{method="ship",outcome="cancelled",peer_cluster="west"} 1`,
		`drover_peer_calls_total{method="ship",outcome="error",peer_cluster="west"} 2`,
		`drover_peer_calls_total{method="ship",outcome="ok",peer_cluster="west"} 1`,
		`drover_peer_calls_total{method="ship",outcome="unavailable",peer_cluster="west"} 1`,
	}, scrapeLines(t, registry, "drover_peer_calls_total"))
	assert.Equal(t, []string{`drover_peer_sent_bytes_total{peer_cluster="west"} 7`}, scrapeLines(t, registry, "drover_peer_sent"))
	assert.Equal(t, []string{"drover_panics_total 1"}, scrapeLines(t, registry, "drover_panics"))
}
