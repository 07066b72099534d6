package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Fleet is a set of clusters that know each other as peers.
type Fleet struct {
	Clusters []*Cluster
	Proxies  []*Proxy
	// Driver is the one in use.
	Driver Driver
	// Dir holds data folders and logs. Nodes see it under the same path, so it
	// is the place for certificates and other files that settings name.
	Dir string
	// Secret is DROVER_PEER_SECRET.
	Secret  string
	RootKey string

	spec   Spec
	driver driver
	links  map[[2]string]*Link
	files  memo[Binary]

	mocks   []io.Closer
	serving sync.WaitGroup
}

// Start runs every cluster and proxy, and returns when all are ready. The
// context bounds the start only; Close ends the fleet.
func Start(ctx context.Context, spec Spec) (*Fleet, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	began := time.Now()
	dir, err := os.MkdirTemp("", "drover-fleet-")
	if err != nil {
		return nil, err
	}
	f := &Fleet{Dir: dir, Secret: rand.Text(), RootKey: cmp.Or(spec.RootKey, RootKey), spec: spec}
	if f.Driver, f.driver, err = openDriver(ctx, spec.Driver, dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if err := f.lay(ctx); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if err := f.start(ctx); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	fmt.Fprintf(cmp.Or[io.Writer](spec.Output, os.Stderr), "started %s in %.1f s\n", f, time.Since(began).Seconds())
	return f, nil
}

// lay gives everything its addresses, which every node must know before it starts.
func (f *Fleet) lay(ctx context.Context) error {
	for _, spec := range f.spec.Clusters {
		cluster, err := newCluster(ctx, f, spec)
		if err != nil {
			return err
		}
		f.Clusters = append(f.Clusters, cluster)
	}
	for i := range f.spec.Proxies {
		proxy, err := newProxy(ctx, f, i)
		if err != nil {
			return err
		}
		f.Proxies = append(f.Proxies, proxy)
	}
	if f.spec.Links {
		if err := f.openLinks(ctx); err != nil {
			return err
		}
	}
	if f.spec.PeersFile {
		if err := f.writeFirstPeers(); err != nil {
			return err
		}
	}
	if f.spec.Prepare == nil {
		return nil
	}
	env, err := f.spec.Prepare(f)
	f.spec.Env = f.spec.Env.With(env)
	return err
}

func (f *Fleet) start(ctx context.Context) error {
	clusters, clustersCtx := errgroup.WithContext(ctx)
	for _, cluster := range f.Clusters {
		if !cluster.spec.Later {
			clusters.Go(func() error { return cluster.Start(clustersCtx) })
		}
	}
	if err := clusters.Wait(); err != nil {
		return err
	}
	for _, proxy := range f.Proxies {
		if err := proxy.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) String() string {
	var clusters []string
	for _, cluster := range f.Clusters {
		clusters = append(clusters, fmt.Sprintf("%s (%d-node)", cluster.Name, len(cluster.Nodes)))
	}
	return strings.Join(clusters, ", ") + " as " + f.Driver.String()
}

// Cluster returns the cluster of that name, which must be in the Spec.
func (f *Fleet) Cluster(name string) *Cluster {
	for _, cluster := range f.Clusters {
		if cluster.Name == name {
			return cluster
		}
	}
	panic("the fleet has no cluster " + name)
}

// Listen opens a port of this program that the nodes can reach, for a mock.
func (f *Fleet) Listen(ctx context.Context) (net.Listener, error) {
	return listen(ctx, f.driver.hostIP(), 0)
}

// Serve runs a mock that the nodes can reach until the fleet closes, and returns its URL.
func (f *Fleet) Serve(ctx context.Context, mock http.Handler) (string, error) {
	listener, err := f.Listen(ctx)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: mock, ReadHeaderTimeout: time.Minute}
	f.mocks = append(f.mocks, server)
	f.serving.Go(func() { _ = server.Serve(listener) })
	return "http://" + listener.Addr().String(), nil
}

// Peers is DROVER_PEERS with the listeners' own addresses.
func (f *Fleet) Peers() string { return f.peersSeenFrom("") }

func (f *Fleet) peersSeenFrom(from string) string {
	var peers []string
	for _, cluster := range f.Clusters {
		if !cluster.spec.pluginOn() {
			continue
		}
		for _, node := range cluster.seated {
			address := node.PeerAddr
			if link, ok := f.links[[2]string{from, cluster.Name}]; ok {
				address = link.entrances[address].Addr().String()
			}
			peers = append(peers, cluster.Name+"=http://"+address)
		}
	}
	return strings.Join(peers, ",")
}

func (f *Fleet) file(ctx context.Context, binary Binary) (string, error) {
	return f.files.get(binary, func() (string, error) { return binary.Path(ctx) })
}

// Command prepares a run of the drover command line with the client's address and key.
func (f *Fleet) Command(ctx context.Context, as *Client, args ...string) (*exec.Cmd, error) {
	return f.CommandOf(ctx, CommandLine, as, args...)
}

// CommandOf is Command for another build of the command line, such as ReleasedCommandLine.
func (f *Fleet) CommandOf(ctx context.Context, binary Binary, as *Client, args ...string) (*exec.Cmd, error) {
	file, err := f.file(ctx, binary)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, file, args...)
	cmd.Env = Env{"WEAVIATE_URL": as.URL, "WEAVIATE_API_KEY": as.Key, "TERM": os.Getenv("TERM")}.list()
	return cmd, nil
}

func (f *Fleet) services() []*service {
	var all []*service
	for _, proxy := range f.Proxies {
		all = append(all, proxy.service)
	}
	for _, cluster := range f.Clusters {
		for _, node := range cluster.seated {
			all = append(all, node.service)
		}
	}
	return all
}

// SaveLogs copies every log to a new folder that Close leaves alone.
func (f *Fleet) SaveLogs() (string, error) {
	dir, err := os.MkdirTemp("", "drover-logs-")
	if err != nil {
		return "", err
	}
	return dir, os.CopyFS(dir, os.DirFS(filepath.Join(f.Dir, "logs")))
}

// Close kills everything that the fleet started and removes its files.
func (f *Fleet) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var killing errgroup.Group
	for _, s := range f.services() {
		killing.Go(func() error { return errors.Join(s.Kill(ctx), s.close()) })
	}
	err := killing.Wait()
	for _, link := range f.links {
		link.close()
	}
	for _, mock := range f.mocks {
		err = errors.Join(err, mock.Close())
	}
	f.serving.Wait()
	err = errors.Join(err, f.driver.close())
	if os.Getenv("DROVER_TEST_KEEP") != "" {
		fmt.Fprintln(os.Stderr, "data folders and logs are kept in", f.Dir)
		return err
	}
	return errors.Join(err, os.RemoveAll(f.Dir))
}
