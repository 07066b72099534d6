package cli

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/placement"
)

// nowWait bounds a look at what is true now. After it, that is not known.
const nowWait = 15 * time.Second

// lastSeen is where finished work left a namespace, and where its location goes.
type lastSeen struct {
	namespace, cluster string
	// since is when a move began. It is zero for a deletion, which stands for any namespace of its name.
	since time.Time
	into  **payload.Location
}

func (c client) locateMigrations(ctx context.Context, migrations ...*payload.Migration) {
	var wanted []lastSeen
	for _, m := range migrations {
		if m == nil || m.EndedAt == nil || m.Location != nil {
			continue
		}
		seen := lastSeen{m.Namespace, m.Origin.Cluster, time.Time(m.CreatedAt), &m.Location}
		if phaseOf(m) == migration.Completed {
			seen.cluster = m.Destination.Cluster
		}
		wanted = append(wanted, seen)
	}
	c.locate(ctx, wanted)
}

func (c client) locateDeletions(ctx context.Context, deletions ...*payload.Deletion) {
	var wanted []lastSeen
	for _, d := range deletions {
		if d != nil && d.Receipt != nil && d.Step == string(deletion.Done) && d.Location == nil {
			wanted = append(wanted, lastSeen{namespace: d.Namespace, cluster: d.Cluster, into: &d.Location})
		}
	}
	c.locate(ctx, wanted)
}

// locate works from the lists of namespaces and deletions, which every release has.
func (c client) locate(ctx context.Context, wanted []lastSeen) {
	if len(wanted) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, nowWait)
	defer cancel()
	// An operator of one namespace may list only that one, and no deletions.
	only := wanted[0].namespace
	if slices.ContainsFunc(wanted, func(w lastSeen) bool { return w.namespace != only }) {
		only = ""
	}
	namespaces, err := allNamespaces(ctx, c.Client, only)
	whole := err == nil && len(namespaces.UnreachableClusters) == 0
	homes, removals := map[string][]payload.Namespace{}, map[string][]payload.Deletion{}
	for _, n := range namespaces.Namespaces {
		if n.State != "deleting" {
			homes[n.Name] = append(homes[n.Name], n)
		}
	}
	deletions, err := allDeletions(ctx, c.Client.ListDeletions)
	if err != nil && only != "" {
		if d, err := c.Client.GetDeletion(ctx, only, wanted[0].cluster); err == nil {
			deletions.Deletions = []payload.Deletion{*d}
		}
	}
	for _, d := range deletions.Deletions {
		removals[d.Namespace] = append(removals[d.Namespace], d)
	}
	for _, w := range wanted {
		*w.into = w.locate(homes[w.namespace], removals[w.namespace], whole)
	}
}

// locate takes the namespaces and the deletions of the name. whole says that every
// cluster has answered. The lists tell namespaces of one name apart only by their
// cluster, so the location is unknown wherever two could be meant.
func (w lastSeen) locate(homes []payload.Namespace, removals []payload.Deletion, whole bool) *payload.Location {
	var deleted, deletedThere, leftThere bool
	for _, d := range removals {
		if d.Receipt != nil && time.Time(d.Receipt.StartedAt).Before(w.since) {
			continue
		}
		byRequest := d.Reason == string(deletion.Deleted)
		deleted = deleted || byRequest
		if d.Cluster == w.cluster && !w.since.IsZero() {
			deletedThere, leftThere = byRequest, d.Reason == string(deletion.Moved)
		}
	}
	present := func(n payload.Namespace) *payload.Location {
		return &payload.Location{State: statePresent, Cluster: n.Cluster, Node: n.HomeNode}
	}
	there := slices.IndexFunc(homes, func(n payload.Namespace) bool { return n.Cluster == w.cluster })
	switch {
	case there >= 0 && !deletedThere && !leftThere:
		return present(homes[there])
	case !whole || len(homes) > 1:
	case len(homes) == 0 && deleted:
		return &payload.Location{State: stateDeleted}
	case there >= 0 && deletedThere:
		return &payload.Location{State: stateDeleted, Cluster: w.cluster}
	case len(homes) == 1 && (!deleted || w.since.IsZero()):
		return present(homes[0])
	}
	return &payload.Location{State: stateUnknown}
}

// addSubjects says of each ended drain whether its node or cluster is drained still.
func (c client) addSubjects(ctx context.Context, operations ...*payload.Operation) {
	operations = slices.DeleteFunc(operations, func(o *payload.Operation) bool {
		return o == nil || o.Kind != string(placement.Drain) || o.EndedAt == nil || o.SubjectNow != nil
	})
	if len(operations) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, nowWait)
	defer cancel()
	page, _ := allClusters(ctx, c.Client) // If it fails, nothing is added.
	states := map[payload.Place]*payload.SubjectState{}
	for _, cluster := range page.Clusters {
		if !cluster.Reachable {
			continue
		}
		whole := &payload.SubjectState{Drained: cluster.Drained}
		states[payload.Place{Cluster: cluster.Name}] = whole
		for _, node := range cluster.Nodes {
			states[payload.Place{Cluster: cluster.Name, Node: node.Name}] = &payload.SubjectState{Drained: node.Drained, Namespaces: node.Namespaces}
			whole.Namespaces += node.Namespaces
		}
	}
	for _, o := range operations {
		o.SubjectNow = states[o.Subject]
	}
}
