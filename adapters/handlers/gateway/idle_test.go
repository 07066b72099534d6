package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"
	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/usage"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/routing"
)

// idleNode knows every key as acme's, and announces changes as a real registry does.
type idleNode struct {
	calm
	changed event.Signal
}

func (n *idleNode) Changed() <-chan struct{}           { return n.changed.Next() }
func (*idleNode) Records() []custody.Record            { return nil }
func (*idleNode) NamespaceOfKey(string) (string, bool) { return "acme", true }
func (*idleNode) Unfinished() []custody.Record         { return nil }
func (*idleNode) PointedTo() []string                  { return nil }
func (*idleNode) Nodes() []string                      { return nil }
func (*idleNode) Namespaces() []survey.Namespace       { return nil }

// BenchmarkIdlePath is the work of the gateway, the router and the gate on a
// search in a namespace that is not moving, in front of a host that does nothing.
func BenchmarkIdlePath(b *testing.B) {
	node := new(idleNode)
	idlePath(b, node, usage.NewCounter(node, node, time.Now).Used)
}

// BenchmarkIdlePathUncounted is the same without the count of a namespace's use.
func BenchmarkIdlePathUncounted(b *testing.B) { idlePath(b, new(idleNode), nil) }

func idlePath(b *testing.B, node *idleNode, used func(string, time.Time)) {
	around := new(stage)
	g := New(Options{
		Router:      routing.NewNode(routing.NodePorts{Gate: gate.New(node, node, gate.Limits{}, nil), Registry: node, Keys: node, Used: used}),
		Credentials: around, Peers: around,
	})
	defer g.Close()
	oidc, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": "alice", "tenant_of": "acme"}).SignedString([]byte("unverified"))
	require.NoError(b, err)

	for _, caller := range []struct{ name, token, collection string }{
		{"key", userKey(), "Doc"}, {"OIDC", oidc, "Doc"}, {"administrator", rootKey, "acme:Doc"},
	} {
		b.Run("REST/"+caller.name, func(b *testing.B) {
			served := 0
			front, w := g.REST(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served++ })), httptest.NewRecorder()
			r := httptest.NewRequestWithContext(b.Context(), http.MethodPost, "/v1/search/"+caller.collection+"/near-text", nil)
			r.Header.Set("Authorization", bearerPrefix+caller.token)
			b.ReportAllocs()
			for b.Loop() {
				front.ServeHTTP(w, r)
			}
			require.Equal(b, b.N, served)
		})
		b.Run("gRPC/"+caller.name, func(b *testing.B) {
			served := 0
			host := func(context.Context, any) (any, error) { served++; return nil, nil }
			ctx := metadata.NewIncomingContext(b.Context(), metadata.Pairs(
				"authorization", bearerPrefix+caller.token, ":authority", "east", "content-type", "application/grpc", "user-agent", "grpc-go"))
			request, info := &pb.SearchRequest{Collection: caller.collection}, &grpc.UnaryServerInfo{FullMethod: pb.Weaviate_Search_FullMethodName}
			b.ReportAllocs()
			for b.Loop() {
				_, _ = g.Unary(ctx, request, info, host) // A refusal shows in served.
			}
			require.Equal(b, b.N, served)
		})
	}
}
