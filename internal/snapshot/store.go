package snapshot

import (
	"context"
	"io"
	"path"

	"github.com/droverdb/drover/entities/shard"
)

// Files is the content of a manifest's files. It is safe for concurrent use, and
// is never asked for a file of no bytes.
type Files interface {
	// Open reads a file from an offset to its size. A store's reader returns no byte
	// that it has not checked: damage and absence are fault.Permanent.
	Open(ctx context.Context, file FileRef, offset int64) (io.ReadCloser, error)
	// Path returns where a Shareable file lies on this node's data disk, whole and
	// checked, so that it can be linked. It returns "" if it lies elsewhere.
	Path(ctx context.Context, file FileRef) (string, error)
}

// Shareable reports whether the host never writes to a file again, so that two
// shards, or a shard and a snapshot, may hold hard links to it. The last chunk
// of an indexing queue is named like the sealed ones.
func Shareable(file shard.File) bool {
	return file.Kind() == shard.Sealed && path.Ext(file.Path) != ".bin"
}

// Meter follows a Put. It is safe for concurrent use.
type Meter interface {
	// Sending is called before bytes leave the node, and waits for the rate limits.
	Sending(ctx context.Context, bytes int) error
	// Stored counts bytes of files that the store now has, sent or not.
	Stored(bytes int64)
}

// Entry is a snapshot as a store lists it.
type Entry struct {
	Info Info `json:"info"`
	// Unusable says why it cannot be restored from here, such as a missing key.
	// Of a damaged entry's Info only Name, UID and Store may be known.
	Unusable string `json:"unusable,omitempty"`
	// Damaged says that the reason is damage, and so holds on every node.
	Damaged bool `json:"damaged,omitempty"`
}

// Store keeps snapshots. Every method is safe to repeat, and none waits without
// a limit. Errors name the store. A full store, damage, a wrong key and refused
// credentials are fault.Permanent, and a silent store is fault.Unavailable.
type Store interface {
	// Identify returns an id that is equal on two nodes only if they reach the same
	// store. With create it makes the id if the store is new; without, that is "".
	Identify(ctx context.Context, create bool) (string, error)
	// Put stores a snapshot durably, and returns its Info with BytesAdded and
	// Encrypted. It is listed only once it is whole. A second Put goes on where the
	// first stopped.
	Put(ctx context.Context, m Manifest, from Files, meter Meter) (Info, error)
	// List returns the snapshots of a name, or all for "". A store other than Local
	// sets Info.Store to the name that it has on this node.
	List(ctx context.Context, name string) ([]Entry, error)
	// Open returns a checked manifest and its files, or fault.NotFound. Damage that it
	// or a reader finds shows in later Lists. Open reads that part again, and fails
	// unless it is whole now, in which case Lists stop showing it.
	Open(ctx context.Context, info Info) (Manifest, Files, error)
	// Remove unlists a snapshot durably, or gives up an unfinished Put. What only it
	// used is gone by the end of the next Sweep that meets no Put of its namespace.
	Remove(ctx context.Context, info Info) error
	// Sweep frees what removals and abandoned Puts have left. It is cheap if there is nothing.
	Sweep(ctx context.Context) error
}
