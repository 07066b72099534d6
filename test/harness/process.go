package harness

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os/exec"
	"strconv"
)

const loopback = "127.0.0.1"

// Blocks of ports lie below the range that kernels give to outgoing connections,
// so a stopped node finds its ports free when it starts again.
const (
	firstBlock = 12000
	blockCount = 2000
)

// processDriver runs programs as children, on loopback.
type processDriver struct {
	dir string
	// claims keep other runs on this machine out of our blocks of ports.
	claims []net.Listener
}

func (d *processDriver) hostIP() string { return loopback }

func (d *processDriver) seat(ctx context.Context, cluster string) (seat, error) {
	for _, block := range rand.Perm(blockCount) {
		base := firstBlock + block*portsPerSeat
		if claim, ok := claimBlock(ctx, base); ok {
			d.claims = append(d.claims, claim)
			return seat{cluster: cluster, ip: loopback, peerIP: loopback, basePort: base}, nil
		}
	}
	return seat{}, errors.New("no block of loopback ports is free")
}

func claimBlock(ctx context.Context, base int) (net.Listener, bool) {
	claim, err := listen(ctx, loopback, base)
	if err != nil {
		return nil, false
	}
	for port := base + 1; port < base+portsPerSeat; port++ {
		probe, err := listen(ctx, loopback, port)
		if err != nil {
			_ = claim.Close()
			return nil, false
		}
		_ = probe.Close()
	}
	return claim, true
}

func listen(ctx context.Context, ip string, port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(ip, strconv.Itoa(port)))
}

func (d *processDriver) launch(ctx context.Context, p program) (instance, error) {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), p.file, p.args...)
	// Nothing is inherited: the caller's own settings must not reach the node.
	cmd.Env = Env{"HOME": d.dir}.With(p.env).list()
	cmd.Dir = d.dir
	cmd.Stdout, cmd.Stderr = p.log, p.log
	return startChild(cmd)
}

func (d *processDriver) close() error {
	var errs []error
	for _, claim := range d.claims {
		errs = append(errs, claim.Close())
	}
	return errors.Join(errs...)
}
