package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/cli"
)

// script is a server that gives each route's answers in turn, and then repeats
// the last. An answer is a status, a space and a body; "drop" closes the connection.
type script struct {
	mu      sync.Mutex
	answers map[string][]string
	// changes holds each request other than a GET, with its body.
	changes []string
	// onAnswer runs before each answer.
	onAnswer func(route string)
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	route := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/v1/drover")
	if body, _ := io.ReadAll(r.Body); r.Method != http.MethodGet {
		s.changes = append(s.changes, strings.TrimSpace(route+" "+r.URL.RawQuery+string(body)))
	}
	answer := `404 {"error":[{"message":"not found"}]}`
	if left := s.answers[route]; len(left) > 0 {
		answer, s.answers[route] = left[0], left[min(1, len(left)-1):]
	}
	if s.onAnswer != nil {
		s.onAnswer(route)
	}
	if answer == "drop" {
		panic(http.ErrAbortHandler)
	}
	var status int
	_ = json.Unmarshal([]byte(answer[:3]), &status)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, answer[3:])
}

// terminal is where the command line runs. Its zero value is a script's pipe.
type terminal struct {
	script  script
	ctx     context.Context
	columns int
	typed   string
	env     map[string]string
}

type result struct {
	code           int
	stdout, stderr string
}

func (term *terminal) run(t *testing.T, args ...string) result {
	t.Helper()
	server := httptest.NewServer(&term.script)
	defer server.Close()
	if term.ctx == nil {
		term.ctx = t.Context()
	}
	var stdout, stderr bytes.Buffer
	code := cli.Run(term.ctx, cli.Environment{
		Args: args, Stdin: strings.NewReader(term.typed), Stdout: &stdout, Stderr: &stderr,
		Interactive: term.columns > 0, Columns: func() int { return term.columns },
		Getenv: func(name string) string {
			if name == "WEAVIATE_URL" {
				return server.URL
			}
			return term.env[name]
		},
	})
	return result{code, stdout.String(), stderr.String()}
}

const (
	clusters  = `200 {"clusters":[{"name":"east","reachable":true,"nodes":[{"name":"e1"},{"name":"e2"}]},{"name":"west","reachable":true,"nodes":[{"name":"w1"}]}]}`
	moving    = `{"name":"m1","namespace":"acme","origin":{"cluster":"east","node":"e1"},"destination":{"cluster":"west"},"phase":"Migrating","progress":{"bytes_done":1024,"bytes_total":4096}}`
	completed = `200 {"name":"m1","namespace":"acme","destination":{"cluster":"west"},"phase":"Completed"}`
)

// aMove scripts a move whose status goes through the given answers.
func aMove(statuses ...string) *terminal {
	return &terminal{script: script{answers: map[string][]string{
		"GET /clusters": {clusters}, "POST /migrations": {"202 " + moving}, "GET /migrations/m1": statuses,
	}}}
}

func TestADestinationIsAClusterOrANode(t *testing.T) {
	for to, want := range map[string]string{
		"west": `{"cluster":"west","node":""}`, "west/w1": `{"cluster":"west","node":"w1"}`, "e2": `{"cluster":"","node":"e2"}`,
	} {
		term := aMove()
		require.Zero(t, term.run(t, "move", "acme", "--to", to, "--detach").code)
		require.Contains(t, term.script.changes[0], `"destination":`+want)
	}
	for _, to := range []string{"wets", "west/e1", "west/", "/w1", "west/w1/x"} {
		term := aMove()
		require.Equal(t, 3, term.run(t, "move", "acme", "--to", to).code, to)
		require.Empty(t, term.script.changes)
	}
}

func TestRatesTakeUnitsAndRefuseWhatIsAmbiguous(t *testing.T) {
	for rate, want := range map[string]string{"0": "0", "2048": "2048", "50MB": "50000000", "1.5 GiB/s": "1610612736", "10m": "10000000"} {
		term := aMove()
		require.Zero(t, term.run(t, "move", "acme", "--to", "west", "--detach", "--max-bytes-per-second", rate).code)
		require.Contains(t, term.script.changes[0], `"max_bytes_per_second":`+want+"}")
	}
	for _, rate := range []string{"50", "0.5", "-1", "1,5MB", "100Mbps", "100Mb", "500Kb", "fast", "99EiB", ""} {
		term := aMove()
		require.Equal(t, 2, term.run(t, "move", "acme", "--to", "west", "--max-bytes-per-second", rate).code, rate)
		require.Empty(t, term.script.changes)
	}
}

