package namespacesnapshot

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/snapshot"
	nm "github.com/droverdb/drover/usecases/namespacemigration"
)

func TestARestoreHeedsTodaysPolicyOrElseItsSnapshots(t *testing.T) {
	only := func(clusters fleet.ClusterSet) fleet.Policy { return fleet.Policy{AllowedClusters: clusters} }
	living := func(incarnation string, policy fleet.Policy) *nm.Standing {
		return &nm.Standing{State: catalog.Active, Record: custody.Record{Tenure: &custody.Tenure{Incarnation: incarnation, Policy: policy}}}
	}
	leaving := &nm.Standing{State: catalog.Active, Record: custody.Record{Pointers: []custody.Claim{{Incarnation: "ours", Epoch: 1}}, Migration: &migration.Migration{
		Phase: migration.DestinationFinalize, Origin: fleet.Place{Cluster: "east"}, Destination: fleet.Place{Cluster: "north"}, Incarnation: "ours", Epoch: 1, Policy: only("north"),
	}}}
	// Each restore goes to west, under another name. east is nil if that cluster is silent.
	for name, c := range map[string]struct {
		east          *nm.Standing
		carried, want fleet.Policy
		given         fleet.ClusterSet
		clone         bool
		refusal       string
	}{
		"it was narrowed since":        {east: living("ours", only("east")), refusal: "does not allow west"},
		"it was widened since":         {east: living("ours", only("east,west")), carried: only("east"), want: only("east,west")},
		"it is changing cluster":       {east: leaving, refusal: "only north"},
		"another has its name":         {east: living("theirs", only("west")), carried: only("east"), refusal: "--allow-clusters"},
		"its cluster is silent":        {carried: only("east"), refusal: "does not allow west"},
		"it is gone, with a new list":  {east: &nm.Standing{}, carried: only("east"), given: "west", want: only("west")},
		"it lives, with a new list":    {east: living("ours", only("east")), given: "west", refusal: "is for a namespace that is gone"},
		"a copy is not protected":      {east: living("ours", fleet.Policy{Protected: true})},
		"a clone":                      {east: living("ours", only("east")), clone: true, refusal: "does not allow west"},
		"a clone whose source is mute": {clone: true, refusal: "does not say where"},
	} {
		n := &node{Ports: Ports{Cluster: &nm.Cluster{Self: fleet.Place{Cluster: "west"}, Peers: &nm.Peers{
			Clusters: []string{"east", "west"},
			Standing: func(_ context.Context, at fleet.Place, _ string) (nm.Standing, error) {
				if at.Cluster == "west" {
					return nm.Standing{}, nil
				} else if c.east == nil {
					return nm.Standing{}, errors.New("no answer")
				}
				return *c.east, nil
			},
		}}}}
		r := snapshot.Restore{
			Namespace: "copy", Request: snapshot.RestoreRequest{AllowedClusters: c.given},
			Source: snapshot.Info{Namespace: "acme", Incarnation: "ours", Origin: fleet.Place{Cluster: "east"}, Policy: c.carried},
		}
		if c.clone {
			r.Request.From.Namespace, r.Source.Incarnation = "acme", ""
		}

		policy, blockers, err := n.policyFor(t.Context(), r)

		if err = errors.Join(err, blocked(blockers)); c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, name)
		} else if assert.NoError(t, err, name) {
			assert.Equal(t, c.want, policy, name)
		}
	}
}
