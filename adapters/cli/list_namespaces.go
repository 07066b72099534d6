package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/settings"
	"github.com/droverdb/drover/entities/fleet"
)

// namespaceView is the flags that filter and sort a list of namespaces.
type namespaceView struct {
	cluster, node, sort string
	minSize             byteSize
	minLoad             float64
	idleFor             time.Duration
}

// byteSize is a flag that takes bytes, with or without a unit.
type byteSize int64

func (b *byteSize) Type() string   { return "size" }
func (b *byteSize) String() string { return number(int64(*b)) }

func (b *byteSize) Set(text string) error {
	bytes, ok := settings.ParseSize(strings.TrimSpace(text))
	if !ok {
		return errors.New("give bytes, such as 500KiB, 50MB or 1.5GiB")
	}
	*b = byteSize(bytes)
	return nil
}

// namespaceOrders put the largest, the busiest and the longest unused first, and what is not known last.
func namespaceOrders() map[string]func(a, b payload.Namespace) int {
	load := func(n payload.Namespace) float64 { return *cmp.Or(n.RequestsPerSecond, new(-1.0)) }
	return map[string]func(a, b payload.Namespace) int{
		"name":    func(a, b payload.Namespace) int { return cmp.Compare(a.Name, b.Name) },
		"cluster": func(a, b payload.Namespace) int { return cmp.Compare(a.Cluster, b.Cluster) },
		"node": func(a, b payload.Namespace) int {
			return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.HomeNode, b.HomeNode))
		},
		"size":     func(a, b payload.Namespace) int { return cmp.Compare(b.Bytes, a.Bytes) },
		"load":     func(a, b payload.Namespace) int { return cmp.Compare(load(b), load(a)) },
		"last-use": func(a, b payload.Namespace) int { return cmp.Compare(idleSince(a), idleSince(b)) },
	}
}

// idleSince is the Unix time in milliseconds from which a namespace is known to have had no request.
func idleSince(n payload.Namespace) int64 {
	if n.UseCountedSince == nil {
		return math.MaxInt64
	}
	return max(time.Time(*n.UseCountedSince).UnixMilli(), time.Time(*cmp.Or(n.LastUsedAt, n.UseCountedSince)).UnixMilli())
}

func (s *session) addNamespaceView(command *cobra.Command, v *namespaceView) {
	s.addClusterFlag(command, &v.cluster, "keep only the namespaces of this cluster")
	flags := command.Flags()
	flags.StringVar(&v.node, "node", "", "keep only the namespaces with their home or a shard on this NODE or CLUSTER/NODE")
	flags.Var(&v.minSize, "min-size", "keep only the namespaces of at least this size, such as 1GiB")
	flags.Float64Var(&v.minLoad, "min-load", 0, "keep only the namespaces with at least so many requests a second")
	flags.DurationVar(&v.idleFor, "idle-for", 0, "keep only the namespaces known to have had no request for so long, such as 720h")
	flags.StringVar(&v.sort, "sort", "", "sort namespaces by name (the default), cluster, node, size, load or last-use")
	completeFlag(command, "sort", cobra.FixedCompletions(slices.Sorted(maps.Keys(namespaceOrders())), cobra.ShellCompDirectiveNoFileComp))
}

func (v *namespaceView) check() error {
	if cluster, node, both := strings.Cut(v.node, "/"); both {
		if cluster == "" || node == "" || cmp.Or(v.cluster, cluster) != cluster {
			return usagef("--node is %.140q: write NODE, or CLUSTER/NODE with the cluster of --cluster", v.node)
		}
		v.cluster, v.node = cluster, node
	}
	switch {
	case v.sort != "" && namespaceOrders()[v.sort] == nil:
		return usagef("--sort is %.40q: use %s", v.sort, strings.Join(slices.Sorted(maps.Keys(namespaceOrders())), ", "))
	case !(v.minLoad >= 0) || v.idleFor < 0:
		return usagef("--min-load and --idle-for take 0 or more")
	}
	return nil
}