func TestWrongArgumentsChangeNothing(t *testing.T) {
	for _, line := range []string{
		"mvoe", "move", "move acme", "move a b --to west", "move acme --from-file x", "move --from-file /no/such/file", "move acme --to west -o yaml",
		"delete", "drain", "drain --undo e1 --dry-run", "drain --return e1", "drain --undo --return e1 --to e2", "drain west/w1 --cluster east", "drain e1 --concurrency 0", "rebalance --tolerance NaN",
		"rate m1", "rate m1 soon", "settle m1", "settle m1 --keep both", "list things", "status --watch", "doctor --url ftp://x", "doctor --nope",
	} {
		term := aMove()
		r := term.run(t, strings.Fields(line)...)
		require.Equal(t, 2, r.code, "%s: %v", line, r)
		require.Contains(t, r.stderr, "Error: ")
		require.Empty(t, term.script.changes, line)
	}
}

func TestEachKindOfFailureHasItsExitCode(t *testing.T) {
	for answer, want := range map[string]result{
		`401 {"error":[{"message":"invalid api key"}]}`:                                                             {code: 4, stderr: "--api-key"},
		`409 {"error":[{"message":"acme is moving"}]}`:                                                              {code: 3, stderr: "acme is moving"},
		`422 {"error":[{"message":"x"}],"blockers":[{"code":"name_taken","message":"taken","remedy":"delete it"}]}`: {code: 3, stderr: "  - taken (name_taken)\n    delete it"},
		`404 {"code":404,"message":"path was not found"}`:                                                           {code: 3, stderr: "DROVER_ENABLED"},
		`502 <html>`: {code: 5, stderr: "502 Bad Gateway"},
		`202 <html>`: {code: 1, stderr: "is not Drover's"},
		`drop`:       {code: 5, stderr: "cannot reach"},
	} {
		term := aMove()
		term.script.answers["POST /migrations"] = []string{answer}
		r := term.run(t, "move", "acme", "--to", "west")
		require.Equal(t, want.code, r.code, answer)
		require.Contains(t, r.stderr, want.stderr)
	}
	r := aMove(`200 {"name":"m1","phase":"Failed","error":"the disk is full"}`).run(t, "move", "acme", "--to", "west")
	require.Equal(t, 1, r.code)
	require.Contains(t, r.stderr, "the disk is full")
}

func TestFollowingOutlastsAServerThatIsAwayForAMoment(t *testing.T) {
	r := aMove("200 "+moving, "drop", "drop", "503 {}", `404 {"error":[{"message":"not yet"}]}`, completed).run(t, "move", "acme", "--to", "west")
	require.Zero(t, r.code, r.stderr)
	require.Equal(t, 1, strings.Count(r.stdout, "still trying"))
	require.Contains(t, r.stdout, "Completed: acme is on west")
}

func TestCtrlCDetachesAndCancelsNothing(t *testing.T) {
	term := aMove("200 " + moving)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	term.ctx, term.script.onAnswer = ctx, func(route string) {
		if route == "GET /migrations/m1" {
			interrupt()
		}
	}
	r := term.run(t, "move", "acme", "--to", "west")
	require.Equal(t, 130, r.code)
	require.Contains(t, r.stderr, "drover status m1 --watch")
	require.Len(t, term.script.changes, 1)
}

func TestProgressIsABarOnATerminalAndLinesElsewhere(t *testing.T) {
	run := func(columns int, env map[string]string, more ...string) result {
		term := aMove("200 "+moving, "200 "+strings.Replace(moving, "1024", "2048", 1), completed)
		term.columns, term.env = columns, env
		return term.run(t, append([]string{"move", "acme", "--to", "west"}, more...)...)
	}
	wide := run(120, nil).stdout
	require.Regexp(t, `\r\x1b\[K\[={10} {10}\] Migrating  50%  2.0 KiB/4.0 KiB  [\d.]+ \w+/s  \w+ left\r`, wide)
	require.Contains(t, wide, "\x1b[32mCompleted")
	require.NotContains(t, run(120, map[string]string{"NO_COLOR": "1"}).stdout, "\x1b[32m")
	require.Contains(t, run(12, nil).stdout, "\r\x1b[KMigrating  \r", "cut to the width")

	piped := run(0, nil).stdout
	require.Contains(t, piped, "\nMigrating  25%  1.0 KiB/4.0 KiB\n")
	require.False(t, strings.ContainsAny(piped, "\r\x1b"))

	scripted := run(120, nil, "-o", "json")
	require.True(t, json.Valid([]byte(scripted.stdout)), scripted.stdout)
	require.Contains(t, scripted.stderr, "Migrating")
}

