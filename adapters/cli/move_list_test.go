package cli_test

import (
	"fmt"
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
