package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/deletion"
)

// otherMeaningsWait bounds the search for other meanings of a migration's name, so
// that a cluster which hangs does not delay the cancel of a move to it.
const otherMeaningsWait = 3 * time.Second

// work is what a name stands for. Exactly one field is set.
type work struct {
	migration *payload.Migration
	operation *payload.Operation
	deletion  *payload.Deletion
	restore   *payload.Restore
	list      *namedList
}

// search remembers why look-ups gave nothing.
type search struct {
	// uncertain is an error after which the thing may exist all the same.
	uncertain error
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
		if q.uncertain == nil {
			q.uncertain = err
		}
	}
	return err == nil
}

// shouldStop reports that further look-ups would fail in the same way.
func (q *search) shouldStop() bool {
	return q.uncertain != nil && clients.StatusOf(q.uncertain) != http.StatusServiceUnavailable
}

// findSingle takes the name of a migration, a drain, a rebalance or a restore. Failing that it
// takes a namespace, which stands for its latest move or deletion; cluster may say whose.
// A name that can mean two things is refused with the choices.
func (s *session) findSingle(ctx context.Context, name, cluster string) (work, error) {
	asking, cancel := context.WithTimeout(ctx, otherMeaningsWait)
	defer cancel()
	var restore *payload.Restore
	var asked sync.WaitGroup
	asked.Go(func() { restore, _ = s.client.GetRestore(asking, name) }) // If it fails, the other look-ups say why.
	found, err := s.findOtherWork(ctx, name, cluster)
	asked.Wait()
	switch {
	case restore == nil || restoreEnded(restore) && err == nil:
		return found, err
	case found.running():
		return work{}, ambiguous(name, []string{
			fmt.Sprintf("the restore of %s: use /v1/drover/restores/%s", restore.Namespace, name), "a move, a drain, a rebalance or a deletion: see it with drover status",
		})
	}
	return work{restore: restore}, nil
}

func (w work) running() bool {
	return w.migration != nil && !ended(w.migration) || w.operation != nil && w.operation.EndedAt == nil || w.deletion != nil && w.deletion.Step != string(deletion.Done)
}

func (s *session) findOtherWork(ctx context.Context, name, cluster string) (work, error) {
	var q search
	var named work
	if m, err := s.client.GetMigration(ctx, name); q.found(err) {
		named.migration = m
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, otherMeaningsWait)
		defer cancel()
	} else if q.shouldStop() {
		return work{}, q.uncertain
	}
	if o, err := s.client.GetOperation(ctx, name); q.found(err) {
		named.operation = o
	}
	var moves []payload.Migration
	if page, err := s.migrations(ctx, name); q.found(err) {
		moves = slices.DeleteFunc(page.Migrations, func(m payload.Migration) bool {
			return m.Namespace != name || cluster != "" && !concerns(&m, cluster)
		})
	}
	running := slices.DeleteFunc(slices.Clone(moves), func(m payload.Migration) bool { return m.EndedAt != nil })
	switch {
	case named != work{}:
		return chooseNamed(name, named, running)
	case len(running) > 1:
		return work{}, ambiguous(name, describeMoves(running))
	case len(running) == 1:
		return work{migration: &running[0]}, nil
	}
	return s.findLatest(ctx, &q, name, cluster, moves)
}

// concerns reports whether a migration's namespace is in the cluster, or was when it ran.
func concerns(m *payload.Migration, cluster string) bool {
	if l := m.Location; l != nil && l.State == statePresent {
		return l.Cluster == cluster
	}
	return m.Origin.Cluster == cluster || m.Destination.Cluster == cluster
}