func TestAServersTextCannotDriveTheTerminal(t *testing.T) {
	const hostile = `a\u001b[2J\u009b31m\r\nError: forged\u202e\u0007`
	status := `200 {"name":"m1","phase":"Failed","namespace":"` + hostile + `","error":"` + hostile + `","conditions":[{"type":"Waiting","message":"` + hostile + `"}]}`
	for _, line := range []string{"status m1", "status m1 -o json", "status m1 --watch", "list", "cutover m1", "move acme --to west"} {
		term := aMove(strings.Replace(status, "Failed", "Migrating", 1), status)
		term.script.answers["GET /migrations"] = []string{`200 {"migrations":[` + status[4:] + `]}`}
		term.script.answers["POST /migrations/m1/cutover"] = []string{`409 {"error":[{"message":"` + hostile + `"}]}`}
		r := term.run(t, strings.Fields(line)...)
		printed := r.stdout + r.stderr
		require.Contains(t, printed, "forged", line)
		require.False(t, strings.ContainsAny(printed, "\x1b\u009b\r\u202e\a"), "%s: %q", line, printed)
		require.NotContains(t, printed, "\nError: forged")
	}
}

func TestDeletingForGoodNeedsTheNameFromAPerson(t *testing.T) {
	for _, c := range []struct {
		columns int
		typed   string
		code    int
	}{{80, "acme\n", 0}, {80, " acme\r\n", 0}, {80, "y\n", 3}, {80, "acme2\n", 3}, {80, "\n", 3}, {80, "", 3}, {0, "acme\n", 2}} {
		term := &terminal{columns: c.columns, typed: c.typed, script: script{answers: map[string][]string{
			"GET /deletions/acme/preview": {`200 {"namespace":"acme","cluster":"west","contents":{"collections":2,"aliases":2},"backups":{"holding":[{"backend":"s3","id":"nightly"}]}}`},
			"DELETE /v1/namespaces/acme":  {"202"},
			"GET /deletions/acme":         {`200 {"step":"collections"}`, `200 {"namespace":"acme","step":"done"}`},
		}}}
		r := term.run(t, "delete", "acme")
		require.Equal(t, c.code, r.code, "%v: %v", c, r)
		require.Contains(t, r.stdout, "2 collections, 2 aliases")
		require.Contains(t, r.stdout, "s3/nightly")
		if c.code == 0 {
			require.Equal(t, []string{"DELETE /v1/namespaces/acme cluster=west"}, term.script.changes)
			require.Contains(t, r.stdout, "acme is gone")
		} else {
			require.Empty(t, term.script.changes)
		}
	}
}

func TestANamespaceStandsForItsRunningMigration(t *testing.T) {
	for line, want := range map[string]string{
		"cutover acme --detach":           "POST /migrations/m1/cutover",
		"cancel acme --detach":            "POST /migrations/m1/cancel",
		"rate acme 1MiB":                  `PATCH /migrations/m1 {"max_bytes_per_second":1048576}`,
		"declare-down acme east/e2 --yes": `POST /migrations/m1/declare-down {"node":"e2"}`,
		"settle acme --keep origin --yes": `POST /migrations/m1/settle {"keep":"origin"}`,
	} {
		term := aMove()
		term.script.answers["GET /migrations"] = []string{`200 {"migrations":[{"name":"m2","ended_at":"2026-01-01T00:00:00Z"},` + moving + `]}`}
		term.script.answers[strings.Join(strings.Fields(want)[:2], " ")] = []string{map[bool]string{true: "200 ", false: "202 "}[strings.HasPrefix(want, "PATCH")] + moving}
		r := term.run(t, strings.Fields(line)...)
		require.Zero(t, r.code, r.stderr)
		require.Equal(t, []string{want}, term.script.changes)
	}
}

