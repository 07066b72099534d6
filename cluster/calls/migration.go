package calls

import "github.com/droverdb/drover/usecases/namespacemigration"

// Migration fills in peers, and has the server answer with the three parts.
func (w Wire) Migration(peers *namespacemigration.Peers, c *namespacemigration.Controller, d *namespacemigration.Destination, n *namespacemigration.Node) {
	*peers = namespacemigration.Peers{
		ListClusters: w.Client.Clusters,

		Standing:   declare(w, toLeader, "origin.standing", recordBytes, c.Standing),
		Migrations: declare(w, toLeader, "origin.migrations", listBytes, c.Migrations),
		Plan:       declare(w, toLeader, "origin.plan", recordBytes, c.Plan),
		Begin:      declare(w, toLeader, "origin.begin", recordBytes, c.Begin),
		Amend:      declare(w, toLeader, "origin.amend", recordBytes, c.Amend),

		Assess:  declare(w, toLeader, "destination.assess", listBytes, d.Assess),
		Prepare: declare(w, toLeader, "destination.prepare", recordBytes, d.Prepare),
		Level:   declare(w, toLeader, "destination.level", listBytes, d.Level),
		Inspect: declare(w, toLeader, "destination.inspect", recordBytes, d.Inspect),
		Arm:     declare(w, toLeader, "destination.arm", listBytes, d.Arm),
		Accept:  declare(w, toLeader, "destination.accept", recordBytes, d.Accept),
		Confirm: declare(w, toLeader, "destination.confirm", recordBytes, d.Confirm),
		Discard: declare(w, toLeader, "destination.discard", recordBytes, d.Discard),
		Settle:  declare(w, toLeader, "destination.settle", recordBytes, d.Settle),
		Turn:    declare(w, toLeader, "destination.turn", questionBytes, d.Turn),

		Facts:     declare(w, toListener, "node.facts", recordBytes, n.Facts),
		Cue:       declare(w, toNode, "node.cue", recordBytes, n.Cue),
		Reach:     declare(w, toNode, "node.reach", recordBytes, n.Reach),
		Ship:      declare(w, toNode, "node.ship", listBytes, n.Ship),
		Progress:  declare(w, toListener, "node.progress", recordBytes, n.Progress),
		Verifiers: declare(w, toNode, "node.verifiers", listBytes, n.Verifiers),
		Warm:      declare(w, toNode, "node.warm", listBytes, n.Warm),
		Sync:      declare(w, toNode, "node.sync", recordBytes, n.Sync),
		Open:      declare(w, toNode, "node.open", listBytes, n.Open),
		Strayed:   declare(w, toNode, "node.strayed", listBytes, n.Strayed),
		Release:   declare(w, toNode, "node.release", recordBytes, n.Release),
		Probe:     declare(w, toNode, "node.probe", recordBytes, n.Probe),
		Validate:  declare(w, toNode, "node.validate", listBytes, n.Validate),
		Running:   declare(w, toNode, "node.running", questionBytes, n.Running),
	}
}
