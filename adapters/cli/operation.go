package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/usecases/placement"
)

// operationFlags are those that a drain and a rebalance share.
type operationFlags struct {
	cluster, name  string
	concurrency    int64
	rate           byteRate
	dryRun, detach bool
}

func (s *session) addOperationFlags(command *cobra.Command, f *operationFlags, cluster string) {
	flags := command.Flags()
	s.addClusterFlag(command, &f.cluster, cluster)
	flags.StringVar(&f.name, "name", "", "the operation's name, which makes the command safe to repeat")
	flags.Int64Var(&f.concurrency, "concurrency", 2, "moves at once, 1 to 16")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the plan, and change nothing")
	addRateFlag(command, &f.rate)
	addDetachFlag(command, &f.detach)
	command.PreRunE = func(*cobra.Command, []string) error {
		if f.concurrency < 1 || f.concurrency > 16 {
			return usagef("--concurrency is %d: use 1 to 16", f.concurrency)
		}
		return nil
	}
}

// startedOperation goes on from the server's answer: a dry run's plan, or an operation.
func (s *session) startedOperation(ctx context.Context, plan *payload.OperationPlan, o *payload.Operation, detached bool) error {
	if plan != nil {
		s.warnOfUpgrades(ctx, func(topology) []payload.Move { return plan.Moves })
		if err := present(s, plan, printOperationPlan); err != nil || len(plan.Stuck) == 0 {
			return err
		}
		return exitf(exitRefused, "%s cannot be moved:", count(len(plan.Stuck), "namespace")).and(stuckLines(plan.Stuck)...)
	}
	if o.EndedAt == nil {
		s.notes().line("Started the %s as %s.", kindAndSubject(o), o.Name)
		if o.Kind != string(placement.Return) {
			s.warnOfUpgrades(ctx, func(known topology) []payload.Move { return known.possibleMoves(o) })
		}
		if detached {
			return detach(s, o, followed[work]{name: o.Name, cancellable: true})
		}
	}
	return s.followOperation(ctx, o, placement.Completed)
}

func (s *session) cancelOperation(ctx context.Context, name string, detached bool) error {
	o, err := s.client.CancelOperation(ctx, name)
	if err != nil {
		return err
	}
	if detached {
		return detach(s, o, followed[work]{name: name})
	}
	return s.followOperation(ctx, o, placement.Cancelled)
}

func (s *session) followOperation(ctx context.Context, o *payload.Operation, wanted placement.Phase) error {
	name, late := o.Name, o.EndedAt != nil
	var copying []payload.Migration
	o, err := follow(ctx, s, followed[*payload.Operation]{
		name: name, cancellable: true,
		fetch: func(ctx context.Context) (*payload.Operation, error) {
			o, err := s.client.GetOperation(ctx, name)
			if err == nil {
				copying = s.migrationsOf(ctx, o)
			}
			return o, err
		},
		frame: func(o *payload.Operation) frame { return operationFrame(o, copying) },
		over:  func(o *payload.Operation) bool { return o.EndedAt != nil },
	})
	if err != nil {
		return err
	}
	moved := fmt.Sprintf("moved %s (%s)", count(o.Moved, "namespace"), size(o.MovedBytes))
	if o.Phase != string(wanted) {
		if err := present(s, o, func(printer, *payload.Operation) {}); err != nil {
			return err
		}
		return exitf(exitFailed, "%s %s %s and ended as %s%s", o.Kind, o.Name, moved, o.Phase, when(o.Error != "", ": "+o.Error)).and(stuckLines(o.Stuck)...)
	}
	now := o.SubjectNow
	if wanted == placement.Completed && now != nil && (!now.Drained || late && now.Namespaces > o.LeftBehindTotal) {
		return cmp.Or[error](present(s, o, func(printer, *payload.Operation) {}),
			exitf(exitRefused, "drain %s ended at %s, and %s", o.Name, optionalClock(o.EndedAt), subjectNow(o)).and("A new drain needs a new --name, or none."))
	}
	if late {
		s.notes().line("The %s %s had ended at %s, so nothing was changed.", o.Kind, o.Name, optionalClock(o.EndedAt))
	}
	return present(s, o, func(p printer, o *payload.Operation) {
		p.marked(green, o.Phase+":", "the %s %s.", kindAndSubject(o), moved)
		printLeftBehind(p, o.LeftBehind, o.LeftBehindTotal)
		printLocalSnapshots(p, o.LocalSnapshots)
		if now != nil && !now.Drained {
			p.line("%s.", subjectNow(o))
		} else if o.Kind == string(placement.Drain) {
			p.line("It takes no new namespace until: drover drain --undo %s%s", when(o.Subject.Node == "", "--cluster "), place(o.Subject))
		}
	})
}

func kindAndSubject(o *payload.Operation) string {
	if o.Kind == string(placement.Return) {
		return "return to " + place(o.Subject)
	}
	return o.Kind + " of " + place(o.Subject)
}

