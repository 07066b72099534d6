package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/movelist"
	"github.com/droverdb/drover/entities/migration"
)

// The JSON results of a move from a file.
type (
	manyPlans struct {
		Plans []payload.MigrationPlan `json:"plans"`
	}
	manyMigrations struct {
		Migrations []payload.Migration `json:"migrations"`
	}
)

// moveFromFile starts nothing unless every row has passed its dry run.
func (s *session) moveFromFile(ctx context.Context, f *moveFlags) error {
	rows, err := s.readMoves(f)
	if err != nil {
		return err
	}
	if f.at.relative && f.name != "" {
		earlier, _ := s.moveList(ctx, f.name) // If there is none, the time is new.
		for _, m := range slices.Backward(earlier.Migrations) {
			f.at.keepTimeOf(&m)
		}
	}
	requests, plans, err := s.checkMoves(ctx, rows, f)
	if err != nil {
		return err
	}
	if len(plans) > 0 {
		s.announceTime(f)
	}
	if f.dryRun {
		return present(s, manyPlans{plans}, printPlans)
	}
	for _, plan := range plans {
		printWarnings(s.notes(), plan.Namespace, plan.Warnings)
	}
	var started manyMigrations
	for i, request := range requests {
		_, m, err := s.client.CreateMigration(ctx, request)
		if err != nil {
			return classify(ctx, err).and(fmt.Sprintf("That was line %d. The %s before it go on, and the rows after it were not started.", rows[i].Line, count(i, "move")))
		}
		started.Migrations = append(started.Migrations, *m)
		s.announce(m)
	}
	if len(plans) == 0 && slices.ContainsFunc(started.Migrations, func(m payload.Migration) bool { return m.Hold && !ended(&m) }) {
		s.announceTime(f) // It is the first run's.
	}
	work := s.followedMigrations(f.name, started, endedOrHeld)
	if f.detach {
		return cmp.Or(detach(s, started, work), checkGoals(requests, started, started), checkNoneUndone(started))
	}
	ended, err := s.followAll(ctx, work, "complete", migration.Completed, migration.Ready)
	if err != nil {
		return err
	}
	return checkGoals(requests, started, ended)
}

// followAll follows a list and shows it. It fails unless each migration is then in a wanted phase.
func (s *session) followAll(ctx context.Context, work followed[manyMigrations], goal string, wanted ...migration.Phase) (manyMigrations, error) {
	now, err := follow(ctx, s, work)
	if err != nil {
		return now, err
	}
	if err := present(s, now, func(p printer, all manyMigrations) { printList(p, work.name, all.Migrations) }); err != nil {
		return now, err
	}
	failed := slices.DeleteFunc(slices.Clone(now.Migrations), func(m payload.Migration) bool { return slices.Contains(wanted, phaseOf(&m)) })
	if len(failed) > 0 {
		return now, exitf(exitFailed, "%d of %s did not %s", len(failed), count(len(now.Migrations), "move"), goal)
	}
	return now, nil
}

// checkGoals fails if a row's migration has completed, and its namespace is not where the row says.
func checkGoals(requests []payload.MigrationRequest, started, now manyMigrations) error {
	code, lines := exitOK, []string(nil)
	for i, m := range now.Migrations {
		if missed := missedGoal(&m, requests[i].Destination, ended(&started.Migrations[i])); missed != exitOK {
			code, lines = cmp.Or(code, missed), append(lines, fmt.Sprintf("  - migration %s ended at %s, and %s", m.Name, optionalClock(m.EndedAt), whereNow(m.Namespace, m.Location)))
		}
	}
	if code == exitOK {
		return nil
	}
	return exitf(code, "%s had ended already, and a new move needs a new --name:", count(len(lines), "move")).and(lines...)
}

// undone reports whether a migration has ended without moving anything.
func undone(m *payload.Migration) bool { return ended(m) && phaseOf(m) != migration.Completed }

// checkNoneUndone keeps a list that was cancelled from passing for one that has started.
func checkNoneUndone(all manyMigrations) error {
	if over := slices.DeleteFunc(slices.Clone(all.Migrations), func(m payload.Migration) bool { return !undone(&m) }); len(over) > 0 {
		return exitf(exitFailed, "%d of %s had failed or been cancelled, and a new move needs a new --name", len(over), count(len(all.Migrations), "move"))
	}
	return nil
}

func (s *session) readMoves(f *moveFlags) ([]movelist.Row, error) {
	input := s.env.Stdin
	if f.file != "-" {
		file, err := os.Open(f.file)
		if err != nil {
			return nil, usagef("--from-file: %w", err)
		}
		defer file.Close()
		input = file
	}
	rows, err := movelist.Read(input, f.to)
	if err != nil {
		return nil, usagef("%s cannot be used, and nothing was started:\n%w", f.file, err)
	}
	return rows, nil
}

