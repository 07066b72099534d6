package cli_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/cli"
	"github.com/droverdb/drover/adapters/generated/payload"
)

// refusal is the document that the manual promises.
type refusal struct {
	payload.Refusal
	ExitCode int `json:"exit_code"`
	Status   int `json:"status"`
	Rows     []struct {
		Line      int               `json:"line"`
		Namespace string            `json:"namespace"`
		Message   string            `json:"message"`
		Blockers  []payload.Blocker `json:"blockers"`
	} `json:"rows"`
}

func refusalOf(t *testing.T, r result) (document refusal) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &document), "%+v", r)
	require.Equal(t, r.code, document.ExitCode, "%+v", r)
	require.NotContains(t, r.stdout, "null", "a script can loop over every list")
	first, _, _ := strings.Cut(document.Error[0].Message, "\n")
	require.Contains(t, r.stderr, first, "people still get it")
	return document
}

// runAgainst runs a command for somebody who answers yes.
func runAgainst(ctx context.Context, server http.HandlerFunc, args []string, more ...*cobra.Command) result {
	listener := httptest.NewServer(server)
	defer listener.Close()
	var stdout, stderr bytes.Buffer
	code := cli.Run(ctx, cli.Environment{
		Args: args, Stdin: strings.NewReader("y\n"), Stdout: &stdout, Stderr: &stderr, Interactive: true, Columns: func() int { return 0 },
		Getenv: func(name string) string { return map[string]string{"WEAVIATE_URL": listener.URL}[name] },
	}, more...)
	return result{code, stdout.String(), stderr.String()}
}

// examples returns the arguments of every example in the help of every command.
func examples(t *testing.T) (all [][]string) {
	t.Helper()
	probe := &cobra.Command{Use: "probe"}
	require.Zero(t, runAgainst(t.Context(), nil, []string{"--help"}, probe).code)
	var visit func(*cobra.Command)
	visit = func(parent *cobra.Command) {
		for _, command := range parent.Commands() {
			visit(command)
			for line := range strings.Lines(command.Example) {
				line, _, _ = strings.Cut(line, "#")
				words := csv.NewReader(strings.NewReader(strings.TrimSpace(line)))
				words.Comma = ' '
				args, err := words.Read()
				require.NoError(t, err, line)
				all = append(all, args[1:])
			}
		}
	}
	visit(probe.Root())
	require.Greater(t, len(all), 30)
	return all
}

func TestEveryCommandHasTheManualsExitCodesAndARefusalInJSON(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("moves.csv", []byte("acme,west\n"), 0o600))
	answering := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, `{"error":[{"message":"no"}]}`)
		}
	}
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	for _, args := range examples(t) {
		assert.Equal(t, 2, refusalOf(t, runAgainst(t.Context(), nil, append(args, "--nope", "-o", "json"))).ExitCode, args)
		if args[0] == "version" {
			continue // It succeeds without a server.
		}
		args = append(args, "--output", "json")
		for status, code := range map[int]int{401: 4, 403: 4, 404: 3, 409: 3, 500: 1, 503: 5} {
			r := runAgainst(t.Context(), answering(status), args)
			if assert.Equal(t, code, r.code, "%q after %d: %s", args, status, r.stderr) {
				refusalOf(t, r)
			}
		}
		dropped := runAgainst(t.Context(), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, args)
		assert.Equal(t, 5, refusalOf(t, dropped).ExitCode, args)
		assert.Equal(t, 130, refusalOf(t, runAgainst(interrupted, answering(200), args)).ExitCode, args)
	}
}

func TestWhatIsWrongOnItsFaceNeedsNoServer(t *testing.T) {
	for _, line := range []string{
		"completion", "completion tcsh", "help mvoe", "delete Acme --yes", "move acme_eu --to west", "move acme --to west --name a/b",
		"clone acme Copy", "restore s1 --as Copy", "list --namespace Acme", "drain e1 --concurrency 17", "rebalance --concurrency 17",
	} {
		r := runAgainst(t.Context(), func(http.ResponseWriter, *http.Request) { t.Error(line, "asked the server") }, strings.Fields(line))
		assert.Equal(t, 2, r.code, line)
		assert.Empty(t, r.stdout, line)
	}
	for _, line := range []string{"help", "help move", "help snapshot create", "completion --help", "completion zsh"} {
		assert.Zero(t, runAgainst(t.Context(), nil, strings.Fields(line)).code, line)
	}
}

