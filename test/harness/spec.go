package harness

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// RootKey is the API key of the root user, unless a Spec names another.
const RootKey = "admin-key"

// RootUser is the name of the root user.
const RootUser = "admin-user"

// Env is a set of environment variables. An empty value removes the variable,
// so a test can also take away what the harness would set.
type Env map[string]string

// With returns a copy of e with each of the others laid over it in turn.
func (e Env) With(others ...Env) Env {
	merged := Env{}
	maps.Copy(merged, e)
	for _, other := range others {
		maps.Copy(merged, other)
	}
	return merged
}

func (e Env) list() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if e[name] != "" {
			pairs = append(pairs, name+"="+e[name])
		}
	}
	return pairs
}

// Spec describes a fleet.
type Spec struct {
	Clusters []ClusterSpec
	// Env applies to every node, but not to proxies.
	Env Env
	// Proxies is the number of `drover proxy` processes, which get ProxyEnv.
	Proxies  int
	ProxyEnv Env
	// ProxyBinary is the program that they run; the default is CommandLine.
	ProxyBinary Binary
	// Links sends peer traffic between clusters through relays: see Fleet.Link.
	Links bool
	// PeersFile gives nodes and proxies one DROVER_PEERS_FILE in place of DROVER_PEERS.
	// It lists only the nodes that run from the start: see Fleet.ListPeers.
	PeersFile bool
	// Driver is chosen by DROVER_TEST_DRIVER, or by what is at hand, if empty.
	Driver Driver
	// RootKey replaces the well-known root key.
	RootKey string
	// Prepare runs before any node starts. It can serve a mock on Fleet.Listen
	// and return the settings that point every node at it.
	Prepare func(*Fleet) (Env, error)
	// Output gets a line that says what was started. The default is stderr.
	Output io.Writer
}

// ClusterSpec describes one cluster.
type ClusterSpec struct {
	Name string
	// Nodes is the number of Raft voters.
	Nodes int
	// Spares have addresses, also in DROVER_PEERS, but wait for Cluster.AddNode.
	Spares int
	// Later leaves the cluster to be started by Cluster.Start. With PeersFile, list it first.
	Later bool
	// NodeNames replaces the default names <Name>-0, <Name>-1 and so on.
	NodeNames []string
	// Binary is the server to run; the default is Server.
	Binary Binary
	// PluginOff leaves out every DROVER_* setting, as Stock does.
	PluginOff bool
	// Metrics turns Prometheus on. It makes the host slower at dropping tenants.
	Metrics bool
	// Env applies to the cluster's nodes, and NodeEnv to one of them by index.
	Env     Env
	NodeEnv map[int]Env
}

func (c ClusterSpec) nodeName(index int) string {
	if index < len(c.NodeNames) {
		return c.NodeNames[index]
	}
	return fmt.Sprintf("%s-%d", c.Name, index)
}

func (c ClusterSpec) pluginOn() bool { return !c.PluginOff && c.Binary != Stock }

func (s Spec) check() error {
	if len(s.Clusters) == 0 {
		return errors.New("a fleet needs at least one cluster")
	}
	if s.PeersFile && s.Links {
		return errors.New("PeersFile gives everybody one list, and Links needs one for each cluster")
	}
	seen := map[string]bool{}
	for _, cluster := range s.Clusters {
		if cluster.Name == "" || seen[cluster.Name] || cluster.Nodes < 1 {
			return fmt.Errorf("cluster %q needs a name of its own and at least one node", cluster.Name)
		}
		seen[cluster.Name] = true
	}
	return nil
}
