package harness

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"
)

// Proxy is one `drover proxy`.
type Proxy struct {
	*service
	// Binary and Env take effect at the next start. Env is laid over the harness's settings.
	Binary Binary
	Env    Env
}

func newProxy(ctx context.Context, f *Fleet, index int) (*Proxy, error) {
	s, err := newService(ctx, f, "", fmt.Sprintf("proxy-%d", index))
	return &Proxy{service: s, Binary: cmp.Or(f.spec.ProxyBinary, CommandLine), Env: f.spec.ProxyEnv.With()}, err
}

// Start runs the proxy and waits until both of its ports are open.
func (p *Proxy) Start(ctx context.Context) error {
	env := p.fleet.peerSettings("").With(p.Env)
	if err := p.launch(ctx, p.Binary, env, "proxy", "--listen", p.seat.address(restPort), "--grpc-listen", p.GRPCAddr); err != nil {
		return err
	}
	return p.awaitReady(ctx, func() error {
		for _, port := range []int{restPort, grpcPort} {
			conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", p.seat.address(port))
			if err != nil {
				return err
			}
			_ = conn.Close()
		}
		return nil
	})
}
