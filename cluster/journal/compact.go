package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// supersededFor keeps a replaced link for a while, so that its writer can
	// still read it back and compaction does not run inside a cutover.
	supersededFor = 3 * time.Second
	// deletedFor keeps the link that deletes a record far longer than a write
	// can take, so that a slow writer cannot bring the record back.
	deletedFor = 10 * time.Minute
)

// Compact removes the links that no longer matter. Only the leader runs it.
// It removes nothing while an entry or a record cannot be read: the links that
// follow an unreadable one would look void.
func (j *Journal) Compact(ctx context.Context, now time.Time) error {
	view := j.view.Load()
	if err := cmp.Or(view.err, j.tablesErr()); err != nil {
		return fmt.Errorf("the journal is not compacted, because this node cannot read all of it: %w", err)
	}
	for _, chain := range view.chains {
		for _, l := range chain.obsolete(now) {
			if err := j.log.Remove(ctx, l.Entry); err != nil {
				return fmt.Errorf("compact journal entry %q: %w", l.ID, err)
			}
		}
	}
	return nil
}

func (j *Journal) tablesErr() error {
	j.reading.Lock()
	tables := *j.tables
	j.reading.Unlock()
	for _, table := range tables {
		if err := table.Err(); err != nil {
			return err
		}
	}
	return nil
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
