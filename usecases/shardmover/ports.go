package shardmover

import (
	"context"
	"errors"
	"io"

	"github.com/google/uuid"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

var (
	// ErrLost means that an image or a copy can no longer be followed, because
	// its shard was closed, opened, dropped or replaced.
	ErrLost = errors.New("the shard was closed, opened or replaced")
	// ErrMismatch means that a copy differs from what was sent.
	ErrMismatch = errors.New("the copy differs from the origin")
)

// Source is the storage of an origin node.
type Source interface {
	// AwaitApplied returns once this node has applied a Raft index.
	AwaitApplied(ctx context.Context, index uint64) error
	// Version returns the Raft index of the last change to a collection's
	// definition, as this node has applied it.
	Version(collection string) uint64
	// Size estimates a shard's bytes.
	Size(id shard.ID) int64
	// Capture takes an image. It returns ErrLost if the shard is no longer here,
	// or not as active as the caller thinks.
	Capture(ctx context.Context, uid string, id shard.ID, active bool) (Image, error)
}

// Image is a shard at one moment, and the log of every write after it.
type Image interface {
	Manifest() shard.Manifest
	// Tally returns the checksum of the objects in the files, once Stream has
	// succeeded. It is zero if the shard is inactive.
	Tally() shard.Checksum
	// Matching returns, for each file, how many bytes of a prefix are right: all or none.
	Matching(ctx context.Context, prefixes []shard.Prefix) ([]int64, error)
	// Stream writes each file from its offset, as Sink.Stage reads them.
	Stream(ctx context.Context, to io.Writer, offsets []int64) error
	// DropFiles frees the disk that the files pin. The log goes on.
	DropFiles()

	// Position returns how many writes have been logged, or ErrLost.
	Position() (uint64, error)
	// Changes returns the last state of each object written after one position,
	// up to another or until a limit is passed, and the position reached. What
	// lies before the first position may be forgotten.
	Changes(ctx context.Context, after, upTo uint64, limit Limit) ([]shard.Change, uint64, error)
	// FirstIndexed returns a gap that the live shard does not have, if any.
	FirstIndexed(gaps []shard.Gap) (shard.Gap, bool, error)
	// HoldWrites waits for the shard's writes in flight, and holds new ones until release.
	HoldWrites() (release func())
	// Close ends the log and drops the files.
	Close()
}

// SearchableImage is an Image whose live shard can be searched. Only the copy of
// such an image is asked questions.
type SearchableImage interface {
	Image
	// Ask chooses questions and answers them on the live shard. They are about
	// objects of the image, and about those that Changes has returned lately.
	Ask(ctx context.Context) (shard.Answers, error)
	// Indexes is Ask without questions.
	Indexes(ctx context.Context) (shard.Answers, error)
	// Indexed returns the gaps that the live shard does not have, in their order.
	Indexed(ctx context.Context, gaps []shard.Gap) ([]shard.Gap, error)
	// ReadOnly reports whether an operator has made the live shard read-only.
	ReadOnly() bool
}

// sparseImage is an Image that can leave the holes of its files out, and count its
// objects after they have left.
type sparseImage interface {
	// SparseFiles is the manifest's files with their holes.
	SparseFiles() []shard.File
	// Send is Stream for either list of files, and does not wait for the count.
	Send(ctx context.Context, to io.Writer, files []shard.File, offsets []int64) error
	// StartTally starts the count, if it has not begun. AwaitTally returns once Tally has it.
	StartTally()
	AwaitTally() error
}

// Limit bounds a batch. One object may pass it alone.
type Limit struct {
	Changes, Bytes int
}

// Link carries calls to a destination node's Receiver.
type Link interface {
	Offer(ctx context.Context, to fleet.Place, offer Offer) ([]shard.Prefix, error)
	Deliver(ctx context.Context, to fleet.Place, delivery Delivery, stream func(io.Writer) error) (shard.Scan, error)
	Replay(ctx context.Context, to fleet.Place, batch Batch) (Ack, error)
}

// Sink is the storage of a destination node.
type Sink interface {
	// AwaitApplied returns once this node has applied a Raft index.
	AwaitApplied(ctx context.Context, index uint64) error
	// Prefixes returns what is here of each file, staged or in an earlier copy.
	Prefixes(ctx context.Context, uid string, manifest shard.Manifest) ([]shard.Prefix, error)
	// Stage reads each file from its offset and checks it. On success exactly
	// the manifest's files are staged, and synced with their folders. What
	// arrived before an error is kept for the next try.
	Stage(ctx context.Context, uid string, manifest shard.Manifest, offsets []int64, from io.Reader) error
	// Install renames the staged files over any earlier copy, and loads an active
	// shard. It never replaces a shard that this node serves: with spare, the
	// schema must place the shard on another node, as in a move between nodes, and
	// otherwise on this one.
	Install(ctx context.Context, uid string, manifest shard.Manifest, spare bool) (Copy, error)
}

// gentleSink is a Sink that can take longer over a load, and leave more of the CPU
// to the node's clients.
type gentleSink interface {
	InstallGently(ctx context.Context, uid string, manifest shard.Manifest, spare bool) (Copy, error)
}

// Copy is an installed shard that only Mend and Apply may change.
type Copy interface {
	// Survey scans the copy: it reads every object, and looks for each in the indexes.
	Survey(ctx context.Context) (shard.Scan, error)
	// Mend reindexes the objects of gaps, by writing them again unchanged.
	Mend(ctx context.Context, gaps []shard.Gap) error
	// Apply writes the changes, reads each back, finds it in the indexes and
	// flushes to the operating system. It returns the difference to the checksum.
	// After an error the copy is of no use.
	Apply(ctx context.Context, changes []shard.Change) (shard.Checksum, error)
	// Check returns ErrLost, or ErrMismatch if somebody else has written.
	Check() error
	// Close stops watching the copy, and leaves it in place.
	Close()
}

// SearchableCopy is the Copy of a SearchableImage.
type SearchableCopy interface {
	Copy
	// ScanAfter is Survey with one page of gaps, however many there are. Given an
	// id, it starts after that and leaves the checksum out.
	ScanAfter(ctx context.Context, after *uuid.UUID) (shard.Scan, error)
	// Answer lists the indexes, and runs the searches.
	Answer(ctx context.Context, questions []shard.Question) (shard.Answers, error)
	// SetReadOnly sets or lifts the status that an operator can give a shard.
	SetReadOnly(readOnly bool) error
}

// replacementGuard is an Authorizer that must know before a copy is replaced.
type replacementGuard interface {
	Replacing(ctx context.Context, namespace, uid string) error
}

// Authorizer says what the journal allows this node to do. Each end is asked
// under the name that the namespace has there.
type Authorizer interface {
	// Sending returns the configuration of a job whose shards may leave this node now.
	Sending(namespace, uid string) (JobConfig, bool)
	// Receiving returns the configuration of a job whose shards may arrive here now.
	Receiving(namespace, uid string) (JobConfig, bool)
}
