package main

import (
	"context"
	"math"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/droverdb/drover/adapters/handlers/gateway"
	"github.com/droverdb/drover/adapters/metrics"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/locator"
	"github.com/droverdb/drover/usecases/ownership"
	"github.com/droverdb/drover/usecases/routing"
)

// answerLookups lets peers ask this node who owns a namespace or a key.
func (p *plugin) answerLookups() *locator.Responder {
	local := locator.NewLocalNode(p.settings.Cluster, p.registry, p.host)
	responder := locator.NewResponder(local, locator.New(p.wire().Fleet(), time.Now), p.registry)
	p.wire().Lookups(responder.Answer)
	return responder
}

// wireGate puts the gateway in front of REST and gRPC, and of what peers relay.
func (p *plugin) wireGate() error {
	observer := metrics.NewGate(prometheus.DefaultRegisterer)
	limits := gate.Limits{Time: p.settings.HoldTimeout, Requests: p.settings.HoldMaxRequests, Bytes: p.settings.HoldMaxBytes}
	p.gate = gate.New(p.registry, p.host, limits, observer)

	fleet := p.wire().Fleet()
	local := locator.NewLocalNode(p.settings.Cluster, p.registry, p.host)
	front := gateway.New(gateway.Options{
		Cluster:      p.settings.Cluster,
		ListClusters: p.inventory.Clusters,
		Router: routing.NewNode(routing.NodePorts{
			Cluster: p.settings.Cluster, Gate: p.gate, Registry: p.registry, Keys: p.host,
			Locator: locator.New(fleet, time.Now), CatchUp: local.CatchUp, Used: p.usage.Node.Counter.Used,
			OldAddressUsed: func(namespace string) {
				observer.OldAddressUsed(namespace)
				p.usage.Node.Counter.OldAddressUsed(namespace)
			},
		}),
		Credentials: p.host.Credentials(),
		Peers:       fleet,
		Observer:    metrics.NewForwarding(prometheus.DefaultRegisterer),
		Logger:      p.logger,
		Panicked:    p.panics.Panicked,
		Ready:       func() bool { return p.registry.Trusted("") },
		Collections: p.host.CollectionNames,
		// A node reads bodies only of principals that it has authenticated.
		MaxBodies: math.MaxInt64,
	})
	p.server.WrapREST(front.REST)
	p.server.InterceptGRPC(front.Unary, front.Stream)
	if p.peerServer != nil {
		p.peerServer.ServeClients(gateway.Relayed(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			p.server.Handler().ServeHTTP(w, r)
		})))
	}
	p.run("gateway links", front.CloseOutdatedLinks)
	p.run("gateway", func(ctx context.Context) error {
		front.KeepWarm(ctx, unfinishedOnly{p.registry})
		front.Close()
		return nil
	})
	return nil
}

// unfinishedOnly is the registry for a reader that looks only for moves under way.
type unfinishedOnly struct{ *ownership.Registry }

func (r unfinishedOnly) Records() []custody.Record { return r.Unfinished() }
