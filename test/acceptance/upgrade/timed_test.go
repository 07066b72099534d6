package upgrade_test

import (
	"testing"

	"github.com/droverdb/drover/test/harness"
)

func TestAReleasedClusterGetsNoTimeOrExclusionThatItWouldIgnore(t *testing.T) {
	t.Parallel()
	fleet := harness.StartFor(t, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1, Binary: harness.ReleasedServer}, {Name: "west", Nodes: 1}}})
	newResident(t, fleet.Cluster("east"), "acme", 5)
	c := &console{fleet: fleet, program: harness.CommandLine, used: map[string]bool{}}
	for asked, refusal := range map[string]string{"west": `needs a newer Drover\s+on\s+east/east-0`, "east": `runs an older Drover`} {
		c.at = fleet.Cluster(asked).Root()
		c.expect(t, "move acme --to west --at +1h", 3, refusal)
		c.expect(t, "drain --cluster east --to west --exclude acme", 3, refusal)
	}
	c.expect(t, "status", 0, `Nothing is being moved`)
}
