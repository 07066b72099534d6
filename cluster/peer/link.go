package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/fleet"
)

var (
	errSilent    = errors.New("it does not answer: it may be paused, overloaded or cut off")
	errHandshake = errors.New("the TLS handshake failed")
)

// link is the connections to one process. They use net/http's transports
// directly, which follow no redirect and, with no Proxy set, use no proxy.
type link struct {
	client  *Client
	address Address
	at      netip.AddrPort
	place   fleet.Place

	control *http.ClientConn
	streams *http.Transport
	dials   chan struct{}
	retired atomic.Bool
	// heard is when the control connection last delivered anything.
	heard atomic.Pointer[time.Time]

	// life ends when the process falls silent, and closes every connection.
	life context.Context
	end  context.CancelCauseFunc
	// users counts the open connections, and one for the directory's interest.
	users atomic.Int64
}

func newLink(ctx context.Context, c *Client, address Address, at netip.AddrPort) (*link, greeting, error) {
	waits := c.config.waits
	l := &link{client: c, address: address, at: at, dials: make(chan struct{}, maxDials)}
	l.life, l.end = context.WithCancelCause(ctx)
	l.users.Store(1)
	l.heard.Store(new(time.Now()))
	l.streams = &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return l.dialStream(ctx) },
		DisableCompression:     true,
		MaxIdleConnsPerHost:    maxIdleConnections,
		IdleConnTimeout:        waits.idle,
		MaxResponseHeaderBytes: maxHeaderBytes,
		ReadBufferSize:         16 << 10,
		WriteBufferSize:        16 << 10,
	}
	control := &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return l.dial(ctx, alpnHTTP2) },
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		Protocols:              new(http.Protocols),
		HTTP2:                  waits.http2(),
	}
	// dial has done the TLS handshake, so the transport must not.
	control.Protocols.SetUnencryptedHTTP2(true)

	var g greeting
	var err error
	if l.control, err = control.NewClientConn(ctx, "http", address.hostPort()); err == nil {
		g, err = l.greet(ctx, c.header(fleet.Place{Cluster: address.Cluster}))
	}
	if err != nil {
		l.end(err)
		return nil, greeting{}, hint(address, err)
	}
	l.place = g.Place
	return l, g, nil
}

// hint adds the likely cause when something listens but does not greet.
func hint(address Address, err error) error {
	dialErr, isNet := errors.AsType[*net.OpError](err)
	_, answered := errors.AsType[*failure](err)
	switch {
	case answered, isNet && dialErr.Op == "dial", errors.Is(err, errSilent), errors.Is(err, errHandshake):
		return err
	case address.TLS:
		// In TLS 1.3 a refusal of our certificate comes after the handshake.
		return fmt.Errorf("%w (is this a Drover peer listener, and does it accept this process's certificate?)", err)
	default:
		return fmt.Errorf("%w (is this a Drover peer listener, and one without TLS?)", err)
	}
}

func (l *link) live() bool {
	return l != nil && !l.retired.Load() && l.life.Err() == nil && l.control.Err() == nil && l.control.Available() > 0
}

// retire takes a link out of use, and lets what is in flight finish.
func (l *link) retire() {
	if l == nil || l.retired.Swap(true) {
		return
	}
	closeIfIdle := func(control *http.ClientConn) {
		if control.Err() == nil && control.InFlight() == 0 {
			_ = control.Close()
		}
	}
	l.control.SetStateHook(closeIfIdle)
	closeIfIdle(l.control)
	l.streams.CloseIdleConnections()
	l.release()
}

func (l *link) release() {
	if l.users.Add(-1) == 0 {
		l.end(net.ErrClosed)
	}
}

// pingDue is when net/http gives up the control connection if it stays quiet.
func (l *link) pingDue() time.Time {
	return l.heard.Load().Add(l.client.config.waits.pingAfter + l.client.config.waits.pingAnswer)
}

func (l *link) fellSilent() bool { return l != nil && errors.Is(context.Cause(l.life), errSilent) }

// explain replaces "use of closed connection" with why it was closed.
func (l *link) explain(err error) error {
	if l.fellSilent() || !l.retired.Load() && time.Now().After(l.pingDue()) {
		return errSilent
	}
	return err
}

func (l *link) request(ctx context.Context, path string, header http.Header, body io.ReadCloser, length int64) *http.Request {
	request := http.Request{
		Method:        http.MethodPost,
		URL:           &url.URL{Scheme: "http", Host: l.address.hostPort(), Path: path},
		Header:        header,
		Body:          body,
		ContentLength: length,
	}
	return request.WithContext(ctx)
}

func (l *link) greet(ctx context.Context, header http.Header) (greeting, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, l.client.config.waits.dial, errSilent)
	defer cancel()
	response, err := l.control.RoundTrip(l.request(ctx, pathGreeting, header, nil, 0))
	if err != nil {
		return greeting{}, broken(ctx, err)
	}
	defer response.Body.Close()
	return readGreeting(response)
}

// stream sends a request over the pool. A failed dial leaves its body unread.
func (l *link) stream(request *http.Request) (*http.Response, error) {
	response, err := l.streams.RoundTrip(request)
	if err != nil && !errors.Is(err, ErrNotSent) {
		return nil, broken(request.Context(), l.explain(err))
	}
	return response, err
}
