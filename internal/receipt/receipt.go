package receipt

import (
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// The types of this file are journalled, stored and sent: add to them, never change them.

// Subject is one namespace, apart from any other of its name.
type Subject struct {
	Namespace string `json:"namespace"`
	// Incarnation is empty for one that never had a snapshot or left its cluster.
	Incarnation string        `json:"incarnation,omitempty"`
	Epoch       uint64        `json:"epoch,omitempty"`
	History     fleet.History `json:"history,omitzero"`
}

// Deletion is what the cluster that deleted a namespace recorded. With no Cluster,
// no deletion is on record.
type Deletion struct {
	Subject
	Cluster string `json:"cluster,omitempty"`
	// Index is that of the deletion's mark.
	Index     uint64            `json:"index,omitempty"`
	By        string            `json:"by,omitempty"`
	Removed   deletion.Contents `json:"removed,omitzero"`
	Size      deletion.Size     `json:"size,omitzero"`
	StartedAt time.Time         `json:"started_at,omitzero"`
	// FinishedAt is zero until the namespace's entry is gone.
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Confirmed, Owing and Departed sort the cluster's nodes by their sweeps. The
	// last left the cluster while they owed one.
	Confirmed []string `json:"confirmed,omitempty"`
	Owing     []string `json:"owing,omitempty"`
	Departed  []string `json:"departed,omitempty"`
	Erasure   *Erasure `json:"erasure,omitempty"`
}

// key tells a deletion from all others, in every fleet that shares a store.
func (d Deletion) key() string {
	if d.Cluster == "" {
		return d.Incarnation
	}
	return fmt.Sprintf("%d-%d", d.StartedAt.UnixMilli(), d.Index)
}

// Erasure is a request to remove a deleted namespace's snapshots everywhere.
type Erasure struct {
	By          string    `json:"by,omitempty"`
	RequestedAt time.Time `json:"requested_at"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	// Left is what it waits for or, once it has ended, what never confirmed.
	Left []Item `json:"left,omitempty"`
}

// Running reports whether there is an erasure, and it has not ended.
func (e *Erasure) Running() bool { return e != nil && e.EndedAt.IsZero() }

// Confirmed reports whether there is an erasure, and every node and store has confirmed it.
func (e *Erasure) Confirmed() bool { return e != nil && !e.EndedAt.IsZero() && len(e.Left) == 0 }

// Kind is what an Item is about.
type Kind string

// The kinds.
const (
	Cluster   Kind = "cluster"
	Disk      Kind = "disk"
	KeptCopy  Kind = "kept_copy"
	Snapshot  Kind = "snapshot"
	Store     Kind = "store"
	Work      Kind = "work"
	Offloaded Kind = "offloaded"
	// An erasure does not wait for these three.
	Backup  Kind = "backup"
	Clone   Kind = "clone"
	History Kind = "history"
)

// Item is one place, or one thing in it. Only Name and Detail may name another namespace.
type Item struct {
	Kind    Kind   `json:"kind"`
	Cluster string `json:"cluster,omitempty"`
	Node    string `json:"node,omitempty"`
	// Store is a store, or a backup's backend.
	Store string `json:"store,omitempty"`
	Name  string `json:"name,omitempty"`
	// Public says that Name was found to hold no other namespace's.
	Public    bool      `json:"public,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Note      string    `json:"note,omitempty"`
	Detail    string    `json:"detail,omitempty"`
	// Lasting says that no wait will change it.
	Lasting bool `json:"lasting,omitempty"`
}

// because adds an error to an item.
func (i Item) because(note string, err error) Item {
	const maxDetail = 400
	i.Note, i.Detail = note, fmt.Sprintf("%.*s", maxDetail, err)
	return i
}

// Findings sort places by what a check found there.
type Findings struct {
	Cleared   []Item `json:"cleared,omitempty"`
	Remaining []Item `json:"remaining,omitempty"`
	Unchecked []Item `json:"unchecked,omitempty"`
}

func (f *Findings) add(more Findings) {
	f.Cleared, f.Remaining, f.Unchecked = append(f.Cleared, more.Cleared...), append(f.Remaining, more.Remaining...), append(f.Unchecked, more.Unchecked...)
}

// left returns what keeps an erasure from being confirmed.
func (f Findings) left() []Item {
	return slices.DeleteFunc(slices.Concat(f.Remaining, f.Unchecked), func(i Item) bool { return i.Kind == Backup || i.Kind == Clone || i.Kind == History })
}

// bounded says how many it leaves out.
func bounded(items []Item, limit int) []Item {
	if len(items) <= limit {
		return items
	}
	more := items[limit:]
	return append(items[:limit:limit], Item{
		Kind: more[0].Kind, Note: fmt.Sprintf("%d more, which are too many to list", len(more)),
		Lasting: !slices.ContainsFunc(more, func(i Item) bool { return !i.Lasting }),
	})
}

// Move is the receipt of a move that has ended.
type Move struct {
	UID       string `json:"uid"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Incarnation is empty for a move that does not know it, such as one between nodes.
	Incarnation string          `json:"incarnation,omitempty"`
	Origin      fleet.Place     `json:"origin"`
	Destination fleet.Place     `json:"destination"`
	Phase       migration.Phase `json:"phase"`
	RequestedBy string          `json:"requested_by,omitempty"`
	CancelledBy string          `json:"cancelled_by,omitempty"`
	SettledBy   string          `json:"settled_by,omitempty"`
	CreatedAt   time.Time       `json:"created_at"`
	EndedAt     time.Time       `json:"ended_at"`
	Bytes       int64           `json:"bytes,omitempty"`
	// Verified is zero unless it completed.
	Verified migration.Receipt `json:"verified,omitzero"`
}

func moveOf(m *migration.Migration) Move {
	move := Move{
		UID: m.UID, Name: m.Name, Namespace: m.Namespace, Origin: m.Origin, Destination: m.Destination, Phase: m.Phase,
		RequestedBy: m.Request.By, CancelledBy: m.CancelledBy, SettledBy: m.SettledBy, CreatedAt: m.CreatedAt().UTC(), EndedAt: m.EndedAt().UTC(),
	}
	if m.Phase == migration.Completed {
		move.Bytes, move.Verified = m.Progress.BytesTotal, m.Receipt
	}
	// The incarnation that a first move makes up exists only if that move completes.
	if m.Phase == migration.Completed || m.Incarnation != m.UID {
		move.Incarnation = m.Incarnation
	}
	return move
}

// Receipt is what has become of one namespace's data.
type Receipt struct {
	Deletion
	Findings
	// Clusters are all that it is known to have lived on.
	Clusters  []string  `json:"clusters,omitempty"`
	CheckedAt time.Time `json:"checked_at"`

	// The rest is added as it is read. ID picks one of several namespaces that have had the name.
	ID    string `json:"-"`
	Moves []Move `json:"-"`
	// FromStore says that no cluster has the record any more.
	FromStore bool      `json:"-"`
	KeptIn    []string  `json:"-"`
	KeptUntil time.Time `json:"-"`
}

// ForCustomer leaves out every text that could name another namespace: errors,
// and the names that operators give to clones, snapshots, moves and backups.
func (r Receipt) ForCustomer() Receipt {
	public := func(items []Item) []Item {
		items = slices.Clone(items)
		for i := range items {
			if items[i].Detail = ""; !items[i].Public {
				items[i].Name = ""
			}
		}
		return items
	}
	r.Cleared, r.Remaining, r.Unchecked, r.Moves = public(r.Cleared), public(r.Remaining), public(r.Unchecked), slices.Clone(r.Moves)
	if r.Erasure != nil {
		erasure := *r.Erasure
		erasure.Left = public(erasure.Left)
		r.Erasure = &erasure
	}
	for i := range r.Moves {
		r.Moves[i].Name = ""
	}
	return r
}

// Ref names one namespace's receipt.
type Ref struct {
	Namespace, ID, Cluster string
	DeletedAt              time.Time
}
