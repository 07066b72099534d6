package namespacemigration

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/index"
)

// Expire removes, on the leader, the migrations that ended longer ago than the
// retention. Tenures and pointers never expire, nor does anything that a cluster
// or a node which is away will need when it returns.
func (c *Controller) Expire(ctx context.Context, now time.Time) error {
	old := func(m migration.Migration) bool { return !m.Active() && now.Sub(m.EndedAt()) > c.Limits.Retention }
	due := index.OldestFirst(now.Add(-c.Limits.Retention))
	for _, m := range c.indexes().archive.expiring.Through(due) {
		if !old(m) {
			continue
		}
		if err := c.Journal.Archive.Delete(ctx, m.UID, old); err != nil {
			return err
		}
	}
	silent := map[string]bool{}
	for _, listed := range c.indexes().expiring.Through(due) {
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

// oldestExpiring is the time of the oldest thing that a record does not keep for
// ever, as an index's term.
func oldestExpiring(r *custody.Record) string {
	var times []time.Time
	if r.Empty() {
		times = append(times, time.Time{})
	}
	if m := r.Migration; m != nil && !m.Active() {
		times = append(times, m.EndedAt())
	}
	for _, a := range r.Answers {
		if !keptForEver(*r, a) {
			times = append(times, a.At)
		}
	}
	if len(times) == 0 {
		return ""
	}
	return index.OldestFirst(slices.MinFunc(times, time.Time.Compare))
}

// keptForEver is for an answer of an earlier release, which did not note whom to
// ask whether it is still needed.
func keptForEver(r custody.Record, a custody.Answer) bool {
	return a.Origin == "" && a.Accepted && (r.Tenure != nil || len(r.Pointers) > 0)
}

// staleAnswers returns the UIDs of the old answers that no origin will ask for
// again. silent gathers the clusters that need not be asked again in this pass.
func (c *Controller) staleAnswers(ctx context.Context, r custody.Record, now time.Time, silent map[string]bool) (stale []string) {
	for _, a := range r.Answers {
		if arriving := r.Arriving(); now.Sub(a.At) <= c.Limits.Retention || silent[a.Origin] || arriving != nil && arriving.UID == a.UID {
			continue
		}
		if a.Origin == "" {
			if !keptForEver(r, a) {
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
