// Package stores keeps snapshots.
//
// The local store is a folder on the node's data disk:
//
//	<uid>/info.json              what a list shows, and the manifest's digest
//	<uid>/manifest.json          the manifest, and a sum for each block of each file
//	<uid>/files/<shard>-<file>   a hard link to a sealed file, or a copy of another
//
// A snapshot is built in <uid>.tmp and removed from <uid>.gone, so a folder with
// neither ending is whole.
package stores
