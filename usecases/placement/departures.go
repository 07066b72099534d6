package placement

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// maxForgotten bounds the records that one pass deletes.
const maxForgotten = 100

// Departures is the journal's record of where drains have put one namespace. It
// outlasts their migrations, which expire while the node may still be drained.
type Departures struct {
	Namespace string `json:"namespace" journal:"id"`
	// Moves are oldest first.
	Moves []departure `json:"moves"`
}

// departure is a completed move of a drain.
type departure struct {
	Migration string      `json:"migration" journal:"id"`
	From      fleet.Place `json:"from"`
	To        fleet.Place `json:"to"`
	At        time.Time   `json:"at"`
	// Incarnation tells the namespace from others of its name in another cluster.
	// Within this one, RemovedAt does: it is when the name was given up after the move.
	Incarnation string    `json:"incarnation,omitempty"`
	RemovedAt   time.Time `json:"removed_at,omitzero"`
}

func departureOf(m *migration.Migration) departure {
	return departure{Migration: m.Name, From: m.Origin, To: m.Destination, At: m.CreatedAt().UTC(), Incarnation: m.Incarnation}
}

// drainOfMigration returns the tag of the drain that gave a migration its name, or "".
func drainOfMigration(name string) string {
	if parts := strings.Split(name, "-"); len(parts) == 3 && parts[0] == string(Drain) {
		return parts[1]
	}
	return ""
}

func (d *departure) by(drains []string) bool {
	return slices.Contains(drains, drainOfMigration(d.Migration))
}

// add keeps what is known of a move already.
func (d *Departures) add(move departure) {
	i := slices.IndexFunc(d.Moves, func(known departure) bool { return known.Migration == move.Migration })
	if i >= 0 {
		d.Moves[i].noteRemoval(move.RemovedAt)
		return
	}
	d.Moves = append(d.Moves, move)
	slices.SortStableFunc(d.Moves, func(a, b departure) int { return a.At.Compare(b.At) })
}

// departures returns the moves of some drains, by namespace. It adds to the
// journalled ones what the migrations and the deletions' receipts still say,
// which is all there is of a drain that an earlier release ran.
func (r *Returns) departures(ctx context.Context, drains []string) (map[string]*Departures, error) {
	all := map[string]*Departures{}
	if len(drains) == 0 {
		return all, nil
	}
	add := func(namespace string, move departure) {
		if !move.by(drains) {
			return
		}
		if all[namespace] == nil {
			all[namespace] = &Departures{Namespace: namespace}
		}
		all[namespace].add(move)
	}
	for _, m := range r.Migrations() {
		if m.Phase == migration.Completed {
			add(m.Namespace, departureOf(&m))
		}
	}
	for _, record := range r.Departures.List() {
		for _, move := range record.Moves {
			add(record.Namespace, move)
		}
	}
	if len(all) == 0 {
		return all, nil
	}
	deletions, err := r.Deletions(ctx)
	if err != nil {
		return nil, fmt.Errorf("list deletions: %w", err)
	}
	for _, status := range deletions {
		if record := all[status.Namespace]; record != nil {
			record.noteDeletion(status)
		}
	}
	return all, nil
}

// noteDeletion marks the moves that came before it. One without a receipt is under way.
func (d *Departures) noteDeletion(status deletion.Status) {
	for i, move := range d.Moves {
		if status.Receipt == nil {
			d.Moves[i].noteRemoval(time.Now().UTC())
		} else if !status.Receipt.StartedAt.Before(move.At) {
			d.Moves[i].noteRemoval(status.Receipt.StartedAt)
		}
	}
}

// noteRemoval keeps the first. It leaves out a move to another cluster, whose copy here is always removed.
func (d *departure) noteRemoval(at time.Time) {
	if d.From.Cluster == d.To.Cluster && !at.IsZero() && (!d.removed() || at.Before(d.RemovedAt)) {
		d.RemovedAt = at
	}
}

