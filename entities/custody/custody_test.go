package custody_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

var (
	east, west = fleet.Place{Cluster: "east"}, fleet.Place{Cluster: "west"}
	atEast     = custody.Claim{Incarnation: "first", Epoch: 2, Owner: east}
	atWest     = custody.Claim{Incarnation: "first", Epoch: 3, Owner: west}
)

func move(phase migration.Phase) *migration.Migration {
	return &migration.Migration{Phase: phase, Origin: east, Destination: west, Incarnation: "first", Epoch: 3}
}

func TestEachRecordOfAMoveRoutesARequest(t *testing.T) {
	var (
		serve, hold, gone = custody.Route{Verdict: custody.Serve}, custody.Route{Verdict: custody.Hold}, custody.Route{Verdict: custody.Gone}
		toEast, toWest    = custody.Route{Verdict: custody.Forward, To: atEast}, custody.Route{Verdict: custody.Forward, To: atWest}

		client   = custody.Visit{Present: true}
		arriving = &custody.Incoming{Migration: *move(migration.Preparing), Claimed: true}
		owned    = &custody.Tenure{Incarnation: "first", Epoch: 2}
		left     = []custody.Claim{atWest}
	)
	for name, c := range map[string]struct {
		record custody.Record
		visit  custody.Visit
		want   custody.Route
	}{
		"never moved":                     {custody.Record{}, client, serve},
		"origin, copying":                 {custody.Record{Migration: move(migration.Migrating)}, client, serve},
		"origin, fenced":                  {custody.Record{Migration: move(migration.Cutover)}, client, hold},
		"origin, fenced, from a peer":     {custody.Record{Migration: move(migration.Cutover), Tenure: owned}, custody.Visit{Claim: atEast}, hold},
		"origin, committed":               {custody.Record{Migration: move(migration.DestinationFinalize), Pointers: left}, client, toWest},
		"origin, purged":                  {custody.Record{Pointers: left}, custody.Visit{}, toWest},
		"origin, name used again":         {custody.Record{Migration: move(migration.Completed), Pointers: left}, client, serve},
		"origin, old claim":               {custody.Record{Pointers: left}, custody.Visit{Claim: atEast, Present: true}, toWest},
		"origin, claim as new as its own": {custody.Record{Pointers: left}, custody.Visit{Claim: atWest}, gone},
		"destination, name not yet ours":  {custody.Record{Incoming: &custody.Incoming{}}, client, serve},
		"destination, copying":            {custody.Record{Incoming: arriving}, client, custody.Route{Verdict: custody.Bar, To: atEast}},
		"destination, coming back":        {custody.Record{Incoming: arriving, Pointers: []custody.Claim{atEast}}, client, toEast},
		"destination, not yet told":       {custody.Record{Incoming: arriving}, custody.Visit{Claim: atWest}, hold},
		"destination, old claim":          {custody.Record{Incoming: arriving}, custody.Visit{Claim: atEast}, toEast},
		"owner, behind the claim":         {custody.Record{Tenure: owned}, custody.Visit{Claim: atWest}, hold},
		"owner of another incarnation":    {custody.Record{Tenure: &custody.Tenure{Incarnation: "second", Epoch: 9}}, custody.Visit{Claim: atWest, Present: true}, gone},
	} {
		assert.Equal(t, c.want, c.record.Route(c.visit), name)
	}
}

func TestARecordEitherOwnsAnIncarnationOrPointsToIt(t *testing.T) {
	r := custody.Record{Tenure: &custody.Tenure{Incarnation: "first", Epoch: 2}}
	r.HandOver(atWest)
	assert.Equal(t, custody.Record{Pointers: []custody.Claim{atWest}}, r)

	earlier := r
	r.Own(custody.Tenure{Incarnation: "first", Epoch: 4})
	assert.Empty(t, r.Pointers)
	assert.Equal(t, custody.Claim{Incarnation: "first", Epoch: 4, Owner: east}, r.Resident(east))
	assert.Equal(t, []custody.Claim{atWest}, earlier.Pointers)
}

func TestARecordKeepsItsLatestPointersAndAnswers(t *testing.T) {
	r := custody.Record{Incoming: &custody.Incoming{Migration: migration.Migration{UID: "next"}}}
	for i := range 20 {
		r.HandOver(custody.Claim{Incarnation: strconv.Itoa(i)})
		r.Conclude(custody.Answer{UID: strconv.Itoa(i)})
	}
	assert.NotNil(t, r.Incoming, "an answer to another migration ended this one")
	for i := range 20 {
		_, points := r.Pointer(strconv.Itoa(i))
		_, answers := r.Answer(strconv.Itoa(i))
		assert.Equal(t, i >= 4, points, i)
		assert.Equal(t, i >= 4, answers, i)
	}
}

func TestAnAnswerThatAnOperatorGaveOutlastsLaterOnes(t *testing.T) {
	var r custody.Record
	r.Conclude(custody.Answer{UID: "settled", Accepted: true, Settled: true})
	for n := range 100 {
		r.Conclude(custody.Answer{UID: strconv.Itoa(n), Accepted: true})
	}
	for _, uid := range []string{"settled", "99"} {
		_, kept := r.Answer(uid)
		assert.True(t, kept, uid)
	}
	assert.Len(t, r.Answers, 16)
}
