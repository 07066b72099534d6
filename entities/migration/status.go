package migration

import (
	"strings"

	"github.com/droverdb/drover/entities/fleet"
)

// Status is a migration with what its nodes say about it now. While it runs,
// Progress is the live one.
type Status struct {
	Migration
	Conditions []Condition `json:"conditions,omitempty"`
}

// Progress counts the work of a copy.
type Progress struct {
	BytesDone  int64 `json:"bytes_done"`
	BytesTotal int64 `json:"bytes_total"`
	// BytesSent is what crossed the link, repeats and replayed writes included.
	BytesSent   int64 `json:"bytes_sent"`
	ShardsDone  int64 `json:"shards_done"`
	ShardsTotal int64 `json:"shards_total"`
	// Objects are counted in active shards. Inactive ones move unopened.
	ObjectsDone  int64 `json:"objects_done"`
	ObjectsTotal int64 `json:"objects_total"`
	// Backlog counts logged writes that the destination does not have yet.
	Backlog int64 `json:"backlog"`
	// BytesReplayed is the replayed writes' part of BytesSent.
	BytesReplayed int64 `json:"bytes_replayed,omitempty"`
}

// Add returns the sum of two nodes' progress.
func (p Progress) Add(q Progress) Progress {
	return Progress{
		BytesDone: p.BytesDone + q.BytesDone, BytesTotal: p.BytesTotal + q.BytesTotal, BytesSent: p.BytesSent + q.BytesSent,
		ShardsDone: p.ShardsDone + q.ShardsDone, ShardsTotal: p.ShardsTotal + q.ShardsTotal,
		ObjectsDone: p.ObjectsDone + q.ObjectsDone, ObjectsTotal: p.ObjectsTotal + q.ObjectsTotal,
		Backlog: p.Backlog + q.Backlog, BytesReplayed: p.BytesReplayed + q.BytesReplayed,
	}
}

// Condition is one thing that an operator should know about a migration now.
type Condition struct {
	Type    ConditionType `json:"type"`
	Message string        `json:"message"`
}

// ConditionType is the stable, machine-readable part of a Condition.
type ConditionType string

// The conditions.
const (
	// Queued: other migrations of the origin cluster take every slot for copying.
	Queued ConditionType = "Queued"
	// Held: caught up, and waiting for an operator's cutover.
	Held ConditionType = "Held"
	// Scheduled: it cuts over by itself, at the time that was asked for.
	Scheduled ConditionType = "Scheduled"
	// Late: that time has passed, and it cuts over as soon as it can.
	Late ConditionType = "Late"
	// Waiting: something must come back or finish first; the message names it.
	Waiting ConditionType = "Waiting"
	// Retrying: a step failed and is being tried again.
	Retrying ConditionType = "Retrying"
	// SlowingWriters: writes outrun the replay, so they are being slowed.
	SlowingWriters ConditionType = "SlowingWriters"
	// Undoing: the move is being taken back, and the origin serves.
	Undoing ConditionType = "Undoing"
	// OriginKept: the origin's copy changed after the fence and is not purged.
	OriginKept ConditionType = "OriginKept"
	// OriginUnreachable: this is the destination's view, which may be behind.
	OriginUnreachable ConditionType = "OriginUnreachable"
)

// Receipt is what verification compared before the commit.
type Receipt struct {
	Shards int64 `json:"shards"`
	// Objects and ObjectDigest cover active shards as they stood at the commit.
	Objects      int64  `json:"objects"`
	ObjectDigest string `json:"object_digest"`
	// InactiveShards were compared file by file.
	InactiveShards int64 `json:"inactive_shards"`
	// Changes counts replayed writes, each read back and compared.
	Changes int64 `json:"changes"`
	// Questions counts the searches and filters that both copies answered alike.
	Questions int64 `json:"questions,omitempty"`
	// Mismatches counts copies that failed verification and were made again.
	Mismatches int64 `json:"mismatches"`
	// MetadataDigest covers schema, tenants, aliases, users and roles.
	MetadataDigest string `json:"metadata_digest"`
}

// Plan is what a move would do.
type Plan struct {
	Namespace        string      `json:"namespace"`
	Origin           fleet.Place `json:"origin"`
	Destination      fleet.Place `json:"destination"`
	Shards           int64       `json:"shards"`
	Bytes            int64       `json:"bytes"`
	Room             fleet.Room  `json:"room"`
	EstimatedSeconds float64     `json:"estimated_seconds"`
	Blockers         Blockers    `json:"blockers,omitempty"`
	// Warnings say what an operator should know, and block nothing.
	Warnings []string `json:"warnings,omitempty"`
	// HeldLimit is how many held moves the origin cluster admits, or 0 if it did
	// not say. HeldFree is how many more it admits now.
	HeldLimit int `json:"held_limit,omitempty"`
	HeldFree  int `json:"held_free,omitempty"`
}

// Blocker is one reason why a move cannot go ahead.
type Blocker struct {
	// Code is stable and machine-readable, such as "name_taken".
	Code    string `json:"code"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	// Passing blockers go away by themselves, so a running move waits for them.
	Passing bool `json:"passing,omitempty"`
}

func (b Blocker) String() string { return b.Message + ": " + b.Remedy }

// Blockers is every reason at once. It is the error of a refused request.
type Blockers []Blocker //nolint:errname // It is a field of a plan too.

func (b Blockers) Error() string {
	lines := make([]string, len(b))
	for i, blocker := range b {
		lines[i] = blocker.String()
	}
	return strings.Join(lines, "; ")
}