func TestAListHoldsEveryPageAndSaysWhoIsMissing(t *testing.T) {
	term := &terminal{script: script{answers: map[string][]string{"GET /namespaces": {
		`200 {"namespaces":[{"name":"acme"}],"next_cursor":"x","unreachable_clusters":["north"]}`, `200 {"namespaces":[{"name":"globex"}]}`,
	}}}}
	r := term.run(t, "list", "namespaces")
	require.Regexp(t, `(?s)acme.*globex`, r.stdout)
	require.Contains(t, r.stderr, "north did not answer")
}

func TestCompletionOffersTheRealPlaces(t *testing.T) {
	require.Contains(t, aMove().run(t, "__complete", "move", "acme", "--to", "").stdout, "east\nwest\neast/e1\neast/e2\nwest/w1\n")
	require.Contains(t, aMove().run(t, "completion", "bash").stdout, "__start_drover")
}

func TestHelpNeverShowsTheKey(t *testing.T) {
	r := (&terminal{env: map[string]string{"WEAVIATE_API_KEY": "hunter2"}}).run(t, "move", "--help")
	require.Contains(t, r.stdout, "--api-key")
	require.NotContains(t, r.stdout, "hunter2")
}

func TestANameThatMeansSeveralThingsIsRefusedWithThem(t *testing.T) {
	other := strings.NewReplacer(`"m1"`, `"m2"`, `"east"`, `"north"`).Replace(moving)
	for name, answers := range map[string]map[string][]string{
		"twins that both move":        {"GET /migrations": {`200 {"migrations":[` + moving + "," + other + `]}`}},
		"a migration and a namespace": {"GET /migrations": {`200 {"migrations":[` + moving + `]}`}, "GET /migrations/acme": {`200 {"name":"acme","namespace":"globex"}`}},
		"a migration and a drain":     {"GET /migrations/acme": {`200 {"name":"acme","namespace":"globex"}`}, "GET /operations/acme": {`200 {"name":"acme","kind":"drain"}`}},
	} {
		for _, line := range []string{"cancel acme", "cutover acme", "settle acme --keep origin --yes", "rate acme 0", "status acme"} {
			term := &terminal{script: script{answers: answers}}
			r := term.run(t, strings.Fields(line)...)
			require.Equal(t, 3, r.code, "%s: %s", name, line)
			require.Equal(t, 2, strings.Count(r.stderr, "\n  - "), r.stderr)
			require.Empty(t, term.script.changes)
		}
	}
	require.Equal(t, 2, aMove().run(t, "delete", "acme", "--yes", "--cluster", "").code)
}

func TestAMoveThatEndedEarlierProvesNothingWhileAClusterIsSilent(t *testing.T) {
	unknown := strings.Replace(completed[4:], `"phase"`, `"location":{"state":"unknown"},"phase"`, 1)
	require.Zero(t, aMove("200 "+unknown).run(t, "move", "acme", "--to", "west").code, "it was seen to complete")
	term := aMove("200 " + unknown)
	term.script.answers["POST /migrations"] = []string{"202 " + unknown}
	r := term.run(t, "move", "acme", "--to", "west", "--name", "m1")
	require.Equal(t, 5, r.code)
	require.Contains(t, r.stderr, "not known where acme is now")
}

func TestAListThatOverfillsItsDestinationStartsNothing(t *testing.T) {
	term := aMove()
	term.typed = "namespace,destination\nacme,west\nglobex,west\n"
	term.script.answers["POST /migrations"] = []string{`200 {"origin":{"cluster":"east","node":"e1"},"destination":{"cluster":"west","node":"w1"},"bytes":600,"free_disk_bytes":1000}`}
	r := term.run(t, "move", "--from-file", "-")
	require.Equal(t, 3, r.code)
	require.Contains(t, r.stderr, "could not finish")
	require.Equal(t, 2, strings.Count(strings.Join(term.script.changes, ""), `"dry_run":true`))
	require.Len(t, term.script.changes, 2)
	require.NotContains(t, term.script.changes[0], "origin_cluster", "an older server refuses a field that it does not know")
}
