// Package custody says which cluster holds a namespace, and so what a node
// must do with a request for it.
package custody

import (
	"slices"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// remembered bounds the pointers and the answers that one record keeps.
const remembered = 16

// Claim says that a cluster holds one incarnation of a namespace. An
// incarnation tells a namespace from any other of the same name, and its epoch
// rises with every change of cluster: the highest epoch is the truth. A
// namespace that has never changed cluster has epoch 0.
type Claim struct {
	Incarnation string `json:"incarnation,omitempty" journal:"id"`
	Epoch       uint64 `json:"epoch,omitempty"`
	// Owner.Node is only the best node to ask. Any node of the cluster serves.
	Owner fleet.Place `json:"owner"`
}

// Record is all that one cluster has journalled about one namespace name. It is
// one record so that a commit, a cancel and a second move compete in one place.
// Treat it as a value: replace what it points to, never change that in place.
type Record struct {
	Namespace string `json:"namespace"`
	// Tenure identifies the copy that this cluster serves, if it has an identity.
	Tenure *Tenure `json:"tenure,omitempty"`
	// Pointers say where incarnations went, oldest first. They never expire.
	Pointers []Claim `json:"pointers,omitempty"`
	// Reused says that a namespace of this name was deleted here after the last
	// one left, so the bare name no longer means that one.
	Reused bool `json:"reused,omitempty"`
	// Migration is the latest one that started here.
	Migration *migration.Migration `json:"migration,omitempty"`
	// Incoming is set while another cluster copies the namespace here.
	Incoming *Incoming `json:"incoming,omitempty"`
	// Restoring is set while a restore makes the namespace here.
	Restoring *Restoring `json:"restoring,omitempty"`
	// Deletion is set from a request to delete the namespace until it is gone, or is back.
	Deletion *deletion.Pending `json:"deletion,omitempty"`
	// Answers are this cluster's last words to incoming migrations, so that a
	// late or repeated call gets the same one.
	Answers []Answer `json:"answers,omitempty"`
	// Unannounced are the migrations that ended here, on an operator's word,
	// without a cluster or a node that took part. Each stays until that one has
	// been told, however long it is away.
	Unannounced []migration.Migration `json:"unannounced,omitempty"`
}

// Tenure is a cluster's hold on one incarnation.
type Tenure struct {
	Incarnation string `json:"incarnation" journal:"id"`
	Epoch       uint64 `json:"epoch"`
	// Schedule and Policy are the namespace's own.
	Schedule fleet.Schedule `json:"schedule,omitzero"`
	Policy   fleet.Policy   `json:"policy,omitzero"`
	// History is for its receipt, and for those of the namespaces that it was copied from.
	History fleet.History `json:"history,omitzero"`
	// Unconfirmed is the migration that brought it, until the origin has
	// promised never to reopen.
	Unconfirmed *migration.Migration `json:"unconfirmed,omitempty"`
}

// Incoming is a migration as its destination cluster knows it.
type Incoming struct {
	// Migration is the origin's record as it was when last sent.
	Migration migration.Migration `json:"migration"`
	// Claimed says that the name was free once creation had been barred, so
	// whatever bears it now is this migration's own.
	Claimed bool `json:"claimed,omitempty"`
	// Armed says that the copy was verified and synced for a cutover, and that no
	// part of it has been dropped or replaced since.
	Armed bool `json:"armed,omitempty"`
	// Disarmed says that it was armed once, and is not now.
	Disarmed bool `json:"disarmed,omitempty"`
	// Serial is that of the origin's last call to arm or disarm. An earlier one is refused.
	Serial uint64 `json:"serial,omitempty"`
	// Discarding says that the copy is being removed.
	Discarding bool `json:"discarding,omitempty"`
}

// Restoring is a restore's hold on a name.
type Restoring struct {
	UID  string `json:"uid" journal:"uid"`
	Name string `json:"name"`
	// Claimed says that the name was free once creation had been barred, so
	// whatever bears it now is this restore's own.
	Claimed bool `json:"claimed,omitempty"`
}

// Answer is how an incoming migration ended here.
type Answer struct {
	UID      string    `json:"uid" journal:"id"`
	Accepted bool      `json:"accepted"`
	At       time.Time `json:"at"`
	// Origin is the cluster that may still ask. The answer is kept until it is done.
	Origin string `json:"origin,omitempty"`
	// Settled says that an operator gave this answer while the origin was away.
	Settled bool `json:"settled,omitempty"`
}

// Disarm notes that the copy may no longer be opened without the origin.
func (in *Incoming) Disarm() {
	if in.Armed {
		whole := in.Migration.Progress
		in.Armed, in.Disarmed = false, true
		in.Migration.Progress = migration.Progress{BytesTotal: whole.BytesTotal, ShardsTotal: whole.ShardsTotal, ObjectsTotal: whole.ObjectsTotal}
	}
}

// Moving reports whether a migration from or to this cluster, or a restore to it, is under way.
func (r Record) Moving() bool { return r.Migration.Active() || r.Incoming != nil || r.Restoring != nil }

// Closed reports whether the namespace was deleted with a grace period. Nobody reaches it then.
func (r Record) Closed() bool { return r.Deletion != nil && !r.Deletion.DueAt.IsZero() }

// Policy returns that of the namespace which this cluster serves.
func (r Record) Policy() fleet.Policy {
	if r.Tenure == nil {
		return fleet.Policy{}
	}
	return r.Tenure.Policy
}

// Unfinished reports whether anything may be left to do: a migration, a restore or a
// deletion is under way, or a migration ended without a side or a node that took part.
// Any other record is only looked up.
func (r Record) Unfinished() bool {
	m := r.Migration
	return r.Moving() || r.Deletion != nil || r.Arriving() != nil || len(r.Unannounced) > 0 || m != nil && (m.Settled != "" || len(m.DownNodes) > 0)
}

// Arriving returns the migration to this cluster that its origin has not yet
// finished with, or nil.
func (r Record) Arriving() *migration.Migration {
	if r.Incoming != nil {
		return &r.Incoming.Migration
	}
	if r.Tenure != nil {
		return r.Tenure.Unconfirmed
	}
	return nil
}

// Empty reports whether the record says nothing.
func (r Record) Empty() bool {
	return r.Tenure == nil && r.Migration == nil && r.Incoming == nil && r.Restoring == nil && r.Deletion == nil &&
		len(r.Pointers) == 0 && len(r.Answers) == 0 && len(r.Unannounced) == 0
}

// Pointer returns where an incarnation went from here.
func (r Record) Pointer(incarnation string) (Claim, bool) {
	i := slices.IndexFunc(r.Pointers, func(c Claim) bool { return c.Incarnation == incarnation })
	if i < 0 {
		return Claim{}, false
	}
	return r.Pointers[i], true
}

// Answer returns how an incoming migration ended here, if it has.
func (r Record) Answer(uid string) (Answer, bool) {
	i := slices.IndexFunc(r.Answers, func(a Answer) bool { return a.UID == uid })
	if i < 0 {
		return Answer{}, false
	}
	return r.Answers[i], true
}

// HandOver gives up the tenure, and points to the new owner.
func (r *Record) HandOver(to Claim) {
	r.Tenure, r.Deletion, r.Reused = nil, nil, false
	r.Pointers = appendBounded(r.pointersWithout(to.Incarnation), to)
}

// Vacate notes that what the host has under the name is being deleted.
func (r *Record) Vacate() {
	if r.Role() == RoleServing {
		r.Reused = len(r.Pointers) > 0
	}
	r.Tenure, r.Deletion = nil, nil
}

// Own takes up a tenure, in place of any pointer for its incarnation.
func (r *Record) Own(tenure Tenure) {
	r.Tenure, r.Deletion = &tenure, nil
	r.Pointers = r.pointersWithout(tenure.Incarnation)
}

// Conclude records the last word to an incoming migration.
func (r *Record) Conclude(answer Answer) {
	if r.Incoming != nil && r.Incoming.Migration.UID == answer.UID {
		r.Incoming = nil
	}
	others := slices.DeleteFunc(slices.Clone(r.Answers), func(a Answer) bool { return a.UID == answer.UID })
	// An origin that is still away needs a settled answer most, so that goes last.
	if i := slices.IndexFunc(others, func(a Answer) bool { return !a.Settled }); len(others) >= remembered && i >= 0 {
		others = slices.Delete(others, i, i+1)
	}
	r.Answers = appendBounded(others, answer)
}

// KeepUnannounced remembers how a migration ended. It replaces an earlier one
// to the same cluster, which that cluster had finished with when it took this one.
func (r *Record) KeepUnannounced(m migration.Migration) {
	others := slices.DeleteFunc(slices.Clone(r.Unannounced), func(o migration.Migration) bool { return o.Destination.Cluster == m.Destination.Cluster })
	r.Unannounced = appendBounded(others, m)
}

// Started returns a migration that started here, if the record still has it.
func (r Record) Started(uid string) *migration.Migration {
	if r.Migration != nil && r.Migration.UID == uid {
		return r.Migration
	}
	if i := slices.IndexFunc(r.Unannounced, func(m migration.Migration) bool { return m.UID == uid }); i >= 0 {
		return &r.Unannounced[i]
	}
	return nil
}

func (r Record) pointersWithout(incarnation string) []Claim {
	return slices.DeleteFunc(slices.Clone(r.Pointers), func(c Claim) bool { return c.Incarnation == incarnation })
}

func appendBounded[T any](list []T, item T) []T {
	list = append(list, item)
	return list[max(0, len(list)-remembered):]
}
