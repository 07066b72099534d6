package gateway

import (
	"context"
	"net/http"
	"slices"
	"strings"

	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/adapters/handlers/internal/params"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/ownership"
	"github.com/droverdb/drover/usecases/routing"
)

// relayedKey marks the context of a request that came through the peer listener.
type relayedKey struct{}

// REST puts the gateway in front of the host's handler, which is nil in a proxy.
func (g *Gateway) REST(host http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isGRPCWeb(r) {
			if err := checkGRPCWeb(r); err != nil {
				refuse(w, err)
				return
			}
		}
		if host != nil && isGRPCWeb(r) {
			// The interceptors will see it, and a second permit could block a drain.
			if r.Context().Value(relayedKey{}) != nil {
				r.Header.Set(tokenHeader, g.options.Peers.Token())
			}
			host.ServeHTTP(w, r)
			return
		}
		x := exchange{Gateway: g, w: w, r: r, host: host}
		defer x.finish()
		if err := x.serve(); err != nil {
			refuse(w, err)
		}
	})
}

// Relayed marks requests as sent by a peer, so that REST honours their claims.
// Only a listener that has authenticated the peer may serve it.
func Relayed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.WithContext(context.WithValue(r.Context(), relayedKey{}, true))
		params.UnguardDeletion(r)
		next.ServeHTTP(w, r)
	})
}

// exchange is one REST request on its way through the gateway.
type exchange struct {
	*Gateway
	w    http.ResponseWriter
	r    *http.Request
	host http.Handler

	endpoint endpoint
	scope    scope
	token    string
	call     routing.Call
	buffered int64
}

func (x *exchange) finish() {
	if x.buffered > 0 {
		x.bodies.Add(-x.buffered)
	}
}

func (x *exchange) serve() error {
	if err := x.read(); err != nil {
		return err
	}
	x.call.Describe, x.call.Batch = describeREST(x.r, x.endpoint), strings.HasPrefix(x.endpoint.pattern, "/batch/")
	decision, err := x.route(x.r.Context(), x.token, x.call)
	if err != nil {
		return err
	}
	defer decision.Ticket.Release()
	if x.call.Claims != nil && decision.Misdirected() {
		x.w.Header().Set(misdirectedHeader, "true")
	}
	switch decision.Action {
	case gate.Forward:
		return x.forward(decision)
	case gate.Absent:
		if x.call.Cluster != "" && x.changes() {
			return ownership.NotServed(x.call.Cluster, decision.Missing[0])
		}
		return absent(decision, x.endpoint.writes(strings.ToUpper(x.r.Method)) && !x.scope.readOnly)
	case gate.RejectKey:
		x.r.Header.Set("Authorization", unknownKey())
	case gate.Serve:
		if err := x.checkBody(); err != nil {
			return err
		}
		// MCP streams its answers, and has no parameters at the top of a body.
		if x.endpoint.is(objects) && x.endpoint.pattern != "/mcp" && len(decision.Missing) == 0 {
			return x.serveObjects()
		}
		if x.endpoint.is(allUsers) && len(decision.Missing) > 0 {
			return x.exportUsersWithout(decision.Missing)
		}
		if err := x.leaveOut(decision.Missing); err != nil {
			return err
		}
	}
	x.host.ServeHTTP(x.w, x.r)
	return nil
}

// read fills in the call. It leaves the body unread unless the namespaces are in it.
func (x *exchange) read() (err error) {
	if x.r.Context().Value(relayedKey{}) != nil {
		x.call.Claims = decodeClaims(x.r.Header[claimHeader])
	}
	delete(x.r.Header, claimHeader)
	delete(x.r.Header, tokenHeader)

	var segments []string
	x.endpoint, segments = x.endpoints.find(x.r)
	if isGRPCWeb(x.r) {
		x.endpoint = endpoint{body: x.readGRPCWeb, traits: opaque}
	}
	if x.endpoint.is(readiness) && !x.options.Ready() {
		return fault.Unavailable.Errorf("requests cannot be routed yet")
	}
	if x.endpoint.is(public) {
		return nil
	}
	if x.token, err = x.bearer(); err != nil {
		return err
	}
	var mayBeValid bool
	if x.call.Caller, mayBeValid = x.identify(x.token); !mayBeValid {
		return nil
	}
	if x.call.Global() || x.endpoint.rule == gate.NeverHeld {
		x.call.Rule = x.endpoint.rule
	}
	if scoped, err := x.readTarget(); err != nil || !scoped || !x.call.Global() {
		return err
	}
	return x.readScope(segments)
}

func (x *exchange) readScope(segments []string) error {
	x.call.Destructive = x.endpoint.destroys(x.r.Method) || x.r.URL.Path == grpcWebPrefix+pb.Weaviate_BatchDelete_FullMethodName
	x.call.Entry = x.endpoint.is(bare)
	x.scope.addURL(x.r, x.endpoint, segments)
	if x.endpoint.body != nil {
		if worthIt, err := x.mayBuffer(); err != nil || !worthIt {
			return err
		}
		content, err := x.readBody(MaxBody)
		if err != nil {
			return err
		}
		if x.endpoint.body(&x.scope, content); x.scope.unreadable != nil {
			return x.scope.unreadable
		}
		x.call.Bytes = func() int64 { return int64(len(content.bytes)) }
	}
	x.call.Namespaces, x.call.Sweeping = x.scope.list(), x.scope.unbounded || x.endpoint.is(allUsers)
	if x.call.Rule == gate.Inquiry && x.call.Claims != nil && x.call.Cluster == "" {
		// A proxy's client asks about the namespace, not about this cluster.
		x.call.Rule = gate.Ordinary
	}
	return nil
}

// leaveOut rewrites a backup or an export so that it skips copies that this
// cluster does not serve.
func (x *exchange) leaveOut(missing []string) error {
	if len(missing) == 0 {
		return nil
	}
	if i := slices.IndexFunc(missing, func(namespace string) bool { return x.scope.namespaces[namespace] }); i >= 0 {
		return fault.Conflict.Errorf("namespace %s is not served by this cluster: leave it out, or send the request to the cluster that owns it", missing[i])
	}
	content, err := x.scope.narrow(missing, x.options.Collections())
	if err == nil {
		x.replaceBody(content)
	}
	return err
}
