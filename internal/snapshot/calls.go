package snapshot

import (
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
)

// The types of this file are what nodes send each other: add to them, never change them.

// Taking asks a namespace's home node for a snapshot.
type Taking struct {
	Request Request `json:"request"`
	// StoreID is what Identify gave the caller.
	StoreID string `json:"store_id,omitempty"`
	DryRun  bool   `json:"dry_run,omitempty"`
	// KeptBy asks for the copy that this move has left behind.
	KeptBy string `json:"kept_by,omitempty"`
}

// Taken answers a Taking. Draft is set for a dry run, and has no images and no users.
type Taken struct {
	Snapshot Snapshot  `json:"snapshot,omitzero"`
	Plan     Plan      `json:"plan"`
	Draft    *Manifest `json:"draft,omitempty"`
}

// Pause has a node hold a namespace's requests, or a leader its removals, for a time, or with 0 let them go on.
type Pause struct {
	UID string        `json:"uid"`
	For time.Duration `json:"for,omitempty"`
}

// Sealing asks a node for the images that it has after the last round of a run.
type Sealing struct {
	UID string `json:"uid"`
	Run uint64 `json:"run"`
}

// Reading asks a node for a part of a file: of its local snapshot or, with Run,
// of the images that it has sealed.
type Reading struct {
	Info   Info    `json:"info"`
	Run    uint64  `json:"run,omitempty"`
	File   FileRef `json:"file"`
	Offset int64   `json:"offset"`
}

// Part answers a Reading. Sum is the XXH3 of Bytes.
type Part struct {
	Bytes []byte `json:"bytes"`
	Sum   uint64 `json:"sum"`
}

// Verifying asks a node to read its local snapshot back.
type Verifying struct {
	Info Info  `json:"info"`
	From int64 `json:"from"`
}

// Listing is what one node knows of snapshots.
type Listing struct {
	Node    string   `json:"node"`
	Members []string `json:"members"`
	// Journalled are those of its cluster that are not Completed.
	Journalled []Snapshot `json:"journalled,omitempty"`
	Local      []Entry    `json:"local,omitempty"`
}

// Standing is what a cluster's leader knows of a namespace.
type Standing struct {
	// Home is empty unless the cluster serves it.
	Home     string `json:"home,omitempty"`
	Deleting bool   `json:"deleting,omitempty"`
}

// Restoring asks the destination's leader for a restore. For a clone, Source
// has only the namespace, its home node and the store.
type Restoring struct {
	Request RestoreRequest `json:"request"`
	Source  Info           `json:"source"`
	DryRun  bool           `json:"dry_run,omitempty"`
}

// Restored answers a Restoring.
type Restored struct {
	Restore Restore `json:"restore,omitzero"`
	Plan    Plan    `json:"plan"`
}

// Cue waits until a node acts on what its leader has recorded of a restore.
type Cue struct {
	UID       string `json:"uid"`
	Namespace string `json:"namespace"`
	Index     uint64 `json:"index"`
	// Await is what the node waits for.
	Await Milestone `json:"await"`
}

// Milestone is a point of a restore that a node can wait for.
type Milestone string

// The milestones.
const (
	// Reserved: the gate refuses to create the name, and earlier requests have ended.
	Reserved Milestone = "reserved"
	// Claimed: the gate answers as if the namespace were absent.
	Claimed Milestone = "claimed"
	// Stopped: the node puts no more shards in place.
	Stopped Milestone = "stopped"
	// Released: the gate no longer knows of the restore.
	Released Milestone = "released"
)

// Activity is what only the node that does some work knows of it.
type Activity struct {
	Progress   migration.Progress    `json:"progress"`
	Conditions []migration.Condition `json:"conditions,omitempty"`
}

// Redirect tells a cluster where a namespace that it once had is now.
type Redirect struct {
	Namespace string        `json:"namespace"`
	To        custody.Claim `json:"to"`
}

// Purge says that a namespace was deleted, and so its local snapshots must go. It
// is also a journal record, until every node of every cluster has confirmed it.
type Purge struct {
	Namespace   string `json:"namespace"`
	Incarnation string `json:"incarnation" journal:"id"`
	Epoch       uint64 `json:"epoch,omitempty"`
}

// Covers leaves out the snapshots of the namespace as it was restored later.
func (p Purge) Covers(info Info) bool {
	return info.Namespace == p.Namespace && info.Incarnation == p.Incarnation && info.Epoch <= p.Epoch
}
