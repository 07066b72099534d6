// Package namespacesnapshot takes snapshots of live namespaces, and restores them.
//
// A snapshot is made by the namespace's home node, which records it in the journal:
//
//	Capturing  copyengine runs rounds, in which each node takes a new image of
//	           every shard that has been written to since its last. When a round is
//	           short, the gates hold the namespace, and rounds run until one finds
//	           nothing to do. That round proves that the catalog and all images are
//	           of one moment: the pause only helps it to come, so it lives in memory
//	           and ends by itself. The images then go into the local store.
//	Uploading  for another store, from that local copy, which outlives a restart.
//
// Then the record is removed, and only the store knows the snapshot. The copy that a
// move has left is captured in the same way, with nobody to hold.
//
// A restore is recorded by the destination cluster, and driven by its leader:
//
//	Capturing  a clone waits for a local snapshot of its own.
//	Preparing  the name is claimed in its custody.Record, so that every gate answers
//	           as if it were absent. The namespace and its catalog are made.
//	Copying    the node that is to hold the shards stages, loads, verifies and syncs
//	           them, and itself records that it has.
//	Opening    one write ends the claim. Old addresses are told.
//
// One of the host's own backups takes the place of a snapshot: the leader reads its
// catalog, and the node unpacks each shard where it would have staged it.
//
// Every step is safe to repeat. A cancel or a failure before the last step leads to
// Undoing, by a write that competes with the step's own.
//
// What always holds:
//
//   - A store lists a snapshot only when it is whole.
//   - A restore creates, and removes, only a namespace whose name it has claimed.
//   - Nobody reaches a restored namespace before all its shards are verified and synced.
//   - A local snapshot goes only on request, at its expiry, or on the record of its
//     namespace's deletion or of its clone's end.
package namespacesnapshot
