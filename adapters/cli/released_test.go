package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// endedLongAgo is a move to west, as a node of the first release reports it: with no location.
const endedLongAgo = `{"name":"m1","namespace":"acme","origin":{"cluster":"east","node":"e1"},"destination":{"cluster":"west","node":"w1"},
	"phase":"Completed","created_at":"2026-02-01T00:00:00Z","ended_at":"2026-02-01T00:01:00Z"}`

func TestALocationIsWorkedOutForANodeThatGivesNone(t *testing.T) {
	on := func(clusters ...string) string {
		var entries []string
		for _, cluster := range clusters {
			entries = append(entries, fmt.Sprintf(`{"name":"acme","cluster":%q,"home_node":"n","state":"active"}`, cluster))
		}
		return `200 {"namespaces":[` + strings.Join(entries, ",") + `]}`
	}
	removed := func(cluster, reason, month string) string {
		return fmt.Sprintf(`{"namespace":"acme","cluster":%q,"reason":%q,"step":"done","receipt":{"started_at":"2026-%s-01T00:00:00Z"}}`, cluster, reason, month)
	}
	silent := func(page string) string { return strings.Replace(page, "{", `{"unreachable_clusters":["south"],`, 1) }
	const unknown = "it is not known where acme is now"
	for name, c := range map[string]struct{ namespaces, deletions, want string }{
		"it has stayed":                    {on("west"), removed("east", "moved", "03"), "acme is on west/n now"},
		"it has stayed beside a twin":      {silent(on("north", "west")), "", "acme is on west/n now"},
		"an earlier one was deleted":       {on("west"), removed("west", "deleted", "01"), "acme is on west/n now"},
		"it has moved on":                  {on("north"), removed("west", "moved", "03"), "acme is on north/n now"},
		"it has moved on and back":         {on("west"), removed("west", "moved", "03"), "acme is on west/n now"},
		"it was deleted":                   {on(), removed("north", "deleted", "03"), "acme has been deleted\n"},
		"its name was used again":          {on("west"), removed("west", "deleted", "03"), "another namespace of that name is on west"},
		"it or a twin was deleted":         {on("north"), removed("south", "deleted", "03"), unknown},
		"it has left, and has a twin":      {on("north", "west"), removed("west", "moved", "03"), unknown},
		"a silent cluster may have it":     {silent(on("north")), "", unknown},
		"no list has it during a handover": {on(), "", unknown},
		"the list fails":                   {"503 {}", "", unknown},
	} {
		term := aMove("200 " + endedLongAgo)
		term.script.answers["GET /namespaces"] = []string{c.namespaces}
		term.script.answers["GET /deletions"] = []string{`200 {"deletions":[` + c.deletions + `]}`}
		assert.Contains(t, term.run(t, "status", "m1").stdout, c.want, name)
	}
}

func TestNoCommandRepeatsAPlaceThatTheNamespaceHasLeft(t *testing.T) {
	const tooLate = `409 {"error":[{"message":"acme is on west"}]}`
	for line, code := range map[string]int{
		"move acme --to west --name m1": 3, "status m1 --watch": 3, "cutover m1": 3, "cancel m1": 3, "rate m1 0": 3,
		"settle m1 --keep destination --yes": 0, "list": 0, "status": 0,
	} {
		term := &terminal{script: script{answers: map[string][]string{
			"GET /clusters": {clusters}, "GET /deletions": {"200 {}"}, "GET /operations": {"200 {}"},
			"GET /namespaces":  {`200 {"namespaces":[{"name":"acme","cluster":"east","home_node":"e2"}]}`},
			"GET /migrations":  {`200 {"migrations":[` + endedLongAgo + `]}`},
			"POST /migrations": {"202 " + endedLongAgo}, "GET /migrations/m1": {"200 " + endedLongAgo},
			"POST /migrations/m1/cutover": {"202 " + endedLongAgo}, "POST /migrations/m1/settle": {"202 " + endedLongAgo},
			"POST /migrations/m1/cancel": {tooLate}, "PATCH /migrations/m1": {tooLate},
		}}}
		r := term.run(t, strings.Fields(line)...)
		assert.Equal(t, code, r.code, line)
		assert.Contains(t, r.stdout+r.stderr, "acme is on east/e2 now", line)
		assert.NotContains(t, r.stdout+r.stderr, "is on west", line)
	}
}

func TestAnOlderNodesRefusalOfClusterIsExplainedAndNotGotRound(t *testing.T) {
	term := aMove()
	term.script.answers["POST /migrations"] = []string{`422 {"error":[{"message":"the body has an unknown field \"origin_cluster\""}]}`}
	r := term.run(t, "move", "acme", "--to", "west", "--cluster", "east")
	require.Equal(t, 3, r.code)
	require.Contains(t, r.stderr, "older Drover, whose moves take no --cluster")
	require.Len(t, term.script.changes, 1)
}

func TestAnOperationThatUpgradesNamespacesSaysThatThereIsNoWayBack(t *testing.T) {
	const mixed = `200 {"clusters":[{"name":"east","reachable":true,"nodes":[{"name":"e1","weaviate_version":"1.39.0"},
		{"name":"e2","weaviate_version":"1.39.0"},{"name":"e3","weaviate_version":"1.39.3"}]},
		{"name":"west","reachable":true,"nodes":[{"name":"w1","weaviate_version":"1.39.3"}]}]}`
	planned := func(node string) string {
		move := fmt.Sprintf(`{"namespace":"acme","origin":{"cluster":"east","node":"e1"},"destination":{"cluster":"east","node":%q}}`, node)
		return `200 {"moves":[` + move + "," + move + `]}`
	}
	started := func(node, toCluster, toNode string) string {
		return fmt.Sprintf(`202 {"name":"o1","phase":"Running","subject":{"cluster":"east","node":%q},"destination":{"cluster":%q,"node":%q}}`, node, toCluster, toNode)
	}
	for line, c := range map[string]struct {
		answer   string
		warnings int
	}{
		"drain e1 --dry-run":                      {planned("e3"), 1},
		"drain e1 --to e2 --dry-run":              {planned("e2"), 0},
		"drain e1 --detach":                       {started("e1", "", ""), 1},
		"drain e1 --to e2 --detach":               {started("e1", "east", "e2"), 0},
		"drain e3 --to west --detach":             {started("e3", "west", ""), 0},
		"drain --cluster east --to west --detach": {started("", "west", ""), 1},
		"rebalance --detach":                      {started("", "", ""), 1},
	} {
		term := &terminal{script: script{answers: map[string][]string{"GET /clusters": {mixed}, "POST /drains": {c.answer}, "POST /rebalances": {c.answer}}}}
		r := term.run(t, strings.Fields(line)...)
		require.Zero(t, r.code, "%s: %s", line, r.stderr)
		assert.Equal(t, c.warnings, strings.Count(r.stdout, "no way back"), line)
	}
}
