package membership

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/namelist"
	"github.com/droverdb/drover/internal/snapshot"
)

// findings is all that stands in the way of one node's removal.
type findings struct {
	node     fleet.Place
	blockers migration.Blockers
	warnings []string
	// answers says that the node runs, and lost that an operator has given it up.
	answers, lost bool
	// successor is a voter that stays, and could lead.
	successor string
}

func (f *findings) block(code, message, remedy string) {
	f.blockers = append(f.blockers, migration.Blocker{Code: code, Message: f.node.String() + " " + message, Remedy: remedy})
}

// blockFor blocks if there are any names.
func (f *findings) blockFor(code string, names []string, message, remedy string) {
	if len(names) > 0 {
		f.block(code, message+" "+named(names), remedy)
	}
}

func (f *findings) warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

func (f *findings) checkAnswer(silence error, down bool) {
	const stopIt = "stop it for good and add --down"
	switch {
	case silence == nil:
		f.answers = true
	case errors.Is(silence, errors.ErrUnsupported):
		f.block("node_too_old", "runs an older Drover, which would go on serving after its removal", "upgrade it, or "+stopIt)
	case down:
		f.lost = true
		f.warn("%s does not answer, so any local snapshots and kept copies on its disk are given up; wipe that disk", f.node)
	default:
		f.block("node_unreachable", "does not answer, so what its disk holds is not known: "+silence.Error(), "start it and list it as a peer, or "+stopIt)
	}
}

func (f *findings) checkDrained(drained bool) {
	if !drained {
		command := "drover drain " + f.node.String()
		if !f.answers {
			command += " --detach" // The drain itself waits for the node.
		}
		f.block("not_drained", "is not drained, so it could be given a namespace", "run `"+command+"`")
	}
}

func (f *findings) checkNamespaces(namespaces []survey.Namespace, collections []string, deletions []deletion.Status) {
	inGrace := map[string]bool{}
	for _, d := range deletions {
		inGrace[d.Namespace] = inGrace[d.Namespace] || d.Step == deletion.Grace
	}
	var living, closed, deleting []string
	atHome := map[string]bool{}
	for _, namespace := range namespaces {
		if namespace.Home != f.node.Node {
			continue
		}
		switch atHome[namespace.Name] = true; {
		case namespace.Deleting():
			deleting = append(deleting, namespace.Name)
		case inGrace[namespace.Name]:
			closed = append(closed, namespace.Name)
		default:
			living = append(living, namespace.Name)
		}
	}
	strays := slices.DeleteFunc(slices.Clone(collections), func(collection string) bool {
		namespace, _, qualified := strings.Cut(collection, ":")
		return qualified && atHome[namespace]
	})
	moveAway := "let `drover drain " + f.node.String() + "` finish, or run it again"
	if !f.answers {
		moveAway = "start it and drain it; if its disk is lost, delete those namespaces and restore them from a store"
	}
	f.blockFor("namespace_home", living, "is the home of", moveAway)
	f.blockFor("grace_period", closed, "is the home of namespaces in their grace period, which can still be undeleted:",
		"drain it to a node of its own cluster, wait for the period to end, or run `drover delete NAME --grace 0`")
	f.blockFor("deletion_running", deleting, "is the home of namespaces that are being deleted:", "wait for that")
	f.blockFor("shards", strays, "has shards of", moveAway)
}

func (f *findings) checkWork(records []custody.Record, snapshots []snapshot.Snapshot, restores []snapshot.Restore) {
	var moves, others []string
	for _, r := range records {
		if m := r.Migration; m.Active() && (m.Origin == f.node || m.Destination == f.node || slices.Contains(m.Handover.Sources, f.node.Node)) {
			moves = append(moves, m.Name)
		}
		if r.Incoming != nil && r.Incoming.Migration.Destination == f.node {
			moves = append(moves, r.Incoming.Migration.Name)
		}
	}
	for _, s := range snapshots {
		if !s.Phase.Ended() && s.Origin == f.node && !f.lost { // The leader fails those of a node that has left.
			others = append(others, "snapshot "+s.Name)
		}
	}
	for _, r := range restores {
		if !r.Phase.Ended() && r.Destination == f.node {
			others = append(others, "restore "+r.Name)
		}
	}
	const remedy = "wait for that, or stop it with `drover cancel NAME`"
	f.blockFor("move_running", moves, "takes part in the running move", remedy)
	f.blockFor("snapshot_running", others, "is working on", remedy)
}

func (f *findings) checkDisk(state State, deletions []deletion.Status) {
	const remedy = "restore what you need of them, and then run `drover snapshot delete NAME` or let them expire"
	if state.Unlisted != "" {
		f.block("snapshots_unknown", "cannot list its local snapshots: "+state.Unlisted, "see to its disk, or stop it for good and add --down")
	}
	f.blockFor("local_snapshots", state.Snapshots, "has the local snapshots", remedy)
	f.blockFor("kept_copies", state.KeptCopies, "has the copies that moves have kept:", remedy)

	var unswept []string
	for _, d := range deletions {
		if slices.Contains(d.Owing, f.node.Node) {
			unswept = append(unswept, d.Namespace)
		}
	}
	if f.lost && len(unswept) > 0 {
		f.warn("its disk was never swept after the deletion of %s, and the receipt will not list it as confirmed", named(unswept))
	} else {
		f.blockFor("sweep_owed", unswept, "has yet to sweep its disk after the deletion of", "wait for that, and see `drover status NAME`")
	}
}

// checkQuorum takes the members that are in touch with the leader.
func (f *findings) checkQuorum(voters, following []string) {
	staying := without(voters, f.node.Node)
	silent := slices.DeleteFunc(slices.Clone(staying), func(voter string) bool { return slices.Contains(following, voter) })
	up, majority := len(staying)-len(silent), len(staying)/2+1
	switch {
	case len(staying) == 0:
		f.block("last_voter", "is the only node that votes in its cluster", "add a voter first, or retire the whole cluster")
	case up < majority:
		f.block("quorum", fmt.Sprintf("is needed for a majority: without it %d of %d voters would answer", up, len(staying)), "first start or remove "+named(silent))
	default:
		f.successor = staying[slices.IndexFunc(staying, func(voter string) bool { return slices.Contains(following, voter) })]
		if up == majority && len(staying) < len(voters) {
			f.warn("%s will stop if one more of its voters fails (they are %s)", f.node.Cluster, named(staying))
		}
	}
}

func named(names []string) string { return namelist.Join(slices.Sorted(slices.Values(names))) }
