package clusters

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

// wiring is what a trial needs of the nodes' settings.
type wiring struct {
	// relayed sends peer traffic through the relays, which cost CPU.
	relayed bool
	// lean keeps the garbage in the nodes' heaps small.
	lean bool
}

// stage is two single-node clusters, and one data set that moves between them.
type stage struct {
	options
	console io.Writer
	fleet   *harness.Fleet
	// owner has the namespace, and other is where it goes next.
	owner, other *harness.Node
	debugPorts   map[*harness.Node]string

	wiring wiring
	// fresh says that the nodes have moved nothing since they started.
	fresh bool
	// broken and outgrown say that the next trial must not go on with what is there.
	broken, outgrown bool

	set            dataset
	namespace, key string
	examples       workload.Dataset
	neighbours     map[*harness.Node]*harness.Client
	// serial makes names and object ids that were not used before.
	serial int
}

func openStage(ctx context.Context, o options, server harness.Binary, console io.Writer) (*stage, error) {
	s := &stage{options: o, console: console, debugPorts: map[*harness.Node]string{}, neighbours: map[*harness.Node]*harness.Client{}, fresh: true}
	var err error
	s.fleet, err = harness.Start(ctx, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1, Binary: server}, {Name: "west", Nodes: 1, Binary: server}},
		Driver:   harness.Processes,
		Links:    true,
		Output:   console,
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			s.fleet, s.owner, s.other = f, f.Clusters[0].Nodes[0], f.Clusters[1].Nodes[0]
			if err := s.reserveDebugPorts(ctx); err != nil {
				return nil, err
			}
			s.wire(wiring{})
			if server != harness.Server {
				return s.backupSettings(), nil
			}
			return s.backupSettings().With(harness.Env{"DROVER_STORES": vault + "=file://" + s.storeDir()}), os.Mkdir(s.storeDir(), 0o750)
		},
	})
	return s, err
}

func (s *stage) backupSettings() harness.Env {
	return harness.Env{"ENABLE_MODULES": "backup-filesystem", "BACKUP_FILESYSTEM_PATH": s.backupDir()}
}

func (s *stage) backupDir() string { return filepath.Join(s.fleet.Dir, "backups") }

func (s *stage) nodes() []*harness.Node { return []*harness.Node{s.owner, s.other} }

func (s *stage) newName(prefix string) string {
	s.serial++
	return fmt.Sprint(prefix, s.serial)
}

func (s *stage) wire(w wiring) {
	s.wiring = w
	for _, node := range s.nodes() {
		node.Env = s.debugSettings(node)
		if !w.relayed {
			node.Env["DROVER_PEERS"] = s.fleet.Peers()
		}
		if w.lean {
			node.Env["GOGC"] = "10"
		}
	}
}

// present leaves the data set loaded on the owner, with the nodes wired as asked.
func (s *stage) present(ctx context.Context, name setName, w wiring) (err error) {
	if s.set.name != name || s.broken || s.outgrown {
		set := s.dataset(name)
		if s.cache != "" && name != empty {
			err = s.restoreCached(ctx, set, w)
		} else {
			err = s.importAfresh(ctx, set)
		}
		if err != nil {
			return err
		}
		s.set, s.broken, s.outgrown = set, false, false
		if s.examples, err = set.examples(); err != nil {
			return err
		}
		debug.FreeOSMemory()
	}
	if s.wiring != w {
		if err := s.restart(ctx, w); err != nil {
			return err
		}
	}
	if w.lean {
		return nil // A key's first use takes 64 MB, which would hide the mover's.
	}
	if err := s.set.checkLoaded(ctx, s.owner.Client(s.key), collection); err != nil {
		return err
	}
	return s.settle(ctx)
}

// importAfresh replaces the namespace with one that holds the data set.
func (s *stage) importAfresh(ctx context.Context, set dataset) (err error) {
	switch {
	case s.broken:
		if err = s.wipe(ctx); err == nil {
			err = s.start(ctx, wiring{})
		}
	case s.namespace != "":
		err = deleteNamespace(ctx, s.owner, s.namespace)
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(s.console, "importing %s: %s\n", set.name, set)
	s.namespace, s.fresh = s.newName(string(set.name)+"-"), false
	if s.key, err = set.importInto(ctx, s.owner, s.namespace); err != nil {
		return err
	}
	return s.settle(ctx)
}

// settle outlasts the 3 seconds between two of the host's compactions.
func (s *stage) settle(ctx context.Context) error {
	return awaitIdle(ctx, s.owner, max(4*s.scale, 0.1))
}

func deleteNamespace(ctx context.Context, node *harness.Node, name string) error {
	if err := node.Root().DeleteNamespace(ctx, name); err != nil {
		return err
	}
	return node.Root().WaitUntilGone(ctx, name)
}

// wipe leaves both nodes stopped and without data, and east as the owner.
func (s *stage) wipe(ctx context.Context) error {
	s.owner, s.other = s.fleet.Clusters[0].Nodes[0], s.fleet.Clusters[1].Nodes[0]
	s.namespace = ""
	clear(s.neighbours)
	return s.onBoth(func(node *harness.Node) error {
		return errors.Join(node.Kill(ctx), os.RemoveAll(node.DataDir), os.MkdirAll(node.DataDir, 0o750))
	})
}

func (s *stage) restart(ctx context.Context, w wiring) error {
	if err := s.onBoth(func(node *harness.Node) error { return node.Stop(ctx) }); err != nil {
		return err
	}
	return s.start(ctx, w)
}

func (s *stage) start(ctx context.Context, w wiring) error {
	s.wire(w)
	s.fresh = true
	return s.onBoth(func(node *harness.Node) error { return node.Cluster.Start(ctx) })
}

func (s *stage) onBoth(do func(*harness.Node) error) error {
	var group errgroup.Group
	for _, node := range s.nodes() {
		group.Go(func() error { return do(node) })
	}
	return group.Wait()
}

// collectionDir is the folder of the collection's shards on a node.
func (s *stage) collectionDir(node *harness.Node) string { return folderOf(node, s.namespace) }

func folderOf(node *harness.Node, namespace string) string {
	return filepath.Join(node.DataDir, namespace+":doc")
}
