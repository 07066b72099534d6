// Package backups reads the host's own backups, and trusts nothing in them.
//
// A backup is a folder in a backend:
//
//	<id>/backup_config.json             the nodes, and the collections of each
//	<id>/<node>/backup.json             those collections' definitions and lists of files; users and roles
//	<id>/<node>/<Collection>/chunk-<n>  a tar archive of files of one shard, usually compressed
//
// Each replica is in it separately. A large file is in parts, one to a chunk, and
// an incremental backup names chunks of earlier ones.
//
// What always holds:
//
//   - Only a name that was checked becomes part of a key or a path.
//   - Only regular files that the shard's list names are written, and all of them must come.
//   - Damage is fault.Permanent. A backend that fails or is silent is fault.Unavailable.
package backups
