package receipt

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
)

// check is one look at the whole fleet.
type check struct {
	Receipt
	service  *Service
	question Question
	listed   []string
	// silent has the clusters that gave no answer, which are not asked again.
	silent map[string]error
	nodes  []fleet.Place
	// stores has the ids that the nodes gave for each name.
	stores map[string][]string
}

// check makes a deletion's receipt. With erase, each place first removes what it can.
func (s *Service) check(ctx context.Context, d Deletion, erase bool, silent map[string]error) Receipt {
	c := &check{Receipt: Receipt{Deletion: d, CheckedAt: time.Now().UTC()}, service: s, listed: s.ports.Clusters(), silent: map[string]error{}, stores: map[string][]string{}}
	maps.Copy(c.silent, silent)
	c.question = Question{
		Subject: d.Subject, Home: d.Cluster, Index: d.Index, GoneAt: cmp.Or(d.FinishedAt, c.CheckedAt), Offloaded: d.Removed.OffloadedTenants > 0, Erase: erase,
	}
	c.addOwnSweeps()
	c.askClusters(ctx)
	if d.Incarnation != "" { // Without one, it has never had a snapshot.
		c.askStores(ctx, c.askNodes(ctx))
		c.addMissingStores()
	}
	c.sortBackups(ctx)
	c.addHistory()
	c.tidy()
	return c.Receipt
}

func (c *check) answering() []string {
	return slices.DeleteFunc(slices.Clone(c.listed), func(cluster string) bool { return c.silent[cluster] != nil })
}

func (c *check) limit() time.Duration {
	if c.question.Erase {
		return eraseLimit
	}
	return lookLimit
}

func (c *check) addOwnSweeps() {
	if c.Cluster == "" {
		return
	}
	c.Clusters = append(c.Clusters, c.Cluster)
	if c.FinishedAt.IsZero() {
		c.Remaining = append(c.Remaining, Item{Kind: Cluster, Cluster: c.Cluster, Note: "it is still being deleted"})
		return
	}
	for _, node := range c.Confirmed {
		if c.Incarnation == "" { // Otherwise the node must answer for its snapshots too.
			c.Cleared = append(c.Cleared, Item{Kind: Disk, Cluster: c.Cluster, Node: node})
		}
	}
	for _, node := range c.Owing {
		c.Remaining = append(c.Remaining, Item{Kind: Disk, Cluster: c.Cluster, Node: node, Note: "it has yet to confirm that its disk is clear"})
	}
	for _, node := range c.Departed {
		c.Unchecked = append(c.Unchecked, departed(c.Cluster, node))
	}
}

func (c *check) askClusters(ctx context.Context) {
	nameInUse := false
	for _, r := range fanout.Ask(ctx, c.answering(), lookLimit, func(ctx context.Context, cluster string) (ClusterAnswer, error) {
		return c.service.calls.Cluster(ctx, fleet.Place{Cluster: cluster}, c.question)
	}) {
		if r.Err != nil {
			c.silent[r.From] = r.Err
			continue
		}
		c.add(r.Value.Findings)
		// The snapshots of a namespace that has been restored are a living customer's.
		nameInUse, c.question.Erase = nameInUse || r.Value.NameInUse, c.question.Erase && !r.Value.Restored
		if r.Value.Lived {
			c.Clusters = append(c.Clusters, r.From)
		}
		for _, node := range r.Value.Members {
			c.nodes = append(c.nodes, fleet.Place{Cluster: r.From, Node: node})
		}
	}
	for cluster, err := range c.silent {
		c.Unchecked = append(c.Unchecked, silence(Cluster, fleet.Place{Cluster: cluster}, err))
	}
	// Clusters may share a bucket, whose keys have only the name.
	c.Remaining = slices.DeleteFunc(c.Remaining, func(i Item) bool {
		if i.Kind != Offloaded || !nameInUse {
			return false
		}
		i.Note, i.Lasting = "the bucket has files under its name, which another namespace bears now", true
		c.Unchecked = append(c.Unchecked, i)
		return true
	})
}

// storeAt is a store, by the name that it has on a node.
type storeAt struct {
	node fleet.Place
	name string
}

