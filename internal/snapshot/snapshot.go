// Package snapshot describes a namespace at one moment, the stores that keep
// it, and the work of taking and restoring one. It does no I/O.
package snapshot

import (
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

const (
	// Format is the version of an Info and a Manifest.
	Format = 1
	// Local is the store that every node has, on its own data disk.
	Local = "local"
)

// Info is what a list shows of a snapshot. It holds no secret.
type Info struct {
	Format int `json:"format"`
	// UID is never used twice. Name is the operator's handle.
	UID       string `json:"uid" journal:"uid"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Incarnation and Epoch are those of the namespace's tenure: see custody.Claim.
	Incarnation string `json:"incarnation"`
	Epoch       uint64 `json:"epoch,omitempty"`
	Store       string `json:"store"`
	// Origin is the node that took it, and that has it if it is local.
	Origin fleet.Place `json:"origin"`
	// CreatedAt is the moment that it shows. Until that is fixed, it is the request's.
	CreatedAt time.Time `json:"created_at"`
	// KeepFor is 0 for one that stays.
	KeepFor   time.Duration `json:"keep_for,omitempty"`
	Scheduled bool          `json:"scheduled,omitempty"`
	// Schedule was the namespace's own. A restore under the same name takes it on.
	Schedule fleet.Schedule `json:"schedule,omitzero"`
	// Policy was the namespace's too. It binds a restore once the namespace is gone.
	Policy fleet.Policy `json:"policy,omitzero"`
	// History was the namespace's, and says whose clone it is.
	History fleet.History `json:"history,omitzero"`
	// KeptBy is the UID of the move whose origin's copy this is, if it is one.
	KeptBy string `json:"kept_by,omitempty"`

	Shards int64 `json:"shards,omitempty"`
	// Objects counts those of the active shards. An inactive tenant is not opened.
	Objects        int64 `json:"objects,omitempty"`
	InactiveShards int64 `json:"inactive_shards,omitempty"`
	Bytes          int64 `json:"bytes,omitempty"`
	// BytesAdded is what the store grew by, and Encrypted whether that was encrypted.
	BytesAdded int64 `json:"bytes_added,omitempty"`
	Encrypted  bool  `json:"encrypted,omitempty"`
}

// ExpiresAt is zero for a snapshot that stays.
func (i Info) ExpiresAt() time.Time {
	if i.KeepFor == 0 {
		return time.Time{}
	}
	return i.CreatedAt.Add(i.KeepFor)
}

// Manifest is all of a snapshot but the content of its files. Its catalog holds
// key hashes: never log or journal it. One that was read must pass Check.
type Manifest struct {
	Info    Info            `json:"info"`
	Host    Host            `json:"host"`
	Catalog catalog.Catalog `json:"catalog"`
	// Shards has one image for each shard of the catalog, in its order.
	Shards []Image `json:"shards,omitempty"`
}

// Host is what wrote the files, and what loading them takes.
type Host struct {
	Version         string `json:"version"`
	AsyncIndexing   bool   `json:"async_indexing,omitempty"`
	NestedFiltering *bool  `json:"nested_filtering,omitempty"`
	NestedProperty  string `json:"nested_property,omitempty"`
	MemoryBytes     int64  `json:"memory_bytes,omitempty"`
}

// Image is one shard's files, and what a copy of them is verified by.
type Image struct {
	shard.Manifest
	Checksum shard.Checksum `json:"checksum,omitzero"`
	// Answers are what the live shard's indexes found.
	Answers  shard.Answers `json:"answers,omitzero"`
	ReadOnly bool          `json:"read_only,omitempty"`
}

// FileRef names Shards[Shard].Files[File] of a manifest.
type FileRef struct {
	Shard int `json:"shard"`
	File  int `json:"file"`
}
