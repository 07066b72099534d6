package inventory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// Found is one cluster's answer.
type Found[T any] struct {
	Cluster string
	Value   T
}

// Deletions lists the deletions of every cluster that answers, and names the others.
func (i *Inventory) Deletions(ctx context.Context) (found []Found[deletion.Status], unreachable []string) {
	replies := fanout.Ask(ctx, i.Clusters(), askLimit, i.deletionsOf)
	for _, reply := range replies {
		if reply.Err != nil {
			unreachable = append(unreachable, reply.From)
		}
		for _, status := range reply.Value {
			found = append(found, Found[deletion.Status]{Cluster: reply.From, Value: status})
		}
	}
	return found, unreachable
}

func (i *Inventory) deletionsOf(ctx context.Context, cluster string) ([]deletion.Status, error) {
	return i.fleet.At(fleet.Place{Cluster: cluster}).List(ctx)
}

// Deletion returns the deletion of a namespace. With no cluster named, a
// customer's deletion comes before the purge that a move left, and one under
// way before a finished one. Of a namespace that was restored, the last counts.
func (i *Inventory) Deletion(ctx context.Context, cluster, namespace string) (Found[deletion.Status], error) {
	found, _, err := search(ctx, i, cluster, "deletion of "+namespace,
		func(ctx context.Context, n Node) (deletion.Status, error) { return n.Get(ctx, namespace) },
		func(s deletion.Status) bool { return rank(s) == 0 })
	if err != nil {
		return Found[deletion.Status]{}, err
	}
	best := slices.MinFunc(found, func(a, b Found[deletion.Status]) int { return cmp.Compare(rank(a.Value), rank(b.Value)) })
	for _, f := range found {
		if f.Value.Incarnation != "" && f.Value.Incarnation == best.Value.Incarnation && f.Value.Epoch > best.Value.Epoch {
			best = f
		}
	}
	return best, nil
}

func rank(s deletion.Status) int {
	switch {
	case s.Reason != deletion.Deleted:
		return 2
	case s.Step == deletion.Done:
		return 1
	}
	return 0
}

// Preview returns what deleting a namespace would remove. With no cluster
// named, it must be known that only one has a namespace of that name.
func (i *Inventory) Preview(ctx context.Context, cluster, namespace string) (Found[deletion.Preview], error) {
	found, silent, err := search(ctx, i, cluster, "namespace "+namespace,
		func(ctx context.Context, n Node) (deletion.Preview, error) { return n.Preview(ctx, namespace) },
		func(deletion.Preview) bool { return false })
	if err != nil {
		return Found[deletion.Preview]{}, err
	}
	if len(found) > 1 {
		var holders []string
		for _, f := range found {
			holders = append(holders, f.Cluster)
		}
		each := "each"
		if len(found) == 2 {
			each = "both"
		}
		return Found[deletion.Preview]{}, fault.Conflict.Errorf("clusters %s %s have a namespace %s: name the cluster, with --cluster or ?cluster=", strings.Join(holders, " and "), each, namespace)
	}
	if len(silent) > 0 {
		return Found[deletion.Preview]{}, fault.Unavailable.Errorf("cluster %s has a namespace %s, but %s did not answer and may have one too: name the cluster, with --cluster or ?cluster=",
			found[0].Cluster, namespace, strings.Join(silent, ", "))
	}
	return found[0], nil
}

// search returns at least one answer and who gave none, or an error. With no cluster
// named it asks this one, and the others unless this one's answer is enough.
func search[T any](ctx context.Context, i *Inventory, cluster, what string, ask func(context.Context, Node) (T, error), enough func(T) bool) (found []Found[T], silent []string, err error) {
	clusters := i.Clusters()
	if cluster != "" {
		if err := fleet.CheckCluster(cluster, clusters); err != nil {
			return nil, nil, err
		}
		clusters = []string{cluster}
	}
	for round, asked := range [][]string{clusters[:1], clusters[1:]} {
		replies := fanout.Ask(ctx, asked, lookLimit, func(ctx context.Context, cluster string) (T, error) {
			return ask(ctx, i.fleet.At(fleet.Place{Cluster: cluster}))
		})
		for _, reply := range replies {
			switch {
			case reply.Err == nil:
				found = append(found, Found[T]{Cluster: reply.From, Value: reply.Value})
			case fault.KindOf(reply.Err) == fault.NotFound:
			case round == 0:
				// Another cluster's namespace must not stand in for the one meant.
				return nil, nil, reply.Err
			default:
				silent = append(silent, reply.From)
			}
		}
		if len(found) > 0 && enough(found[0].Value) {
			break
		}
	}
	switch {
	case len(found) > 0:
		return found, silent, nil
	case len(silent) > 0:
		return nil, nil, fault.Unavailable.Errorf("found no %s, but %s did not answer: try again, or name the cluster", what, strings.Join(silent, ", "))
	case cluster != "":
		return nil, nil, fault.NotFound.Errorf("there is no %s in cluster %s", what, cluster)
	}
	return nil, nil, fault.NotFound.Errorf("there is no %s", what)
}
