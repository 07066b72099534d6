package usage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/namelist"
)

// State is the verdict on a cluster.
type State string

// The verdicts.
const (
	Unused  State = "unused"
	InUse   State = "in_use"
	Unknown State = "unknown"
)

// Question asks what still depends on a cluster.
type Question struct {
	Cluster string `json:"cluster"`
	// QuietFor is how long it must not have been used as an old address.
	QuietFor time.Duration `json:"quiet_for"`
}

// Dependence is one node's answer to a Question.
type Dependence struct {
	// Lists are the clusters that the node lists, and PointsTo those that namespaces
	// have gone to from its own.
	Lists    []string `json:"lists"`
	PointsTo []string `json:"points_to,omitempty"`
	// Unfinished names the namespaces whose moves still need the cluster.
	Unfinished []string `json:"unfinished,omitempty"`

	// The rest is set by the cluster's own nodes. OldAddresses are those within
	// QuietFor, and Watched is how long ago Since was, both by the node's clock.
	OldAddresses []Entry       `json:"old_addresses,omitempty"`
	Since        time.Time     `json:"since,omitzero"`
	Watched      time.Duration `json:"watched,omitempty"`
}

// Retirement says whether a cluster can be stopped for good.
type Retirement struct {
	// OldAddresses has the latest first.
	OldAddresses []Entry
	// Since is the time from which no use as an old address has been missed. It is
	// zero if one of the cluster's nodes has not told.
	Since time.Time
	// Reasons say why it is in use, and Unknown what could not be found out.
	Reasons, Unknown []string
	// Proxies are those that list it.
	Proxies []string
	// Warnings say what to change besides. They do not bear on the State.
	Warnings []string
}

// State is Unused only if nothing is unknown.
func (r Retirement) State() State {
	switch {
	case len(r.Reasons) > 0:
		return InUse
	case len(r.Unknown) > 0:
		return Unknown
	}
	return Unused
}

// Dependence answers Calls.Dependence.
func (n *Node) Dependence(ctx context.Context, q Question) (Dependence, error) {
	if err := n.checkReady(); err != nil {
		return Dependence{}, err
	}
	n.catchUp(ctx)
	d := Dependence{Lists: n.Clusters(), PointsTo: n.Registry.PointedTo()}
	for _, record := range n.Registry.Unfinished() {
		if needs(record, q.Cluster) {
			d.Unfinished = append(d.Unfinished, record.Namespace)
		}
	}
	if q.Cluster != n.Self.Cluster {
		return d, nil
	}
	c := n.Counter
	c.refresh()
	c.mu.RLock()
	defer c.mu.RUnlock()
	now := c.now()
	d.Since, d.Watched = c.oldAddressesSince, now.Sub(c.oldAddressesSince)
	d.OldAddresses = slices.DeleteFunc(c.entries(c.oldAddresses, ""), func(e Entry) bool { return now.Sub(e.Last) > q.QuietFor })
	return d, nil
}

// needs reports whether a move from or to the cluster has yet to end on both sides.
func needs(record custody.Record, cluster string) bool {
	moves := slices.Clone(record.Unannounced)
	if record.Migration.Active() {
		moves = append(moves, *record.Migration)
	}
	if arriving := record.Arriving(); arriving != nil {
		moves = append(moves, *arriving)
	}
	return slices.ContainsFunc(moves, func(m migration.Migration) bool {
		return m.Origin.Cluster == cluster || m.Destination.Cluster == cluster
	})
}

