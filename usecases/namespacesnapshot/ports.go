package namespacesnapshot

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/ownership"
	"github.com/droverdb/drover/usecases/shardmover"
)

// Ports are what a node's part works with.
type Ports struct {
	// Cluster is shared with moves, whose preflight and catalogs a restore uses.
	*namespacemigration.Cluster
	// Snapshots and Restores are keyed by UID.
	Snapshots namespacemigration.Table[snapshot.Snapshot]
	Restores  namespacemigration.Table[snapshot.Restore]
	Purges    namespacemigration.Table[snapshot.Purge]
	Registry  *ownership.Registry
	Gate      namespacemigration.Gate
	Storage   Storage
	// Stores includes snapshot.Local.
	Stores map[string]snapshot.Store
	// Require fails unless every node of a cluster knows snapshots.
	Require func(ctx context.Context, cluster string) error
	// Owing names the nodes that may still have files of a deleted namespace.
	Owing func(namespace string) []string
	// LostSince reports whether this node has come back with an empty disk since a time.
	LostSince func(ctx context.Context, since time.Time) (bool, error)
	// MaxBytesPerSecond bounds all uploads and restores of this node together, unless it is 0.
	MaxBytesPerSecond int64
}

// Storage is one node's shards.
type Storage interface {
	shardmover.Source
	// CaptureStray is Capture for this node's copy of a shard that the schema gives to another.
	CaptureStray(ctx context.Context, uid string, id shard.ID, active bool) (shardmover.Image, error)
	// FrozenPath returns where a file of an image from Capture lies.
	FrozenPath(image shardmover.Image, file int) string
	// StageFrom stages the files of one shard of a manifest, and links those that it can.
	StageFrom(ctx context.Context, uid string, m shard.Manifest, from snapshot.Files, index int) error
	// Install is shardmover.Sink's.
	Install(ctx context.Context, uid string, m shard.Manifest, spare bool) (shardmover.Copy, error)
	// Sync and Tidy are namespacemigration.Storage's.
	Sync(ctx context.Context, namespace string) error
	Tidy(keep func(uid string) bool) error
}

type none = namespacemigration.None

// Calls is every call between nodes that snapshots need.
type Calls struct {
	// These go to one node.
	Take     namespacemigration.Call[snapshot.Taking, snapshot.Taken]
	Capture  namespacemigration.Call[shardmover.Order, shardmover.Report]
	Pause    namespacemigration.Call[snapshot.Pause, none]
	Seal     namespacemigration.Call[snapshot.Sealing, []snapshot.Image]
	Manifest namespacemigration.Call[snapshot.Info, snapshot.Manifest]
	Read     namespacemigration.Call[snapshot.Reading, snapshot.Part]
	Verify   namespacemigration.Call[snapshot.Verifying, snapshot.Verification]
	Remove   namespacemigration.Call[snapshot.Info, none]
	Purge    namespacemigration.Call[[]snapshot.Purge, []snapshot.Purge]
	Cue      namespacemigration.Call[snapshot.Cue, none]
	Activity namespacemigration.Call[string, snapshot.Activity]
	// List goes to any node of a cluster, unless the place names one.
	List namespacemigration.Call[string, snapshot.Listing]

	// These go to a cluster's leader.
	Standing      namespacemigration.Call[string, snapshot.Standing]
	Turn          namespacemigration.Call[snapshot.Pause, none]
	Cancel        namespacemigration.Call[string, snapshot.Snapshot]
	Forget        namespacemigration.Call[string, none]
	Restore       namespacemigration.Call[snapshot.Restoring, snapshot.Restored]
	Restores      namespacemigration.Call[string, []snapshot.Restore]
	CancelRestore namespacemigration.Call[string, snapshot.Restore]
	Redirect      namespacemigration.Call[snapshot.Redirect, none]
}
