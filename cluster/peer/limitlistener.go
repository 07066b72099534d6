package peer

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"
)

// limitListener bounds a listener's connections. One that has shown no token is a
// stranger: it has a few seconds, and the oldest is closed when there are too
// many, so that they neither fill memory nor keep peers out.
type limitListener struct {
	net.Listener
	tokenWait time.Duration
	observer  Observer

	mu        sync.Mutex
	open      int
	strangers list.List
}

type limitedConn struct {
	net.Conn
	listener *limitListener
	timeout  *time.Timer
	// stranger is nil once it has shown a token or is closed.
	stranger *list.Element
	closed   bool
}

func (l *limitListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c, surplus := l.track(conn)
		if surplus != nil {
			l.observer.Refused(string(refusedConnection))
			_ = surplus.Close()
		}
		if surplus != c {
			return c, nil
		}
	}
}

// track also returns the connection that must be closed to keep the limits, if any.
func (l *limitListener) track(conn net.Conn) (c, surplus *limitedConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c = &limitedConn{Conn: conn, listener: l}
	c.stranger = l.strangers.PushBack(c)
	c.timeout = time.AfterFunc(l.tokenWait, func() { _ = c.Close() })
	if l.open++; l.open > maxConnections || l.strangers.Len() > maxStrangers {
		surplus, _ = l.strangers.Front().Value.(*limitedConn)
	}
	return c, surplus
}

func (c *limitedConn) markAuthenticated() {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	if c.stranger != nil {
		c.timeout.Stop()
		c.listener.strangers.Remove(c.stranger)
		c.stranger = nil
	}
}

func (c *limitedConn) Close() error {
	c.markAuthenticated()
	c.listener.mu.Lock()
	if !c.closed {
		c.closed = true
		c.listener.open--
	}
	c.listener.mu.Unlock()
	return c.Conn.Close()
}

// CloseWrite lets net/http end a connection without a reset, which could
// overtake the refusal of a request whose body is still arriving.
func (c *limitedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

// markAuthenticated notes that a request's connection has shown a token.
func markAuthenticated(ctx context.Context) {
	if c, ok := ctx.Value(connKey{}).(*limitedConn); ok {
		c.markAuthenticated()
	}
}
