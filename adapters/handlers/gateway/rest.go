package gateway

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/gate"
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
			// The interceptors will see it, and a second ticket could block a drain.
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
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), relayedKey{}, true)))
	})
}

// exchange is one REST request on its way through the gateway.
type exchange struct {
	*Gateway
	w    http.ResponseWriter
	r    *http.Request
	host http.Handler

	door     door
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
	outcome, err := x.route(x.r.Context(), x.token, x.call)
	if err != nil {
		return err
	}
	defer outcome.Ticket.Release()
	if x.call.Claims != nil && outcome.Misdirected() {
		x.w.Header().Set(misdirectedHeader, "true")
	}
	switch outcome.Action {
	case routing.Forward:
		return x.forward(outcome)
	case routing.Absent:
		if x.call.Cluster != "" && x.changes() {
			return notServedHere(outcome, x.call.Cluster)
		}
		return absent(outcome, x.door.writes(strings.ToUpper(x.r.Method)) && !x.scope.readOnly)
	case routing.Disown:
		x.r.Header.Set("Authorization", unknownKey())
	case routing.Serve:
		if err := x.checkBody(); err != nil {
			return err
		}
		if x.door.is(allUsers) && len(outcome.Missing) > 0 {
			return x.exportUsersWithout(outcome.Missing)
		}
		if err := x.leaveOut(outcome.Missing); err != nil {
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
	x.door, segments = x.doors.find(x.r)
	if isGRPCWeb(x.r) {
		x.door = door{body: x.readGRPCWeb, traits: opaque}
	}
	if x.door.is(readiness) && !x.options.Ready() {
		return fault.Unavailable.Errorf("requests cannot be routed yet")
	}
	if x.door.is(public) {
		return nil
	}
	if x.token, err = x.bearer(); err != nil {
		return err
	}
	var plausible bool
	if x.call.Caller, plausible = x.identify(x.token); !plausible {
		return nil
	}
	if x.call.Global() || x.door.rule == gate.NeverHeld {
		x.call.Rule = x.door.rule
	}
	if scoped, err := x.readTarget(); err != nil || !scoped || !x.call.Global() {
		return err
	}
	return x.readScope(segments)
}

func (x *exchange) readScope(segments []string) error {
	x.scope.addURL(x.r, x.door, segments)
	if x.door.body != nil {
		if worthIt, err := x.mayBuffer(); err != nil || !worthIt {
			return err
		}
		content, err := x.readBody(MaxBody)
		if err != nil {
			return err
		}
		if x.door.body(&x.scope, content); x.scope.unreadable != nil {
			return x.scope.unreadable
		}
		x.call.Bytes = func() int64 { return int64(len(content.bytes)) }
	}
	x.call.Namespaces, x.call.Sweeping = x.scope.list(), x.scope.sweeping || x.door.is(allUsers)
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
