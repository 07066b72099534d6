package harness

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Node is one Weaviate server. Its addresses and data outlast a restart.
type Node struct {
	*service
	Cluster *Cluster
	DataDir string
	// PeerAddr is the host and port of Drover's peer listener.
	PeerAddr string
	// ClusterURL is the host's internal data port, with its credentials.
	ClusterURL string

	// Binary, Env and Args take effect at the next start. Env is laid over
	// every other setting.
	Binary Binary
	Env    Env
	Args   []string
}

func newNode(ctx context.Context, c *Cluster, index int) (*Node, error) {
	s, err := newService(ctx, c.fleet, c.Name, c.spec.nodeName(index))
	if err != nil {
		return nil, err
	}
	n := &Node{
		service:    s,
		Cluster:    c,
		DataDir:    filepath.Join(c.fleet.Dir, "data", c.Name, s.Name),
		PeerAddr:   s.seat.peerAddress(),
		ClusterURL: "http://cluster:" + c.password + "@" + s.seat.address(dataPort),
		Binary:     cmp.Or(c.spec.Binary, Server),
		Env:        c.spec.NodeEnv[index].With(),
	}
	return n, os.MkdirAll(n.DataDir, 0o750)
}

// Place names the node as Drover does.
func (n *Node) Place() Place { return Place{Cluster: n.Cluster.Name, Node: n.Name} }

// Start runs the node on its data and waits until it is ready, which takes a
// quorum: use Cluster.Start to bring back several nodes.
func (n *Node) Start(ctx context.Context) error {
	if err := n.Launch(ctx); err != nil {
		return err
	}
	return n.AwaitReady(ctx)
}

// Launch runs the node and does not wait for it.
func (n *Node) Launch(ctx context.Context) error {
	args := append([]string{"--scheme", "http", "--host", n.seat.ip, "--port", n.seat.port(restPort), "--read-timeout", "10m", "--write-timeout", "10m"}, n.Args...)
	env := n.hostSettings().With(n.clusterSettings(), n.droverSettings(), n.fleet.spec.Env, n.Cluster.spec.Env, n.Env)
	return n.launch(ctx, n.Binary, env, args...)
}

// AwaitReady waits until the node serves. If it exits first, the error is ErrExited.
func (n *Node) AwaitReady(ctx context.Context) error {
	return n.awaitReady(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		return n.Root().Do(ctx, http.MethodGet, "/v1/.well-known/ready", nil, nil)
	})
}

// Restart kills the node as kill -9 does, and starts it again.
func (n *Node) Restart(ctx context.Context) error {
	if err := n.Kill(ctx); err != nil {
		return err
	}
	return n.Start(ctx)
}

func (n *Node) hostSettings() Env {
	return Env{
		"PERSISTENCE_DATA_PATH": n.DataDir,
		"GRPC_PORT":             n.seat.port(grpcPort),

		"NAMESPACES_ENABLED":         "true",
		"DISABLE_GRAPHQL":            "true",
		"REPLICATION_MAXIMUM_FACTOR": "1",

		"AUTHENTICATION_ANONYMOUS_ACCESS_ENABLED": "false",
		"AUTHENTICATION_APIKEY_ENABLED":           "true",
		"AUTHENTICATION_APIKEY_USERS":             RootUser,
		"AUTHENTICATION_APIKEY_ALLOWED_KEYS":      n.fleet.RootKey,
		"AUTHENTICATION_DB_USERS_ENABLED":         "true",
		"AUTHORIZATION_RBAC_ENABLED":              "true",
		"AUTHORIZATION_RBAC_ROOT_USERS":           RootUser,

		"PROMETHEUS_MONITORING_ENABLED": strconv.FormatBool(n.Cluster.spec.Metrics),
		"PROMETHEUS_MONITORING_PORT":    n.seat.port(metricsPort),
		"GO_PROFILING_DISABLE":          "true",
		"DISABLE_TELEMETRY":             "true",
		"API_BASED_MODULES_DISABLED":    "true",
		"DEFAULT_VECTORIZER_MODULE":     "none",
		"DISK_USE_WARNING_PERCENTAGE":   "99",
		"DISK_USE_READONLY_PERCENTAGE":  "100",
	}
}

func (n *Node) clusterSettings() Env {
	// The gossip list holds the node itself, so joining never waits for another
	// and all can start at once: of any two, the later one finds the earlier.
	var gossip, raft []string
	for _, member := range n.Cluster.Nodes {
		gossip = append(gossip, member.seat.address(gossipPort))
	}
	for _, member := range n.Cluster.seated {
		raft = append(raft, member.Name+":"+member.seat.port(raftPort))
	}
	// The host's default of 5 makes an election take 5 to 10 s. A lone node
	// cannot lose one; several need some slack on a busy machine.
	slack := "2"
	if len(n.Cluster.seated) == 1 {
		slack, gossip = "1", nil
	}
	return Env{
		"CLUSTER_HOSTNAME":            n.Name,
		"CLUSTER_IN_LOCALHOST":        strconv.FormatBool(n.fleet.Driver == Processes),
		"CLUSTER_ADVERTISE_ADDR":      n.seat.ip,
		"CLUSTER_BIND_ADDR":           n.seat.ip,
		"CLUSTER_GOSSIP_BIND_PORT":    n.seat.port(gossipPort),
		"CLUSTER_DATA_BIND_PORT":      n.seat.port(dataPort),
		"CLUSTER_JOIN":                strings.Join(gossip, ","),
		"CLUSTER_BASIC_AUTH_USERNAME": "cluster",
		"CLUSTER_BASIC_AUTH_PASSWORD": n.Cluster.password,
		"RAFT_PORT":                   n.seat.port(raftPort),
		"RAFT_INTERNAL_RPC_PORT":      n.seat.port(raftRPCPort),
		"RAFT_JOIN":                   strings.Join(raft, ","),
		"RAFT_BOOTSTRAP_EXPECT":       strconv.Itoa(n.Cluster.spec.Nodes),
		"RAFT_TIMEOUTS_MULTIPLIER":    slack,
		"RAFT_LEADER_LEASE_TIMEOUT":   "1",
		"RAFT_DRAIN_SLEEP":            "1ms",
	}
}

func (n *Node) droverSettings() Env {
	if !n.Cluster.spec.pluginOn() {
		return nil
	}
	return Env{
		"DROVER_ENABLED":     "true",
		"DROVER_CLUSTER":     n.Cluster.Name,
		"DROVER_PEER_LISTEN": n.PeerAddr,
	}.With(n.fleet.peerSettings(n.Cluster.Name))
}
