package fleet_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/entities/fleet"
)

func TestHistoryKnowsWhenItIsNotWhole(t *testing.T) {
	whole := fleet.History{}.Left(0, 1, "west").Left(1, 2, "east").Left(2, 3, "west")
	assert.Equal(t, fleet.History{Clusters: "east,west", Through: 3}, whole)
	assert.Equal(t, fleet.History{Clusters: "east,north,west", Through: 3}, whole.Left(4, 5, "north"), "the move to epoch 4 was not recorded")

	var long fleet.History
	for epoch := range uint64(70) {
		long = long.Left(epoch, epoch+1, "c"+strconv.FormatUint(epoch, 10))
	}
	assert.EqualValues(t, 64, long.Through)
}

func TestACopyOfACopyKnowsBothSources(t *testing.T) {
	second := fleet.History{Clusters: "east", Through: 1}.Copy("first").Copy("second")
	assert.Equal(t, fleet.History{Sources: "first,second"}, second)
	assert.True(t, second.CopiedFrom("first"))
	assert.False(t, second.CopiedFrom("firs"))
	assert.False(t, fleet.History{}.CopiedFrom(""), "a namespace without an incarnation is nobody's source")
}
