package peer

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

const tunnelOpened = "HTTP/1.1 101 Switching Protocols\r\n" +
	"Connection: Upgrade\r\nUpgrade: drover-tunnel\r\n" +
	headerProtocol + ": " + protocolVersion + "\r\n\r\n"

// DialGRPC returns a connection to the target's own gRPC port. ctx bounds the
// dial alone. The connection is closed if the node falls silent. It also has the
// method Outdated() bool, which says that a new one would go to another node.
func (c *Client) DialGRPC(ctx context.Context, to Target) (tunnel net.Conn, err error) {
	err = c.deliver(ctx, exchange{method: "tunnel", to: to, repeatable: true, try: func(l *link, header http.Header) error {
		header.Set("Connection", "Upgrade")
		header.Set("Upgrade", "drover-tunnel")
		conn, reader, err := l.open(ctx, pathTunnel, header)
		if err == nil {
			tunnel = tunnelConn{Conn: resume(conn, reader), link: l, to: to}
		}
		return err
	}})
	return tunnel, err
}

type tunnelConn struct {
	net.Conn
	link *link
	to   Target
}

// Outdated reports whether the tunnel's node is stopping or no longer listed, or
// stands in for one that answers again. It does not wait for the network.
func (t tunnelConn) Outdated() bool {
	if !t.link.live() {
		return true
	}
	if node := t.to.place.Node; node == "" || node == t.link.place.Node {
		return false
	}
	d, err := t.link.client.directory(t.to.place.Cluster)
	if err != nil {
		return true
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	_, answers := d.choose(t.to, nil)
	if !answers {
		d.explore(search{began: time.Now(), optional: true})
	}
	return answers
}

// resumed is a connection with the bytes that were read past an HTTP header.
type resumed struct {
	net.Conn
	reader io.Reader
}

func resume(conn net.Conn, buffer *bufio.Reader) net.Conn {
	early, _ := buffer.Peek(buffer.Buffered())
	return resumed{Conn: conn, reader: io.MultiReader(bytes.NewReader(early), conn)}
}

func (r resumed) Read(p []byte) (int, error) { return r.reader.Read(p) }

// TunnelGRPC joins each tunnel to a connection from dial. Nothing in a request
// chooses where that leads.
func (s *Server) TunnelGRPC(dial func(context.Context) (net.Conn, error)) {
	s.route(pathTunnel, func(w http.ResponseWriter, r *http.Request) *failure {
		s.tunnels.Add(1)
		defer s.tunnels.Add(-1)
		ctx, cancel := context.WithTimeout(r.Context(), s.config.waits.dial)
		defer cancel()
		var inner net.Conn
		if err := contain(s.config, func() (err error) { inner, err = dial(ctx); return err }); err != nil {
			return failed(fault.Unavailable.Errorf("%s cannot reach its own gRPC port: %w", s.config.Self, err))
		}
		defer inner.Close()
		outer, buffer, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return refuse(refusedMalformed, "a tunnel needs HTTP/1.1")
		}
		defer outer.Close()
		if _, err := io.WriteString(outer, tunnelOpened); err == nil {
			s.splice(resume(outer, buffer.Reader), inner)
		}
		return nil
	})
}

// splice copies both ways until either side ends or the server has stopped.
func (s *Server) splice(a, b net.Conn) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	defer context.AfterFunc(s.stopped, closeBoth)()
	pump := func(to, from net.Conn) {
		defer closeBoth()
		// Both ends see a broken tunnel for themselves.
		_ = contain(s.config, func() error { _, err := io.Copy(to, from); return err })
	}
	var other sync.WaitGroup
	other.Go(func() { pump(a, b) })
	pump(b, a)
	other.Wait()
}
