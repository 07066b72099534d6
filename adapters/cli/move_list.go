package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
)

// namedList is the migrations that `move --from-file --name` has started, oldest first.
type namedList struct {
	name string
	manyMigrations
	// unreachable are the clusters that may have more of them.
	unreachable []string
}

// moveList returns a list without migrations if it fails.
func (s *session) moveList(ctx context.Context, name string) (*namedList, error) {
	page, err := gather(func(cursor string) (*payload.MigrationPage, error) {
		return s.client.GetMigrationList(ctx, name, cursor, pageSize)
	}, func(all, page *payload.MigrationPage) string {
		all.Migrations, all.UnreachableClusters = concat(all.Migrations, page.Migrations), union(all.UnreachableClusters, page.UnreachableClusters)
		return page.NextCursor
	})
	if err != nil {
		return &namedList{name: name}, err
	}
	slices.Reverse(page.Migrations)
	return &namedList{name: name, manyMigrations: manyMigrations{page.Migrations}, unreachable: page.UnreachableClusters}, nil
}

func (l *namedList) running() bool {
	return slices.ContainsFunc(l.Migrations, func(m payload.Migration) bool { return !ended(&m) })
}

// find is findSingle, and also takes the name of a list.
func (s *session) find(ctx context.Context, name, cluster string) (work, error) {
	if cluster != "" {
		return s.findSingle(ctx, name, cluster) // The name is a namespace's.
	}
	began := time.Now()
	asking, stop := context.WithCancel(ctx)
	defer stop()
	var list *namedList
	var asked sync.WaitGroup
	asked.Go(func() { list, _ = s.moveList(asking, name) }) // If it fails, the other look-ups say why.
	other, err := s.findSingle(ctx, name, cluster)
	if err == nil && other.running() {
		cutoff := time.AfterFunc(otherMeaningsWait-time.Since(began), stop)
		defer cutoff.Stop()
	}
	asked.Wait()
	return orList(list, other, err)
}

// orList weighs the list of a name against what else the name was found to mean.
func orList(list *namedList, other work, otherErr error) (work, error) {
	switch {
	case len(list.Migrations) == 0:
		return other, otherErr
	case list.running() && (other.running() || other.restore != nil && !restoreEnded(other.restore)):
		return work{}, ambiguous(list.name, []string{
			fmt.Sprintf("the list of %s: use their own names, such as %s", count(len(list.Migrations), "move"), list.Migrations[0].Name),
			"other work of that name, or on a namespace of that name: see it with drover status",
		})
	case list.running() || otherErr != nil:
		return work{list: list}, nil
	}
	return other, nil
}

// checkWhole fails if a cluster that does not answer may have more of the list.
func (l *namedList) checkWhole() error {
	if len(l.unreachable) == 0 {
		return nil
	}
	return exitf(exitUnreachable, "list %s may have more moves on %s, which did not answer", l.name, strings.Join(l.unreachable, ", ")).and("Run the command again when it does. See: drover doctor")
}

func (s *session) listStatus(ctx context.Context, l *namedList, watch bool) error {
	if !watch {
		s.warnUnreachable(l.unreachable)
		return present(s, l.manyMigrations, func(p printer, all manyMigrations) { printList(p, l.name, all.Migrations) })
	}
	return s.awaitList(ctx, l, endedOrHeld)
}

// awaitList fails as the command that started the list would.
func (s *session) awaitList(ctx context.Context, l *namedList, over func(*payload.Migration) bool) error {
	now, err := s.followAll(ctx, s.followedMigrations(l.name, l.manyMigrations, over), "complete", migration.Completed, migration.Ready)
	if err != nil {
		return err
	}
	goals := make([]payload.MigrationRequest, len(l.Migrations))
	for i, m := range l.Migrations {
		goals[i].Destination = m.Destination
	}
	return cmp.Or(checkGoals(goals, l.manyMigrations, now), l.checkWhole())
}

func (s *session) cutOverList(ctx context.Context, l *namedList, detached bool) error {
	if err := s.amendList(ctx, l, "cut over", s.client.CutOverMigration); err != nil {
		return err
	}
	if detached && l.running() {
		return cmp.Or(detach(s, l.manyMigrations, followed[work]{name: l.name, cancellable: true}), l.checkWhole())
	}
	return s.awaitList(ctx, l, ended)
}

func (s *session) cancelList(ctx context.Context, l *namedList, detached bool) error {
	if !l.running() && slices.ContainsFunc(l.Migrations, func(m payload.Migration) bool { return phaseOf(&m) == migration.Completed }) {
		return cmp.Or[error](l.checkWhole(), exitf(exitRefused, "the moves of list %s have ended, so nothing was cancelled: see drover status %[1]s", l.name))
	}
	if err := s.amendList(ctx, l, "cancelled", s.client.CancelMigration); err != nil {
		return err
	}
	if detached && l.running() {
		return cmp.Or(detach(s, l.manyMigrations, followed[work]{name: l.name}), l.checkWhole())
	}
	work := s.followedMigrations(l.name, l.manyMigrations, ended)
	work.cancellable = false
	_, err := s.followAll(ctx, work, "stay: the cancel came after the commit", migration.Cancelled, migration.Failed)
	return cmp.Or(err, l.checkWhole())
}

// amendList acts on each migration that has not ended, and goes on after one that
// fails. It takes the last first, so that a cancel frees no slot for one that is queued.
func (s *session) amendList(ctx context.Context, l *namedList, done string, amend func(context.Context, string) (*payload.Migration, error)) error {
	code, lines := exitOK, []string(nil)
	for i, known := range slices.Backward(l.Migrations) {
		if ended(&known) {
			continue
		}
		switch m, err := amend(ctx, known.Name); {
		case err == nil:
			l.Migrations[i] = *m
		case clients.StatusOf(err) == http.StatusConflict:
			// It has gone the other way meanwhile, which its end will show.
			s.errs.line("Warning: %v", err)
		case ctx.Err() != nil:
			return err
		default:
			code, lines = cmp.Or(code, classify(ctx, err).code), append(lines, fmt.Sprintf("  - %s: %v", known.Name, err))
		}
	}
	if code == exitOK {
		return nil
	}
	return exitf(code, "%s of list %s may not have been %s, so run the command again:", count(len(lines), "move"), l.name, done).and(lines...)
}

func printList(p printer, name string, migrations []payload.Migration) {
	printMigrations(p, migrations)
	if name != "" && slices.ContainsFunc(migrations, func(m payload.Migration) bool { return !ended(&m) && endedOrHeld(&m) }) {
		p.line("Switch them all with: drover cutover %s", name)
	}
}