const taken = `{"code":"name_taken","message":"taken","remedy":"delete it"}`

func TestAProgramReadsTheBlockersInOneDocument(t *testing.T) {
	const refused = `422 {"error":[{"message":"x"}],"blockers":[` + taken + `]}`
	for _, line := range []string{"move acme --to west", "snapshot create acme", "restore s1", "clone acme copy"} {
		term := scripted(map[string][]string{"GET /clusters": {clusters}, "POST /migrations": {refused}, "POST /snapshots": {refused}, "POST /restores": {refused}})
		got := refusalOf(t, term.run(t, strings.Fields(line+" -o json")...))
		assert.Equal(t, []payload.Blocker{{Code: "name_taken", Message: "taken", Remedy: "delete it"}}, got.Blockers, line)
		assert.Equal(t, 422, got.Status, line)
	}

	term := scripted(map[string][]string{"GET /clusters": {clusters}, "POST /migrations": {`200 {"namespace":"acme","blockers":[` + taken + `]}`}})
	r := term.run(t, "move", "acme", "--to", "west", "--dry-run", "-o", "json")
	var plan payload.MigrationPlan
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &plan), "a result stays the only document")
	assert.Equal(t, "acme", plan.Namespace)
	assert.Equal(t, 3, r.code)
}

func TestAProgramReadsTheBadRowsOfAList(t *testing.T) {
	term := aMove()
	term.typed = "acme,west\nAcme 2,west\nglobex\n"
	got := refusalOf(t, term.run(t, "move", "--from-file", "-", "-o", "json"))
	require.Equal(t, 2, got.ExitCode)
	require.Len(t, got.Rows, 2)
	assert.Equal(t, 2, got.Rows[0].Line)
	assert.Equal(t, "globex", got.Rows[1].Namespace)
	assert.Contains(t, got.Rows[1].Message, "has no destination")

	term.typed = "customer,destination\nacme,west\nglobex,west\ninitech,w1\n"
	term.script.answers["POST /migrations"] = []string{`200 {}`, `200 {"blockers":[` + taken + `]}`, `422 {"error":[{"message":"cluster east has no node w1; its nodes are e1, e2"}]}`}
	got = refusalOf(t, term.run(t, "move", "--from-file", "-", "-o", "json"))
	require.Equal(t, 3, got.ExitCode)
	require.Len(t, got.Rows, 3)
	assert.Contains(t, got.Rows[0].Message, `did you mean "namespace" for "customer"?`)
	assert.Equal(t, 3, got.Rows[1].Line)
	assert.Equal(t, "name_taken", got.Rows[1].Blockers[0].Code)
	assert.Contains(t, got.Rows[2].Message, "Did you mean west/w1?")
}

func TestANodeOfAnotherClusterGetsASuggestion(t *testing.T) {
	const lacking = `cluster east has no node w1 that stores shards; its nodes are e1, e2`
	for _, c := range [][2]string{
		{"move acme --to east/w1", ""},
		{"drain e1 --to east/w1", ""},
		{"move acme --to w1", `422 {"error":[{"message":"cluster east has no node w1; its nodes are e1, e2"}]}`},
		{"clone acme copy --to w1", `422 {"error":[{"message":"x"}],"blockers":[{"message":"` + lacking + `"}]}`},
		{"restore s1 --to w1 --dry-run", `200 {"blockers":[{"message":"` + lacking + `"}]}`},
	} {
		r := scripted(map[string][]string{"GET /clusters": {clusters}, "POST /migrations": {c[1]}, "POST /restores": {c[1]}}).run(t, strings.Fields(c[0])...)
		assert.Equal(t, 3, r.code, c[0])
		assert.Contains(t, r.stderr, "Did you mean west/w1?", c[0])
	}
	assert.NotContains(t, aMove().run(t, "move", "acme", "--to", "east/w9").stderr, "Did you mean")
}
