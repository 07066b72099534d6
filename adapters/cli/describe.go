package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-openapi/strfmt"
	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
)

// countingSlack is the time by which a cluster's nodes differ in when they began to count.
const countingSlack = time.Minute

func (s *session) describeCommand() *cobra.Command {
	var cluster string
	command := &cobra.Command{
		Use: "describe NAMESPACE", Short: "Show where a namespace is, its size, use, policy and history",
		Long:    "Counts its objects without waking inactive tenants, and names what could not be found out.",
		Example: "  drover describe acme\n  drover describe acme --output json",
		Args:    needs("NAMESPACE"), ValidArgsFunction: s.offerFirst(s.namespaceNames),
		RunE: s.connected(func(ctx context.Context, args []string) error {
			d, err := s.client.DescribeNamespace(ctx, args[0], cluster)
			if err != nil {
				return explainRefusal("request", err)
			}
			return present(s, d, printDescription)
		}),
	}
	s.addClusterFlag(command, &cluster, whichNamespace)
	return command
}

func printDescription(p printer, d *payload.NamespaceDescription) {
	state := d.State
	if d.DueAt != nil {
		state = "deleted, and can be undeleted until " + clock(*d.DueAt)
	}
	fields := [][2]string{
		{"Namespace", d.Name},
		{"Home", place(payload.Place{Cluster: d.Cluster, Node: d.HomeNode})},
		{"Stored on", storedElsewhere(d.HomeNode, d.Nodes)},
		{"State", state},
		{"Moving", d.Migration},
		{"Objects", objectCount(d.Objects, d.ObjectsExact)},
		{"Size", sizeOf(d)},
		{"Requests", requestRate(d.RequestsPerSecond, d.UseCountedSince)},
		{"Last used", lastUse(d.LastUsedAt, d.UseCountedSince)},
	}
	if policy := d.Policy; policy != nil {
		protected, allowed := "no", "any cluster"
		if policy.Protected {
			protected = "yes"
		}
		if len(policy.AllowedClusters) > 0 {
			allowed = strings.Join(policy.AllowedClusters, ", ")
		}
		fields = append(fields, [2]string{"Protected", protected}, [2]string{"Allowed on", allowed}, [2]string{"Schedule", scheduleOf(policy)})
	}
	fields = append(fields, [2]string{"Snapshots", snapshotsOf(d.Snapshots, d.Unknown)})
	if latest := d.LatestSnapshot; latest != nil {
		fields = append(fields, [2]string{"Latest snapshot", latest.Name + " of " + moment(latest.CreatedAt)})
	}
	p.fields(append(fields, unknownFields(d.Unknown)...)...)
	if len(d.History) == 0 {
		return
	}
	rows := [][]string{{"HISTORY", "NAME", "TO", "PHASE", "STARTED"}}
	for _, event := range d.History {
		rows = append(rows, []string{event.Kind, event.Name, place(event.Destination), event.Phase, age(event.CreatedAt)})
	}
	p.line("")
	p.table(rows...)
}

// storedElsewhere names the nodes that hold shards, unless the home holds them all.
func storedElsewhere(home string, holdings []payload.Holding) string {
	var nodes []string
	for _, holding := range holdings {
		nodes = append(nodes, holding.Node)
	}
	all := strings.Join(nodes, ",")
	return when(all != home, all)
}

func sizeOf(d *payload.NamespaceDescription) string {
	if d.Objects == nil && d.Shards == 0 {
		return "unknown"
	}
	return when(lacks(d.Unknown, "size") && !d.ObjectsExact, "at least ") + size(d.Bytes) + " in " + count(d.Shards, "shard")
}

func objectCount(objects *int64, exact bool) string {
	if objects == nil {
		return "unknown"
	}
	return when(!exact, "at least ") + humanize.Comma(*objects)
}

func requestRate(rate *float64, countedSince *strfmt.DateTime) string {
	switch {
	case rate == nil || *rate == 0 && countedSince == nil:
		return "unknown"
	case *rate == 0:
		return "none in the last minute"
	}
	return when(countedSince == nil, "at least ") + perSecond(*rate) + " a second"
}

// perSecond keeps one request in a minute from showing as none.
func perSecond(rate float64) string {
	if rate > 0 && rate < 1 {
		return fmt.Sprintf("%.2f", rate)
	}
	return fmt.Sprintf("%.0f", rate)
}

func moment(t strfmt.DateTime) string { return clock(t) + " (" + age(t) + ")" }

// lastUse never calls a namespace unused for longer than it has been watched.
func lastUse(last, countedSince *strfmt.DateTime) string {
	switch {
	case last == nil && countedSince == nil:
		return "unknown"
	case last == nil:
		return "not since counting began at " + moment(*countedSince)
	case countedSince == nil:
		return moment(*last) + " or later"
	case time.Time(*countedSince).Sub(time.Time(*last)) > countingSlack:
		return moment(*last) + " or later, but not since " + moment(*countedSince)
	}
	return moment(*last)
}

func scheduleOf(policy *payload.Policy) string {
	s, source := policy.Snapshots, ""
	if s == nil {
		s, source = policy.DefaultSnapshots, ", by its cluster's default"
	}
	if s == nil || s.Store == nil || s.Every == nil || s.KeepFor == nil || *s.Store == "" {
		return "none"
	}
	return "every " + *s.Every + " in " + *s.Store + when(*s.KeepFor != "", ", kept for "+*s.KeepFor) + source
}

func snapshotsOf(counts []payload.SnapshotCount, unknown []string) string {
	var parts []string
	for _, c := range counts {
		parts = append(parts, fmt.Sprintf("%d in %s", c.Snapshots, c.Store))
	}
	switch incomplete := lacks(unknown, "snapshots"); {
	case len(parts) > 0:
		return when(incomplete, "at least ") + strings.Join(parts, ", ")
	case incomplete:
		return "unknown"
	}
	return "none"
}

// lacks reports whether a server has named a part of its answer as incomplete.
func lacks(unknown []string, part string) bool {
	for _, gap := range unknown {
		if parts, _, _ := strings.Cut(gap, ":"); strings.Contains(parts, part) {
			return true
		}
	}
	return false
}

func unknownFields(unknown []string) (fields [][2]string) {
	for _, gap := range unknown {
		fields = append(fields, [2]string{"Not known", gap})
	}
	return fields
}
