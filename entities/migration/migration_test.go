package migration_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	. "github.com/droverdb/drover/entities/migration" //nolint:revive // The tables are all phases.
)

var now = time.Unix(1_700_000_000, 0)

func in(phase Phase) *Migration {
	return &Migration{Phase: phase, Origin: fleet.Place{Cluster: "east"}, Destination: fleet.Place{Cluster: "west"}}
}

func TestOnlyLegalTransitionsAreMade(t *testing.T) {
	legal := map[Phase][]Phase{
		Pending:             {Preparing, Cancelled, Failed},
		Preparing:           {Migrating, Cancelled, Failed},
		Migrating:           {Ready, Cutover, Cancelled, Failed},
		Ready:               {Migrating, Cutover, Cancelled, Failed},
		Cutover:             {Migrating, DestinationFinalize},
		DestinationFinalize: {Migrating, OriginCleanup},
		OriginCleanup:       {Completed},
	}
	for _, from := range append(Phases(), "of a later version") {
		for _, to := range Phases() {
			m := in(from)
			if err := m.Enter(to, now); slices.Contains(legal[from], to) {
				require.NoError(t, err)
				assert.Equal(t, to, m.Phase)
				assert.Equal(t, now, m.Entered(to))
			} else {
				assert.Equal(t, fault.Conflict, fault.KindOf(err), "%s to %s", from, to)
				assert.Equal(t, in(from), m)
			}
		}
	}
}

func TestAbortedCutoversNeitherGrowTheTimelineNorChangeAnEarlierCopy(t *testing.T) {
	m := in(Preparing)
	require.NoError(t, m.Enter(Migrating, now))
	require.NoError(t, m.Enter(Cutover, now))
	earlier, later := *m, now.Add(time.Minute)
	for range 3 {
		require.NoError(t, m.Enter(Migrating, later))
		require.NoError(t, m.Enter(Cutover, later))
	}
	assert.Equal(t, []Step{{Migrating, now}, {Cutover, later}}, m.Timeline)
	assert.Equal(t, []Step{{Migrating, now}, {Cutover, now}}, earlier.Timeline)
}

func TestACancelLiftsTheFenceBeforeTheCommitAndIsRefusedAfter(t *testing.T) {
	for _, phase := range Phases() {
		m := in(phase)
		err := m.Amend(Amendment{Action: Cancel}, now)
		switch phase {
		case DestinationFinalize, OriginCleanup, Completed:
			assert.ErrorContains(t, err, "move it back", phase)
			assert.Equal(t, in(phase), m)
		case Cancelled, Failed:
			require.NoError(t, err)
			assert.Equal(t, in(phase), m)
		default:
			require.NoError(t, err)
			assert.False(t, m.Fenced() || m.Copying(), phase)
			require.NoError(t, m.TakeBack(Failed, "a later reason", now))
			assert.Equal(t, &Undo{Outcome: Cancelled}, m.Undo)
			assert.True(t, m.Phase.CanBecome(Cancelled), phase)
			assert.Error(t, m.Amend(Amendment{Action: Release}, now), phase)
		}
	}
}

func TestInEachPhaseOnlyOneSideCanBeKept(t *testing.T) {
	for _, phase := range Phases() {
		origin := in(phase).Amend(Amendment{Action: Settle, Keep: OriginSide}, now)
		destination := in(phase).Amend(Amendment{Action: Settle, Keep: DestinationSide}, now)
		assert.Equal(t, !phase.Ended() && phase != OriginCleanup, origin == nil, phase)
		assert.Equal(t, phase == OriginCleanup, destination == nil, phase)
	}
}

func TestBetweenNodesTheFenceStandsUntilTheShardsAreSwitched(t *testing.T) {
	for _, phase := range Phases() {
		m := in(phase)
		assert.Equal(t, phase == Cutover, m.Fenced(), phase)
		m.Destination = m.Origin
		assert.Equal(t, phase == Cutover || phase == DestinationFinalize, m.Fenced(), phase)
	}
}
