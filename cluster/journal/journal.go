// Package journal keeps compare-and-set records in the host's Raft.
//
// The host offers only create-if-absent entries, so a record is a chain of
// them, "<kind>/<key>/<seq>", and the last link is its value. Each link names
// the Raft index of the one before it. A link that names any other is void: its
// writer had read a value that was no longer the last. That holds even when
// the id it took had been freed by compaction.
package journal

import (
	"context"

	"github.com/droverdb/drover/entities/event"
)

// Entry is one create-if-absent item of the replicated log.
type Entry struct {
	ID string
	// Index is the Raft index at which the entry was created.
	Index   uint64
	Payload []byte
}

// Log is the replicated store under the journal.
type Log interface {
	// Entries returns what this node has applied, in any order.
	Entries() []Entry
	// Create returns nil once the entry is durable and applied on this node.
	// After an error it may or may not exist.
	Create(ctx context.Context, id string, payload []byte) error
	// Remove deletes an entry, and is safe to repeat.
	Remove(ctx context.Context, entry Entry) error
	// CatchUp returns once this node has applied what the leader has. On a
	// leader that is caught up it costs nothing.
	CatchUp(ctx context.Context) error
}

// ChangeLog is a Log that can say what has changed, so that a Journal need not
// read all of it each time. Only one Journal may read it.
type ChangeLog interface {
	Log
	// Changes returns the entries that have been created since the last call, and
	// the indexes of those that have been removed. If it cannot say, complete is
	// false, and the caller reads Entries.
	Changes() (created []Entry, removed []uint64, complete bool)
}

// Journal is one node's view of the log, as chains.
type Journal struct {
	log     Log
	changed event.Signal
	view    *view
}

// New returns a journal that has read the log as it stands.
func New(log Log) *Journal {
	j := &Journal{log: log, view: newView()}
	j.Refresh()
	return j
}

// Refresh reads the log again. Call it whenever the log may have changed.
func (j *Journal) Refresh() {
	if j.view.advance(j.log) {
		j.changed.Fire()
	}
}

// Changed returns a channel that is closed at the next change.
func (j *Journal) Changed() <-chan struct{} { return j.changed.Next() }

// Err reports an entry that this version cannot read. While there is one, the
// view is incomplete and nothing may be written.
func (j *Journal) Err() error {
	j.view.mu.RLock()
	defer j.view.mu.RUnlock()
	return firstError(j.view.unreadable)
}
