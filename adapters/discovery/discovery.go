// Package discovery carries the locator's questions and the gateway's forwarded
// traffic over the peer protocol.
package discovery

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/locator"
)

func locate() peer.Method[locator.Question, locator.Answer] {
	return peer.Method[locator.Question, locator.Answer]{Name: "locate", MaxBytes: 64 << 10}
}

// Testify makes a node's witness answer its peers.
func Testify(server *peer.Server, witness *locator.Witness) { locate().Handle(server, witness.Answer) }

// Serve is Testify for a node that also asks the clusters which its peers do not list.
func Serve(server *peer.Server, responder *locator.Responder) {
	locate().Handle(server, responder.Answer)
}

// Fleet is every cluster in the settings, as one process reaches them.
type Fleet struct {
	client *peer.Client
	server *peer.Server
}

// NewFleet takes a nil server from a proxy, and nil for both from a node that
// has no peers.
func NewFleet(client *peer.Client, server *peer.Server) Fleet {
	return Fleet{client: client, server: server}
}

// Clusters returns the clusters' names.
func (f Fleet) Clusters() []string {
	if f.client == nil {
		return nil
	}
	return f.client.Clusters()
}

// Ask puts a question to any node of a cluster, and to its leader if that node
// cannot answer, such as one that is starting.
func (f Fleet) Ask(ctx context.Context, cluster string, question locator.Question) (locator.Answer, error) {
	answer, err := locate().Call(ctx, f.client, peer.Any(fleet.Place{Cluster: cluster}), question)
	if err != nil && ctx.Err() == nil {
		return locate().Call(ctx, f.client, peer.Leader(cluster), question)
	}
	return answer, err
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

// Token vouches for a forwarded call.
func (f Fleet) Token() string {
	if f.client == nil {
		return ""
	}
	return f.client.Token()
}

// Accepts reports whether a peer vouches with this token. A proxy takes nobody's word.
func (f Fleet) Accepts(token string) bool { return f.server != nil && f.server.Accepts(token) }

// noPeers is the way to an owner from a node whose peer settings have been removed.
type noPeers struct{ to fleet.Place }

func (n noPeers) RoundTrip(*http.Request) (*http.Response, error) { return nil, n.err() }

func (n noPeers) err() error {
	return fmt.Errorf("cannot reach %s, because DROVER_PEER_LISTEN is not set: %w", n.to, peer.ErrNotSent)
}
