package rest

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

// localSnapshotsNamed bounds the names in a drain's answer.
const localSnapshotsNamed = 25

// localSnapshotsOn returns those of a drain's subject, which has a cluster, a node or both.
func (a *API) localSnapshotsOn(ctx context.Context, subject fleet.Place) *payload.LocalSnapshots {
	if a.Snapshots == nil {
		return nil
	}
	covered := func(p fleet.Place) bool {
		return cmp.Or(subject.Cluster, p.Cluster) == p.Cluster && (p.Node == "" || cmp.Or(subject.Node, p.Node) == p.Node)
	}
	found, unreachable, err := a.Snapshots.List(ctx, snapshot.Filter{Store: snapshot.Local})
	local := &payload.LocalSnapshots{Names: []string{}, Incomplete: err != nil || slices.ContainsFunc(unreachable, func(place string) bool {
		cluster, node, _ := strings.Cut(place, "/")
		return covered(fleet.Place{Cluster: cluster, Node: node})
	})}
	for _, s := range found {
		if !covered(s.Origin) || s.Phase != snapshot.Completed && !s.IsDamaged() {
			continue
		}
		if local.Total++; local.Total <= localSnapshotsNamed {
			local.Names = append(local.Names, s.Name)
		}
	}
	return local
}
