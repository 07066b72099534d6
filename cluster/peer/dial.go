package peer

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

// dial makes a connection that ends with the link.
func (l *link) dial(ctx context.Context, protocol string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: l.client.config.waits.dial}
	raw, err := dialer.DialContext(ctx, "tcp", l.at.String())
	if err != nil {
		return nil, err
	}
	l.users.Add(1)
	var conn net.Conn = &linkConn{Conn: raw, link: l, detach: context.AfterFunc(l.life, func() { _ = raw.Close() })}
	if protocol == alpnHTTP2 {
		conn = &controlConn{Conn: conn, link: l}
	}
	if !l.address.TLS {
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.client.config.waits.dial)
	defer cancel()
	secured := tls.Client(conn, l.client.credentials.clientTLS(l.address.Host, protocol))
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%w: %w", errHandshake, err)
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

// controlConn tells an unanswered ping from any other reason to close, which
// net/http does not report.
type controlConn struct {
	net.Conn
	link   *link
	closed atomic.Bool
}

func (c *controlConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.link.heard.Store(new(time.Now()))
	}
	return n, err
}

func (c *controlConn) Close() error {
	if !c.closed.Swap(true) && time.Now().After(c.link.pingDue()) {
		c.link.end(errSilent)
	}
	return c.Conn.Close()
}

// dialStream makes a connection for the pool. Its greeting proves that the
// right node is there and awake, while the request can still go elsewhere.
func (l *link) dialStream(ctx context.Context) (net.Conn, error) {
	conn, _, err := l.open(ctx, pathGreeting, l.client.header(l.place))
	return conn, err
}

// open makes an HTTP/1.1 connection and has one bodiless request accepted on
// it. The reader holds whatever followed the answer. Every error is a notSentError.
func (l *link) open(ctx context.Context, path string, header http.Header) (net.Conn, *bufio.Reader, error) {
	wait := l.client.config.waits.dial
	select {
	case l.dials <- struct{}{}:
		defer func() { <-l.dials }()
	case <-time.After(wait):
		return nil, nil, notSentError{errSilent}
	case <-ctx.Done():
		return nil, nil, notSentError{context.Cause(ctx)}
	}
	conn, err := l.dial(ctx, alpnHTTP1)
	if err != nil {
		return nil, nil, notSentError{err}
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
		return nil, nil, notSentError{l.explain(err)}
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
