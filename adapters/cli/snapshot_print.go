package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/internal/snapshot"
)

// explainRefusal says what was blocked, and why an older node does not know the route.
func explainRefusal(what string, err error) error {
	refusal, refused := errors.AsType[*clients.Refusal](err)
	switch {
	case refused && len(refusal.Blockers) > 0:
		exit := blocked(what, refusal.Blockers)
		exit.status = refusal.Status
		return exit
	case refused && refusal.Status == http.StatusNotFound && strings.HasPrefix(err.Error(), "path "):
		return olderNode("which lacks this command")
	}
	return err
}

func (s *session) presentPlan(what string, plan *payload.SnapshotPlan) error {
	err := present(s, plan, func(p printer, plan *payload.SnapshotPlan) {
		p.fields(
			[2]string{"Namespace", plan.Namespace},
			[2]string{"Store", plan.Store},
			[2]string{"Node", place(plan.Node)},
			[2]string{"Size", size(plan.Bytes) + " in " + count(plan.Shards, "shard")},
		)
		if len(plan.Blockers) == 0 {
			p.line("No blockers. Nothing was changed.")
		}
	})
	if err != nil || len(plan.Blockers) == 0 {
		return err
	}
	return blocked(what, plan.Blockers)
}

func snapshotContents(s *payload.Snapshot) string {
	return fmt.Sprintf("%s, %s in %s%s", size(s.Bytes), count(s.Objects, "object"), count(s.Shards-s.InactiveShards, "active shard"),
		when(s.InactiveShards > 0, ", and "+count(s.InactiveShards, "inactive tenant")))
}

func copied(phase string, p payload.Progress) string {
	return when(!snapshot.Phase(phase).Ended() && p.BytesTotal > 0, size(p.BytesDone)+" of "+size(p.BytesTotal))
}

func printSnapshot(p printer, s *payload.Snapshot) {
	whole := s.Phase == string(snapshot.Completed)
	p.fields(withConditions(s.Conditions, [][2]string{
		{"Snapshot", s.Name},
		{"Namespace", s.Namespace},
		{"Store", s.Store + when(s.Encrypted, " (encrypted)")},
		{"Taken on", place(s.Origin)},
		{"Phase", s.Phase},
		{"Copied", copied(s.Phase, s.Progress)},
		{"Holds", when(whole, snapshotContents(s))},
		{"Added", when(whole, size(s.BytesAdded))},
		{"Moment", clock(s.CreatedAt)},
		{"Expires", optionalClock(s.ExpiresAt)},
		{"Error", s.Error},
	})...)
}

func withConditions(conditions []payload.Condition, fields [][2]string) [][2]string {
	for _, c := range conditions {
		fields = append(fields, [2]string{c.Type, c.Message})
	}
	return fields
}

func printSnapshots(p printer, snapshots []payload.Snapshot) {
	rows := [][]string{{"SNAPSHOT", "NAMESPACE", "STORE", "PHASE", "SIZE", "TAKEN", "EXPIRES"}}
	for _, s := range snapshots {
		rows = append(rows, []string{s.Name, s.Namespace, s.Store, s.Phase, size(s.Bytes), age(s.CreatedAt), optionalAge(s.ExpiresAt)})
	}
	p.table(rows...)
}

// printLocalSnapshots says what a drain leaves on the disks.
func printLocalSnapshots(p printer, local *payload.LocalSnapshots) {
	if local == nil {
		return
	}
	if local.Total > 0 {
		p.line("Left on its disk, and lost with it: %s.", count(local.Total, "local snapshot"))
	}
	for _, name := range local.Names {
		p.line("  - %s", name)
	}
	if local.Total > int64(len(local.Names)) {
		p.line("For all of them, see: drover list snapshots --store local")
	}
	if local.Incomplete {
		p.line("A node that may have local snapshots did not answer.")
	}
}

func sourceOf(r *payload.Restore) string {
	if r.From.Namespace != "" {
		return "namespace " + r.From.Namespace
	}
	if b := r.From.Backup; b != nil {
		return when(b.Namespace != "", b.Namespace+" in ") + "backup " + b.Backend + "/" + b.ID
	}
	return "snapshot " + r.From.Snapshot
}

func printRestore(p printer, r *payload.Restore) {
	var verified string
	if r.Receipt != nil {
		verified = fmt.Sprintf("%s in %s (%d inactive), %s", count(r.Receipt.Objects, "object"), count(r.Receipt.Shards, "shard"), r.Receipt.InactiveShards, count(r.Receipt.Questions, "question"))
		verified += when(r.From.Backup != nil, "; read, and compared with nothing")
	}
	p.fields(withConditions(r.Conditions, [][2]string{
		{"Restore", r.Name},
		{"Namespace", r.Namespace},
		{"From", sourceOf(r)},
		{"To", place(r.Destination)},
		{"Phase", r.Phase},
		{"Now", whereNow(r.Namespace, r.Location)},
		{"Copied", copied(r.Phase, r.Progress)},
		{"Verified", verified},
		{"Started", clock(r.CreatedAt)},
		{"Ended", optionalClock(r.EndedAt)},
		{"Error", r.Error},
	})...)
}

func printRestores(p printer, restores []payload.Restore) {
	rows := [][]string{{"RESTORE", "NAMESPACE", "FROM", "TO", "PHASE", "STARTED"}}
	for _, r := range restores {
		from := r.From.Snapshot + r.From.Namespace
		if b := r.From.Backup; b != nil {
			from = b.Backend + "/" + b.ID
		}
		rows = append(rows, []string{r.Name, r.Namespace, from, place(r.Destination), r.Phase, age(r.CreatedAt)})
	}
	p.table(rows...)
}
