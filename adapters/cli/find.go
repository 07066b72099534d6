package cli

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/deletion"
)

// work is what a name stands for. Exactly one field is set.
type work struct {
	migration *payload.Migration
	operation *payload.Operation
	deletion  *payload.Deletion
}

// search remembers why look-ups gave nothing.
type search struct {
	// doubt is an error after which the thing may exist all the same.
	doubt error
	// denied counts the refusals for lack of permission, out of tried.
	denied, tried int
	lastDenial    error
}

// found reports success. An error of a server that does not answer at all ends the search.
func (q *search) found(err error) bool {
	q.tried++
	switch clients.StatusOf(err) {
	case http.StatusNotFound, http.StatusUnprocessableEntity:
	case http.StatusForbidden:
		q.denied, q.lastDenial = q.denied+1, err
	default:
		if q.doubt == nil {
			q.doubt = err
		}
	}
	return err == nil
}

// hopeless reports that further look-ups would fail in the same way.
func (q *search) hopeless() bool {
	return q.doubt != nil && clients.StatusOf(q.doubt) != http.StatusServiceUnavailable
}

// find takes the name of a migration, a drain or a rebalance. Failing that it
// takes a namespace, which stands for the latest that was done to it.
func (s *session) find(ctx context.Context, name string) (work, error) {
	var q search
	if m, err := s.client.GetMigration(ctx, name); q.found(err) {
		return work{migration: m}, nil
	} else if q.hopeless() {
		return work{}, q.doubt
	}
	if o, err := s.client.GetOperation(ctx, name); q.found(err) {
		return work{operation: o}, nil
	}
	var latest work
	if page, err := s.migrations(ctx, name); q.found(err) && len(page.Migrations) > 0 {
		running := slices.IndexFunc(page.Migrations, func(m payload.Migration) bool { return m.EndedAt == nil })
		if latest.migration = &page.Migrations[max(running, 0)]; running >= 0 {
			return latest, nil
		}
	}
	if d, err := s.client.GetDeletion(ctx, name, ""); q.found(err) && (latest.migration == nil || deletedSince(d, latest.migration)) {
		return work{deletion: d}, nil
	}
	switch {
	case latest.migration != nil:
		return latest, nil
	case q.doubt != nil:
		return work{}, q.doubt
	case q.denied == q.tried:
		return work{}, q.lastDenial
	}
	return work{}, exitf(exitRefused, "there is no migration, drain or rebalance %.140q, and no namespace of that name has been moved or deleted lately", name).
		and("See what there is with: drover status")
}

func deletedSince(d *payload.Deletion, m *payload.Migration) bool {
	return d.Reason == string(deletion.Deleted) && (d.Receipt == nil || time.Time(d.Receipt.FinishedAt).After(time.Time(m.CreatedAt)))
}

// findMigration is find for commands that act on migrations only.
func (s *session) findMigration(ctx context.Context, name string) (*payload.Migration, error) {
	found, err := s.find(ctx, name)
	if err == nil && found.migration == nil {
		err = exitf(exitRefused, "%s is not a migration: see them with 'drover list migrations'", name)
	}
	return found.migration, err
}
