package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func row(namespace, phase string) string {
	return fmt.Sprintf(`{"name":"tonight-%s","namespace":%[1]q,"phase":%q,"hold":true}`, namespace, phase)
}

// aList scripts the list tonight, whose rows acme and globex are held.
func aList(unreachable string, more map[string][]string) *terminal {
	more["GET /migration-lists/tonight"] = []string{fmt.Sprintf(`200 {"migrations":[%s,%s],"unreachable_clusters":[%s]}`, row("globex", "Ready"), row("acme", "Ready"), unreachable)}
	return &terminal{script: script{answers: more}}
}

// acting scripts an action on both rows, and the phases in which they then end.
func acting(action, acme, globex string) map[string][]string {
	answers := map[string][]string{}
	for namespace, phase := range map[string]string{"acme": acme, "globex": globex} {
		answers["POST /migrations/tonight-"+namespace+"/"+action] = []string{"202 " + row(namespace, "Ready")}
		answers["GET /migrations/tonight-"+namespace] = []string{"200 " + row(namespace, "Ready"), "200 " + row(namespace, phase)}
	}
	return answers
}

func TestAListIsCutOverOrCancelledWholeOrTheExitCodeSaysOtherwise(t *testing.T) {
	for _, c := range []struct {
		action, acme, globex, unreachable string
		code                              int
	}{
		{"cutover", "Completed", "Completed", "", 0},
		{"cutover", "Completed", "Failed", "", 1},
		{"cutover", "Completed", "Completed", `"north"`, 5},
		{"cancel", "Cancelled", "Cancelled", "", 0},
		{"cancel", "Completed", "Cancelled", "", 1},
		{"cancel", "Cancelled", "Cancelled", `"north"`, 5},
	} {
		term := aList(c.unreachable, acting(c.action, c.acme, c.globex))
		r := term.run(t, c.action, "tonight")
		require.Equal(t, c.code, r.code, "%+v: %+v", c, r)
		require.Len(t, term.script.changes, 2)
	}
}

func TestARowThatCannotBeReachedDoesNotKeepTheOthersFromTheirCancel(t *testing.T) {
	answers := acting("cancel", "Cancelled", "Cancelled")
	answers["POST /migrations/tonight-globex/cancel"] = []string{`403 {"error":[{"message":"forbidden"}]}`}
	term := aList("", answers)
	r := term.run(t, "cancel", "tonight")
	require.Equal(t, 4, r.code)
	require.Contains(t, r.stderr, "tonight-globex")
	require.Contains(t, term.script.changes, "POST /migrations/tonight-acme/cancel")
}

func TestAListWhoseNameIsAMovesTooIsNotGuessedAt(t *testing.T) {
	term := aList("", map[string][]string{"GET /migrations/tonight": {"200 " + moving}})
	r := term.run(t, "cancel", "tonight")
	require.Equal(t, 3, r.code)
	require.Contains(t, r.stderr, "can mean several things")
	require.Empty(t, term.script.changes)
}

func TestATimedMoveIsFollowedPastReadyAndARepeatKeepsItsTime(t *testing.T) {
	waiting := strings.Replace(moving, `"Migrating"`, `"Ready","hold":true,"cutover_at":"2031-01-16T02:00:00.123Z"`, 1)
	term := aMove("200 "+waiting, "200 "+waiting, completed)
	r := term.run(t, "move", "acme", "--to", "west", "--at", "in 2h", "--name", "m1")
	require.Zero(t, r.code, r)
	require.Contains(t, term.script.changes[0], `"cutover_at":"2031-01-16T02:00:00.123Z"`)
	require.Contains(t, r.stdout, "Completed:")
}

func TestAnEmptyListOfNamesChangesNothing(t *testing.T) {
	for _, args := range [][]string{{"drain", "e1", "--exclude", ""}, {"drain", "e1", "--exclude", " ,"}, {"allow", "acme", ""}, {"move", "acme", "--to", "west", "--at", ""}} {
		term := aMove()
		require.Equal(t, 2, term.run(t, args...).code, args)
		require.Empty(t, term.script.changes)
	}
}

func TestARepeatWithAnotherTimeOfDayDoesNotAskForTheFirstOne(t *testing.T) {
	waiting := strings.Replace(moving, `"Migrating"`, `"Ready","hold":true,"cutover_at":"2031-01-16T02:00:00.000Z"`, 1)
	for at, same := range map[string]bool{"02:00 UTC": true, "03:00 +01:00": true, "03:00 UTC": false} {
		term := aMove("200 " + waiting)
		term.run(t, "move", "acme", "--to", "west", "--at", at, "--name", "m1", "--detach")
		require.Equal(t, same, strings.Contains(term.script.changes[0], `"cutover_at":"2031-01-16T02:00:00Z"`), at)
	}
}

// aRepeatedList scripts a list of one row that has been started before, and returns its command.
func aRepeatedList(t *testing.T, state string) (*terminal, []string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "moves.csv")
	require.NoError(t, os.WriteFile(file, []byte("acme,west\n"), 0o600))
	m := `{"name":"tonight-acme","namespace":"acme","destination":{"cluster":"west","node":"w1"},"hold":true,"cutover_at":"2031-01-16T02:00:00.000Z",` + state + `}`
	term := aMove()
	term.script.answers["GET /migration-lists/tonight"] = []string{`200 {"migrations":[` + m + `]}`}
	term.script.answers["GET /migrations/tonight-acme"] = []string{"200 " + m}
	term.script.answers["POST /migrations"] = []string{"202 " + m}
	return term, []string{"move", "--from-file", file, "--name", "tonight", "--at", "in 2h"}
}

func TestACancelledListDoesNotPassForOneThatHasStartedAgain(t *testing.T) {
	for flag, code := range map[string]int{"--detach": 1, "--dry-run": 3, "--hold": 1} {
		term, command := aRepeatedList(t, `"phase":"Cancelled","ended_at":"2031-01-15T02:00:00.000Z"`)
		r := term.run(t, append(command, flag)...)
		require.Equal(t, code, r.code, "%s: %+v", flag, r)
		require.Contains(t, r.stderr, "a new --name")
	}
}

func TestARepeatedListSaysWhichTimeItKeeps(t *testing.T) {
	term, command := aRepeatedList(t, `"phase":"Ready"`)
	r := term.run(t, append(command, "--detach")...)
	require.Zero(t, r.code, r)
	require.Contains(t, r.stdout+r.stderr, "The cutover is set for 2031-01-16T02:00:00Z")
}
