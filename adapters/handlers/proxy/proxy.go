// Package proxy is the front proxy: the gateway with a router that always
// forwards, behind listeners of its own. It keeps nothing durable and checks no
// credential, so any number of copies can run side by side.
package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip" // Clients may compress, as they may for the host.
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/droverdb/drover/adapters/handlers/gateway"
	"github.com/droverdb/drover/adapters/metrics"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/locator"
	"github.com/droverdb/drover/usecases/routing"
)

const (
	// maxMessage is the host's default limit on a gRPC message.
	maxMessage = 104_858_000
	// These bound a client that sends slowly, or nothing.
	headerTimeout = 10 * time.Second
	readTimeout   = 5 * time.Minute
	idleTimeout   = 2 * time.Minute
)

// Fleet asks the clusters who owns what, and carries clients' requests to them.
type Fleet interface {
	locator.Fleet
	gateway.Peers
}

// Config is what a proxy works with.
type Config struct {
	Fleet Fleet
	// DefaultCluster gets the requests that belong to no known namespace. While
	// the fleet does not list it, its first cluster does.
	DefaultCluster string
	// TLS secures both listeners. It is nil for plain text.
	TLS *tls.Config
	// ShutdownDelay is how long the proxy goes on accepting once it says that it
	// is not ready, and ShutdownTimeout how long it then waits for requests.
	ShutdownDelay, ShutdownTimeout time.Duration
	Metrics                        *prometheus.Registry
	Panics                         *metrics.Panics
	Logger                         logrus.FieldLogger
	// MaxMessageBytes bounds a client's gRPC message. 0 means the host's default.
	MaxMessageBytes int
	// Drains may be nil. Requests then go to a drained node for up to a minute more.
	Drains Drains
	// PeersFile says why the list of peers is out of date, for the doctor. It may be nil.
	PeersFile interface{ Problem() string }
}

// Listeners are where a proxy serves. It closes them.
type Listeners struct {
	REST, GRPC net.Listener
	// Metrics takes /metrics away from the REST listener. It may be nil.
	Metrics net.Listener
}

type proxy struct {
	Config
	survey   *survey
	front    *gateway.Gateway
	health   *health.Server
	stopping atomic.Bool
}

// Serve serves until ctx ends or a listener fails, and then shuts down gracefully.
func Serve(ctx context.Context, config Config, listeners Listeners) error {
	p := &proxy{Config: config, survey: newSurvey(config, listeners.REST.Addr()), health: health.NewServer()}
	owners := locator.New(config.Fleet, time.Now)
	p.front = gateway.New(gateway.Options{
		ListClusters: config.Fleet.Clusters,
		Router:       routing.NewProxyWithDefaults(owners, p.survey),
		Credentials:  p.survey,
		Peers:        config.Fleet,
		Observer:     metrics.NewForwarding(config.Metrics),
		Logger:       config.Logger,
		Panicked:     config.Panics.Panicked,
		Ready:        p.ready,
		MaxBodies:    2 * gateway.MaxBody,
	})
	defer p.front.Close()
	p.refresh(ctx) // Until the OIDC claim is known, tokens cannot be routed.

	group, ctx := errgroup.WithContext(ctx)
	spawn := func(work func() error) { group.Go(func() error { return fault.Contain(work) }) }
	scrape := promhttp.HandlerFor(config.Metrics, promhttp.HandlerOpts{})
	handlers := map[net.Listener]http.Handler{listeners.REST: p.restHandler(scrape)}
	if listeners.Metrics != nil {
		handlers[listeners.REST], handlers[listeners.Metrics] = p.restHandler(http.NotFoundHandler()), scrape
	}
	var web []*http.Server
	for listener, handler := range handlers {
		server := p.httpServer(handler)
		web = append(web, server)
		spawn(func() error { return serveHTTP(server, listener) })
	}
	rpc := p.grpcServer()
	spawn(func() error {
		if err := rpc.Serve(listeners.GRPC); !errors.Is(err, grpc.ErrServerStopped) {
			return err
		}
		return nil
	})
	spawn(func() error {
		for event.Wait(ctx, nil, surveyEvery) == nil {
			p.refresh(ctx)
		}
		return nil
	})
	spawn(func() error { return p.front.CloseOutdatedLinks(ctx) })
	if config.Drains != nil {
		spawn(func() error { return watchDrains(ctx, config.Fleet.Clusters, config.Drains, owners.Recheck) })
	}
	spawn(func() error {
		<-ctx.Done()
		return p.shutDown(context.WithoutCancel(ctx), web, rpc)
	})
	return group.Wait()
}

func (p *proxy) ready() bool { return !p.stopping.Load() && p.survey.anyAnswers() }

func (p *proxy) refresh(ctx context.Context) {
	p.survey.take(ctx)
	state := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if p.ready() {
		state = grpc_health_v1.HealthCheckResponse_SERVING
	}
	p.health.SetServingStatus("", state)
}

// restHandler is no ServeMux, which would redirect paths that the host accepts.
func (p *proxy) restHandler(scrape http.Handler) http.Handler {
	forward := p.front.REST(nil)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/.well-known/live":
		case "/v1/.well-known/ready":
			if !p.ready() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		case "/metrics":
			scrape.ServeHTTP(w, r)
		default:
			forward.ServeHTTP(w, r)
		}
	})
}

func (p *proxy) httpServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, TLSConfig: p.TLS.Clone(),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, IdleTimeout: idleTimeout,
		ErrorLog: log.New(warnings{p.Logger}, "", 0),
	}
}

// warnings logs what net/http has to say.
type warnings struct{ logger logrus.FieldLogger }

func (w warnings) Write(line []byte) (int, error) {
	w.logger.WithField("detail", string(line)).Warn("a client's connection failed")
	return len(line), nil
}

func serveHTTP(server *http.Server, listener net.Listener) (err error) {
	if server.TLSConfig != nil {
		err = server.ServeTLS(listener, "", "")
	} else {
		err = server.Serve(listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
}

func (p *proxy) grpcServer() *grpc.Server {
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(cmp.Or(p.MaxMessageBytes, maxMessage)), grpc.ConnectionTimeout(headerTimeout),
		grpc.UnknownServiceHandler(p.front.Relay),
	}
	if p.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(p.TLS)))
	}
	server := grpc.NewServer(options...)
	grpc_health_v1.RegisterHealthServer(server, p.health)
	return server
}

func (p *proxy) shutDown(ctx context.Context, web []*http.Server, rpc *grpc.Server) error {
	p.Logger.Info("the proxy is shutting down")
	p.stopping.Store(true)
	p.health.Shutdown()
	time.Sleep(p.ShutdownDelay)
	p.front.Retire()

	ctx, cancel := context.WithTimeout(ctx, p.ShutdownTimeout)
	defer cancel()
	var stopped sync.WaitGroup
	for _, server := range web {
		stopped.Go(func() {
			if server.Shutdown(ctx) != nil {
				_ = server.Close() // The timeout is reported below.
			}
		})
	}
	inTime := context.AfterFunc(ctx, rpc.Stop)
	rpc.GracefulStop()
	stopped.Wait()
	if !inTime() {
		return fmt.Errorf("requests were still running after %s, and were cut off: raise --shutdown-timeout to wait longer", p.ShutdownTimeout)
	}
	return nil
}
