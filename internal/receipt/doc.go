// Package receipt says what has become of a deleted namespace's data in the whole
// fleet, erases its snapshots, and keeps the receipts in the stores.
//
// # A check
//
// Any node makes a [Receipt] by asking, in this order:
//
//	every cluster  for old copies, owed sweeps, work in flight, clones, backups and offloaded files
//	every node     for its local snapshots, and for which stores it has
//	every store    once, through a node that has it
//
// Each place ends up as cleared, remaining or unchecked. A namespace is known by
// its incarnation, so another customer of the same name is left alone. The host's
// backups and offloaded files have only the name: what may be somebody else's is
// unchecked.
//
// # An erasure
//
// An erasure is a [Record] in the journal, written before the deletion removes
// anything. The leader repeats the check with [Question.Erase] set: clusters cancel
// the snapshots and restores that read the namespace, and nodes and stores remove
// what they hold. It is confirmed by a check that finds nothing. Since clusters are
// asked first, no upload was running by the time that check came to the stores.
// A place that goes away before it has confirmed ends the erasure unconfirmed.
//
// # The stores
//
// Each leader writes the receipts of its own cluster's deletions and moves to every
// store, and again when a deletion gets further. Once no cluster has the record,
// the stored receipt is the answer.
package receipt
