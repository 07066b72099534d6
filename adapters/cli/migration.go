package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
)

func phaseOf(m *payload.Migration) migration.Phase { return migration.Phase(m.Phase) }

// endedOrHeld reports whether a migration has ended, or waits for an operator's cutover.
func endedOrHeld(m *payload.Migration) bool {
	return phaseOf(m).Ended() || phaseOf(m) == migration.Ready && m.Hold && m.CutoverAt == nil && m.Error == ""
}

func (s *session) followedMigration(name string, over func(*payload.Migration) bool) followed[*payload.Migration] {
	return followed[*payload.Migration]{
		name: name, cancellable: true, frame: migrationFrame, over: over,
		fetch: func(ctx context.Context) (*payload.Migration, error) { return s.client.GetMigration(ctx, name) },
	}
}

// followMigration follows until over says so, and fails unless the migration is
// held or has ended as wanted. One that had completed before must have its namespace
// at the goal still.
func (s *session) followMigration(ctx context.Context, m *payload.Migration, goal payload.Place, over func(*payload.Migration) bool, wanted ...migration.Phase) error {
	late := ended(m)
	m, err := follow(ctx, s, s.followedMigration(m.Name, over))
	if err != nil {
		return err
	}
	var failure error
	if ended(m) && !slices.Contains(wanted, phaseOf(m)) {
		failure = exitf(exitFailed, "migration %s ended as %s: %s", m.Name, m.Phase, outcome(m))
	} else if code := missedGoal(m, goal, late); code != exitOK {
		failure = exitf(code, "migration %s ended at %s, and %s", m.Name, optionalClock(m.EndedAt), whereNow(m.Namespace, m.Location)).
			and("Nothing was changed. A new move needs a new --name, or none.")
	}
	if failure != nil {
		return cmp.Or(present(s, m, func(printer, *payload.Migration) {}), failure)
	}
	if late {
		s.notes().line("Migration %s had ended already, so nothing was changed.", m.Name)
	}
	return present(s, m, func(p printer, m *payload.Migration) { p.marked(green, m.Phase+":", "%s", outcome(m)) })
}

func migrationFrame(m *payload.Migration) frame {
	return frameOf(m.Phase, m.Progress, m.Conditions)
}

func frameOf(phase string, progress payload.Progress, conditions []payload.Condition) frame {
	f := frame{phase: phase, done: progress.BytesDone, total: progress.BytesTotal}
	f.detail = when(progress.Backlog > 0, "backlog "+number(progress.Backlog))
	for _, c := range conditions {
		f.notices = append(f.notices, c.Type+": "+c.Message)
	}
	return f
}

// outcome is one sentence on a migration that has ended or is held.
func outcome(m *payload.Migration) string {
	if movedSince(m) {
		return fmt.Sprintf("%s. The move ended at %s%s.", whereNow(m.Namespace, m.Location), optionalClock(m.EndedAt), when(m.Error != "", ": "+m.Error))
	}
	switch phaseOf(m) {
	case migration.Completed:
		text := fmt.Sprintf("%s is on %s. Copied %s in %s; requests were held for %s.", m.Namespace, place(m.Destination), size(m.Progress.BytesDone), took(m), seconds(m.PauseMs/1000))
		if m.Receipt != nil {
			text += fmt.Sprintf(" Verified %s in %s.", count(m.Receipt.Objects, "object"), count(m.Receipt.Shards, "shard"))
			text += when(m.Receipt.Questions > 0, fmt.Sprintf(" Both copies answered %s alike.", count(m.Receipt.Questions, "question")))
		}
		return text + when(m.KeptSnapshot != "", fmt.Sprintf(" The origin's copy stays for %s, as snapshot %s.", m.KeepOrigin, m.KeptSnapshot))
	case migration.Ready:
		return fmt.Sprintf("%s is copied to %s and is kept up to date. Finish with: drover cutover %s", m.Namespace, place(m.Destination), m.Name)
	default:
		return fmt.Sprintf("%s did not leave %s: %s", m.Namespace, place(m.Origin), m.Error)
	}
}

func took(m *payload.Migration) string {
	if m.EndedAt == nil {
		return ""
	}
	return duration(time.Time(*m.EndedAt).Sub(time.Time(m.CreatedAt)))
}

