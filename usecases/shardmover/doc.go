// Package shardmover copies live shards from one node to another, and keeps the
// copies in sync. It knows nothing of clusters, fences or phases: the migration
// controller calls Sender.Ship on each origin node, round after round.
//
// A round has two halves.
//
// Delivery, for each shard that has no good copy yet:
//
//  1. The sender captures an image: the shard's files at one moment, the
//     checksum of its objects then, and a log of every write after it.
//  2. It streams the files, each with a checksum. A large shard, or one that was
//     tried before, first asks what the receiver has, and sends only the rest.
//     Holes are left out once the receiver has said that it takes them.
//  3. The receiver stages and syncs the files, renames them into place, loads
//     the shard and reads all of it. The checksum must equal the sender's, and
//     the indexes must hold every object that the sender's hold.
//  4. Meanwhile the sender searches each index of the live shard for a sample of
//     the objects. The copy must have the same indexes, and answer no worse.
//
// Replay, for each shard that has one:
//
//  5. The sender reads the log's position, and sends the last state of each
//     object up to there. A position waits for the next round if the
//     collection has changed since the destination's schema was synced,
//     because an object replayed before its property exists is not indexed.
//  6. The receiver writes each object, reads it back, finds it in the indexes,
//     and flushes. With the round's last batch it confirms that every copy is
//     still the one that it verified, untouched by anyone else.
//  7. Outside the fence, a copy is searched again if its collection has
//     changed, or if the replay has added much to it. If rewrites leave an index
//     unjudged, that is done once more while the shard's writers are held.
//
// Whatever goes wrong with a copy has one cure: it is delivered again, and only
// the files that differ travel. That covers a log lost to a restart, a tenant
// that was activated, any change to an index, and a failed comparison. After a
// failed comparison the receiver also indexes what the files' indexes lack.
//
// A job may give the shards to a namespace of another name. Each end then works
// in its own names and asks its own journal, and the sender's link translates.
//
// Both ends keep their state in memory only. Each delivery has a serial number,
// and each batch names the position that it follows, so a late or repeated call
// changes nothing.
package shardmover
