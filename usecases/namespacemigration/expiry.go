package namespacemigration

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
)

// Expire removes, on the leader, the migrations that ended longer ago than the
// retention. Tenures and pointers never expire.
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
	for _, listed := range c.Journal.Records.List() {
		r, err := c.update(ctx, listed.Namespace, func(r *custody.Record) error {
			if r.Migration != nil && old(*r.Migration) {
				r.Migration = nil
			}
			// An origin that has been away for long still needs the answer that stands.
			last := len(r.Answers) - 1
			keep := last >= 0 && r.Answers[last].Accepted && (r.Tenure != nil || len(r.Pointers) > 0)
			if !keep && !slices.ContainsFunc(r.Answers, func(a custody.Answer) bool { return now.Sub(a.At) <= c.Limits.Retention }) {
				r.Answers = nil
			}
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