// Retirement asks every node of a surveyed fleet, which must include the cluster.
func (s *Service) Retirement(ctx context.Context, clusters []survey.Cluster, q Question) (r Retirement) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	up, down := nodesOf(clusters)
	replies := askNodes(ctx, s, up, q, s.Node.Dependence, s.Calls.Dependence)
	for _, place := range down {
		replies = append(replies, fanout.Reply[fleet.Place, Dependence]{From: place, Err: context.DeadlineExceeded})
	}
	var own []fanout.Reply[fleet.Place, Dependence]
	var pointsTo, unfinished []string
	for _, reply := range replies {
		if reply.Err != nil {
			r.Unknown = append(r.Unknown, silence(reply.From, reply.Err))
		}
		if unfinished = append(unfinished, reply.Value.Unfinished...); reply.From.Cluster == q.Cluster {
			own, pointsTo = append(own, reply), append(pointsTo, reply.Value.PointsTo...)
		}
	}
	cluster := clusters[slices.IndexFunc(clusters, func(c survey.Cluster) bool { return c.Name == q.Cluster })]
	var held []string
	for _, namespace := range cluster.Namespaces {
		held = append(held, namespace.Name)
	}
	r.because(held, "it still has %s")
	r.because(unfinished, "a move from or to it has not ended for %s")
	r.addOldAddresses(own, q.QuietFor, len(pointsTo) > 0)

	// Whoever lacks a namespace's new cluster reaches it only by way of this one.
	pointsTo = slices.DeleteFunc(pointsTo, func(to string) bool {
		return !slices.ContainsFunc(clusters, func(c survey.Cluster) bool { return c.Name == to })
	})
	for _, reply := range replies {
		if slices.Contains(reply.Value.PointsTo, q.Cluster) {
			r.because(without(pointsTo, reply.Value.Lists), "node %[2]s goes through it, because it does not list %[1]s", reply.From)
		}
	}
	r.addProxies(cluster, pointsTo)
	return r
}

// because adds a reason about some names, if there are any. They are the format's first argument.
func (r *Retirement) because(names []string, format string, more ...any) {
	if len(names) > 0 {
		r.Reasons = append(r.Reasons, fmt.Sprintf(format, append([]any{namelist.Join(slices.Compact(slices.Sorted(slices.Values(names))))}, more...)...))
	}
}

func (r *Retirement) addOldAddresses(own []fanout.Reply[fleet.Place, Dependence], quietFor time.Duration, anyLeft bool) {
	byNamespace, watched, all := map[string]Entry{}, quietFor, true
	for _, reply := range own {
		if reply.Err != nil {
			all = false
			continue
		}
		r.Since, watched = later(r.Since, reply.Value.Since), min(watched, reply.Value.Watched)
		for _, entry := range reply.Value.OldAddresses {
			sum := byNamespace[entry.Namespace]
			byNamespace[entry.Namespace] = Entry{Namespace: entry.Namespace, Rate: sum.Rate + entry.Rate, Last: later(sum.Last, entry.Last)}
		}
	}
	if !all {
		r.Since = time.Time{}
	}
	r.OldAddresses = slices.SortedFunc(maps.Values(byNamespace), func(a, b Entry) int {
		return cmp.Or(b.Last.Compare(a.Last), strings.Compare(a.Namespace, b.Namespace))
	})
	r.because(slices.Collect(maps.Keys(byNamespace)), "it is still an old address for clients of %s")
	if anyLeft && watched < quietFor {
		r.Unknown = append(r.Unknown, fmt.Sprintf("old addresses have been watched for only %s of the %s asked for, so a client that comes seldom may have been missed",
			max(watched, 0).Truncate(time.Second), quietFor))
	}
}

func (r *Retirement) addProxies(cluster survey.Cluster, pointsTo []string) {
	proxies := map[string]survey.Proxy{}
	for _, node := range cluster.Nodes {
		for _, proxy := range node.Proxies {
			proxies[proxy.Name] = proxy
		}
	}
	r.Proxies = slices.Sorted(maps.Keys(proxies))
	for _, name := range r.Proxies {
		r.because(without(pointsTo, proxies[name].Clusters), "the proxy at %[2]s goes through it, because it does not list %[1]s", name)
		if proxies[name].Default == cluster.Name {
			r.Warnings = append(r.Warnings, "the proxy at "+name+" has it as its --default-cluster, and would not start again without it")
		}
	}
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}
