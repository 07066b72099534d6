package gateway

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"sync"

	"github.com/droverdb/drover/adapters/handlers/internal/params"
	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/usecases/gate"
)

// The words that the observer hears.
const (
	protocolREST = "rest"
	protocolGRPC = "grpc"

	resultAnswered    = "answered"
	resultUnreachable = "unreachable"
	resultBroken      = "broken"
)

// forward sends the request to its owner, and copies the answer back.
func (x *exchange) forward(decision gate.Decision) error {
	watched, err := x.checkBeforeForwarding()
	if err != nil {
		return err
	}
	ctx := x.r.Context()
	err = x.send(ctx, decision)
	if errors.Is(err, errUnreachable) {
		if next, ok := x.options.Router.Reroute(ctx, x.call, decision); ok {
			err = x.send(ctx, next)
		}
	}
	switch {
	case err == nil:
		x.options.Observer.Forwarded(protocolREST, resultAnswered)
	case watched != nil && watched.DryRun():
		return x.noDryRun()
	case errors.Is(err, errUnreachable):
		x.options.Observer.Forwarded(protocolREST, resultUnreachable)
		return x.unreachable(decision.To)
	case errors.Is(err, errBroken):
		x.options.Observer.Forwarded(protocolREST, resultBroken)
	}
	return err
}

// send writes nothing to the client if it fails. With errUnreachable the request
// has not left, and its body is unread.
func (x *exchange) send(ctx context.Context, decision gate.Decision) error {
	var failure error
	proxy := httputil.ReverseProxy{
		Transport:  params.GuardDeletion(x.options.Peers.RoundTripper(decision.To)),
		BufferPool: &x.buffers,
		ErrorLog:   log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "http", peerAuthority, p.In.URL.RawQuery
			p.Out.Header["X-Forwarded-For"] = p.In.Header["X-Forwarded-For"]
			p.SetXForwarded()
			p.Out.Header[claimHeader] = encodeClaims(decision.Claims)
		},
		ModifyResponse: func(response *http.Response) error {
			if response.Header.Get(misdirectedHeader) != "" {
				response.Header.Del(misdirectedHeader)
				x.options.Router.Forget(x.call)
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
	}
	request := x.r.WithContext(ctx)
	request.Body = io.NopCloser(request.Body) // ReverseProxy closes it, sent or not.
	proxy.ServeHTTP(x.w, request)

	switch {
	case failure == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	x.options.Logger.WithError(failure).WithField("owner", decision.To.String()).Debug("could not forward a REST request")
	if errors.Is(failure, peer.ErrNotSent) {
		return errUnreachable
	}
	return errBroken
}

// bufferPool spares each forwarded answer a new copy buffer.
type bufferPool struct{ pool sync.Pool }

type copyBuffer = [32 << 10]byte

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*copyBuffer); ok {
		return buffer[:]
	}
	return new(copyBuffer)[:]
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*copyBuffer)(buffer)) }
