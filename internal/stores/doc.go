// Package stores keeps snapshots and receipts.
//
// The local store is a folder on the node's data disk:
//
//	<uid>/info.json              what a list shows, and the manifest's digest
//	<uid>/manifest.json          the manifest, and a sum for each block of each file
//	<uid>/files/<shard>-<file>   a hard link to a sealed file, or a copy of another
//	<uid>/damaged/<file>         an empty note that a reader found this file damaged
//
// A snapshot is built in <uid>.tmp and removed from <uid>.gone, so a folder with
// neither ending is whole.
//
// Every other store is a bucket, in a folder or in S3. With <owner> for a
// namespace and its incarnation:
//
//	drover-store.json                             the store's format and id
//	snapshots/<name>/<owner>/<uid>                the entry, in clear
//	namespaces/<owner>/manifests/<uid>=<name>     the manifest, and each file's chunks
//	namespaces/<owner>/chunks/<digest>-<size>     part of a file, or several small ones
//	receipts/<digest>/<name>=<stage>=<until>      a receipt, under a digest of its namespace's name
//	work/<kind>=<namespace>=<incarnation>=<id>    empty markers
//	damaged/<key>                                 an empty note that a reader found this object damaged
//
// The entry is written last and removed first. It has the digest of the manifest,
// which has those of the chunks. A snapshot that needs an object with a note is listed
// as damaged, until that has been sent again or read whole.
//
// Several clusters share a store with no lock but the markers. A Put and a Sweep
// each write their own, and only then look for the other's, so at least one sees
// the other. A Put waits, and a Sweep gives way. A marker that has not been written
// again for a lease, by the store's own clock, is that of somebody who has gone.
// Whoever fails to renew a marker for half a lease stops.
package stores
