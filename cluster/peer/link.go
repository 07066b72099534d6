package peer

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// lostPing is what net/http counts when a ping goes unanswered.
const lostPing = "conn_close_lost_ping"

var errSilent = errors.New("it does not answer: it may be paused, overloaded or cut off")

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

	// life ends when the process falls silent, and closes every connection.
	life context.Context
	end  context.CancelCauseFunc
	// users counts the open connections, and one for the directory's interest.
	users atomic.Int64
}

func newLink(ctx context.Context, c *Client, address Address, at netip.AddrPort, fellSilent func()) (*link, greeting, error) {
	waits := c.config.waits
	l := &link{client: c, address: address, at: at, dials: make(chan struct{}, maxDials)}
	l.life, l.end = context.WithCancelCause(ctx)
	l.users.Store(1)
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
	control.HTTP2.CountError = func(kind string) {
		if kind == lostPing {
			fellSilent()
			l.end(errSilent)
		}
	}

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
	if address.TLS || answered || isNet && dialErr.Op == "dial" || errors.Is(err, errSilent) {
		return err
	}
	return fmt.Errorf("%w (is this a Drover peer listener, and one without TLS?)", err)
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

// explain replaces "use of closed connection" with why it was closed.
func (l *link) explain(err error) error {
	if errors.Is(context.Cause(l.life), errSilent) {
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
	return readGreeting(response)
}

// dial makes a connection that ends with the link.
func (l *link) dial(ctx context.Context, protocol string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: l.client.config.waits.dial}
	raw, err := dialer.DialContext(ctx, "tcp", l.at.String())
	if err != nil {
		return nil, err
	}
	l.users.Add(1)
	conn := &linkConn{Conn: raw, link: l, detach: context.AfterFunc(l.life, func() { _ = raw.Close() })}
	if !l.address.TLS {
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.client.config.waits.dial)
	defer cancel()
	secured := tls.Client(conn, l.client.credentials.clientTLS(l.address.Host, protocol))
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return secured, nil
}

type linkConn struct {
	net.Conn
	link   *link
	detach func() bool
}

func (c *linkConn) Close() error {
	err := c.Conn.Close()
	if c.detach() {
		c.link.release()
	}
	return err
}

// dialStream makes a connection for the pool. Its greeting proves that the
// right node is there and awake, while the request can still go elsewhere.
func (l *link) dialStream(ctx context.Context) (net.Conn, error) {
	conn, _, err := l.open(ctx, pathGreeting, l.client.header(l.place))
	return conn, err
}

// open makes an HTTP/1.1 connection and has one bodiless request accepted on
// it. The reader holds whatever followed the answer. Every error is a notSent.
func (l *link) open(ctx context.Context, path string, header http.Header) (net.Conn, *bufio.Reader, error) {
	wait := l.client.config.waits.dial
	select {
	case l.dials <- struct{}{}:
		defer func() { <-l.dials }()
	case <-time.After(wait):
		return nil, nil, notSent{errSilent}
	case <-ctx.Done():
		return nil, nil, notSent{context.Cause(ctx)}
	}
	conn, err := l.dial(ctx, alpnHTTP1)
	if err != nil {
		return nil, nil, notSent{err}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, wait, errSilent)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	reader, err := converse(conn, l.request(ctx, path, header, nil, 0))
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, nil, notSent{l.explain(err)}
	}
	return conn, reader, nil
}

func converse(conn net.Conn, request *http.Request) (*bufio.Reader, error) {
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if err := checkAnswer(response); err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return nil, fault.Unavailable.Errorf("reading the greeting: %w", err)
	}
	return reader, nil
}

// stream sends a request over the pool. A failed dial leaves its body unread.
func (l *link) stream(request *http.Request) (*http.Response, error) {
	response, err := l.streams.RoundTrip(request)
	if err != nil && !errors.Is(err, ErrNotSent) {
		return nil, broken(request.Context(), l.explain(err))
	}
	return response, err
}
