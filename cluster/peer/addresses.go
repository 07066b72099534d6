package peer

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

var errRemoved = errors.New("it has been taken out of DROVER_PEERS_FILE")

// clusterList is the clusters at one moment. It is never changed once it is published.
type clusterList struct {
	names []string
	// directories also has an empty one for each cluster that was listed earlier. Such
	// a cluster is unavailable, not unknown, so a move waits for it to be listed again.
	directories map[string]*directory
}

// SetAddresses replaces the addresses, and returns the clusters that have none any
// more. Connections to an address that stays are kept. Those to any other take no
// new request, and close when what is in flight has ended.
func (c *Client) SetAddresses(addresses []Address) (removed []string) {
	c.listing.Lock()
	defer c.listing.Unlock()
	before := c.clusters.Load()
	after := &clusterList{directories: map[string]*directory{}}
	maps.Copy(after.directories, before.directories)
	byCluster := map[string][]Address{}
	var exposed []string
	for _, address := range addresses {
		if byCluster[address.Cluster] == nil {
			after.names = append(after.names, address.Cluster)
		}
		byCluster[address.Cluster] = append(byCluster[address.Cluster], address)
		if !address.TLS && !isLoopback(address.Host) {
			exposed = append(exposed, address.String())
		}
	}
	// A cluster has its addresses for as long as it has its name.
	for _, name := range after.names {
		if after.directories[name] == nil {
			after.directories[name] = &directory{client: c, changed: make(chan struct{})}
		}
		after.directories[name].replace(byCluster[name])
	}
	c.clusters.Store(after)
	for _, name := range before.names {
		if byCluster[name] == nil {
			after.directories[name].replace(nil)
			removed = append(removed, name)
		}
	}
	if len(exposed) > 0 {
		c.config.Logger.WithField("peers", strings.Join(exposed, ",")).Warn(plainTextWarning)
	}
	return removed
}

// replace keeps what is known of the addresses that stay.
func (d *directory) replace(addresses []Address) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.entries
	d.entries = nil
	for _, address := range addresses {
		if i := slices.IndexFunc(before, func(e *entry) bool { return e.address == address }); i >= 0 {
			d.entries, before = append(d.entries, before[i]), slices.Delete(before, i, i+1)
		} else {
			d.add(address)
		}
	}
	for _, e := range before {
		e.removed = true
		for _, l := range e.listeners {
			l.link.retire()
		}
	}
	d.announce()
}
