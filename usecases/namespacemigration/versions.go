package namespacemigration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/hostversion"
)

const (
	versionMismatch = "version_mismatch"
	// Every release words the blocker so. A leader that allows only equal versions adds equalVersionsRemedy.
	versionsFormat      = "node %s runs Weaviate %s and node %s runs %s"
	equalVersionsRemedy = "run the same version on both"
)

// nodeVersion is a node, and the Weaviate that it runs.
type nodeVersion struct{ node, version string }

// versionBlockers says why shards may not go from one node to the other.
func versionBlockers(from, to nodeVersion) migration.Blockers {
	if hostversion.Allowed(from.version, to.version) {
		return nil
	}
	blocker := migration.Blocker{
		Code: versionMismatch, Message: fmt.Sprintf(versionsFormat, from.node, from.version, to.node, to.version),
		Remedy: "no move between these versions has been tested, so choose a node that runs " + from.version,
	}
	if hostversion.IsUpgrade(to.version, from.version) {
		blocker.Remedy = fmt.Sprintf("a namespace cannot move to an older Weaviate, so upgrade node %s, or choose another", to.node)
	}
	return migration.Blockers{blocker}
}

// correctRemedies replaces those of a released node that would mislead in an upgrade.
func correctRemedies(blockers migration.Blockers) {
	for i, b := range blockers {
		switch {
		case b.Code == versionMismatch && b.Remedy == equalVersionsRemedy:
			blockers[i].Remedy = remedyUnderReleasedLeader(b)
		case b.Code == "unknown_file" && strings.Contains(b.Message, `"lsm/vectors_compressed"`):
			blockers[i].Remedy = "if it is a symbolic link, remove it from each shard that has it, and move again: it holds no data, and Weaviate makes it again when it loads the shard"
		}
	}
}

func remedyUnderReleasedLeader(b migration.Blocker) string {
	var from, to nodeVersion
	if _, err := fmt.Sscanf(b.Message, versionsFormat, &from.node, &from.version, &to.node, &to.version); err != nil {
		return b.Remedy
	}
	if lasting := versionBlockers(from, to); len(lasting) > 0 {
		return lasting[0].Remedy
	}
	return fmt.Sprintf("the leader of node %s's cluster runs an earlier Drover, which refuses this move: upgrade the leader, or use drover drain inside that cluster, for which an upgraded node takes the lead", to.node)
}

// versionWarnings has one warning for each older version that the shards leave.
func versionWarnings(sources map[string]Facts, to string) (warnings []string) {
	for _, node := range slices.Sorted(maps.Keys(sources)) {
		if warning := hostversion.Warning(sources[node].HostVersion, to); warning != "" && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// versionsOf asks two nodes what they run. ok is false unless both answer.
func (p *Peers) versionsOf(ctx context.Context, namespace string, origin, destination fleet.Place) (from, to nodeVersion, ok bool) {
	both := p.Facts.all(ctx, []fleet.Place{origin, destination}, factsLimit, namespace)
	return nodeVersion{origin.Node, both[0].Value.HostVersion}, nodeVersion{destination.Node, both[1].Value.HostVersion}, both[0].Err == nil && both[1].Err == nil
}

// allowedDestinations are the nodes that this process has found able to read its files.
type allowedDestinations struct {
	mu     sync.Mutex
	places map[fleet.Place]bool
}

// checkDestination keeps this node's files from an older Weaviate, whoever leads.
// Preflight cannot: this node may have been upgraded since, in the middle of a move.
func (n *Node) checkDestination(ctx context.Context, namespace string, to fleet.Place) error {
	n.allowed.mu.Lock()
	known := n.allowed.places[to]
	n.allowed.mu.Unlock()
	if known {
		return nil
	}
	here, err := n.storage.Facts(namespace)
	if err != nil {
		return err
	}
	there, err := n.cluster.Peers.Facts(ctx, to, namespace)
	if err != nil {
		return fmt.Errorf("ask %s which Weaviate it runs: %w", to, err)
	}
	if blockers := versionBlockers(nodeVersion{n.cluster.Self.Node, here.HostVersion}, nodeVersion{to.Node, there.HostVersion}); len(blockers) > 0 {
		return fault.Conflict.Errorf("%s", blockers)
	}
	n.allowed.mu.Lock()
	defer n.allowed.mu.Unlock()
	n.allowed.places[to] = true
	return nil
}
