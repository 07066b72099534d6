package calls

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/locator"
)

func (w Wire) locate(handler call[locator.Question, locator.Answer]) call[locator.Question, locator.Answer] {
	return declare(w, toAnyThenLeader, "locate", questionBytes, handler)
}

// Lookups has the server answer the locator's questions.
func (w Wire) Lookups(answer func(context.Context, locator.Question) (locator.Answer, error)) {
	w.locate(anyCaller(answer))
}

// Fleet carries the locator's questions and the gateway's forwarded traffic to
// every cluster in the settings.
type Fleet struct {
	client *peer.Client
	server *peer.Server
}

// Fleet returns the clusters as this process reaches them.
func (w Wire) Fleet() Fleet { return Fleet{client: w.Client, server: w.Server} }

// Clusters returns the clusters' names as they are listed now. The caller may change the slice.
func (f Fleet) Clusters() []string {
	if f.client == nil {
		return nil
	}
	return f.client.Clusters()
}

// Ask puts a question to a cluster.
func (f Fleet) Ask(ctx context.Context, cluster string, question locator.Question) (locator.Answer, error) {
	return Wire{Client: f.client}.locate(nil)(ctx, fleet.Place{Cluster: cluster}, question)
}

// RoundTripper carries clients' REST requests to a cluster, the named node first.
func (f Fleet) RoundTripper(to fleet.Place) http.RoundTripper {
	if f.client == nil {
		return noPeers{to}
	}
	return f.client.RoundTripper(peer.Any(to))
}

// DialGRPC opens a tunnel to a gRPC server of a cluster, the named node's first.
func (f Fleet) DialGRPC(ctx context.Context, to fleet.Place) (net.Conn, error) {
	if f.client == nil {
		return nil, noPeers{to}.err()
	}
	return f.client.DialGRPC(ctx, peer.Any(to))
}

// Token shows that a forwarded call comes from a peer.
func (f Fleet) Token() string {
	if f.client == nil {
		return ""
	}
	return f.client.Token()
}

// Accepts reports whether a token is a peer's. A proxy accepts none.
func (f Fleet) Accepts(token string) bool { return f.server != nil && f.server.Accepts(token) }

// noPeers is the way to an owner from a node whose peer settings have been removed.
type noPeers struct{ to fleet.Place }

func (n noPeers) RoundTrip(*http.Request) (*http.Response, error) { return nil, n.err() }

func (n noPeers) err() error {
	return fmt.Errorf("cannot reach %s, because DROVER_PEER_LISTEN is not set: %w", n.to, peer.ErrNotSent)
}
