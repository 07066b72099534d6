package grace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

const (
	// requestLimit bounds a DELETE or an undo.
	requestLimit = 30 * time.Second
	// longestName bounds the name of who asked, in characters.
	longestName = 256
)

var (
	errMarked  = errors.New("the namespace is marked already")
	errUndoing = fault.Conflict.Errorf("an undo of the namespace's last deletion is under way, and nothing was changed: try again")
)

// Request asks for the deletion of a namespace of this cluster.
type Request struct {
	Namespace string
	By        string
	Options
}

// ask is one request on its way into the record.
type ask struct {
	*Service
	Request
	id       string
	period   time.Duration
	contents deletion.Contents
}

// Delete returns once the namespace is closed for its grace period, or marked. After
// fault.Invalid, fault.NotFound or fault.Conflict nothing was changed.
func (s *Service) Delete(ctx context.Context, request Request) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	a := &ask{Service: s, Request: request, id: strings.ToLower(rand.Text()), period: s.Default}
	if a.By = fmt.Sprintf("%.*s", longestName, a.By); a.Erase {
		a.period = 0
	} else if a.Grace != nil {
		a.period = *a.Grace
	}
	if err := a.prepare(ctx); err != nil {
		return err
	}
	if a.period == 0 && !a.Erase && !s.Everywhere() {
		return a.markUnrecorded(ctx)
	}
	r, err := s.Records.Update(ctx, a.Namespace, a.write)
	if errors.Is(err, errMarked) || fault.KindOf(err) == fault.NotFound {
		return a.tooLate(ctx)
	} else if err != nil {
		return unknownUnlessRefused(err, "delete namespace "+a.Namespace)
	}
	return a.carryOut(ctx, *r.Deletion)
}

// prepare does what the record's write cannot. The write of an ordinary deletion
// proves the view that it rests on, and any other answer needs a current one.
func (a *ask) prepare(ctx context.Context) (err error) {
	live, r := a.Host.Entry(a.Namespace).State.Live(), a.Record(a.Namespace)
	if !live || r.Deletion != nil || r.Policy().Protected || !a.Everywhere() {
		if err := a.CatchUp(ctx); err != nil {
			return err
		}
		live, r = a.Host.Entry(a.Namespace).State.Live(), a.Record(a.Namespace)
	}
	if r.Deletion != nil && r.Deletion.Outcome == deletion.Undone {
		if err := a.align(ctx, a.Namespace, ""); err != nil {
			return fault.Unavailable.Errorf("finish the undo of the last deletion of %s: %w", a.Namespace, err)
		}
	}
	if live && r.Policy().Protected {
		return protected(a.Namespace)
	}
	if a.period == 0 && !a.Erase || !live && !a.Erase {
		return nil
	}
	if err := a.Require(ctx); err != nil {
		return fmt.Errorf("namespace %s was not deleted: %w", a.Namespace, err)
	}
	if a.period > 0 {
		a.contents, err = a.Contents(a.Namespace)
	}
	return err
}

func protected(namespace string) error {
	return fault.Conflict.Errorf("namespace %s is protected from deletion, and nothing was changed: to delete it, first run `drover unprotect %[1]s`", namespace)
}

// markUnrecorded deletes as the first release does, since a leader of that release
// would leave the record behind. No namespace is protected beside such a node.
func (a *ask) markUnrecorded(ctx context.Context) (err error) {
	for range maxSteps {
		entry := a.Host.Entry(a.Namespace)
		if !entry.State.Live() {
			return a.tooLate(ctx)
		}
		if err = a.Host.SetState(ctx, a.Namespace, catalog.Deleting, entry.Index); fault.KindOf(err) != fault.Conflict {
			break
		}
		if err := a.CatchUp(ctx); err != nil {
			return err
		}
	}
	return unknownUnlessRefused(err, "delete namespace "+a.Namespace)
}

