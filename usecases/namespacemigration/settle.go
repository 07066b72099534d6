package namespacemigration

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

const originLost = "an operator declared the origin lost, and discarded the copy"

// Settle keeps one side of an arriving migration that its origin does not drive:
// because that is gone for good, or has ended or forgotten it.
func (d *Destination) Settle(ctx context.Context, _ fleet.Place, a Amendment) (migration.Status, error) {
	ctx, err := d.Raft.Lead(ctx)
	if err != nil {
		return migration.Status{}, err
	}
	if err := (migration.Amendment{Action: migration.Settle, Keep: a.Keep}).Check(); err != nil {
		return migration.Status{}, err
	}
	records := d.unfinished()
	i := slices.IndexFunc(records, func(r custody.Record) bool { return r.Arriving() != nil && r.Arriving().Name == a.Name })
	if i < 0 {
		return migration.Status{}, noSuchMigration(a.Name)
	}
	r, m := records[i], *records[i].Arriving()
	verdict := unknown
	there, silence := d.standing(ctx, m.Origin, m.Namespace)
	if silence == nil {
		verdict = d.judge(ctx, r, there)
	}

	m.Settled, m.SettledBy = a.Keep, a.By
	outcome, keepOrigin := migration.Completed, a.Keep == migration.OriginSide
	switch {
	case verdict == undecided:
		err = fault.Conflict.Errorf("the origin, %s, answers, so it still decides: try again", m.Origin.Cluster)
	case verdict == abandoned && !keepOrigin:
		err = fault.Conflict.Errorf("the origin, %s, has given this move up and kept %s: only the origin can be kept", m.Origin.Cluster, m.Namespace)
	case verdict != abandoned && keepOrigin && r.Incoming == nil:
		err = fault.Conflict.Errorf("%s has opened %s and may have taken writes, and the origin is not known to have reopened: only the destination can be kept", d.Self.Cluster, m.Namespace)
	case keepOrigin:
		if outcome, m.Error = migration.Failed, originLost; silence == nil {
			m.Error = "an operator kept the origin, and discarded the copy"
		}
		err = d.discard(ctx, &m)
	case r.Incoming == nil:
		err = d.confirmSettled(ctx, &m)
	default:
		err = d.open(ctx, &m, true)
	}
	if err != nil {
		return migration.Status{}, err
	}
	// The origin's journal cannot record the end, so this cluster's does.
	m.Phase, m.Handover = outcome, migration.Handover{}
	m.Timeline = append(slices.Clone(m.Timeline), migration.Step{Phase: outcome, At: time.Now()})
	_, err = d.Journal.Archive.Update(ctx, m.UID, func(kept *migration.Migration) error {
		*kept = m
		return nil
	})
	return migration.Status{Migration: m}, err
}

// confirmSettled is Confirm on an operator's word.
func (d *Destination) confirmSettled(ctx context.Context, m *migration.Migration) error {
	if _, err := d.update(ctx, m.Namespace, func(r *custody.Record) error {
		if answer, _ := r.Answer(m.UID); answer.Accepted {
			answer.Origin, answer.Settled = m.Origin.Cluster, true
			r.Conclude(answer)
		}
		return nil
	}); err != nil {
		return err
	}
	_, err := d.Confirm(ctx, m.Origin, ticketOf(m))
	return err
}

// arrivingStatus says what the destination knows, for when the origin is silent.
func arrivingStatus(r custody.Record) migration.Status {
	status := migration.Status{Migration: *r.Arriving()}
	known := "the destination has opened and serves; the origin had committed"
	if in := r.Incoming; in != nil {
		status.Phase, known = migration.Migrating, "the destination is closed, and "+incompleteness(in)
		if in.Armed {
			known = "the destination is closed; its copy was complete, and may lack the last writes; whether the origin committed is not known"
		}
	}
	status.Conditions = []migration.Condition{{
		Type:    migration.OriginUnreachable,
		Message: fmt.Sprintf("%s does not answer; %s; if it is gone for good, use drover settle", status.Origin.Cluster, known),
	}}
	return status
}

// incompleteness says why a copy cannot be opened.
func incompleteness(in *custody.Incoming) string {
	switch {
	case in.Discarding || in.Armed:
		return "its copy is being removed"
	case in.Disarmed:
		return "its copy is incomplete, since a part of it was being copied again"
	}
	return "its copy was never complete"
}

// whatFollows tells an operator about an arriving migration whose origin answers.
func whatFollows(here custody.Record, origin Standing) string {
	m := here.Arriving()
	from, to := m.Origin.Cluster, m.Destination.Cluster
	switch fateOf(here, origin) {
	case undecided:
		return from + " drives this move: look again in a moment"
	case handedOver:
		return fmt.Sprintf("%s has finished with this move; %s serves, and confirms by itself once it reaches %s", from, to, from)
	case abandoned:
		return fmt.Sprintf("%s has given this move up; %s discards its copy by itself once the two are in touch", from, to)
	case unknown:
	}
	has, discard := "no", fmt.Sprintf("to discard it, run: drover settle %s --keep origin", m.Name)
	if origin.State.Live() {
		has = "a"
	}
	text := fmt.Sprintf("%s answers, has no record of this move, and has %s namespace named %s; %s is closed, and ", from, has, m.Namespace, to)
	if !here.Incoming.Armed {
		return text + incompleteness(here.Incoming) + "; " + discard
	}
	return text + fmt.Sprintf("its copy was complete, and may be the only one; to open it, run: drover settle %s --keep destination; %s", m.Name, discard)
}
