package locator

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
)

// changing is a world of which only some clusters are listed.
type changing struct {
	*world
	listed []string
}

func (c *changing) Clusters() []string { return c.listed }

func TestTheLocatorFollowsTheListOfClusters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _ := newWorld(&cluster{}, owner(1), owner(2))
		list := &changing{world: w, listed: []string{"east"}}
		l, key := New(list, time.Now), Subject{Key: "k"}
		_, err := l.Locate(t.Context(), key)
		require.Equal(t, fault.NotFound, fault.KindOf(err))

		for _, added := range []string{"west", "north"} {
			list.listed = []string{"east", added}
			location, err := l.Locate(t.Context(), key)
			require.NoError(t, err)
			assert.Equal(t, added, location.Claim.Owner.Cluster)
		}
	})
}
