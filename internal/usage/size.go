package usage

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/fleet"
)

const (
	// countLimit is how long a cluster has to count a namespace.
	countLimit = 10 * time.Second
	// maxGaps bounds Size.Gaps, which a journal record may hold.
	maxGaps = 5
)

// Size is what a namespace holds.
type Size struct {
	Objects int64 `json:"objects,omitempty"`
	// Bytes is as fleet.Holding.Size, over all nodes.
	Bytes int64 `json:"bytes,omitempty"`
	// Counted is false if nothing is known. The numbers are then 0, and mean nothing.
	Counted bool `json:"counted,omitempty"`
	// Gaps say why the numbers may be too low.
	Gaps []string `json:"gaps,omitempty"`
}

// Exact reports whether every shard was counted.
func (s Size) Exact() bool { return s.Counted && len(s.Gaps) == 0 }

// Share is one node's part of a namespace. A shard that lies on several nodes
// is the part of the first.
type Share struct {
	Objects int64 `json:"objects"`
	Bytes   int64 `json:"bytes"`
	// Shards is how many the whole namespace has, and Offloaded those in an object store.
	Shards    int `json:"shards"`
	Offloaded int `json:"offloaded,omitempty"`
	// Counted are the shards in Objects, and Unreadable the node's others.
	Counted    int `json:"counted"`
	Unreadable int `json:"unreadable,omitempty"`
}

// Count counts a namespace in a cluster, or in this one for "". It loads no
// shard, and works whatever the namespace's state is.
func (s *Service) Count(ctx context.Context, cluster, namespace string) Size {
	ctx, cancel := context.WithTimeout(ctx, countLimit)
	defer cancel()
	replies := askCluster(ctx, s, cmp.Or(cluster, s.Node.Self.Cluster), namespace, s.Node.Count, s.Calls.Count)
	var all Share
	var gaps []string
	answered := 0
	for _, reply := range replies {
		if reply.Err != nil {
			gaps = append(gaps, silence(reply.From, reply.Err))
			continue
		}
		share := reply.Value
		answered++
		all.Objects, all.Bytes = all.Objects+share.Objects, all.Bytes+share.Bytes
		all.Counted, all.Unreadable = all.Counted+share.Counted, all.Unreadable+share.Unreadable
		all.Shards, all.Offloaded = max(all.Shards, share.Shards), max(all.Offloaded, share.Offloaded)
	}
	switch missing := all.Shards - all.Offloaded - all.Counted - all.Unreadable; {
	case answered > 0 && missing == 0:
		gaps = nil // Whoever is silent has none of its shards.
	case len(gaps) == 0:
		gaps = []string{"its shards changed while they were counted, or lie on a node that has left"}
	}
	if all.Unreadable > 0 {
		gaps = append([]string{fmt.Sprintf("%s could not be read", plural(all.Unreadable, "shard"))}, gaps...)
	}
	if all.Offloaded > 0 {
		gaps = append([]string{fmt.Sprintf("%s could not be counted", plural(all.Offloaded, "offloaded tenant"))}, gaps...)
	}
	size := Size{Gaps: gaps[:min(len(gaps), maxGaps)]}
	if size.Counted = all.Counted > 0 || len(gaps) == 0; size.Counted {
		size.Objects, size.Bytes = all.Objects, all.Bytes
	}
	return size
}

// Count answers Calls.Count.
func (n *Node) Count(ctx context.Context, namespace string) (Share, error) {
	if err := cmp.Or(fleet.CheckNamespace(namespace), n.checkReady()); err != nil {
		return Share{}, err
	}
	n.catchUp(ctx)
	return n.Share(ctx, namespace)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
