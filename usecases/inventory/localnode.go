package inventory

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/features"
)

// catchUpLimit is how long a census waits to be current. Without a quorum it
// goes on with what the node has, because that is when an operator needs it.
const catchUpLimit = 2 * time.Second

// LocalNode answers for this node.
type LocalNode struct {
	Deletions
	Host    Host
	Custody Custody
	Cordons Cordons
	// Version is Drover's.
	Version string
	// Barrier returns once this node has applied all that is committed.
	Barrier func(context.Context) error
	// Probe tries every peer listener in this node's settings.
	Probe func(context.Context) []survey.Link
	// Proxies returns those that have asked this node lately, and Unlisted the
	// clusters that it points to and cannot reach. Both may be nil.
	Proxies  func() []survey.Proxy
	Unlisted func(context.Context) []string
	// PeersFileProblem says why the file of peers cannot be used. It may be nil.
	PeersFileProblem func() string
}

// Links implements Node.
func (n *LocalNode) Links(ctx context.Context) ([]survey.Link, error) {
	links := n.Probe(ctx)
	if n.Unlisted != nil {
		for _, cluster := range n.Unlisted(ctx) {
			links = append(links, survey.Link{Cluster: cluster, Defect: survey.Unlisted})
		}
	}
	return links, nil
}

// CatchUp implements Node.
func (n *LocalNode) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	return n.Barrier(ctx)
}

// Census implements Node.
func (n *LocalNode) Census(ctx context.Context) (survey.Cluster, error) {
	return n.census(ctx, n.Host.Namespaces, nil)
}

// census has the namespaces that list gives, and those that are about to arrive.
// If any names are given, it has no others.
func (n *LocalNode) census(ctx context.Context, list func() []survey.Namespace, only []string) (survey.Cluster, error) {
	_ = n.CatchUp(ctx) // See catchUpLimit.
	census := survey.Cluster{Leader: n.Host.Leader(), Drained: n.Cordons.ClusterDrained(), TellsIncarnations: true}
	storage := n.Host.StorageNodes()
	for _, node := range n.Host.Nodes() {
		census.Nodes = append(census.Nodes, survey.Node{Name: node, Storage: slices.Contains(storage, node), Drained: n.Cordons.Drained(node)})
	}
	if len(census.Nodes) == 0 {
		return census, fault.Unavailable.Errorf("the node that was asked is still starting")
	}

	namespaces := map[string]survey.Namespace{}
	for _, namespace := range list() {
		namespaces[namespace.Name] = namespace
	}
	names := slices.Clone(only)
	if len(only) == 0 {
		names = slices.Collect(maps.Keys(namespaces))
		for _, record := range n.unfinished() {
			names = append(names, record.Namespace)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		record := n.Custody.Get(name)
		namespace, present := namespaces[name]
		namespace.Name, namespace.Shadow = name, !present || record.Role() != custody.RoleServing
		if namespace.Policy = record.Policy(); record.Closed() {
			namespace.DueAt = record.Deletion.DueAt
		}
		if record.Tenure != nil {
			namespace.Incarnation = record.Tenure.Incarnation
		}
		switch {
		case present && record.Migration.Active():
			namespace.Migration, namespace.Heading = record.Migration.Name, record.Migration.Destination
		case record.Incoming != nil && namespace.Shadow:
			namespace.Migration, namespace.Heading = record.Incoming.Migration.Name, record.Incoming.Migration.Destination
		case !present:
			continue
		}
		census.Namespaces = append(census.Namespaces, namespace)
	}
	return census, nil
}

// unfinished returns at least the records that are custody.Record.Unfinished.
func (n *LocalNode) unfinished() []custody.Record {
	if registry, ok := n.Custody.(interface{ Unfinished() []custody.Record }); ok {
		return registry.Unfinished()
	}
	return n.Custody.Records()
}

// Stock implements Node.
func (n *LocalNode) Stock(context.Context) (survey.Stock, error) { return n.stock(n.Host.Holdings) }

func (n *LocalNode) stock(holdings func() ([]fleet.Holding, error)) (stats survey.Stock, err error) {
	stats.Version, stats.HostVersion = n.Version, n.Host.Version()
	for _, feature := range features.All() {
		stats.Features = append(stats.Features, string(feature))
	}
	if n.PeersFileProblem != nil {
		stats.PeersFileProblem = n.PeersFileProblem()
	}
	if n.Proxies != nil {
		stats.Proxies = n.Proxies()
	}
	if stats.Room, err = n.Host.Room(); err != nil {
		return stats, err
	}
	stats.Holdings, err = holdings()
	return stats, err
}

// Preview leaves out a copy that does not serve, since a DELETE never reaches it.
func (n *LocalNode) Preview(ctx context.Context, namespace string) (deletion.Preview, error) {
	if n.Custody.Get(namespace).Role() != custody.RoleServing {
		return deletion.Preview{}, fault.NotFound.Errorf("namespace %s is served by another cluster", namespace)
	}
	return n.Deletions.Preview(ctx, namespace)
}
