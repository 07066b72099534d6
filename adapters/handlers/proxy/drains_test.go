package proxy

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/placement"
)

type listedOperations []placement.Operation

func (l *listedOperations) Operations(context.Context, string) ([]placement.Operation, error) {
	return *l, nil
}

func TestHomesAreRecheckedWhileADrainRunsAndBrieflyAfter(t *testing.T) {
	node, now := fleet.Place{Cluster: "east", Node: "e1"}, time.Now()
	listed := listedOperations{
		{Request: placement.Request{Kind: placement.Drain, Subject: node}, Tag: "a", Phase: placement.Running},
		{Request: placement.Request{Kind: placement.Rebalance, Subject: fleet.Place{Cluster: "east"}}, Tag: "b", Phase: placement.Running},
	}
	var rechecked []fleet.Place
	watch := &drainWatch{drains: &listed, recheck: func(place fleet.Place) { rechecked = append(rechecked, place) }}
	lookAfter := func(rest time.Duration) []fleet.Place {
		now, rechecked = now.Add(rest), nil
		require.NoError(t, watch.look(t.Context(), now))
		return rechecked
	}
	require.Equal(t, []fleet.Place{node}, lookAfter(0))
	require.Equal(t, []fleet.Place{node}, lookAfter(time.Hour))
	listed[0].Phase = placement.Completed
	require.Equal(t, []fleet.Place{node}, lookAfter(time.Hour))
	require.Equal(t, []fleet.Place{node}, lookAfter(drainLinger))
	require.Empty(t, lookAfter(time.Second))
}
