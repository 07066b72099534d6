package journal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fault"
)

const (
	// supersededFor keeps a replaced link for a while, so that its writer can
	// still read it back and compaction does not run inside a cutover.
	supersededFor = 3 * time.Second
	// deletedFor keeps the link that deletes a record far longer than a write
	// can take, so that a slow writer cannot bring the record back.
	deletedFor = 10 * time.Minute
	// parallelCompactions is how many chains are compacted at once, so that their
	// Raft entries share a sync and compaction keeps up with a drain.
	parallelCompactions = 8
)

// Compact removes the links that no longer matter. Only the leader runs it.
// It removes nothing while an entry or a record cannot be read: the links that
// follow an unreadable one would look void.
func (j *Journal) Compact(ctx context.Context, now time.Time) error {
	chains, err := j.view.toCompact()
	if err != nil {
		return fmt.Errorf("the journal is not compacted, because this node cannot read all of it: %w", err)
	}
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(parallelCompactions)
	for _, c := range chains {
		if links := c.obsolete(now); len(links) > 0 && working.Err() == nil {
			group.Go(func() error { return fault.Contain(func() error { return j.remove(working, links) }) })
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func (j *Journal) remove(ctx context.Context, links []*link) error {
	for _, l := range links {
		if err := j.log.Remove(ctx, l.Entry); err != nil {
			return fmt.Errorf("compact journal entry %q: %w", l.ID, err)
		}
	}
	return nil
}

func (v *view) toCompact() ([]*chain, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	err := firstError(v.unreadable)
	for _, table := range v.tables {
		err = cmp.Or(err, table.damage())
	}
	return slices.Collect(maps.Values(v.untidy)), err
}

// obsolete lists void links first and then the oldest, an order in which the
// oldest link that remains is always a valid one.
func (c *chain) obsolete(now time.Time) []*link {
	links := slices.Clone(c.void)
	for i, l := range c.valid {
		replaced := i+1 < len(c.valid) && now.Sub(c.valid[i+1].At) >= supersededFor
		deleted := i+1 == len(c.valid) && l.Value == nil && now.Sub(l.At) >= deletedFor
		if !replaced && !deleted {
			break
		}
		links = append(links, l)
	}
	return links
}