func printLeftBehind(p printer, first []payload.Stuck, total int64) {
	if total == 0 {
		return
	}
	p.line("Left behind: %s.", count(total, "namespace"))
	for _, line := range stuckLines(first) {
		p.line("%s", line)
	}
	if total > int64(len(first)) {
		p.line("The same command with --dry-run names them all.")
	}
}

// subjectNow is a clause on what an ended drain emptied. It is empty if the server did not say.
func subjectNow(o *payload.Operation) string {
	if o.SubjectNow == nil {
		return ""
	}
	return fmt.Sprintf("%s is %sdrained now, with %s", place(o.Subject), when(!o.SubjectNow.Drained, "not "), count(o.SubjectNow.Namespaces, "namespace"))
}

// migrationsOf leaves out a move whose migration is yet to be created.
func (s *session) migrationsOf(ctx context.Context, o *payload.Operation) (migrations []payload.Migration) {
	for _, move := range o.Moving {
		if m, err := s.client.GetMigration(ctx, move.Migration); err == nil {
			migrations = append(migrations, *m)
		}
	}
	return migrations
}

func operationFrame(o *payload.Operation, copying []payload.Migration) frame {
	f := manyFrame(manyMigrations{copying}, ended)
	f.phase = fmt.Sprintf("%s %d/%d", o.Phase, o.Moved, o.Moved+o.Remaining)
	f.total = o.MovedBytes + o.RemainingBytes
	f.done = min(o.MovedBytes+f.done, f.total)
	for i, move := range o.Moving {
		f.detail += when(i > 0, ", ") + move.Namespace
	}
	if o.Waiting != "" {
		f.notices = append(f.notices, "Waiting: "+o.Waiting)
	}
	for _, stuck := range o.Stuck {
		f.notices = append(f.notices, "Stuck: "+stuck.Namespace+": "+stuck.Reason)
	}
	return f
}

func stuckLines(stuck []payload.Stuck) (lines []string) {
	for _, s := range stuck {
		lines = append(lines, "  - "+s.Namespace+": "+s.Reason)
	}
	return lines
}

func printOperationPlan(p printer, plan *payload.OperationPlan) {
	var total int64
	moves := [][]string{{"NAMESPACE", "FROM", "TO", "SIZE"}}
	for _, m := range plan.Moves {
		total += m.Bytes
		moves = append(moves, []string{m.Namespace, place(m.Origin), place(m.Destination), size(m.Bytes)})
	}
	if len(plan.Moves) > 0 {
		p.table(moves...)
		p.line("")
	}
	nodes := [][]string{{"NODE", "NOW", "AFTER"}}
	for _, n := range plan.Nodes {
		nodes = append(nodes, []string{n.Cluster + "/" + n.Node, size(n.BytesBefore), size(n.BytesAfter)})
	}
	p.table(nodes...)
	p.line("")
	staying := slices.Concat(plan.Stuck, plan.LeftBehind)
	printLeftBehind(p, staying, int64(len(staying)))
	printLocalSnapshots(p, plan.LocalSnapshots)
	p.line("The plan has %s (%s). Nothing was changed.", count(len(plan.Moves), "move"), size(total))
}

func printOperation(p printer, o *payload.Operation) {
	fields := [][2]string{
		{"Operation", o.Name},
		{"Kind", kindAndSubject(o)},
		{"To", place(o.Destination)},
		{"Excluded", strings.Join(o.Exclude, ", ")},
		{"Phase", o.Phase},
		{"Now", subjectNow(o)},
		{"Moved", fmt.Sprintf("%s (%s)", count(o.Moved, "namespace"), size(o.MovedBytes))},
		{"Remaining", when(o.Remaining > 0, fmt.Sprintf("%s (%s)", count(o.Remaining, "namespace"), size(o.RemainingBytes)))},
		{"Started", clock(o.CreatedAt)},
		{"Ended", optionalClock(o.EndedAt)},
		{"Waiting", o.Waiting},
		{"Error", o.Error},
	}
	for _, m := range o.Moving {
		fields = append(fields, [2]string{"Moving", fmt.Sprintf("%s to %s, as migration %s", m.Namespace, place(m.Destination), m.Migration)})
	}
	for _, stuck := range o.Stuck {
		fields = append(fields, [2]string{"Stuck", stuck.Namespace + ": " + stuck.Reason})
	}
	p.fields(fields...)
	printLeftBehind(p, o.LeftBehind, o.LeftBehindTotal)
	printLocalSnapshots(p, o.LocalSnapshots)
}

func printOperations(p printer, operations []payload.Operation) {
	rows := [][]string{{"OPERATION", "KIND", "OF", "PHASE", "MOVED", "LEFT", "STARTED", "NOTE"}}
	for _, o := range operations {
		note := o.Error + o.Waiting
		if o.SubjectNow != nil && !o.SubjectNow.Drained {
			note = subjectNow(&o) + when(note != "", "; "+note)
		}
		rows = append(rows, []string{o.Name, o.Kind, place(o.Subject), o.Phase, number(o.Moved), number(o.Remaining), age(o.CreatedAt), note})
	}
	p.table(rows...)
}
