package calls

import (
	"context"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/checkup"
	"github.com/droverdb/drover/internal/lostdisk"
	"github.com/droverdb/drover/internal/schedule"
)

// Policies has the server answer with the policies, and gives them their way to other clusters.
func (w Wire) Policies(policies *schedule.Policies) {
	policies.Ask = declare(w, toLeader, "policy.apply", questionBytes, anyCaller(policies.Answer))
}

// Disks does the same for lost disks.
func (w Wire) Disks(watch *lostdisk.Watch) {
	watch.AskToAccept = declare(w, toLeader, "disk.accept", questionBytes, anyCaller(watch.AcceptHere))
}

// Checkup does the same for doctor's checks of the data.
func (w Wire) Checkup(doctor *checkup.Doctor) {
	node := declare(w, toNode, "checkup.node", questionBytes, noRequest(doctor.AnswerForNode))
	cluster := declare(w, toLeader, "checkup.cluster", listBytes, noRequest(doctor.AnswerForCluster))
	doctor.AskNode = func(ctx context.Context, at fleet.Place) (checkup.Node, error) { return node(ctx, at, none{}) }
	doctor.AskCluster = func(ctx context.Context, at fleet.Place) (checkup.Cluster, error) { return cluster(ctx, at, none{}) }
}
