package index

import "strconv"

// Table is a journal's records of one kind.
type Table[T any] interface{ List() []T }

// Delta is how a table has changed. Its values are shared: do not change them.
type Delta[T any] struct {
	// Version is the one to ask with next time.
	Version uint64
	// Whole says that Set is every record, so that any other is gone.
	Whole   bool
	Set     map[string]*T
	Removed []string
}

// Since returns a table's changes after a version, or all of it for version 0.
// A table that keeps no account of its changes is always read whole, with keys
// that mean nothing.
func Since[T any](table Table[T], version uint64) Delta[T] {
	if feed, ok := table.(interface{ Since(uint64) Delta[T] }); ok {
		return feed.Since(version)
	}
	values := table.List()
	delta := Delta[T]{Whole: true, Set: make(map[string]*T, len(values))}
	for i := range values {
		delta.Set[strconv.Itoa(i)] = &values[i]
	}
	return delta
}
