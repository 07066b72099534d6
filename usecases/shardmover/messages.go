package shardmover

import (
	"time"

	"github.com/google/uuid"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
)

// Job names the migration that a call belongs to.
type Job struct {
	UID       string `json:"uid"`
	Namespace string `json:"namespace"`
	// Index is the Raft index that the receiving node must have applied.
	Index uint64 `json:"index,omitempty"`
}

// Order asks an origin node for one round.
type Order struct {
	Job
	// Run is the controller's. An earlier controller's order is refused.
	Run uint64 `json:"run"`
	// DestinationIndex is the Raft index at which the destination's schema was
	// in sync with Collections.
	DestinationIndex uint64 `json:"destination_index"`
	// Collections hold this node's shards only.
	Collections []Assignment `json:"collections,omitempty"`
	// Brake, if not zero, throttles the writers of each changed shard: they are
	// held for this long at a time while the round replays, and after a long replay
	// until the next round or Sender.EndThrottle, for a second at most.
	Brake time.Duration `json:"brake,omitempty"`
	// ReplayOnly keeps the round from capturing or delivering a shard, so that no
	// copy is replaced. If a shard needs a delivery, the report is not Complete.
	ReplayOnly bool `json:"replay_only,omitempty"`
	// Unfenced says that no request waits for this round, so it may take the time
	// to question copies about what has been replayed, and keeps to the limits on bytes.
	Unfenced bool `json:"unfenced,omitempty"`
	// ReplayFor, if not zero, is the time after which the replay begins no more batches.
	ReplayFor time.Duration `json:"replay_for,omitempty"`
}

// Assignment is one collection's part of an order.
type Assignment struct {
	Name     string         `json:"name"`
	Version  uint64         `json:"version"`
	Layout   catalog.Layout `json:"layout"`
	Expiring bool           `json:"expiring,omitempty"`
	Active   []string       `json:"active,omitempty"`
	Inactive []string       `json:"inactive,omitempty"`
}

// Report is how a round went.
type Report struct {
	// Level says that the copies are in sync: every shard of the order has a verified
	// copy, with every write logged before the round's end.
	Level bool `json:"level"`
	// Complete says that every shard has a verified copy.
	Complete bool `json:"complete"`
	// Replayed counts this round's changes.
	Replayed int64              `json:"replayed"`
	Progress migration.Progress `json:"progress"`
	// The rest is this node's part of the receipt.
	Tally          shard.Checksum `json:"tally"`
	InactiveShards int64          `json:"inactive_shards"`
	Changes        int64          `json:"changes"`
	Mismatches     int64          `json:"mismatches"`
	Questions      int64          `json:"questions,omitempty"`

	// Covered counts the logged writes that Replayed stands for: of an object's
	// several, a batch has only the last.
	Covered int64 `json:"covered,omitempty"`
	// Behind says that the order's ReplayFor ended the replay.
	Behind bool `json:"behind,omitempty"`
	// Limited is how long the replay waited for a limit on bytes.
	Limited time.Duration `json:"limited,omitempty"`
}

// Plus returns the report of two nodes together.
func (r Report) Plus(o Report) Report {
	return Report{
		Level: r.Level && o.Level, Complete: r.Complete && o.Complete, Replayed: r.Replayed + o.Replayed,
		Progress: r.Progress.Add(o.Progress), Tally: r.Tally.Plus(o.Tally),
		InactiveShards: r.InactiveShards + o.InactiveShards, Changes: r.Changes + o.Changes, Mismatches: r.Mismatches + o.Mismatches,
		Questions: r.Questions + o.Questions, Covered: r.Covered + o.Covered, Behind: r.Behind || o.Behind, Limited: max(r.Limited, o.Limited),
	}
}

// Offer asks what a receiver has of an image already.
type Offer struct {
	Job
	Manifest shard.Manifest `json:"manifest"`
}

// Delivery heads the stream of an image's files.
type Delivery struct {
	Offer
	// Serial rises with every delivery, and names the copy that it makes.
	Serial int64 `json:"serial"`
	// Offsets gives, for each file, the bytes that are not sent again.
	Offsets []int64 `json:"offsets"`
	// Mend has the receiver index the objects that the files' indexes lack.
	Mend bool `json:"mend,omitempty"`
	// Paged says that the sender asks for the gaps that the scan leaves out.
	Paged bool `json:"paged,omitempty"`
	// Gentle says that the job has a rate limit, so its neighbours matter more than its speed.
	Gentle bool `json:"gentle,omitempty"`
}

// Batch is a part of a round's replay.
type Batch struct {
	Job
	Stretches []LogRange `json:"stretches,omitempty"`
	// Confirm lists, in a round's last batch, every copy that the sender counts on.
	Confirm []CopyPosition `json:"confirm,omitempty"`
	// ReadOnly lists the batch's shards that an operator has made read-only.
	ReadOnly []shard.ID `json:"read_only,omitempty"`
	// A batch with Ask or with Gaps has nothing else.
	Ask  *SearchRequest `json:"ask,omitempty"`
	Gaps *GapRequest    `json:"gaps,omitempty"`
}

// SearchRequest asks a copy which indexes it has, and what they find.
type SearchRequest struct {
	Copy      CopyPosition     `json:"copy"`
	Questions []shard.Question `json:"questions,omitempty"`
}

// GapRequest has a copy index the objects of Reindex, and then asks for a page of
// its gaps: the first, or the one after an id.
type GapRequest struct {
	Copy    CopyPosition `json:"copy"`
	Reindex []shard.Gap  `json:"mend,omitempty"`
	After   *uuid.UUID   `json:"after,omitempty"`
}

// CopyPosition is a copy at a position of its origin's log.
type CopyPosition struct {
	Shard    shard.ID `json:"shard"`
	Serial   int64    `json:"serial"`
	Position uint64   `json:"position"`
}

// LogRange takes a copy from one position of the log to a later one.
type LogRange struct {
	From    CopyPosition   `json:"from"`
	To      uint64         `json:"to"`
	Changes []shard.Change `json:"changes"`
}

// Ack answers a batch. A copy that it does not list is as the batch said.
type Ack struct {
	Copies []CopyState `json:"copies,omitempty"`
	// Answers and Gaps reply to a batch's Ask and Gaps, unless the copy is broken.
	Answers *shard.Answers `json:"answers,omitempty"`
	Gaps    *shard.Scan    `json:"gaps,omitempty"`
}

// CopyState is where a copy really stands.
type CopyState struct {
	Shard    shard.ID       `json:"shard"`
	Position uint64         `json:"position"`
	Tally    shard.Checksum `json:"tally"`
	// Broken says why the copy must be delivered again.
	Broken string `json:"broken,omitempty"`
	// Mismatch says that it is broken because it differs from the origin.
	Mismatch bool `json:"mismatch,omitempty"`
}

// JobConfig is what the journal says about a job now.
type JobConfig struct {
	Origin, Destination fleet.Place
	Run                 uint64
	MaxBytesPerSecond   int64
	// DestinationNamespace is the namespace that takes the shards, if its name is
	// not the origin's. The journals of both ends must say so.
	DestinationNamespace string
}