// askNodes returns each store once. Nodes may give one name to different places.
func (c *check) askNodes(ctx context.Context) (stores []storeAt) {
	met := map[string]bool{}
	for _, r := range fanout.Ask(ctx, c.nodes, c.limit(), func(ctx context.Context, node fleet.Place) (NodeAnswer, error) {
		return c.service.calls.Node(ctx, node, c.question)
	}) {
		if r.Err != nil {
			c.Unchecked = append(c.Unchecked, silence(Disk, r.From, r.Err))
			continue
		}
		c.add(r.Value.Findings)
		c.Cleared = append(c.Cleared, Item{Kind: Disk, Cluster: r.From.Cluster, Node: r.From.Node})
		for _, name := range slices.Sorted(maps.Keys(r.Value.Stores)) {
			c.stores[name] = append(c.stores[name], r.Value.Stores[name])
			if id := cmp.Or(r.Value.Stores[name], r.From.Cluster+"/"+name); !met[id] {
				met[id], stores = true, append(stores, storeAt{r.From, name})
			}
		}
	}
	return stores
}

func (c *check) askStores(ctx context.Context, stores []storeAt) {
	for _, r := range fanout.Ask(ctx, stores, c.limit(), func(ctx context.Context, store storeAt) (Findings, error) {
		q := c.question
		q.Store = store.name
		return c.service.calls.Store(ctx, store.node, q)
	}) {
		if r.Err != nil {
			c.Unchecked = append(c.Unchecked, Item{Kind: Store, Cluster: r.From.node.Cluster, Store: r.From.name}.because("it has not confirmed", r.Err))
		} else {
			c.add(r.Value)
		}
	}
}

// addMissingStores names the stores that took its snapshots, and that no node reaches.
// A folder whose mount is away looks like an empty store, and must not confirm for it.
func (c *check) addMissingStores() {
	had := c.History.StoreNames()
	reached := slices.Concat(slices.Collect(maps.Values(c.stores))...)
	silent := slices.ContainsFunc(c.Unchecked, func(i Item) bool { return !i.Lasting && (i.Kind == Cluster || i.Kind == Disk) })
	for id, name := range had {
		if slices.Contains(reached, id) || slices.ContainsFunc(c.Unchecked, func(i Item) bool { return i.Kind == Store && i.Store == name }) {
			continue
		}
		missing := Item{Kind: Store, Store: name, Note: "it took snapshots of the namespace, and is no longer in the settings", Lasting: true}
		if now := c.stores[name]; len(now) > 0 {
			missing.Note = "it is not the folder or bucket that took snapshots of the namespace under this name"
			// Once the namespace has used the new one, the old one is not expected back.
			missing.Lasting = !silent && slices.ContainsFunc(now, func(id string) bool { return had[id] != "" })
		} else if silent {
			continue // A place that does not answer may have it, and is named already.
		}
		c.Cleared = slices.DeleteFunc(c.Cleared, func(i Item) bool { return i.Kind == Store && i.Store == name })
		c.Unchecked = append(c.Unchecked, missing)
	}
}

// addHistory names the clusters that it lived on and that can no longer be asked.
func (c *check) addHistory() {
	c.Clusters = slices.Compact(slices.Sorted(slices.Values(append(c.Clusters, c.History.Clusters.Names()...))))
	for _, cluster := range c.Clusters {
		if !slices.Contains(c.listed, cluster) {
			c.Unchecked = append(c.Unchecked, unlisted(cluster))
		}
	}
	if c.History.Through != c.Epoch {
		c.Unchecked = append(c.Unchecked, Item{
			Kind: History, Lasting: true, Note: "not all of its former clusters were recorded, so one that has left the fleet would be missing here",
		})
	}
}

func unlisted(cluster string) Item {
	return Item{Kind: Cluster, Cluster: cluster, Note: "it is no longer listed among the peers", Lasting: true}
}

// tidy calls a disk cleared only if nothing else was found of it, or of its cluster.
func (c *check) tidy() {
	left := c.left()
	c.Cleared = slices.DeleteFunc(c.Cleared, func(cleared Item) bool {
		return cleared.Kind == Disk && (slices.ContainsFunc(left, func(i Item) bool { return i.Cluster == cleared.Cluster && i.Node == cleared.Node }) ||
			slices.ContainsFunc(c.Remaining, func(i Item) bool { return i.Kind == Cluster && i.Cluster == cleared.Cluster }))
	})
	for _, items := range []*[]Item{&c.Cleared, &c.Remaining, &c.Unchecked} {
		slices.SortFunc(*items, compareItems)
		// Every node of a cluster reports a store that is away, each in its own words.
		*items = bounded(slices.CompactFunc(*items, func(a, b Item) bool { return compareItems(a, b) == 0 }), maxItems)
	}
}
