package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
)

const (
	// rewarmEvery is shorter than the time for which idle connections are kept.
	rewarmEvery = 15 * time.Second
	warmTimeout = 2 * time.Second
)

// Registry is this node's view of its cluster's journal.
type Registry interface {
	Records() []custody.Record
	// Changed is closed at the next change.
	Changed() <-chan struct{}
}

// KeepWarm keeps connections open to each cluster that a namespace is being copied
// to, so that the requests held in its cutover do not pay for them. It runs until ctx ends.
func (g *Gateway) KeepWarm(ctx context.Context, registry Registry) {
	warmed := map[fleet.Place]time.Time{}
	for {
		changed := registry.Changed()
		for _, record := range registry.Records() {
			if m := record.Migration; m.Copying() && m.Destination.Cluster != g.options.Cluster && time.Since(warmed[m.Destination]) >= rewarmEvery {
				warmed[m.Destination] = time.Now()
				g.warm(ctx, m.Destination)
			}
		}
		if event.Wait(ctx, changed, rewarmEvery) != nil {
			return
		}
	}
}

// warm ignores failure: the first forwarded request dials again.
func (g *Gateway) warm(ctx context.Context, place fleet.Place) {
	ctx, cancel := context.WithTimeout(ctx, warmTimeout)
	defer cancel()
	if conn, err := g.links.to(ctx, place); err == nil {
		conn.ResetConnectBackoff()
		conn.Connect()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+peerAuthority+"/v1/.well-known/live", nil)
	if err != nil {
		return
	}
	if response, err := g.options.Peers.RoundTripper(place).RoundTrip(request); err == nil {
		_ = response.Body.Close()
	}
}
