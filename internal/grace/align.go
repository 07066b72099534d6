package grace

import (
	"context"
	"errors"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
)

// maxSteps bounds one align. It takes three, and more only beside another writer.
const maxSteps = 16

// step is the next thing that makes the host's state and a deletion's record agree.
type step int

const (
	none step = iota
	suspend
	resume
	mark
	// rebind notes that the host's state has changed under the record.
	rebind
	forget
)

// next is the whole protocol. A deletion with the ID own is known to be meant for this very namespace.
func next(r custody.Record, entry Entry, own string) step {
	p := r.Deletion
	switch {
	case p == nil || entry.State == catalog.Deleting:
		return none
	case entry.State == catalog.Absent || r.Role() != custody.RoleServing || void(p, entry) && p.ID != own:
		return forget
	case p.IsFinal() && entry.Index == p.Index:
		return mark
	case p.IsFinal():
		return rebind
	case p.InGrace() && entry.State == catalog.Suspended:
		return none
	case !p.InGrace() && p.Suspended:
		return forget
	case entry.State == catalog.Suspended:
		return resume
	case entry.Index == p.Index:
		// Also for an undo: the request's own suspension may still be on its way, and this outdates it.
		return suspend
	case p.InGrace():
		return rebind
	}
	return forget
}

// void reports a plain deletion that may have been meant for an earlier namespace of
// the name. A node of the first release, put back for a while, can leave one behind.
func void(p *deletion.Pending, entry Entry) bool {
	return p.IsFinal() && p.DueAt.IsZero() && !p.Erase && p.Index != entry.Index
}

// look reads the host first. So the record is no older than the state, and a
// change of state that names its index cannot rest on a record that was outdated then.
func (s *Service) look(namespace, own string) (step, Entry) {
	entry := s.Host.Entry(namespace)
	return next(s.Record(namespace), entry, own), entry
}

// align takes every step that is due. Any node may run it at any time, also beside another.
func (s *Service) align(ctx context.Context, namespace, own string) error {
	for range maxSteps {
		var err error
		switch step, entry := s.look(namespace, own); step {
		case none:
			return nil
		case suspend:
			err = s.Host.SetState(ctx, namespace, catalog.Suspended, entry.Index)
		case resume:
			err = s.Host.SetState(ctx, namespace, catalog.Active, entry.Index)
		case mark:
			err = s.Host.SetState(ctx, namespace, catalog.Deleting, entry.Index)
		case rebind:
			err = s.rebind(ctx, namespace, own)
		case forget:
			err = s.forget(ctx, namespace, own)
		}
		if fault.KindOf(err) == fault.Conflict {
			err = s.CatchUp(ctx)
		}
		if err != nil {
			return err
		}
	}
	return errors.New("the namespace's state keeps changing")
}

func (s *Service) rebind(ctx context.Context, namespace, own string) error {
	_, err := s.Records.Update(ctx, namespace, func(r *custody.Record) error {
		if entry := s.Host.Entry(namespace); next(*r, entry, own) == rebind {
			r.Deletion.Index, r.Deletion.Suspended = entry.Index, entry.State == catalog.Suspended
		}
		return nil
	})
	return err
}

func (s *Service) forget(ctx context.Context, namespace, own string) error {
	return s.edit(ctx, namespace, func(r *custody.Record) {
		if next(*r, s.Host.Entry(namespace), own) == forget {
			r.Deletion = nil
		}
	})
}

// Vacate has the record forget a namespace that is empty, before its entry is removed.
func (s *Service) Vacate(ctx context.Context, namespace string) error {
	return s.edit(ctx, namespace, (*custody.Record).Vacate)
}

// edit changes a record, or removes it if nothing would be left in it.
func (s *Service) edit(ctx context.Context, namespace string, change func(*custody.Record)) error {
	if err := s.Records.Delete(ctx, namespace, func(r custody.Record) bool { change(&r); return r.Empty() }); err != nil {
		return err
	}
	if _, kept := s.Records.Get(namespace); !kept {
		return nil
	}
	_, err := s.Records.Update(ctx, namespace, func(r *custody.Record) error { change(r); return nil })
	return err
}
