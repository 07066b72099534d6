package upgrade_test

import (
	"testing"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

func TestTheCommandLineSendsAGracePeriodOnlyWhereItIsHonoured(t *testing.T) {
	t.Parallel()
	fleet := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1}, releasedCluster("west", 1)}, Proxies: 1, ProxyBinary: harness.ReleasedCommandLine,
	})
	east, west := fleet.Cluster("east"), fleet.Cluster("west")
	c := &console{fleet: fleet, program: harness.CommandLine, at: fleet.Proxies[0].Root(), used: map[string]bool{}}
	awaitAnswer(t, c.at, "clusters", func(page payload.ClusterPage) bool { return len(page.UnreachableClusters) == 0 })
	eastern, western := newResident(t, east, "eastern", 3), newResident(t, west, "western", 3)

	// The released proxy asks east, and passes the option on as it came.
	c.expect(t, "delete eastern --grace 1h --yes", 0, `(?s)Objects: +3\n.*Closed:`)
	c.expect(t, "undelete eastern", 0, `is back`)
	for _, option := range []string{"--grace 1h", "--erase"} {
		c.expect(t, "delete western --yes "+option, 3, `would ignore`)
	}
	c.expect(t, "describe western", 0, `(?s)Objects: +unknown.*Last used: +unknown.*west runs an older Drover`)
	c.expect(t, "can-retire west --quiet-for 0s", 1, `west/west-0 runs an older Drover`)

	c.at = west.Root()
	c.expect(t, "delete eastern --grace 1h --yes", 3, `older Drover`)
	eastern.requireWhole(t, east.Client(eastern.key))
	western.requireWhole(t, west.Client(western.key))
}
