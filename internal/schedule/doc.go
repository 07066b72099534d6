// Package schedule takes snapshots at intervals.
//
// A namespace's own schedule is part of its tenure, so it ends with the namespace.
// A move's record carries it to the destination, and a snapshot to a restore under
// the same name.
//
// The leader's [Worker] journals nothing of its own. It learns from the stores when
// each namespace's last snapshot was taken, so a new leader goes on where the old
// one stopped.
package schedule
