package namespacemigration

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// Expire removes, on the leader, the migrations that ended longer ago than the
// retention. Tenures and pointers never expire, nor does anything that a cluster
// or a node which is away will need when it returns.
func (c *Controller) Expire(ctx context.Context, now time.Time) error {
	old := func(m migration.Migration) bool { return !m.Active() && now.Sub(m.EndedAt()) > c.Limits.Retention }
	for _, m := range c.Journal.Archive.List() {
		if !old(m) {
			continue
		}
		if err := c.Journal.Archive.Delete(ctx, m.UID, old); err != nil {
			return err
		}
	}
	silent := map[string]bool{}
	for _, listed := range c.Journal.Records.List() {
		stale := c.staleAnswers(ctx, listed, now, silent)
		if len(stale) == 0 && !listed.Empty() && (listed.Migration == nil || !old(*listed.Migration)) {
			continue
		}
		r, err := c.update(ctx, listed.Namespace, func(r *custody.Record) error {
			if r.Migration != nil && old(*r.Migration) {
				r.Migration = nil
			}
			r.Answers = slices.DeleteFunc(slices.Clone(r.Answers), func(a custody.Answer) bool { return slices.Contains(stale, a.UID) })
			return nil
		})
		if err == nil && r.Empty() {
			err = c.Journal.Records.Delete(ctx, listed.Namespace, custody.Record.Empty)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// staleAnswers returns the UIDs of the old answers that no origin will ask for
// again. silent gathers the clusters that need not be asked again in this pass.
func (c *Controller) staleAnswers(ctx context.Context, r custody.Record, now time.Time, silent map[string]bool) (stale []string) {
	for _, a := range r.Answers {
		if arriving := r.Arriving(); now.Sub(a.At) <= c.Limits.Retention || silent[a.Origin] || arriving != nil && arriving.UID == a.UID {
			continue
		}
		if a.Origin == "" {
			// An earlier release did not note whom to ask.
			if !a.Accepted || r.Tenure == nil && len(r.Pointers) == 0 {
				stale = append(stale, a.UID)
			}
			continue
		}
		there, err := c.standing(ctx, fleet.Place{Cluster: a.Origin}, r.Namespace)
		if silent[a.Origin] = err != nil; err == nil && !there.Record.Started(a.UID).Active() {
			stale = append(stale, a.UID)
		}
	}
	return stale
}
