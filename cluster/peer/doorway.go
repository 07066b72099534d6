package peer

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"
)

// doorway bounds a listener's connections. One that has shown no token is a
// stranger: it has a few seconds, and the oldest makes way when there are too
// many, so that a crowd of them neither fills memory nor keeps peers out.
type doorway struct {
	net.Listener
	patience time.Duration
	observer Observer

	mu        sync.Mutex
	open      int
	strangers list.List
}

type guest struct {
	net.Conn
	doorway *doorway
	timeout *time.Timer
	// stranger is nil once the guest has shown a token or left.
	stranger *list.Element
	left     bool
}

func (d *doorway) Accept() (net.Conn, error) {
	for {
		conn, err := d.Listener.Accept()
		if err != nil {
			return nil, err
		}
		g, surplus := d.enter(conn)
		if surplus != nil {
			d.observer.Refused(string(refusedConnection))
			_ = surplus.Close()
		}
		if surplus != g {
			return g, nil
		}
	}
}

// enter also returns the guest that must leave to keep the limits, if any.
func (d *doorway) enter(conn net.Conn) (g, surplus *guest) {
	d.mu.Lock()
	defer d.mu.Unlock()
	g = &guest{Conn: conn, doorway: d}
	g.stranger = d.strangers.PushBack(g)
	g.timeout = time.AfterFunc(d.patience, func() { _ = g.Close() })
	if d.open++; d.open > maxConnections || d.strangers.Len() > maxStrangers {
		surplus, _ = d.strangers.Front().Value.(*guest)
	}
	return g, surplus
}

func (g *guest) welcome() {
	g.doorway.mu.Lock()
	defer g.doorway.mu.Unlock()
	if g.stranger != nil {
		g.timeout.Stop()
		g.doorway.strangers.Remove(g.stranger)
		g.stranger = nil
	}
}

func (g *guest) Close() error {
	g.welcome()
	g.doorway.mu.Lock()
	if !g.left {
		g.left = true
		g.doorway.open--
	}
	g.doorway.mu.Unlock()
	return g.Conn.Close()
}

// CloseWrite lets net/http end a connection without a reset, which could
// overtake the refusal of a request whose body is still arriving.
func (g *guest) CloseWrite() error {
	if tcp, ok := g.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

type guestKey struct{}

func withGuest(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return context.WithValue(ctx, guestKey{}, conn)
}

// welcome notes that a request's connection has shown a token.
func welcome(ctx context.Context) {
	if g, ok := ctx.Value(guestKey{}).(*guest); ok {
		g.welcome()
	}
}
