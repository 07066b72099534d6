// Package deletion describes the deletion of a namespace: what it would remove,
// how far it has come, and what it leaves on record.
package deletion

import "time"

// Step is the part of a deletion that is under way. They are listed in order.
type Step string

// The steps.
const (
	// Grace removes nothing: the namespace is closed, and the deletion can be undone.
	Grace Step = "grace"
	// Users deletes the namespace's DB users, so that its keys stop working.
	Users Step = "users"
	// Aliases go before the collections that they point at.
	Aliases Step = "aliases"
	// Collections deletes tenants in chunks, and then each collection.
	Collections Step = "collections"
	// Roles revokes role assignments, and then deletes the namespace's own roles.
	Roles Step = "roles"
	// Entry removes the namespace itself. From then on the host answers 404.
	Entry Step = "entry"
	// Sweep waits for nodes to confirm that their disks hold nothing of it.
	Sweep Step = "sweep"
	// Erase waits for an erasure, once every node has confirmed its disk.
	Erase Step = "erase"
	// Done means that every node has confirmed.
	Done Step = "done"
)

// Reason says why a namespace was removed from a cluster.
type Reason string

// The reasons.
const (
	// Deleted: somebody asked for it.
	Deleted Reason = "deleted"
	// Moved: the namespace lives on in another cluster, and this was the old copy.
	Moved Reason = "moved"
	// MoveUndone: this was the copy that a cancelled or failed move had made.
	MoveUndone Reason = "move_undone"
	// RestoreUndone: this was what a cancelled or failed restore had made.
	RestoreUndone Reason = "restore_undone"
)

// Contents counts what a namespace has, by kind.
type Contents struct {
	Users       int `json:"users,omitempty"`
	Aliases     int `json:"aliases,omitempty"`
	Collections int `json:"collections,omitempty"`
	Tenants     int `json:"tenants,omitempty"`
	// OffloadedTenants is the part of Tenants whose data is in an object store.
	OffloadedTenants int `json:"offloaded_tenants,omitempty"`
	// Assignments counts the users, DB or OIDC, that hold at least one role.
	Assignments int `json:"assignments,omitempty"`
	Roles       int `json:"roles,omitempty"`
}

// Step returns the first step that has something to remove.
func (c Contents) Step() Step {
	switch {
	case c.Users > 0:
		return Users
	case c.Aliases > 0:
		return Aliases
	case c.Collections > 0:
		return Collections
	case c.Assignments > 0 || c.Roles > 0:
		return Roles
	default:
		return Entry
	}
}

// Status is what one cluster knows of the latest deletion of one name.
type Status struct {
	Namespace string  `json:"namespace"`
	Step      Step    `json:"step"`
	Reason    Reason  `json:"reason"`
	Request   Request `json:"request,omitzero"`
	// Size is known once the removal has begun.
	Size Size `json:"size,omitzero"`
	// Incarnation and Epoch are as in Record.
	Incarnation string `json:"incarnation,omitempty"`
	Epoch       uint64 `json:"epoch,omitempty"`
	// Remaining is zero from the step Entry on.
	Remaining Contents `json:"remaining"`
	// Setback is set while a failed step waits for its next try.
	Setback *Failure `json:"setback,omitempty"`
	// Owing names the nodes that have yet to confirm their disks. It is set in
	// the step Sweep.
	Owing []string `json:"owing,omitempty"`
	// Receipt is set in the steps Sweep and Done.
	Receipt *Receipt `json:"receipt,omitempty"`
}

// Failure says why a deletion is being tried again, and when.
type Failure struct {
	Step      Step      `json:"step"`
	Error     string    `json:"error"`
	Attempts  int       `json:"attempts"`
	NextRetry time.Time `json:"next_retry"`
}

// Receipt says what a deletion removed, and what it could not reach.
type Receipt struct {
	Removed    Contents  `json:"removed"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	// KeptUntil is when the receipt expires, provided that no node owes a sweep.
	KeptUntil time.Time `json:"kept_until"`
	// Confirmed names the nodes whose disks hold nothing of the namespace.
	Confirmed []string `json:"confirmed"`
	// Backups is set only when one deletion is asked for, since it is looked up then.
	Backups *Backups `json:"backups,omitempty"`
}

// Backups says which backups hold a namespace's collections. Deletion never
// changes a backup.
type Backups struct {
	Holding []Backup `json:"holding"`
	// Unlisted says, for each backend that could not be listed, why not.
	Unlisted []string `json:"unlisted,omitempty"`
}

// Backup is one backup in one backend.
type Backup struct {
	Backend   string    `json:"backend"`
	ID        string    `json:"id"`
	StartedAt time.Time `json:"started_at"`
}

// Preview is what deleting a namespace would remove.
type Preview struct {
	Namespace string   `json:"namespace"`
	HomeNode  string   `json:"home_node"`
	Contents  Contents `json:"contents"`
	// Collections holds the collections' short names, sorted.
	Collections []string `json:"collections"`
	// Backups would still hold the namespace afterwards.
	Backups Backups `json:"backups"`
	Terms   Terms   `json:"terms,omitzero"`
}
