package gateway

import (
	"context"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/routing"
)

const (
	rootKey   = "root-key"
	peerToken = "peer-token"
	keyID     = "0123456789abcdef"
)

func userKey() string {
	return base64.StdEncoding.EncodeToString([]byte(keyID + "_" + strings.Repeat("A", 44) + "_v200"))
}

// stage is everything around a gateway. By default every call is served.
type stage struct {
	route   func(context.Context, routing.Call) (gate.Decision, error)
	reroute *gate.Decision
	carry   func(fleet.Place, *http.Request) (*http.Response, error)
	dial    func(context.Context) (net.Conn, error)
	// refusing has the clusters refuse a token that passed Screen.
	refusing bool
	panics   int

	mu        sync.Mutex
	calls     []routing.Call
	forgotten int
}

func (s *stage) gateway(t *testing.T) *Gateway {
	t.Helper()
	g := New(Options{
		Router: s, Credentials: s, Peers: s, Observer: s, Logger: &logrus.Logger{Out: io.Discard}, MaxBodies: 1 << 20,
		Cluster: "east", Clusters: []string{"east", "west", "north"}, Panicked: func() { s.panics++ },
		Ready:       func() bool { return false },
		Collections: func() []string { return []string{"acme:A", "acme:B", "acme2:A"} },
	})
	t.Cleanup(g.Close)
	return g
}

func (s *stage) Route(ctx context.Context, call routing.Call) (gate.Decision, error) {
	s.mu.Lock()
	s.calls = append(s.calls, call)
	s.mu.Unlock()
	if s.route == nil {
		return gate.Decision{}, nil
	}
	return s.route(ctx, call)
}

func (s *stage) Reroute(context.Context, routing.Call, gate.Decision) (gate.Decision, bool) {
	if s.reroute == nil {
		return gate.Decision{}, false
	}
	return *s.reroute, true
}

func (s *stage) Forget(routing.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgotten++
}

func (*stage) IssuesKeys() bool                                { return true }
func (*stage) NamespaceClaims() []string                       { return []string{"tenant_of"} }
func (s *stage) Confirm(context.Context, string) (bool, error) { return !s.refusing, nil }
func (*stage) Token() string                                   { return peerToken }
func (*stage) Accepts(token string) bool                       { return token == peerToken }
func (*stage) Forwarded(string, string)                        {}

func (*stage) Screen(token string) (string, bool) {
	if token == "only the host can read this" {
		return "acme", true
	}
	return "", token == rootKey
}

func (s *stage) DialGRPC(ctx context.Context, _ fleet.Place) (net.Conn, error) { return s.dial(ctx) }

func (s *stage) RoundTripper(to fleet.Place) http.RoundTripper {
	return roundTrip(func(r *http.Request) (*http.Response, error) { return s.carry(to, r) })
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func always(decision gate.Decision) func(context.Context, routing.Call) (gate.Decision, error) {
	return func(context.Context, routing.Call) (gate.Decision, error) { return decision, nil }
}

func forwardTo(cluster string) gate.Decision {
	return gate.Decision{Action: gate.Forward, To: fleet.Place{Cluster: cluster}, Claims: decodeClaims([]string{"acme/2/x"})}
}
