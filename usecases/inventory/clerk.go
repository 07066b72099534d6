package inventory

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/survey"
)

// catchUpLimit is how long a census waits to be current. Without a quorum it
// goes on with what the node has, because that is when an operator needs it.
const catchUpLimit = 2 * time.Second

// Clerk is the Witness of this node.
type Clerk struct {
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
}

// Links implements Witness.
func (c *Clerk) Links(ctx context.Context) ([]survey.Link, error) {
	links := c.Probe(ctx)
	if c.Unlisted != nil {
		for _, cluster := range c.Unlisted(ctx) {
			links = append(links, survey.Link{Cluster: cluster, Defect: survey.Unlisted})
		}
	}
	return links, nil
}

// CatchUp implements Witness.
func (c *Clerk) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	return c.Barrier(ctx)
}

// Census implements Witness.
func (c *Clerk) Census(ctx context.Context) (survey.Cluster, error) {
	_ = c.CatchUp(ctx) // See catchUpLimit.
	census := survey.Cluster{Leader: c.Host.Leader(), Drained: c.Cordons.ClusterDrained()}
	storage := c.Host.StorageNodes()
	for _, node := range c.Host.Nodes() {
		census.Nodes = append(census.Nodes, survey.Node{Name: node, Storage: slices.Contains(storage, node), Drained: c.Cordons.Drained(node)})
	}
	if len(census.Nodes) == 0 {
		return census, fault.Unavailable.Errorf("the node that was asked is still starting")
	}

	namespaces := map[string]survey.Namespace{}
	for _, namespace := range c.Host.Namespaces() {
		namespaces[namespace.Name] = namespace
	}
	for _, record := range c.Custody.Records() {
		namespace, present := namespaces[record.Namespace]
		namespace.Name, namespace.Shadow = record.Namespace, !present || shadow(record)
		if record.Tenure != nil {
			namespace.Incarnation = record.Tenure.Incarnation
		}
		switch {
		case present && record.Migration.Active():
			namespace.Migration, namespace.Heading = record.Migration.Name, record.Migration.Destination
		case record.Incoming != nil && namespace.Shadow:
			namespace.Migration, namespace.Heading = record.Incoming.Migration.Name, record.Incoming.Migration.Destination
		case !present || namespace.Shadow:
			continue
		}
		namespaces[record.Namespace] = namespace
	}
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		census.Namespaces = append(census.Namespaces, namespaces[name])
	}
	return census, nil
}

// Stock implements Witness.
func (c *Clerk) Stock(context.Context) (stock survey.Stock, err error) {
	stock.Version, stock.HostVersion = c.Version, c.Host.Version()
	if c.Proxies != nil {
		stock.Proxies = c.Proxies()
	}
	if stock.Room, err = c.Host.Room(); err != nil {
		return stock, err
	}
	stock.Holdings, err = c.Host.Holdings()
	return stock, err
}

// Preview leaves out a copy that does not serve, since a DELETE never reaches it.
func (c *Clerk) Preview(ctx context.Context, namespace string) (deletion.Preview, error) {
	if shadow(c.Custody.Get(namespace)) {
		return deletion.Preview{}, fault.NotFound.Errorf("namespace %s is served by another cluster", namespace)
	}
	return c.Deletions.Preview(ctx, namespace)
}

func shadow(record custody.Record) bool {
	_, superseded := record.Superseded()
	return superseded || record.Incoming != nil && record.Incoming.Claimed
}
