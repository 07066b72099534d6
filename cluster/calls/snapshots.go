package calls

import "github.com/droverdb/drover/usecases/namespacesnapshot"

// manifestBytes is for a call that carries a snapshot's manifest, or all its images.
const manifestBytes = 256 << 20

// Snapshots has the server answer with the handlers, and returns the way to those of any node.
func (w Wire) Snapshots(h namespacesnapshot.Calls) namespacesnapshot.Calls {
	return namespacesnapshot.Calls{
		Take:     declare(w, toNode, "snapshot.take", listBytes, h.Take),
		Capture:  declare(w, toNode, "snapshot.capture", listBytes, h.Capture),
		Pause:    declare(w, toNode, "snapshot.pause", questionBytes, h.Pause),
		Seal:     declare(w, toNode, "snapshot.seal", manifestBytes, h.Seal),
		Manifest: declare(w, toNode, "snapshot.manifest", manifestBytes, h.Manifest),
		Read:     declare(w, toNode, "snapshot.read", listBytes, h.Read),
		Verify:   declare(w, toNode, "snapshot.verify", questionBytes, h.Verify),
		Remove:   declare(w, toNode, "snapshot.remove", questionBytes, h.Remove),
		Purge:    declare(w, toNode, "snapshot.purge", recordBytes, h.Purge),
		Cue:      declare(w, toNode, "restore.cue", questionBytes, h.Cue),
		Activity: declare(w, toNode, "restore.activity", questionBytes, h.Activity),
		List:     declare(w, toAny, "snapshot.list", listBytes, h.List),

		Standing:      declare(w, toLeader, "snapshot.standing", questionBytes, h.Standing),
		Turn:          declare(w, toLeader, "snapshot.turn", questionBytes, h.Turn),
		Cancel:        declare(w, toLeader, "snapshot.cancel", recordBytes, h.Cancel),
		Forget:        declare(w, toLeader, "snapshot.forget", questionBytes, h.Forget),
		Restore:       declare(w, toLeader, "restore.begin", recordBytes, h.Restore),
		Restores:      declare(w, toLeader, "restore.list", listBytes, h.Restores),
		CancelRestore: declare(w, toLeader, "restore.cancel", recordBytes, h.CancelRestore),
		Redirect:      declare(w, toLeader, "restore.redirect", questionBytes, h.Redirect),
	}
}
