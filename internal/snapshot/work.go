package snapshot

import (
	"slices"
	"time"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// Phase is how far a snapshot or a restore has come.
type Phase string

// A snapshot goes through Capturing and, for a store other than Local, Uploading.
// A restore goes through Capturing if it is a clone, Preparing, Copying and Opening.
// Either is Undoing on its way to Cancelled or Failed.
const (
	Capturing Phase = "Capturing"
	Uploading Phase = "Uploading"
	Preparing Phase = "Preparing"
	Copying   Phase = "Copying"
	Opening   Phase = "Opening"
	Undoing   Phase = "Undoing"
	Completed Phase = "Completed"
	Cancelled Phase = "Cancelled"
	Failed    Phase = "Failed"
)

// Ended reports whether nothing more will happen.
func (p Phase) Ended() bool { return p == Completed || p == Cancelled || p == Failed }

// The conditions that only snapshots and restores have.
const (
	// Unencrypted says that a snapshot, with its keys' hashes, lies in a store in the clear.
	Unencrypted migration.ConditionType = "Unencrypted"
	// Damaged says that a snapshot which had completed cannot be read back whole.
	Damaged migration.ConditionType = "Damaged"
	// SearchesDiffer says that a restored index answers worse than the live one did.
	SearchesDiffer migration.ConditionType = "SearchesDiffer"
)

// Work is what snapshots and restores have in common.
type Work struct {
	Phase Phase `json:"phase"`
	// Error says why it is undone. It is empty for a cancel.
	Error   string    `json:"error,omitempty"`
	EndedAt time.Time `json:"ended_at,omitzero"`
	// Progress and Conditions are journalled only at the end. Until then the node
	// that does the work adds them to its answers.
	Progress   migration.Progress    `json:"progress,omitzero"`
	Conditions []migration.Condition `json:"conditions,omitempty"`
}

// Snapshot is a snapshot's status. Until it is Completed it is also a journal
// record, and from then on only its store knows it.
type Snapshot struct {
	Info
	Work
	MaxBytesPerSecond int64 `json:"max_bytes_per_second,omitempty"`
}

// IsDamaged reports whether it is Failed because its store no longer has it whole.
func (s Snapshot) IsDamaged() bool {
	return s.Phase == Failed && slices.ContainsFunc(s.Conditions, func(c migration.Condition) bool { return c.Type == Damaged })
}

// Restore is a restore's status, and its record in the destination's journal.
type Restore struct {
	UID       string    `json:"uid" journal:"uid"`
	Name      string    `json:"name"`
	Namespace string    `json:"namespace"`
	CreatedAt time.Time `json:"created_at"`
	// Request is kept as it came, to recognise it when it is sent again.
	Request     RestoreRequest `json:"request"`
	Destination fleet.Place    `json:"destination"`
	// Source is the snapshot. A clone takes its own, and removes it at the end.
	Source Info `json:"source"`
	// Incarnation and Epoch are what the destination will own.
	Incarnation string `json:"incarnation"`
	Epoch       uint64 `json:"epoch,omitempty"`
	// Policy is what the namespace takes on.
	Policy fleet.Policy `json:"policy,omitzero"`
	// OldAddresses are the clusters that have yet to learn where the namespace is now.
	OldAddresses []string `json:"old_addresses,omitempty"`
	// Handover is what the namespace takes on as it opens.
	Handover migration.Handover `json:"handover,omitzero"`
	// Receipt is what was verified. It is set from Opening on.
	Receipt migration.Receipt `json:"receipt,omitzero"`
	Work
}
