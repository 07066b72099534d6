package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// PeersFile is the path in DROVER_PEERS_FILE, if the Spec has PeersFile set.
func (f *Fleet) PeersFile() string { return filepath.Join(f.Dir, "peers") }

// PeerEntry is the node's line in a list of peers.
func (n *Node) PeerEntry() string { return n.Cluster.Name + "=http://" + n.PeerAddr }

// ListPeers adds nodes to the end of the file. Processes notice a moment later.
func (f *Fleet) ListPeers(nodes ...*Node) error {
	return f.editPeers(func(lines []string) []string { return append(lines, peerEntries(nodes)...) })
}

// UnlistPeers takes nodes out of the file.
func (f *Fleet) UnlistPeers(nodes ...*Node) error {
	gone := peerEntries(nodes)
	return f.editPeers(func(lines []string) []string {
		return slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(gone, line) })
	})
}

// WritePeers replaces the file in one step.
func (f *Fleet) WritePeers(content string) error {
	next := f.PeersFile() + ".next"
	if err := os.WriteFile(next, []byte(content), 0o644); err != nil {
		return err
	}
	return os.Rename(next, f.PeersFile())
}

func (f *Fleet) editPeers(edit func(lines []string) []string) error {
	content, err := os.ReadFile(f.PeersFile())
	if err != nil {
		return err
	}
	return f.WritePeers(strings.Join(edit(strings.Fields(string(content))), "\n") + "\n")
}

// writeFirstPeers lists what runs from the start.
func (f *Fleet) writeFirstPeers() error {
	var nodes []*Node
	for _, cluster := range f.Clusters {
		if cluster.spec.pluginOn() && !cluster.spec.Later {
			nodes = append(nodes, cluster.Nodes...)
		}
	}
	return f.WritePeers(strings.Join(peerEntries(nodes), "\n") + "\n")
}

func peerEntries(nodes []*Node) (entries []string) {
	for _, node := range nodes {
		entries = append(entries, node.PeerEntry())
	}
	return entries
}

// peerSettings are those of a node of that cluster, or with none those of a proxy.
func (f *Fleet) peerSettings(cluster string) Env {
	if f.spec.PeersFile {
		return Env{"DROVER_PEERS_FILE": f.PeersFile(), "DROVER_PEER_SECRET": f.Secret}
	}
	return Env{"DROVER_PEERS": f.peersSeenFrom(cluster), "DROVER_PEER_SECRET": f.Secret}
}
