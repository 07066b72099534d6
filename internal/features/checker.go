package features

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

const (
	// askLimit is how long a node has to say what it can do.
	askLimit = 3 * time.Second
	// publishRetry is the rest after a report could not be written, as without a leader.
	publishRetry = 250 * time.Millisecond
	// reportWait is how long Require waits for the report of a node that has just started.
	reportWait = 3 * time.Second
)

// Report is what one node has journalled of itself.
type Report struct {
	Node     string    `json:"node" journal:"id"`
	Features []Feature `json:"features"`
}

// Answer is what a node says of itself and of its cluster.
type Answer struct {
	Features []Feature `json:"features"`
	// Members are the nodes of its cluster, up or not, and Reports what they have journalled.
	Members []string `json:"members"`
	Reports []Report `json:"reports,omitempty"`
}

// Reports is the journal's table of reports, by node.
type Reports interface {
	Get(node string) (Report, bool)
	Update(ctx context.Context, node string, change func(*Report) error) (Report, error)
}

// Checker says whether a feature may be used.
type Checker struct {
	Self    fleet.Place
	Reports Reports
	// Members returns the nodes of this cluster, up or not. It is empty while the node starts.
	Members func() []string
	// Listeners names the nodes of another cluster that this one has heard from.
	Listeners func(ctx context.Context, cluster string) []string
	// Ask reaches another node's Answer. One that is too old to be asked gives errors.ErrUnsupported.
	Ask func(context.Context, fleet.Place) (Answer, error)
}

// Publish writes this node's report, and tries until it has. Once that is there, it writes nothing.
func (c *Checker) Publish(ctx context.Context) error {
	for {
		if _, err := c.Reports.Update(ctx, c.Self.Node, func(r *Report) error {
			r.Node, r.Features = c.Self.Node, All()
			return nil
		}); err == nil {
			return nil
		}
		if err := event.Wait(ctx, nil, publishRetry); err != nil {
			return err
		}
	}
}

// Answer answers another node's Ask.
func (c *Checker) Answer(context.Context) (Answer, error) {
	answer := Answer{Features: All(), Members: c.Members()}
	for _, node := range answer.Members {
		if report, ok := c.Reports.Get(node); ok {
			answer.Reports = append(answer.Reports, report)
		}
	}
	return answer, nil
}

// Has reports whether every node of this cluster has journalled that it has the
// feature. It asks nobody, so it suits work in the background.
func (c *Checker) Has(feature Feature) bool {
	members := c.Members()
	return len(members) > 0 && !slices.ContainsFunc(members, func(node string) bool {
		report, _ := c.Reports.Get(node)
		return !slices.Contains(report.Features, feature)
	})
}

// Require asks every node of a cluster, and refuses the feature with the names of
// those that lack it. A node that does not answer is taken at its report. An
// empty cluster means this one.
//
// A node that has just started answers before its report is in the journal. Require
// waits a little for that, so that Has agrees for the write that follows.
func (c *Checker) Require(ctx context.Context, feature Feature, cluster string) error {
	if cluster == "" {
		cluster = c.Self.Cluster
	}
	for began := time.Now(); ; {
		replies, reports := c.askMembers(ctx, cluster)
		unreported := slices.ContainsFunc(replies, func(r fanout.Reply[fleet.Place, Answer]) bool { return !slices.Contains(reports[r.From.Node], feature) })
		if err := refusal(feature, cluster, replies, reports); err != nil || !unreported || time.Since(began) >= reportWait {
			return err
		}
		if err := event.Wait(ctx, nil, publishRetry); err != nil {
			return err
		}
	}
}

func refusal(feature Feature, cluster string, replies []fanout.Reply[fleet.Place, Answer], reports map[string][]Feature) error {
	var old, silent []string
	for _, reply := range replies {
		has, journalled := reports[reply.From.Node]
		answered := reply.Err == nil || errors.Is(reply.Err, errors.ErrUnsupported)
		if answered {
			has = reply.Value.Features
		}
		switch {
		case slices.Contains(has, feature):
		case answered || journalled:
			old = append(old, reply.From.String())
		default:
			silent = append(silent, reply.From.String())
		}
	}
	switch {
	case len(old) > 0:
		return fault.Conflict.Errorf("%s needs a newer Drover on %s: upgrade, and see what is left with `drover doctor`", feature.Description(), strings.Join(slices.Concat(old, silent), ", "))
	case len(silent) > 0:
		return fault.Unavailable.Errorf("%s needs this version of Drover on every node, and there is no word from %s: start or upgrade what is named", feature.Description(), strings.Join(silent, ", "))
	case len(replies) == 0:
		return fault.Unavailable.Errorf("%s needs this version of Drover on every node of cluster %s, which does not say what nodes it has", feature.Description(), cluster)
	}
	return nil
}

// askMembers returns a reply for each node of the cluster, sorted, and their
// reports. Where no node can name the members, it returns those that were found.
func (c *Checker) askMembers(ctx context.Context, cluster string) ([]fanout.Reply[fleet.Place, Answer], map[string][]Feature) {
	found := []string{c.Self.Node}
	if cluster != c.Self.Cluster {
		found = c.Listeners(ctx, cluster)
	}
	replies := c.ask(ctx, cluster, found)
	var members []string
	reports := map[string][]Feature{}
	for _, reply := range replies {
		members = append(members, reply.Value.Members...)
		for _, report := range reply.Value.Reports {
			reports[report.Node] = report.Features
		}
	}
	if len(members) == 0 {
		// A node that is starting has the feature, but cannot speak for the others.
		return slices.DeleteFunc(replies, func(r fanout.Reply[fleet.Place, Answer]) bool { return r.Err == nil }), nil
	}
	replies = slices.DeleteFunc(replies, func(r fanout.Reply[fleet.Place, Answer]) bool { return !slices.Contains(members, r.From.Node) })
	replies = append(replies, c.ask(ctx, cluster, slices.DeleteFunc(members, func(node string) bool { return slices.Contains(found, node) }))...)
	slices.SortFunc(replies, func(a, b fanout.Reply[fleet.Place, Answer]) int { return strings.Compare(a.From.Node, b.From.Node) })
	return replies, reports
}

func (c *Checker) ask(ctx context.Context, cluster string, nodes []string) []fanout.Reply[fleet.Place, Answer] {
	var places []fleet.Place
	for _, node := range slices.Compact(slices.Sorted(slices.Values(nodes))) {
		places = append(places, fleet.Place{Cluster: cluster, Node: node})
	}
	return fanout.Ask(ctx, places, askLimit, func(ctx context.Context, place fleet.Place) (Answer, error) {
		if place == c.Self {
			return c.Answer(ctx)
		}
		return c.Ask(ctx, place)
	})
}
