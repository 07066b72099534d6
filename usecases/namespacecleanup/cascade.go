package namespacecleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
)

const (
	// writeTimeout bounds one Raft write.
	writeTimeout = 30 * time.Second
	// rolesPerWrite keeps the deletion of roles among the cheap entries.
	rolesPerWrite = 32
)

// errUnmarked ends an attempt whose deletion somebody else has finished.
var errUnmarked = errors.New("the namespace no longer bears this deletion's mark")

// cascade is one attempt at one deletion. It lists once: the host lets nothing
// but tenants into a marked namespace, and those go with their collection.
type cascade struct {
	*Coordinator
	mark deletion.Mark
	has  inventory
}

// run returns the step at which it stopped.
func (c *cascade) run(ctx context.Context) (deletion.Step, error) {
	if err := c.limits.pool.take(ctx, 1, c.list); err != nil {
		return deletion.Users, err
	}
	contents := c.has.contents()
	if c.store != nil {
		if err := c.record(ctx, contents); err != nil {
			return contents.Step(), err
		}
	}
	for _, step := range []struct {
		name deletion.Step
		run  func(context.Context) error
	}{
		{deletion.Users, c.deleteUsers},
		{deletion.Aliases, c.deleteAliases},
		{deletion.Collections, c.deleteCollections},
		{deletion.Roles, c.deleteGrants},
		{deletion.Entry, c.removeEntry},
	} {
		if err := step.run(ctx); err != nil {
			return step.name, err
		}
	}
	return deletion.Sweep, nil
}

func (c *cascade) list() error {
	grants, err := c.sources.grants()
	if err != nil {
		return err
	}
	c.has, err = c.sources.inventory(c.mark.Namespace, grants[c.mark.Namespace])
	return err
}

// guarded makes a write if this node still leads and the mark still stands. Every write passes it.
func (c *cascade) guarded(ctx context.Context, write func(context.Context) error) error {
	if err := c.leading(ctx); err != nil {
		return err
	}
	if !c.sources.marked(c.mark) {
		return errUnmarked
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return write(ctx)
}

// remove is guarded for a write that removes something, which waits out any fence.
func (c *cascade) remove(ctx context.Context, write func(context.Context) error) error {
	return c.turns.Remove(ctx, func() error { return c.guarded(ctx, write) })
}

// overlap writes once for each item, width at a time, and stops after the first
// batch with a failure.
func overlap[T any](ctx context.Context, c *cascade, limit limiter, width int, items []T, write func(context.Context, T) error) error {
	for batch := range slices.Chunk(items, width) {
		err := c.limits.pool.take(ctx, 1, func() error {
			var writes errgroup.Group
			for _, item := range batch {
				writes.Go(func() error {
					return c.endTickIfNotLeader(fault.Contain(func() error {
						return limit.take(ctx, 1, func() error {
							return c.remove(ctx, func(ctx context.Context) error { return write(ctx, item) })
						})
					}))
				})
			}
			return writes.Wait()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cascade) deleteUsers(ctx context.Context) error {
	if c.has.users == 0 {
		return nil
	}
	return overlap(ctx, c, c.limits.light, 1, []string{c.mark.Namespace}, func(ctx context.Context, namespace string) error {
		return doing(c.raft.DeleteUsers(ctx, namespace), "delete the users of", namespace)
	})
}

func (c *cascade) deleteAliases(ctx context.Context) error {
	return overlap(ctx, c, c.limits.light, lightWrites, c.has.aliases, func(ctx context.Context, alias string) error {
		return doing(c.raft.DeleteAlias(ctx, alias), "delete alias", alias)
	})
}

func (c *cascade) deleteCollections(ctx context.Context) error {
	for _, collection := range c.has.collections {
		if err := c.deleteTenants(ctx, collection); err != nil {
			return err
		}
	}
	return overlap(ctx, c, c.limits.heavy, heavyWrites, c.has.collections, func(ctx context.Context, collection Collection) error {
		return doing(c.raft.DeleteCollection(ctx, collection.Name), "delete collection", collection.Name)
	})
}

// deleteTenants deletes tenants in chunks until dropping their collection is cheap.
func (c *cascade) deleteTenants(ctx context.Context, collection Collection) error {
	size := firstChunk
	for rest := collection.Active; len(rest) > min(size, firstChunk); {
		chunk := rest[:min(size, len(rest))]
		var took time.Duration
		err := c.limits.chunks.take(ctx, 1, func() error {
			err := c.alone(ctx, func(ctx context.Context) error {
				start := time.Now()
				defer func() { took = time.Since(start) }()
				return c.raft.DeleteTenants(ctx, collection.Name, chunk)
			})
			if err != nil {
				return err
			}
			// The pause lets a client's next write find Raft idle.
			return event.Wait(ctx, nil, min(took, chunkBudget)/4)
		})
		if err != nil {
			return doing(err, "delete tenants of", collection.Name)
		}
		rest, size = rest[len(chunk):], nextChunk(len(chunk), took)
	}
	return nil
}

func (c *cascade) deleteGrants(ctx context.Context) error {
	assignments := c.has.grants.Assignments
	err := overlap(ctx, c, c.limits.light, lightWrites, slices.Sorted(maps.Keys(assignments)), func(ctx context.Context, subject string) error {
		return doing(c.raft.RevokeRoles(ctx, subject, assignments[subject]), "revoke the roles of", subject)
	})
	if err != nil {
		return err
	}
	groups := slices.Collect(slices.Chunk(c.has.grants.Roles, rolesPerWrite))
	return overlap(ctx, c, c.limits.light, 1, groups, func(ctx context.Context, roles []string) error {
		return doing(c.raft.DeleteRoles(ctx, roles), "delete the roles of", c.mark.Namespace)
	})
}

func (c *cascade) removeEntry(ctx context.Context) error {
	namespace := c.mark.Namespace
	if c.beforeRemoval != nil {
		if err := c.guarded(ctx, func(ctx context.Context) error { return c.beforeRemoval(ctx, namespace) }); err != nil {
			return doing(err, "prepare the removal of", namespace)
		}
	}
	return c.limits.removals.take(ctx, 1, func() error {
		return c.alone(ctx, func(ctx context.Context) error {
			err := c.raft.RemoveNamespace(ctx, namespace)
			if fault.KindOf(err) == fault.Conflict {
				return refusal{err}
			}
			return doing(err, "remove namespace", namespace)
		})
	})
}

// alone makes a write while no other costly one is in flight.
func (c *cascade) alone(ctx context.Context, write func(context.Context) error) error {
	return c.limits.heavy.take(ctx, heavyWrites, func() error { return c.endTickIfNotLeader(c.remove(ctx, write)) })
}

// refusal is Raft's answer to a removal that came too early.
type refusal struct{ error }

func doing(err error, what, name string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %q: %w", what, name, err)
}
