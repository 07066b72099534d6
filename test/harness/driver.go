package harness

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// Driver is a way to run nodes.
type Driver string

// The drivers.
const (
	Processes Driver = "process"
	Docker    Driver = "docker"
)

// driver gives programs addresses and runs them.
type driver interface {
	// seat reserves addresses that stay the same across restarts. Seats of one
	// cluster can reach each other; "" is for programs outside every cluster.
	seat(ctx context.Context, cluster string) (seat, error)
	// hostIP is an address of this program that every seat can reach.
	hostIP() string
	launch(ctx context.Context, p program) (instance, error)
	close() error
}

// seat is where one program listens.
type seat struct {
	cluster string
	// ip is for clients and the seat's cluster, peerIP for the whole fleet.
	ip, peerIP string
	basePort   int
}

// The ports of a seat, as offsets from its base. The base itself marks the
// block as taken.
const (
	restPort = iota + 1
	grpcPort
	gossipPort
	dataPort
	raftPort
	raftRPCPort
	peerPort
	metricsPort
	portsPerSeat
)

func (s seat) port(offset int) string    { return strconv.Itoa(s.basePort + offset) }
func (s seat) address(offset int) string { return net.JoinHostPort(s.ip, s.port(offset)) }
func (s seat) peerAddress() string       { return net.JoinHostPort(s.peerIP, s.port(peerPort)) }

// program is one run of a binary.
type program struct {
	file string
	args []string
	env  Env
	seat seat
	log  io.Writer
}

// instance is a program that was launched.
type instance interface {
	pid() int
	// signal also pauses and resumes, given SIGSTOP and SIGCONT.
	signal(ctx context.Context, sig syscall.Signal) error
	// exited is closed when the program has ended.
	exited() <-chan struct{}
}

// DefaultDriver returns the driver of a fleet whose Spec names none.
func DefaultDriver(ctx context.Context) (Driver, error) {
	name, opened, err := openDriver(ctx, "", os.TempDir())
	if err != nil {
		return "", err
	}
	return name, opened.close()
}

func (d Driver) String() string {
	if d == Docker {
		return "Docker containers"
	}
	return "processes"
}

func openDriver(ctx context.Context, wanted Driver, dir string) (Driver, driver, error) {
	switch wanted = cmp.Or(wanted, Driver(os.Getenv("DROVER_TEST_DRIVER"))); wanted {
	case Processes:
		return Processes, &processDriver{dir: dir}, nil
	case Docker:
		docker, err := openDocker(ctx, dir)
		return Docker, docker, err
	case "":
		if dockerAnswers(ctx) {
			docker, err := openDocker(ctx, dir)
			if err == nil {
				return Docker, docker, nil
			}
			fmt.Fprintln(os.Stderr, "harness: Docker answers but cannot be used:", err)
		}
		return Processes, &processDriver{dir: dir}, nil
	}
	return "", nil, fmt.Errorf("DROVER_TEST_DRIVER is %q: use %q or %q", string(wanted), string(Docker), string(Processes))
}

// dockerAnswers is false off Linux, where containers can neither run this
// machine's binaries nor be reached by their addresses.
func dockerAnswers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return runtime.GOOS == "linux" && exec.CommandContext(ctx, "docker", "version").Run() == nil
}

// child is a process that dies with this one.
type child struct {
	process *os.Process
	done    chan struct{}
}

func startChild(cmd *exec.Cmd) (*child, error) {
	cmd.SysProcAttr = dieWithParent()
	c := &child{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel ties the child's life to the thread that started it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(c.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Nodes are killed on purpose; the log tells the rest.
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	c.process = cmd.Process
	return c, nil
}

func (c *child) pid() int                { return c.process.Pid }
func (c *child) exited() <-chan struct{} { return c.done }

func (c *child) signal(_ context.Context, sig syscall.Signal) error { return c.process.Signal(sig) }

func hasExited(i instance) bool {
	select {
	case <-i.exited():
		return true
	default:
		return false
	}
}
