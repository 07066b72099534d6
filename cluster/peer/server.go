package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

const plainTextWarning = "PEER TRAFFIC IS NOT ENCRYPTED: anyone on the network path can read customers' data and API keys, " +
	"and act as a peer. Set DROVER_PEER_TLS_CERT_FILE and DROVER_PEER_TLS_KEY_FILE on the nodes, and use https:// in DROVER_PEERS"

// Leadership is this node's view of its cluster's Raft. It must not block.
type Leadership interface {
	// Leader names the leader, or is empty if none is known.
	Leader() string
	IsLeader() bool
}

// Server is a node's peer listener. Register every handler before Serve.
type Server struct {
	config      Config
	leadership  Leadership
	credentials *credentials
	routes      map[string]route
	// seldom keeps strangers from filling the log.
	seldom rate.Sometimes

	// Calls and uploads end at stopping, forwards and tunnels at stopped.
	stopping, stopped context.Context
	// started says that Serve has set the two.
	started atomic.Bool
	// serving is read-locked by every handler, so that Serve can wait for them.
	serving sync.RWMutex
	// tunnels counts the open ones, which net/http's Shutdown does not wait for.
	tunnels atomic.Int64
}

// A route writes its own answer, or returns a failure having written nothing.
type route func(http.ResponseWriter, *http.Request) *failure

// NewServer returns a server that answers only greetings.
func NewServer(config Config, leadership Leadership) *Server {
	config = config.withDefaults()
	s := &Server{
		config: config, leadership: leadership, credentials: newCredentials(config),
		routes: map[string]route{}, seldom: rate.Sometimes{First: 3, Interval: 10 * time.Second},
	}
	s.route(pathGreeting, func(w http.ResponseWriter, r *http.Request) *failure {
		return respond(s, w, r, defaultMessageBytes, func(context.Context) (greeting, error) {
			return greeting{Place: config.Self, Leader: leadership.Leader()}, nil
		})
	})
	return s
}

// Accepts says, in constant time, whether a token comes from a peer.
func (s *Server) Accepts(token string) bool { return s.credentials.accepts(token) }

type callerKey struct{}

// Caller returns, in a handler, the node that called. It is zero for a proxy.
func Caller(ctx context.Context) fleet.Place {
	place, _ := ctx.Value(callerKey{}).(fleet.Place)
	return place
}

func (s *Server) route(path string, r route) {
	if s.routes[path] != nil {
		panic("peer: two handlers for " + path)
	}
	s.routes[path] = r
}

// Serve answers on the listener until ctx ends, and then waits for its
// handlers. It closes the listener. Call it once.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	stopping, beginStop := context.WithCancel(ctx)
	stopped, endStop := context.WithCancel(context.WithoutCancel(ctx))
	s.stopping, s.stopped = stopping, stopped
	s.started.Store(true)
	server := &http.Server{
		Handler:                      http.HandlerFunc(s.serveHTTP),
		DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout:            s.config.waits.stall,
		MaxHeaderBytes:               maxHeaderBytes,
		Protocols:                    new(http.Protocols),
		HTTP2:                        s.config.waits.http2(),
		ConnContext:                  withConn,
		ErrorLog:                     log.New(serverLog{s}, "", 0),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)

	var stopper sync.WaitGroup
	stopper.Go(func() {
		<-stopping.Done()
		grace, cancel := context.WithTimeout(stopped, s.config.waits.grace)
		defer cancel()
		_ = server.Shutdown(grace) // What outlasts the grace is closed next.
		_ = event.Poll(grace, func() bool { return s.tunnels.Load() == 0 })
		_ = server.Close()
		endStop()
	})
	err := server.Serve(s.guard(listener))
	beginStop()
	stopper.Wait()
	s.serving.Lock()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fmt.Errorf("serving peers on %s: %w", listener.Addr(), err)
}

