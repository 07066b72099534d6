// Package gateway receives clients' REST and gRPC requests, on a node and in
// the proxy alike. It reads a request as the host would, asks a
// router what to do with it, and hands it to the host, forwards it or refuses it.
//
// A REST request that names a cluster goes to that one and no further. One that
// asks for a dry run which the host would not make is refused.
//
// A forwarded request travels through the owner's peer listener with the claims
// that sent it there. It is sent a second time only if no connection could be
// made the first time.
package gateway

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/routing"
)

// Router decides calls: see routing.Node and routing.Proxy.
type Router interface {
	// Route may wait. After an error nothing has been done.
	Route(ctx context.Context, call routing.Call) (gate.Decision, error)
	// Reroute returns another owner, if there is one, after a failed dial.
	Reroute(ctx context.Context, call routing.Call, failed gate.Decision) (gate.Decision, bool)
	// Forget is told of a call whose receiver was not the owner.
	Forget(call routing.Call)
}

// Observer hears of forwarded requests. It does not block.
type Observer interface {
	// Forwarded takes "rest" or "grpc", and "answered", "unreachable" or "broken".
	Forwarded(protocol, result string)
}

// Options are what a gateway works with.
type Options struct {
	// Cluster is the node's own. A proxy has none.
	Cluster string
	// Clusters are those that can be reached from here, and that a request may name.
	Clusters []string
	// ListClusters takes the place of Clusters if it is set, for a list that changes.
	ListClusters func() []string
	Router       Router
	Credentials  Credentials
	Peers        Peers
	Observer     Observer
	Logger       logrus.FieldLogger
	// Panicked hears of a gRPC call's panic. Those of REST, net/http contains.
	Panicked func()
	// Ready says whether requests can be routed.
	Ready func() bool
	// Collections lists the host's collections by qualified name. A proxy has none.
	Collections func() []string
	// MaxBodies bounds the bytes of all the bodies that are in memory because
	// their namespaces had to be found.
	MaxBodies int64
}

// Gateway is safe for concurrent use.
type Gateway struct {
	options   Options
	endpoints endpoints
	links     links
	bodies    atomic.Int64
	buffers   bufferPool

	retiring context.Context // It stands for the gateway's own life.
	retire   context.CancelFunc
}

// New returns a gateway. Close it when its servers have stopped.
func New(options Options) *Gateway {
	g := &Gateway{options: options, endpoints: newEndpoints(), links: newLinks(options.Peers)}
	g.retiring, g.retire = context.WithCancel(context.Background())
	return g
}

func (g *Gateway) clusters() []string {
	if g.options.ListClusters != nil {
		return g.options.ListClusters()
	}
	return g.options.Clusters
}

// unlisted reports whether the list of peers is known to lack a cluster.
func (g *Gateway) unlisted(cluster string) bool {
	clusters := g.clusters()
	return len(clusters) > 0 && !slices.Contains(clusters, cluster)
}

// Retire asks the clients of forwarded streams to connect anew, ahead of a shutdown.
func (g *Gateway) Retire() { g.retire() }

// Close ends the connections to other clusters.
func (g *Gateway) Close() {
	g.retire()
	g.links.close()
}

// route explains a conflict, or names a silent cluster, only to a caller whose token
// is good. Any other is sent where it gets the host's own 401, and learns nothing.
func (g *Gateway) route(ctx context.Context, token string, call routing.Call) (gate.Decision, error) {
	decision, err := g.options.Router.Route(ctx, call)
	atProxy := g.options.Cluster == ""
	if kind := fault.KindOf(err); kind != fault.Conflict && (kind != fault.Unavailable || !atProxy || !call.Destructive) {
		return decision, err
	}
	switch good, unknown := g.options.Credentials.Confirm(ctx, token); {
	case unknown != nil:
		return gate.Decision{}, unknown
	case good:
		return gate.Decision{}, err
	}
	return g.options.Router.Route(ctx, routing.Call{})
}

// absent is the error for a global principal whose namespace is not served here.
func absent(decision gate.Decision, writes bool) error {
	if writes {
		return fault.Conflict.Errorf("namespace %s takes no writes in this cluster: it is still arriving, or has been deleted", decision.Missing[0])
	}
	return fault.NotFound.Errorf("namespace %q not found", decision.Missing[0])
}
