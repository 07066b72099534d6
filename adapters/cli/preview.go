package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/internal/snapshot"
)

// namesShown bounds a list of collections.
const namesShown = 20

// fromOlderNode reports whether a preview has only what the first release gave.
func fromOlderNode(preview *payload.DeletionPreview) bool { return preview.Unknown == nil }

func printPreview(p printer, preview *payload.DeletionPreview, f deleteFlags) {
	names := strings.Join(preview.Collections[:min(len(preview.Collections), namesShown)], ", ")
	fields := [][2]string{
		{"Namespace", preview.Namespace},
		{"Home", place(payload.Place{Cluster: preview.Cluster, Node: preview.HomeNode})},
		{"Contents", contents(preview.Contents)},
		{"Collections", names + when(len(preview.Collections) > namesShown, fmt.Sprintf(" and %d more", len(preview.Collections)-namesShown))},
		{"Offloaded", when(preview.Contents.OffloadedTenants > 0, count(preview.Contents.OffloadedTenants, "tenant"))},
	}
	if fromOlderNode(preview) {
		p.fields(slices.Concat(fields, backupFields(preview.Backups), unknownFields([]string{"size, use and snapshots: the node that was asked runs an older Drover"}))...)
		return
	}
	bytes := "unknown"
	if preview.Bytes != nil {
		bytes = when(!preview.ObjectsExact, "at least ") + size(*preview.Bytes)
	}
	p.fields(slices.Concat(fields, [][2]string{
		{"Objects", objectCount(preview.Objects, preview.ObjectsExact)},
		{"Size", bytes},
		{"Requests", requestRate(preview.RequestsPerSecond, preview.UseCountedSince)},
		{"Last used", lastUse(preview.LastUsedAt, preview.UseCountedSince)},
		{"Moving", when(preview.Migration != "", "migration "+preview.Migration+" is running")},
		{"Snapshots", snapshotsOf(preview.Snapshots, preview.Unknown) + snapshotsFate(preview.Snapshots, f.erase)},
	}, backupFields(preview.Backups), unknownFields(preview.Unknown), [][2]string{
		{"Protected", when(preview.Protected, "yes, so it cannot be deleted")},
		{"Can be undone", undoable(preview, f)},
	})...)
}

func snapshotsFate(counts []payload.SnapshotCount, erase bool) string {
	local := slices.ContainsFunc(counts, func(c payload.SnapshotCount) bool { return c.Store == snapshot.Local })
	switch {
	case len(counts) == 0:
		return ""
	case erase || local && len(counts) == 1:
		return ", which will go too"
	case local:
		return "; those in local will go, and the others stay"
	}
	return ", which will stay"
}

func undoable(preview *payload.DeletionPreview, f deleteFlags) string {
	switch grace := f.graceFor(preview); {
	case f.keepsDeadline(preview):
		return "yes: it is deleted already, and due at " + clock(*preview.DueAt)
	case grace != "":
		return "yes, for " + grace + ", with drover undelete"
	}
	return "no"
}
