package namespacemigration

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/namelist"
)

func (handover) assess(ctx context.Context, d *Destination, p Proposal) Assessment {
	namespace := p.Catalog.Namespace
	known := slices.Concat(d.nameBlockers(p), d.sweepBlockers(ctx, namespace), d.Catalogs.Objections(p.Catalog))
	members := d.Raft.Nodes()
	if p.Copied {
		// The others have reserved the name already.
		members = slices.DeleteFunc(members, func(node string) bool { return node != p.Destination.Node })
	}
	facts := d.gatherFacts(ctx, nodesOf(d.Self.Cluster, members), namespace)
	for _, f := range facts {
		if f.err != nil {
			known = append(known, silentNode(destinationUnreachable, d.Self.Cluster, f))
		}
	}
	return d.choose(ctx, p, facts, known, members, validations.objectionsAsNewCluster)
}

// objectionsAsNewCluster are the holder's, and those of each other member.
func (v validations) objectionsAsNewCluster(holder validation) (all []objection) {
	for _, b := range holder.Value.AsHolder {
		all = append(all, objection{holder.From.Node, b})
	}
	for _, r := range v { // One that is silent has a blocker of its own.
		for _, b := range r.Value.AsMember {
			all = append(all, objection{r.From.Node, b})
		}
	}
	return all
}

func (d *Destination) nameBlockers(p Proposal) migration.Blockers {
	namespace, uid := p.Catalog.Namespace, p.UID
	r, _ := d.Journal.Records.Get(namespace)
	if answer, _ := r.Answer(uid); answer.Accepted || r.CopyOf(uid) {
		return nil
	}
	blocker := migration.Blocker{
		Code: "name_taken", Message: fmt.Sprintf("cluster %s has a namespace named %s", d.Self.Cluster, namespace),
		Remedy: "delete it or move it away, or choose another cluster",
	}
	switch state := d.Catalogs.State(namespace); {
	case r.Migration.Active() || r.Incoming != nil && r.Incoming.Migration.UID != uid:
		blocker.Message, blocker.Remedy = fmt.Sprintf("another move of a namespace named %s is under way on %s", namespace, d.Self.Cluster), "wait for it to end; drover status says what it waits for"
	case r.Restoring != nil:
		blocker.Message, blocker.Remedy = fmt.Sprintf("restore %s is making a namespace named %s on %s", r.Restoring.Name, namespace, d.Self.Cluster), "cancel it, or choose another cluster"
	case state == catalog.Deleting:
		blocker.Message, blocker.Remedy, blocker.Passing = fmt.Sprintf("cluster %s is still deleting a namespace named %s", d.Self.Cluster, namespace), "wait for that to end", true
	case state == catalog.Absent:
		return nil
	case uid == "" && p.Destination.Node != "":
		// The operator may well mean this one.
		blocker.Message = fmt.Sprintf("clusters %s and %s each have a namespace named %s, and the one on %s cannot come while the other is there", p.Origin.Cluster, d.Self.Cluster, namespace, p.Origin.Cluster)
		blocker.Remedy = fmt.Sprintf("if you mean the one on %s, say so with origin_cluster, or drover move --cluster %s; if not, move that one away or choose another cluster", d.Self.Cluster, d.Self.Cluster)
	}
	return migration.Blockers{blocker}
}

// sweepBlockers gives nodes a moment, so that a move straight back is not refused.
func (d *Destination) sweepBlockers(ctx context.Context, namespace string) migration.Blockers {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var owing []string
	clean := func() bool {
		owing = d.owing(namespace)
		return len(owing) == 0 || d.Catalogs.State(namespace) != catalog.Absent
	}
	if event.Poll(ctx, clean) == nil {
		return nil
	}
	return migration.Blockers{{
		Code: "sweep_owed", Passing: true,
		Message: fmt.Sprintf("nodes of %s may still have files of an earlier namespace named %s: %s", d.Self.Cluster, namespace, namelist.Join(owing)),
		Remedy:  "start them or remove them from the cluster; drover status shows what their sweep waits for",
	}}
}