func (s *Server) guard(listener net.Listener) net.Listener {
	logger := s.config.Logger.WithField("address", listener.Addr().String())
	listener = &limitListener{Listener: listener, tokenWait: s.config.waits.stranger, observer: s.config.Observer}
	if s.config.TLS.Certificate != nil {
		logger.WithField("mutual", s.config.TLS.Mutual).Info("listening for peers, with TLS")
		return tls.NewListener(listener, s.credentials.serverTLS())
	}
	if host, _, _ := net.SplitHostPort(listener.Addr().String()); isLoopback(host) {
		logger.Info("listening for peers")
	} else {
		logger.Warn(plainTextWarning)
	}
	return listener
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.serving.TryRLock() {
		panic(http.ErrAbortHandler)
	}
	defer s.serving.RUnlock()

	w.Header().Set(headerProtocol, protocolVersion)
	f := s.dispatch(w, r)
	if f == nil {
		return
	}
	if f.Kind == fault.NotLeader {
		f.Leader = s.leadership.Leader()
	}
	if f.Refusal != "" {
		s.config.Observer.Refused(string(f.Refusal))
	}
	stranger := f.Refusal == refusedSecret || f.Refusal == refusedProtocol
	if stranger {
		s.seldom.Do(func() { s.config.Logger.WithField("remote", r.RemoteAddr).Warn("refused a peer request: " + f.Message) })
	}
	if stranger || r.ProtoMajor == 1 {
		// Otherwise net/http would wait for the rest of the body before answering.
		w.Header().Set("Connection", "close")
	}
	writeFailure(w, f)
	if r.ProtoMajor == 1 && !stranger {
		s.linger(w, r)
	}
}

// linger keeps a connection until the sender has read the failure and hung up.
// Closing it under a running upload would turn "the disk is full" into a reset.
func (s *Server) linger(w http.ResponseWriter, r *http.Request) {
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(s.config.waits.stranger))
	if controller.Flush() == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request) *failure {
	caller, refused := s.admit(r)
	if refused != nil {
		return refused
	}
	handle := s.routes[r.URL.Path]
	if handle == nil {
		return refuse(refusedUnknown, "%s, on Drover %s, does not know %.100q: run the same release of Drover on every node",
			s.config.Self, s.config.Version, r.URL.Path)
	}
	return handle(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
}

// admit decides on the headers alone. A stranger learns only the protocol's version.
func (s *Server) admit(r *http.Request) (caller fleet.Place, refused *failure) {
	version := r.Header.Get(headerProtocol)
	otherVersion := func() *failure {
		return refuse(refusedProtocol, "the caller speaks peer protocol %.20q and this listener speaks %q: run the same release of Drover on both", version, protocolVersion)
	}
	if !s.Accepts(r.Header.Get(headerToken)) {
		if version != "" && version != protocolVersion {
			return caller, otherVersion()
		}
		return caller, refuse(refusedSecret, "the peer secret is missing or wrong: give every node and proxy the same DROVER_PEER_SECRET")
	}
	if version != protocolVersion {
		return caller, otherVersion()
	}
	markAuthenticated(r.Context())

	caller, fromErr := parsePlace(r.Header.Get(headerFrom))
	to, toErr := parsePlace(r.Header.Get(headerTo))
	switch self := s.config.Self; {
	case fromErr != nil || toErr != nil:
		return caller, refuse(refusedMalformed, "%v", errors.Join(fromErr, toErr))
	case to.Cluster != self.Cluster || to.Node != "" && to.Node != self.Node:
		return caller, refuse(refusedWrongNode, "this address is %s, not %q: check DROVER_PEERS and DROVER_CLUSTER", self, to.String())
	case r.Header.Get(headerLeaderOnly) != "" && !s.leadership.IsLeader():
		if leader := s.leadership.Leader(); leader != "" {
			return caller, refuse(refusedNotLeader, "it takes %s for the leader", leader)
		}
		return caller, refuse(refusedNotLeader, "it knows no leader")
	}
	return caller, nil
}

// serverLog takes net/http's complaints, such as failed TLS handshakes.
type serverLog struct{ server *Server }

func (l serverLog) Write(line []byte) (int, error) {
	l.server.seldom.Do(func() { l.server.config.Logger.Warn(strings.TrimSpace(string(line))) })
	return len(line), nil
}