func printMigration(p printer, m *payload.Migration) {
	progress := m.Progress
	var timeline []string
	for _, step := range m.Timeline {
		timeline = append(timeline, fmt.Sprintf("%s +%s", step.Phase, duration(time.Time(step.At).Sub(time.Time(m.CreatedAt)))))
	}
	fields := [][2]string{
		{"Migration", m.Name},
		{"Namespace", m.Namespace},
		{"From", place(m.Origin)},
		{"To", place(m.Destination)},
		{"Phase", m.Phase + when(m.Hold && m.CutoverAt == nil && m.EndedAt == nil, " (stops at Ready until a cutover)")},
		{"Set for", optionalClock(m.CutoverAt)},
		{"Now", whereNow(m.Namespace, m.Location)},
		{"Copied", fmt.Sprintf("%s of %s, %d of %s, %d of %s", size(progress.BytesDone), size(progress.BytesTotal),
			progress.ShardsDone, count(progress.ShardsTotal, "shard"), progress.ObjectsDone, count(progress.ObjectsTotal, "object"))},
		{"Backlog", when(progress.Backlog > 0, count(progress.Backlog, "write"))},
		{"Limit", when(m.MaxBytesPerSecond > 0, size(m.MaxBytesPerSecond)+"/s")},
		{"Pause", when(m.PauseMs > 0, seconds(m.PauseMs/1000))},
		{"Kept copy", when(m.KeptSnapshot != "", "snapshot "+m.KeptSnapshot+", for "+m.KeepOrigin)},
		{"Cutovers", when(m.Attempts > 0, number(m.Attempts))},
		{"Declared down", strings.Join(m.DownNodes, ", ")},
		{"Started", clock(m.CreatedAt)},
		{"Asked by", m.RequestedBy},
		{"Cancelled by", m.CancelledBy},
		{"Settled by", m.SettledBy},
		{"Timeline", strings.Join(timeline, ", ")},
		{"Error", m.Error},
	}
	if r := m.Receipt; r != nil {
		fields = append(fields,
			[2]string{"Verified", fmt.Sprintf("%s in %s (%d inactive), %s, %d copied again", count(r.Objects, "object"), count(r.Shards, "shard"), r.InactiveShards, count(r.Changes, "change"), r.Mismatches)},
			[2]string{"Questions", number(r.Questions) + " searches and filters compared"},
			[2]string{"Digests", "objects " + r.ObjectDigest + ", metadata " + r.MetadataDigest})
	}
	p.fields(withConditions(m.Conditions, fields)...)
}

func printMigrations(p printer, migrations []payload.Migration) {
	rows := [][]string{{"MIGRATION", "NAMESPACE", "FROM", "TO", "PHASE", "COPIED", "STARTED", "NOTE"}}
	for _, m := range migrations {
		note := m.Error
		if len(m.Conditions) > 0 {
			note = m.Conditions[0].Message
		}
		if movedSince(&m) {
			note = whereNow(m.Namespace, m.Location) + when(note != "", "; "+note)
		}
		rows = append(rows, []string{
			m.Name, m.Namespace, place(m.Origin), place(m.Destination), m.Phase,
			share(m.Progress), age(m.CreatedAt), note,
		})
	}
	p.table(rows...)
}

// share is how much has been copied: the size if that is all, and otherwise a percentage.
func share(p payload.Progress) string {
	if p.BytesDone >= p.BytesTotal {
		return size(p.BytesDone)
	}
	return number(100*p.BytesDone/max(p.BytesTotal, 1)) + "%"
}

// printWarnings names the namespace, if one is given.
func printWarnings(p printer, namespace string, warnings []string) {
	for _, warning := range warnings {
		p.line("Warning%s: %s.", when(namespace != "", " for "+namespace), warning)
	}
}

func printPlan(p printer, plan *payload.MigrationPlan) {
	p.fields(
		[2]string{"Namespace", plan.Namespace},
		[2]string{"From", place(plan.Origin)},
		[2]string{"To", place(plan.Destination)},
		[2]string{"Size", size(plan.Bytes) + " in " + count(plan.Shards, "shard")},
		[2]string{"Free there", size(plan.FreeDiskBytes) + " of disk, " + size(plan.FreeMemoryBytes) + " of memory"},
		[2]string{"Estimate", seconds(plan.EstimatedSeconds)},
	)
	printWarnings(p, "", plan.Warnings)
	if len(plan.Blockers) == 0 {
		p.line("No blockers. Nothing was changed.")
	}
}
