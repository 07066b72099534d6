package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

const (
	runLabel          = "drover.test.run"
	containerBasePort = 8000
)

// reaperScript removes a run's containers and networks once its input closes,
// which also happens when this process is killed. After many containers have ended
// at once, the daemon can count an endpoint that no container has, and then keeps
// that network until it restarts. That is only reported: nothing runs there.
const reaperScript = `read -r _
docker ps -aq --filter "label=$1" | xargs -r docker rm -f || exit
for network in $(docker network ls -q --filter "label=$1"); do
  docker network rm "$network" || [ "$(docker network inspect --format '{{len .Containers}}' "$network")" = 0 ] || exit
done`

// dockerDriver runs programs as containers. Each cluster has a network of its
// own, and one more joins all peer listeners. No port is published.
type dockerDriver struct {
	run      string
	dir      string
	networks map[string]*network
	images   memo[string]
	reaper   *exec.Cmd
	lifeline io.Closer
}

// network is a /24 whose first address is this machine.
type network struct {
	name   string
	prefix string
	seats  int
}

func (n *network) nextIP() string {
	n.seats++
	return n.prefix + strconv.Itoa(n.seats+1)
}

func docker(ctx context.Context, args ...string) (string, error) {
	return output(exec.CommandContext(ctx, "docker", args...))
}

func openDocker(ctx context.Context, dir string) (driver, error) {
	d := &dockerDriver{run: "drover-" + strings.ToLower(rand.Text()[:8]), dir: dir, networks: map[string]*network{}}
	d.reaper = exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", reaperScript, "reaper", d.label())
	d.reaper.Stderr = os.Stderr
	d.reaper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var err error
	if d.lifeline, err = d.reaper.StdinPipe(); err != nil {
		return nil, err
	}
	if err := d.reaper.Start(); err != nil {
		return nil, fmt.Errorf("starting the process that removes containers: %w", err)
	}
	if _, err := d.network(ctx, ""); err != nil {
		return nil, errors.Join(err, d.close())
	}
	probe, err := listen(ctx, d.hostIP(), 0)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the daemon's networks are not on this machine: %w", err), d.close())
	}
	return d, probe.Close()
}

func (d *dockerDriver) label() string  { return runLabel + "=" + d.run }
func (d *dockerDriver) hostIP() string { return d.networks[""].prefix + "1" }

// network picks its own subnet, because Docker gives fixed addresses only then.
// 198.18.0.0/15 is set aside for tests, so it hides no real network.
func (d *dockerDriver) network(ctx context.Context, cluster string) (*network, error) {
	if n, ok := d.networks[cluster]; ok {
		return n, nil
	}
	n := &network{name: strings.TrimSuffix(d.run+"-"+cluster, "-")}
	var err error
	for range 20 {
		n.prefix = fmt.Sprintf("198.%d.%d.", 18+mathrand.N(2), mathrand.N(256))
		_, err = docker(ctx, "network", "create", "--internal", "--label", d.label(), "--subnet", n.prefix+"0/24", "--gateway", n.prefix+"1", n.name)
		if err == nil {
			d.networks[cluster] = n
			return n, nil
		}
		if !strings.Contains(err.Error(), "overlap") {
			break
		}
	}
	return nil, fmt.Errorf("creating network %s: %w", n.name, err)
}

func (d *dockerDriver) seat(ctx context.Context, cluster string) (seat, error) {
	own, err := d.network(ctx, cluster)
	if err != nil {
		return seat{}, err
	}
	s := seat{cluster: cluster, ip: own.nextIP(), basePort: containerBasePort}
	s.peerIP = s.ip
	if cluster != "" {
		s.peerIP = d.networks[""].nextIP()
	}
	return s, nil
}

func (d *dockerDriver) launch(ctx context.Context, p program) (instance, error) {
	image, err := d.images.get(p.file, func() (string, error) { return imageOf(ctx, p.file) })
	if err != nil {
		return nil, err
	}
	args := []string{
		"create", "--label", d.label(), "--network", d.networks[p.seat.cluster].name, "--ip", p.seat.ip,
		"--user", fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), "--tmpfs", "/tmp", "--volume", d.dir + ":" + d.dir,
	}
	for _, pair := range p.env.list() {
		args = append(args, "--env", pair)
	}
	id, err := docker(ctx, append(append(args, image), p.args...)...)
	if err != nil {
		return nil, err
	}
	if p.seat.cluster != "" {
		if _, err := docker(ctx, "network", "connect", "--ip", p.seat.peerIP, d.networks[""].name, id); err != nil {
			return nil, err
		}
	}
	attach := exec.CommandContext(context.WithoutCancel(ctx), "docker", "start", "--attach", id)
	attach.Stdout, attach.Stderr = p.log, p.log
	c := &container{id: id}
	if c.child, err = startChild(attach); err != nil {
		return nil, err
	}
	return c, c.awaitProcess(ctx)
}

func (d *dockerDriver) close() error {
	_ = d.lifeline.Close()
	if err := d.reaper.Wait(); err != nil {
		return fmt.Errorf("removing containers and networks labelled %s: %w", d.label(), err)
	}
	return nil
}

// container is followed through the attached docker command, which ends with it.
type container struct {
	*child
	id      string
	hostPID int
}

func (c *container) awaitProcess(ctx context.Context) error {
	return Await(ctx, "the container to start", func() error {
		printed, err := docker(ctx, "inspect", "--format", "{{.State.Pid}}", c.id)
		if err != nil {
			return err
		}
		if c.hostPID, err = strconv.Atoi(printed); c.hostPID == 0 && !hasExited(c) {
			return errors.Join(errors.New("it has no process yet"), err)
		}
		return nil
	})
}

func (c *container) pid() int { return c.hostPID }

func (c *container) signal(ctx context.Context, sig syscall.Signal) error {
	var args []string
	switch sig {
	case syscall.SIGSTOP:
		args = []string{"pause"}
	case syscall.SIGCONT:
		args = []string{"unpause"}
	default:
		args = []string{"kill", "--signal", strconv.Itoa(int(sig))}
	}
	_, err := docker(ctx, append(args, c.id)...)
	return err
}