func (v *namespaceView) keeps(n payload.Namespace) bool {
	onNode := v.node == "" || n.HomeNode == v.node || slices.ContainsFunc(n.Nodes, func(h payload.Holding) bool { return h.Node == v.node })
	busy := v.minLoad == 0 || n.RequestsPerSecond != nil && *n.RequestsPerSecond >= v.minLoad
	idle := v.idleFor == 0 || idleSince(n) <= time.Now().Add(-v.idleFor).UnixMilli()
	return cmp.Or(v.cluster, n.Cluster) == n.Cluster && onNode && n.Bytes >= int64(v.minSize) && busy && idle
}

func (s *session) listNamespaces(ctx context.Context, only string, v namespaceView) error {
	if err := v.check(); err != nil {
		return err
	}
	page, err := s.namespaces(ctx, only)
	if err != nil {
		return err
	}
	uncounted := 0
	page.Namespaces = slices.DeleteFunc(page.Namespaces, func(n payload.Namespace) bool {
		if n.UseCountedSince == nil && cmp.Or(v.cluster, n.Cluster) == n.Cluster {
			uncounted++
		}
		return !v.keeps(n)
	})
	if len(page.Namespaces) == 0 && v.cluster+v.node != "" {
		if err := s.checkPlace(ctx, v.cluster, v.node); err != nil {
			return err
		}
	}
	if uncounted > 0 && (v.minLoad > 0 || v.idleFor > 0) {
		s.errs.line("Warning: this may be incomplete, because the use of %s is not known in full. See: drover describe", count(uncounted, "namespace"))
	}
	slices.SortStableFunc(page.Namespaces, namespaceOrders()[cmp.Or(v.sort, "name")])
	unreachable := page.UnreachableClusters
	for _, node := range page.UnreachableNodes {
		unreachable = concat(unreachable, []string{place(node)})
	}
	return listed(s, page, unreachable, nil, func(p printer) { printNamespaces(p, page.Namespaces) })
}

// checkPlace keeps a misspelled name from passing for a place that is empty.
func (s *session) checkPlace(ctx context.Context, cluster, node string) error {
	known, err := s.topology(ctx)
	if err != nil || len(known) == 0 {
		return err
	}
	if cluster != "" {
		if err := fleet.CheckCluster(cluster, known.clusters()); err != nil {
			return exitf(exitRefused, "%v", err)
		}
		known = slices.DeleteFunc(known, func(c payload.Cluster) bool { return c.Name != cluster })
	}
	if node != "" && !slices.ContainsFunc(known, func(c payload.Cluster) bool { return !c.Reachable || hasNode(c, node) }) {
		return exitf(exitRefused, "there is no node %.140q: the nodes are %s", node, strings.Join(known.nodes(), ", "))
	}
	return nil
}

// printNamespaces has its last two columns only if a namespace needs them.
func printNamespaces(p printer, namespaces []payload.Namespace) {
	rows := [][]string{{"NAMESPACE", "CLUSTER", "HOME", "STATE", "SHARDS", "SIZE", "REQ/S", "LAST USE", "STORED ON", "MIGRATION"}}
	for _, n := range namespaces {
		state, rate, last := n.State, "?", optionalAge(n.LastUsedAt)
		if n.DueAt != nil {
			state = "grace"
		}
		if n.UseCountedSince == nil {
			last += "?"
		}
		if n.RequestsPerSecond != nil {
			rate = perSecond(*n.RequestsPerSecond) + when(n.UseCountedSince == nil, "?")
		}
		rows = append(rows, []string{n.Name, n.Cluster, n.HomeNode, state, number(n.Shards), size(n.Bytes), rate, last, storedElsewhere(n.HomeNode, n.Nodes), n.Migration})
	}
	for column := len(rows[0]) - 1; rows[0][column] != "LAST USE"; column-- {
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	p.table(rows...)
}