func (d *departure) removed() bool { return !d.RemovedAt.IsZero() }

// NoteRemoval makes sure that no return takes a later namespace of this name for
// the one that a drain moved. A deletion calls it before it frees the name.
func (r *Returns) NoteRemoval(ctx context.Context, namespace string) error {
	if _, known := r.Departures.Get(namespace); !known {
		return nil
	}
	_, err := r.Departures.Update(ctx, namespace, func(d *Departures) error {
		d.noteDeletion(deletion.Status{})
		return nil
	})
	return err
}

// checkRemembered refuses drains of which some moves are no longer known.
func checkRemembered(s *State, drains []string, all map[string]*Departures) error {
	known := map[string]int{}
	for _, record := range all {
		for _, move := range record.Moves {
			known[drainOfMigration(move.Migration)]++
		}
	}
	for _, o := range s.Operations {
		if slices.Contains(drains, o.Tag) && known[o.Tag] < o.Moved {
			return fault.Conflict.Errorf("drain %s moved %d namespaces, and the records of %d of those moves have expired: %s", o.Name, o.Moved, o.Moved-known[o.Tag], undoWithoutReturn)
		}
	}
	return nil
}

// remember journals what a return may need, and deletes what none can. Only the leader calls it.
func (r *Returns) remember(ctx context.Context) error {
	state := r.Ledger.state()
	wanted := state.returnableDrains()
	all, err := r.departures(ctx, wanted)
	if err != nil {
		return err
	}
	for namespace, record := range all {
		if stored, _ := r.Departures.Get(namespace); !slices.ContainsFunc(record.Moves, func(m departure) bool { return !stored.has(m) }) {
			continue
		}
		if err := r.journal(ctx, namespace, record.Moves...); err != nil {
			return err
		}
	}
	if err := r.adoptEarlierDrains(ctx, state, all); err != nil {
		return err
	}
	return r.forget(ctx, wanted)
}

func (r *Returns) journal(ctx context.Context, namespace string, moves ...departure) error {
	_, err := r.Departures.Update(ctx, namespace, func(d *Departures) error {
		d.Namespace = namespace
		for _, move := range moves {
			d.add(move)
		}
		return nil
	})
	return err
}

func (d *Departures) has(move departure) bool {
	return slices.ContainsFunc(d.Moves, func(m departure) bool { return m.Migration == move.Migration && m.removed() == move.removed() })
}

// adoptEarlierDrains journals which drains emptied a node where an earlier release
// ran them, since their operations will expire.
func (r *Returns) adoptEarlierDrains(ctx context.Context, state State, all map[string]*Departures) error {
	for _, node := range state.drainedOnce() {
		drains := state.drainsOf(node)
		if state.history(node) != nil || checkRemembered(&state, drains, all) != nil {
			continue
		}
		if _, err := r.Ledger.journal.Update(ctx, stateKey, func(s *State) error {
			if s.history(node) == nil && slices.Equal(s.drainsOf(node), drains) {
				s.setDrains(node, drains)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (r *Returns) forget(ctx context.Context, wanted []string) error {
	unwanted := func(move departure) bool { return !move.by(wanted) }
	stale := slices.DeleteFunc(slices.Clone(r.Departures.List()), func(d Departures) bool {
		return len(d.Moves) > 0 && !slices.ContainsFunc(d.Moves, unwanted)
	})
	for _, record := range stale[:min(len(stale), maxForgotten)] {
		var err error
		if slices.ContainsFunc(record.Moves, func(move departure) bool { return move.by(wanted) }) {
			_, err = r.Departures.Update(ctx, record.Namespace, func(d *Departures) error {
				d.Moves = slices.DeleteFunc(d.Moves, unwanted)
				return nil
			})
		} else {
			err = r.Departures.Delete(ctx, record.Namespace, func(d Departures) bool { return len(d.Moves) == len(record.Moves) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
