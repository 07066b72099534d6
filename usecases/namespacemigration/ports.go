package namespacemigration

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
)

// Table is journalled records. Get and List give this node's applied view, and
// their values must not be changed.
type Table[T any] interface {
	Get(key string) (T, bool)
	List() []T
	// Err reports a record that cannot be read.
	Err() error
	// Update is a compare-and-set; change may run more than once. After an error
	// that is not change's own, the write may or may not have happened.
	Update(ctx context.Context, key string, change func(*T) error) (T, error)
	Delete(ctx context.Context, key string, when func(T) bool) error
}

// Journal is this cluster's durable state.
type Journal struct {
	// Records is keyed by namespace.
	Records Table[custody.Record]
	// Archive is keyed by UID. It has the ended migrations that a later one has
	// replaced in their record.
	Archive Table[migration.Migration]
	// Changed returns a channel that is closed at the next change of either.
	Changed func() <-chan struct{}
}

// Raft is this cluster's consensus.
type Raft interface {
	// Nodes returns every member, and StorageNodes those that may hold shards.
	Nodes() []string
	StorageNodes() []string
	// Lead ties a context to this node's present term: no write under it can land
	// after another leader's. It fails with fault.NotLeader.
	Lead(ctx context.Context) (context.Context, error)
	// Barrier returns once this node has applied, and the journal shows,
	// everything committed before the call.
	Barrier(ctx context.Context) error
	// Announce hurries the leader's commits to its followers, and returns the
	// index that this node has applied.
	Announce() uint64
	// AwaitApplied returns once this node has applied an index.
	AwaitApplied(ctx context.Context, index uint64) error
	// InTouch reports whether this node has heard from a leader lately.
	InTouch() bool
}

// LeaderVerifier is a Raft whose leader can prove its view current without a write.
type LeaderVerifier interface {
	// VerifyLeader returns once a quorum has confirmed the context's term, and the
	// journal shows every write that was acknowledged before the call.
	VerifyLeader(ctx context.Context) error
}

// Catalogs is what this cluster's Raft holds of namespaces. Reads are this
// node's view. Writes are a leader's, and each is safe to repeat.
type Catalogs interface {
	State(namespace string) catalog.State
	Read(namespace string) (catalog.Catalog, error)
	// Busy reports the host's own work on a namespace that a move must wait for.
	Busy(namespace string) migration.Blockers
	// Objections reports why this cluster could not hold a catalog.
	Objections(want catalog.Catalog) migration.Blockers

	Create(ctx context.Context, namespace, home string) error
	// Level makes the namespace's catalog the same as want, with shards on node.
	Level(ctx context.Context, want catalog.Catalog, node string) error
	// Finish applies what Level leaves out: TTL and suspension.
	Finish(ctx context.Context, namespace string, handover migration.Handover) error
	// Place gives every shard to its node, a whole collection in one write, and
	// sets the home node. It moves and removes no files.
	Place(ctx context.Context, namespace string, placement migration.Placement) error
	// MarkDeleting hands the namespace to the deletion cascade.
	MarkDeleting(ctx context.Context, namespace string) error
}

// Storage is one node's disk and memory.
type Storage interface {
	Facts(namespace string) (Facts, error)
	// Verifiers returns the proofs of the namespace's keys that were used here.
	Verifiers(namespace string) []catalog.Verifier
	// AdoptVerifiers takes those that belong to this node's hashes.
	AdoptVerifiers(namespace string, verifiers []catalog.Verifier)
	// Warm waits until the namespace's shards here have indexed what is queued.
	Warm(ctx context.Context, namespace string) error
	// Sync makes the namespace's files and folders here durable.
	Sync(ctx context.Context, namespace string) error
	// DropStrays removes the shards here that the schema gives to another node.
	// It asks allowed before each one.
	DropStrays(ctx context.Context, namespace string, allowed func() bool) error
	// Tidy removes the frozen and staged files of the migrations that keep refuses.
	Tidy(keep func(uid string) bool) error
	// MarkUnfinished records on disk which namespaces are moving, so that the
	// node is not started without the plugin meanwhile.
	MarkUnfinished(namespaces []string) error
}

// Gate admits clients' requests on this node.
type Gate interface {
	// Drain returns once the namespace's requests admitted before the call have ended.
	Drain(ctx context.Context, namespace string) error
}

// Observer is told what happens, from many goroutines, and must not block.
type Observer interface {
	// Entered reports a phase that this leader has recorded.
	Entered(phase migration.Phase)
	// Paused reports how long a fence stood, and whether it led to a commit.
	Paused(pause time.Duration, committed bool)
	// StepFailed reports an error in a phase.
	StepFailed(phase migration.Phase, err error)
}

// Limits are the settings that bound migrations.
type Limits struct {
	// PauseBudget is the longest that one cutover may hold requests.
	PauseBudget time.Duration
	// Running is how many migrations may copy from one cluster at once.
	Running int
	// Stall is how long a move may make no progress before it fails.
	Stall time.Duration
	// Retention is how long an ended migration is kept.
	Retention time.Duration
	// Held is how many held migrations one cluster admits. 0 means the default.
	Held int
	// KeepOrigin is the default of a request's.
	KeepOrigin time.Duration
}