// write is the compare-and-set that accepts the request.
func (a *ask) write(r *custody.Record) error {
	entry, before, now := a.Host.Entry(a.Namespace), r.Deletion, a.Now().UTC()
	switch {
	case entry.State == catalog.Absent:
		return fault.NotFound.Errorf("namespace %q not found", a.Namespace)
	case r.Role() != custody.RoleServing:
		return fault.Conflict.Errorf("cluster %s no longer serves namespace %s, and nothing was changed: see `drover status %[2]s`", a.Cluster, a.Namespace)
	case entry.State == catalog.Deleting:
		return errMarked
	case r.Policy().Protected:
		return protected(a.Namespace)
	case before.IsFinal() && !void(before, entry):
		return nil
	case before != nil && before.Outcome == deletion.Undone:
		return errUndoing
	case before.InGrace() && !a.Erase && (a.Grace == nil || a.period == periodOf(before)):
		return nil // A request that is sent again neither moves the deadline nor cuts it short.
	}
	p := deletion.Pending{
		ID: a.id, Request: deletion.Request{By: a.By, At: now, Erase: a.Erase},
		Index: entry.Index, Suspended: entry.State == catalog.Suspended,
	}
	switch {
	case a.period > 0 && before.InGrace():
		p.DueAt, p.Contents, p.Index, p.Suspended = now.Add(a.period), before.Contents, before.Index, before.Suspended
	case a.period > 0:
		p.DueAt, p.Contents = now.Add(a.period), a.contents
	case before.InGrace():
		p.DueAt, p.Outcome = now, deletion.Final
	default:
		p.Outcome = deletion.Final
	}
	r.Namespace, r.Deletion = a.Namespace, &p
	if m := r.Migration; p.InGrace() && m.Copying() && !m.BetweenNodes() {
		// It would take the namespace there suspended, and without its deadline.
		return m.TakeBack(migration.Cancelled, "the namespace was deleted during the move", now)
	}
	return nil
}

func periodOf(p *deletion.Pending) time.Duration { return p.DueAt.Sub(p.At) }

// carryOut makes the host follow an accepted deletion, which may be an earlier request's.
func (a *ask) carryOut(ctx context.Context, p deletion.Pending) error {
	if err := a.align(ctx, a.Namespace, p.ID); err != nil {
		return fault.Unavailable.Errorf("the deletion of %s is recorded, and the leader will carry it out, since this node could not: %w", a.Namespace, err)
	}
	if p.InGrace() {
		a.Announce(ctx, a.Namespace)
		return nil
	}
	if a.Host.Entry(a.Namespace).State.Live() {
		return fault.Unavailable.Errorf("namespace %s changed while it was being deleted, and is still there: look at it, and send the request again", a.Namespace)
	}
	if p.ID != a.id {
		return a.afterFinal(ctx, p.Erase)
	}
	return nil
}

// tooLate answers a request for a namespace that is marked or gone.
func (a *ask) tooLate(ctx context.Context) error {
	if a.Host.Entry(a.Namespace).State == catalog.Absent && (!a.Erase || a.EraseDeleted == nil) {
		return fault.NotFound.Errorf("namespace %q not found", a.Namespace)
	}
	p := a.Record(a.Namespace).Deletion
	return a.afterFinal(ctx, p != nil && p.Erase)
}

// afterFinal accepts a request only if it gets what it asks for.
func (a *ask) afterFinal(ctx context.Context, erasing bool) error {
	switch {
	case a.asksForGrace():
		return fault.Conflict.Errorf("namespace %s is being deleted already, for good: it is too late for a grace period", a.Namespace)
	case !a.Erase || erasing:
		return nil
	case a.EraseDeleted == nil:
		return fault.Conflict.Errorf("namespace %s is being deleted already, without erasure: remove its snapshots with `drover snapshot delete`", a.Namespace)
	}
	return a.EraseDeleted(ctx, a.Namespace, a.By)
}

// unknownUnlessRefused says of a write that failed that it may have taken effect.
func unknownUnlessRefused(err error, what string) error {
	switch fault.KindOf(err) {
	case fault.Invalid, fault.NotFound, fault.Conflict:
		return err
	default:
		if err == nil {
			return nil
		}
		return fault.Unavailable.Errorf("%s: it is not known whether the request took effect, so send it again: %w", what, err)
	}
}