// chooseNamed weighs what bears the name against the running moves of a namespace of that name.
func chooseNamed(name string, named work, running []payload.Migration) (work, error) {
	m, o := named.migration, named.operation
	switch {
	case m != nil && o != nil && !ended(m) && o.EndedAt == nil:
		return work{}, ambiguous(name, []string{
			fmt.Sprintf("the migration of %s: use that namespace's name", m.Namespace),
			fmt.Sprintf("the %s of %s: use /v1/drover/operations/%s, or wait for the migration to end", o.Kind, place(o.Subject), name),
		})
	case m != nil && (o == nil || o.EndedAt != nil):
		named.operation = nil
	default:
		named.migration = nil
	}
	others := slices.DeleteFunc(running, func(other payload.Migration) bool { return other.Name == name })
	if len(others) == 0 {
		return named, nil
	}
	if named.migration != nil {
		return work{}, ambiguous(name, append(describeMoves(others), fmt.Sprintf("the migration named %s, of %s: use /v1/drover/migrations/%[1]s", name, m.Namespace)))
	}
	return work{}, ambiguous(name, append(describeMoves(others), fmt.Sprintf("the %s named %s: use /v1/drover/operations/%[2]s", o.Kind, name)))
}

func describeMoves(moves []payload.Migration) (choices []string) {
	for _, m := range moves {
		choices = append(choices, fmt.Sprintf("migration %s, of %s from %s to %s", m.Name, m.Namespace, place(m.Origin), place(m.Destination)))
	}
	return choices
}

func ambiguous(name string, choices []string) error {
	refusal := exitf(exitRefused, "%s can mean several things, so nothing was done:", name)
	for _, choice := range choices {
		refusal = refusal.and("  - " + choice)
	}
	return refusal
}

// findLatest is find for a namespace that is not moving. moves are newest first.
func (s *session) findLatest(ctx context.Context, q *search, name, cluster string, moves []payload.Migration) (work, error) {
	var latest work
	if len(moves) > 0 {
		latest.migration = &moves[0]
	}
	if d, err := s.client.GetDeletion(ctx, name, cluster); q.found(err) && (latest.migration == nil || deletedSince(d, latest.migration)) {
		if latest = (work{deletion: d}); d.Step != string(deletion.Done) {
			return latest, nil
		}
	}
	var homes []payload.Namespace
	var choices []string
	page, _ := s.namespaces(ctx, name) // If it fails, nothing more is known.
	for _, n := range page.Namespaces {
		if n.State != "deleting" && cmp.Or(cluster, n.Cluster) == n.Cluster {
			homes = append(homes, n)
			choices = append(choices, fmt.Sprintf("the namespace on %s, which is not moving: drover status %s --cluster %[1]s", n.Cluster, name))
		}
	}
	switch {
	case len(homes) > 1:
		return work{}, ambiguous(name, choices)
	case latest != work{}:
		return latest, nil
	case q.uncertain != nil:
		return work{}, q.uncertain
	case q.denied == q.tried:
		return work{}, q.lastDenial
	}
	refusal := exitf(exitRefused, "there is no migration, drain or rebalance %.140q, and no namespace of that name has been moved or deleted lately", name)
	if len(homes) == 1 {
		return work{}, quietError{refusal.and(fmt.Sprintf("%s is on %s now.", name, homeOfNamespace(homes[0]))), homes[0]}
	}
	return work{}, refusal.and("See what there is with: drover status")
}

// quietError is find's refusal of a namespace that exists, and has no work on record.
type quietError struct {
	*exitError
	namespace payload.Namespace
}

func (e quietError) Unwrap() error { return e.exitError }

func homeOfNamespace(n payload.Namespace) string {
	return place(payload.Place{Cluster: n.Cluster, Node: n.HomeNode})
}

func deletedSince(d *payload.Deletion, m *payload.Migration) bool {
	return d.Reason == string(deletion.Deleted) && (d.Receipt == nil || time.Time(d.Receipt.FinishedAt).After(time.Time(m.CreatedAt)))
}

// onlyMigration is for commands that act on one migration. name is what was found to mean w.
func (w work) onlyMigration(name string) (*payload.Migration, error) {
	switch {
	case w.migration != nil:
		return w.migration, nil
	case w.list != nil:
		return nil, exitf(exitRefused, "%s is a list, and this command takes one migration: see them with 'drover status %[1]s'", name)
	case w.deletion != nil && w.deletion.Location != nil:
		return nil, exitf(exitRefused, "%s is not a migration, and is not moving: %s", name, whereNow(name, w.deletion.Location))
	}
	return nil, exitf(exitRefused, "%s is not a migration: see them with 'drover list migrations'", name)
}
