package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// WatchPeersFile exports whether the file of peers can be used. problem is empty if it can.
func WatchPeersFile(registry prometheus.Registerer, problem func() string) {
	promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
		Namespace: prefix, Name: "peers_file_ok", Help: "0 while DROVER_PEERS_FILE cannot be used and the last good list is kept, and otherwise 1.",
	}, func() float64 {
		if problem() != "" {
			return 0
		}
		return 1
	})
}

// Forget drops the series of clusters that are no longer peers.
func (p *Peer) Forget(clusters []string) {
	for _, cluster := range clusters {
		labels := prometheus.Labels{"peer_cluster": cluster}
		p.calls.DeletePartialMatch(labels)
		p.sent.DeletePartialMatch(labels)
	}
}
