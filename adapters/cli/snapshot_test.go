package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func scripted(answers map[string][]string) *terminal {
	return &terminal{script: script{answers: answers}}
}

func TestASnapshotThatFailsOrIsBlockedIsNoSuccess(t *testing.T) {
	const begun = `202 {"name":"s1","namespace":"acme","store":"main","phase":"Capturing"}`
	for name, c := range map[string]struct {
		created, status string
		code            int
		stderr          string
	}{
		"completed in the clear": {begun, `200 {"phase":"Completed","conditions":[{"type":"Unencrypted","message":"no key"}]}`, 0, "Warning: no key"},
		"failed":                 {begun, `200 {"phase":"Failed","error":"the store is full"}`, 1, "ended as Failed: the store is full"},
		"cancelled by another":   {begun, `200 {"phase":"Cancelled"}`, 1, "ended as Cancelled"},
		"blocked":                {`422 {"error":[{"message":"x"}],"blockers":[{"code":"unknown_store"}]}`, "", 3, "the snapshot is blocked"},
		"a released node":        {`404 {"error":[{"message":"path /v1/drover/snapshots was not found"}]}`, "", 3, "runs an older Drover"},
	} {
		term := scripted(map[string][]string{"POST /snapshots": {c.created}, "GET /snapshots/s1": {c.status}})
		got := term.run(t, "snapshot", "create", "acme", "--store", "main", "--keep-for", "24h")
		assert.Equal(t, c.code, got.code, name)
		assert.Contains(t, got.stderr, c.stderr, name)
		assert.Contains(t, term.script.changes[0], `"keep_for":"24h"`)
	}
}

func TestBadArgumentsStartNoSnapshotOrRestore(t *testing.T) {
	for _, args := range [][]string{
		{"snapshot"},
		{"snapshot", "acme"},
		{"snapshot", "create", "acme", "--keep-for", "7d"},
		{"snapshot", "create", "acme", "--keep-for", ""},
		{"snapshot", "create", "acme", "--store", ""},
		{"snapshot", "delete", "s1"},
		{"restore", "s1", "--as", ""},
		{"clone", "acme"},
		{"move", "acme", "--to", "west", "--keep-origin", "-1h"},
	} {
		term := scripted(map[string][]string{"GET /snapshots/s1": {`200 {"name":"s1"}`}})
		assert.Equal(t, 2, term.run(t, args...).code, args)
		assert.Empty(t, term.script.changes, args)
	}
}

func TestVerifyReadsToTheEnd(t *testing.T) {
	const half = `200 {"bytes_done":5,"bytes_total":10}`
	for last, code := range map[string]int{`200 {"bytes_done":10,"bytes_total":10}`: 0, `422 {"error":[{"message":"damaged"}]}`: 1, half: 1} {
		term := scripted(map[string][]string{"POST /snapshots/s1/verify": {half, last}})
		assert.Equal(t, code, term.run(t, "snapshot", "verify", "s1").code, last)
		require.Len(t, term.script.changes, 2)
		assert.Contains(t, term.script.changes[1], `"offset":5`)
	}
}

func TestARepeatedRestoreSaysWhereTheNamespaceIsNow(t *testing.T) {
	for location, want := range map[string]result{
		`{"state":"present","cluster":"west","node":"w1"}`: {0, "acme is on west/w1 now", ""},
		`{"state":"deleted"}`:                              {3, "nothing was changed", "acme has been deleted"},
	} {
		ended := `{"name":"r1","namespace":"acme","destination":{"cluster":"east"},"phase":"Completed","location":` + location + `}`
		got := scripted(map[string][]string{"POST /restores": {"202 " + ended}, "GET /restores/r1": {"200 " + ended}}).run(t, "restore", "s1", "--name", "r1")
		assert.Equal(t, want.code, got.code)
		assert.Contains(t, got.stdout, want.stdout)
		assert.Contains(t, got.stderr, want.stderr)
	}
}

func TestCancelReachesARestoreUnlessItsNameIsAlsoAMoves(t *testing.T) {
	const running = `{"name":"m1","namespace":"other","phase":"Copying"}`
	answers := func() map[string][]string {
		return map[string][]string{"GET /restores/m1": {"200 " + running, `200 {"phase":"Cancelled"}`}, "POST /restores/m1/cancel": {"202 " + running}}
	}
	term := scripted(answers())
	require.Zero(t, term.run(t, "cancel", "m1").code)
	assert.Equal(t, []string{"POST /restores/m1/cancel"}, term.script.changes)

	term = scripted(answers())
	term.script.answers["GET /migrations/m1"] = []string{"200 " + moving}
	assert.Contains(t, term.run(t, "cancel", "m1").stderr, "can mean several things")
	assert.Empty(t, term.script.changes)
}

func TestTheOverviewShowsSnapshotsAndRestoresWithTheirSources(t *testing.T) {
	const restores = `"restores":[{"name":"r1","phase":"Copying","from":{"backup":{"backend":"s3","id":"nightly"}}}]`
	term := scripted(map[string][]string{"GET /overview": {`200 {"snapshots":[{"name":"s1","phase":"Uploading"}],` + restores + `}`}, "GET /restores": {"200 {" + restores + "}"}})
	assert.Regexp(t, `(?s)s1 .*Uploading.*r1 .*Copying`, term.run(t, "status").stdout)
	assert.Contains(t, term.run(t, "list", "restores").stdout, "s3/nightly")
}