// checkMoves reports every row that would be refused.
func (s *session) checkMoves(ctx context.Context, rows []movelist.Row, f *moveFlags) (requests []payload.MigrationRequest, plans []payload.MigrationPlan, err error) {
	known, err := s.topology(ctx)
	if err != nil {
		return nil, nil, err
	}
	sum := newListTotals(f.hold || !f.at.time.IsZero())
	plans = []payload.MigrationPlan{}
	var bad []badRow
	for _, row := range rows {
		report := func(reason string, blockers ...payload.Blocker) {
			bad = append(bad, known.rejectRow(row, reason, blockers...))
		}
		destination, err := known.resolve(row.Destination)
		if err != nil {
			report(err.Error())
			continue
		}
		request := f.request(row.Namespace, destination)
		request.Name = when(f.name != "", f.name+"-"+row.Namespace)
		requests = append(requests, request)
		if m := s.alreadyAsked(ctx, request); m != nil {
			switch spent := fmt.Sprintf("migration %s has ended as %s, and is not started again: use a new --name", m.Name, m.Phase); {
			case missedGoal(m, destination, true) == exitRefused:
				report(fmt.Sprintf("migration %s has ended, and %s: use a new --name", m.Name, whereNow(m.Namespace, m.Location)))
			case undone(m) && f.dryRun:
				report(spent)
			case undone(m):
				s.errs.line("Warning: %s.", spent) // The other rows may have yet to start.
			}
			continue
		}
		request.DryRun = true
		plan, _, err := s.client.CreateMigration(ctx, request)
		if refusal, ok := errors.AsType[*clients.Refusal](err); ok && slices.Contains([]int{http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity}, refusal.Status) {
			report(refusal.Error(), refusal.Blockers...)
			continue
		} else if err != nil {
			return nil, nil, err
		}
		known.addWarnings(plan)
		plans = append(plans, *plan)
		sum.add(plan, destination.Node != "" || known.hasOneNode(plan.Destination.Cluster))
		if len(plan.Blockers) > 0 {
			report("", plan.Blockers...)
		}
	}
	if len(bad) > 0 {
		return nil, nil, refuseRows(f.file, bad)
	}
	if problems := sum.problems(); len(problems) > 0 {
		return nil, nil, exitf(exitRefused, "%s could not finish, and nothing was started:", f.file).and(problems...)
	}
	return requests, plans, nil
}

// alreadyAsked returns the migration that an earlier run under the same --name started for a row, or nil.
func (s *session) alreadyAsked(ctx context.Context, request payload.MigrationRequest) *payload.Migration {
	if request.Name == "" {
		return nil
	}
	m, err := s.client.GetMigration(ctx, request.Name)
	if err != nil || m.Namespace != request.Namespace || !within(m.Destination, request.Destination) {
		return nil
	}
	return m
}

// followedMigrations takes the list's name, if it has one.
func (s *session) followedMigrations(name string, started manyMigrations, over func(*payload.Migration) bool) followed[manyMigrations] {
	current := manyMigrations{slices.Clone(started.Migrations)}
	return followed[manyMigrations]{
		name: name, cancellable: true,
		fetch: func(ctx context.Context) (manyMigrations, error) {
			for i := range current.Migrations {
				known := &current.Migrations[i]
				if phaseOf(known).Ended() {
					continue
				}
				m, err := s.client.GetMigration(ctx, known.Name)
				if err != nil {
					return current, err
				}
				// The rows after a queued one are seldom further, so they can wait for their turn.
				if *known = *m; phaseOf(m) == migration.Pending {
					break
				}
			}
			return current, nil
		},
		frame: func(all manyMigrations) frame { return manyFrame(all, over) },
		over: func(all manyMigrations) bool {
			return !slices.ContainsFunc(all.Migrations, func(m payload.Migration) bool { return !over(&m) })
		},
	}
}

func manyFrame(all manyMigrations, isOver func(*payload.Migration) bool) (f frame) {
	over := 0
	for _, m := range all.Migrations {
		f.done, f.total = f.done+m.Progress.BytesDone, f.total+m.Progress.BytesTotal
		if isOver(&m) {
			over++
		}
		for _, notice := range migrationFrame(&m).notices {
			f.notices = append(f.notices, m.Namespace+": "+notice)
		}
	}
	f.phase = fmt.Sprintf("%d of %s over", over, count(len(all.Migrations), "move"))
	return f
}

func printPlans(p printer, all manyPlans) {
	rows := [][]string{{"NAMESPACE", "FROM", "TO", "SHARDS", "SIZE", "ESTIMATE"}}
	for _, plan := range all.Plans {
		rows = append(rows, []string{plan.Namespace, place(plan.Origin), place(plan.Destination), number(plan.Shards), size(plan.Bytes), seconds(plan.EstimatedSeconds)})
	}
	p.table(rows...)
	for _, plan := range all.Plans {
		printWarnings(p, plan.Namespace, plan.Warnings)
	}
	p.line("No blockers. Nothing was changed.")
}
