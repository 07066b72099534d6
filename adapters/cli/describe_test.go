package cli_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
)

func ago(d time.Duration) string { return `"` + time.Now().Add(-d).UTC().Format(time.RFC3339) + `"` }

// aDeletion scripts a preview with more fields, and a deletion that goes through the steps.
func aDeletion(more string, steps ...string) *terminal {
	term := scripted(map[string][]string{
		"GET /deletions/acme/preview": {`200 {"namespace":"acme","cluster":"west"` + more + `}`},
		"DELETE /v1/namespaces/acme":  {"202"},
	})
	for _, step := range steps {
		term.script.answers["GET /deletions/acme"] = append(term.script.answers["GET /deletions/acme"], `200 {"namespace":"acme","due_at":"2030-01-01T00:00:00Z","step":"`+step+`"}`)
	}
	return term
}

const (
	takesOptions = `,"unknown":[],"accepts":["grace","erase"]`
	inGrace      = takesOptions + `,"due_at":"2030-01-01T00:00:00Z"`
)

func TestDeleteSendsOnlyWhatTheClusterHonoursAndThePreviewShowed(t *testing.T) {
	const halfUpgraded, sent = `,"unknown":[],"accepts":[]`, "DELETE /v1/namespaces/acme cluster=west"
	for _, c := range []struct {
		preview, flags, steps string
		code                  int
		sent, printed         string
	}{
		{"", "--grace 72h", "", 3, "", "older Drover"},
		{"", "--erase", "", 3, "", "older Drover"},
		{"", "--grace 72h --dry-run", "", 3, "", "older Drover"},
		{"", "--grace 0", "done", 0, sent, "acme is gone"},
		{halfUpgraded, "--grace 72h", "", 3, "", "would ignore --grace"},
		{halfUpgraded, "--erase", "", 3, "", "would ignore --erase"},
		{halfUpgraded + `,"grace":"72h"`, "", "", 3, "", "would ignore --grace"},
		{takesOptions, "", "done", 0, sent, "Can be undone: +no"},
		{takesOptions, "--grace 90m", "grace", 0, sent + "&grace=90m", "(?s)yes, for 90m.*Closed:.*2030-01-01.*drover undelete acme"},
		{takesOptions + `,"grace":"72h"`, "", "grace", 0, sent + "&grace=72h", "yes, for 72h"},
		{takesOptions + `,"grace":"72h"`, "--grace 0s", "done", 0, sent + "&grace=0", "Can be undone: +no"},
		{takesOptions + `,"grace":"72h"`, "--erase --detach", "users", 0, sent + "&erase=true", "Can be undone: +no"},
		{inGrace + `,"grace":"72h"`, "", "grace", 0, "", "deleted already"},
		{inGrace, "--grace 0", "grace done", 0, sent + "&grace=0", "acme is gone"},
		{takesOptions + `,"protected":true`, "", "", 3, "", "drover unprotect acme"},
		{takesOptions, "--grace 721h", "", 2, "", "the longest is 720h"},
		{takesOptions, "--grace 1h --erase", "", 2, "", "takes no --grace"},
		{takesOptions, "--grace=", "", 2, "", "such as"},
	} {
		term := aDeletion(c.preview, strings.Fields(c.steps)...)
		r := term.run(t, strings.Fields("delete acme --yes "+c.flags)...)
		assert.Equal(t, c.code, r.code, "%+v: %+v", c, r)
		assert.Equal(t, c.sent, strings.Join(term.script.changes, "\n"), "%+v", c)
		assert.Regexp(t, c.printed, r.stdout+r.stderr, "%+v", c)
	}
}

func TestOnlyADeletionThatCanBeUndoneTakesAY(t *testing.T) {
	for flags, code := range map[string]int{"--grace 1h": 0, "--grace 0": 3, "--erase": 3} {
		term := aDeletion(inGrace, "grace")
		term.columns, term.typed = 80, "y\n"
		r := term.run(t, strings.Fields("delete acme "+flags)...)
		assert.Equal(t, code, r.code, flags)
		assert.Equal(t, code == 0, len(term.script.changes) == 1, flags)
	}
}

func TestWhatIsNotKnownNeverShowsAsNothing(t *testing.T) {
	for fields, patterns := range map[string][]string{
		`"unknown":["size: east/e2 did not answer","snapshots: store main did not answer"]`: {
			"Objects: +unknown", "Size: +unknown", "Requests: +unknown", "Last used: +unknown", "Snapshots: +unknown", "Not known: +size: east/e2",
		},
		`"objects":1200,"requests_per_second":0.02,"last_used_at":` + ago(3*time.Hour): {
			"Objects: +at least 1,200", "Requests: +at least 0.02 a second", `\(3h ago\) or later\n`,
		},
		`"objects":0,"objects_exact":true,"requests_per_second":0,"use_counted_since":` + ago(5*time.Hour): {
			"Objects: +0\n", "none in the last minute", `not since counting began at .*\(5h ago\)`, "Snapshots: +none",
		},
		`"last_used_at":` + ago(9*time.Hour) + `,"use_counted_since":` + ago(5*time.Hour): {`\(9h ago\) or later, but not since .*\(5h ago\)`},
	} {
		r := scripted(map[string][]string{"GET /namespaces/acme": {`200 {"name":"acme",` + fields + `}`}}).run(t, "describe", "acme")
		require.Zero(t, r.code, r.stderr)
		for _, pattern := range patterns {
			assert.Regexp(t, pattern, r.stdout)
		}
	}
}

func aFleet() *terminal {
	entry := func(name, cluster, node string, bytes int, use string) string {
		return fmt.Sprintf(`{"name":%q,"cluster":%q,"home_node":%q,"state":"active","bytes":%d,"nodes":[{"node":%[3]q}]%[5]s}`, name, cluster, node, bytes, use)
	}
	counted := `,"use_counted_since":` + ago(100*time.Hour)
	return scripted(map[string][]string{"GET /clusters": {clusters}, "GET /namespaces": {`200 {"namespaces":[` + strings.Join([]string{
		entry("acme", "west", "w1", 2048, counted+`,"requests_per_second":7,"last_used_at":`+ago(time.Second)),
		entry("globex", "east", "e2", 1<<30, counted+`,"requests_per_second":0,"last_used_at":`+ago(50*time.Hour)),
		entry("hooli", "east", "e1", 10, ""),
		entry("initech", "east", "e1", 1<<20, `,"requests_per_second":0,"use_counted_since":`+ago(time.Hour)),
	}, ",") + `]}`}})
}

func TestNamespacesAreSortedAndFiltered(t *testing.T) {
	for flags, want := range map[string]string{
		"": "acme globex hooli initech", "--sort size": "globex initech acme hooli", "--sort load": "acme globex initech hooli",
		"--sort cluster": "globex hooli initech acme", "--sort node": "hooli initech globex acme", "--sort last-use": "globex initech acme hooli",
		"--cluster east --min-size 1MiB": "globex initech", "--node e1": "hooli initech", "--node east/e2": "globex", "--min-load 0.5": "acme",
		"--idle-for 24h": "globex", "--cluster west --min-size 1GB": "",
	} {
		r := aFleet().run(t, strings.Fields("list namespaces -o json "+flags)...)
		require.Zero(t, r.code, r.stderr)
		var page payload.NamespacePage
		require.NoError(t, json.Unmarshal([]byte(r.stdout), &page))
		var names []string
		for _, n := range page.Namespaces {
			names = append(names, n.Name)
		}
		assert.Equal(t, want, strings.Join(names, " "), flags)
		assert.Equal(t, regexp.MustCompile("--min-load|--idle-for").MatchString(flags), strings.Contains(r.stderr, "1 namespace is not known"), flags)
	}
	assert.Regexp(t, `(?m)^hooli +east +e1 +active +0 +10 B +\? +\?$`, aFleet().run(t, "list", "namespaces").stdout)
	for line, code := range map[string]int{
		"namespaces --cluster wets": 3, "namespaces --node e9": 3, "namespaces --node west/e1": 3, "namespaces --cluster west --node east/e1": 2, "namespaces --node=": 2,
		"namespaces --sort age": 2, "namespaces --min-size big": 2, "namespaces --min-load NaN": 2, "namespaces --idle-for -1h": 2, "clusters --sort size": 2,
	} {
		assert.Equal(t, code, aFleet().run(t, strings.Fields("list "+line)...).code, line)
	}
}

func TestAQuietNamespaceHasAStatusButNothingToCancel(t *testing.T) {
	quiet := func() *terminal {
		return scripted(map[string][]string{"GET /namespaces": {`200 {"namespaces":[{"name":"acme","cluster":"west","home_node":"w1"}]}`}})
	}
	assert.Equal(t, result{stdout: "acme is on west/w1, and is not being moved or deleted.\n"}, quiet().run(t, "status", "acme"))
	assert.Equal(t, 3, quiet().run(t, "cancel", "acme").code)
	assert.Equal(t, 3, scripted(nil).run(t, "status", "acme").code)
}

func TestSuspendReachesOnlyTheNamespaceThatIsMeant(t *testing.T) {
	const (
		east, west = `{"name":"acme","cluster":"east"}`, `{"name":"acme","cluster":"west"}`
		newNode    = `200 {}`
		oldNode    = `404 {"error":[{"message":"path /v1/drover/namespaces/acme was not found"}]}`
	)
	for _, c := range []struct {
		page, node, flags string
		code              int
	}{
		{`"namespaces":[` + west + `]`, oldNode, "", 0},
		{`"namespaces":[` + west + `]`, newNode, "--cluster east", 3},
		{`"namespaces":[` + west + `],"unreachable_clusters":["east"]`, newNode, "", 5},
		{`"namespaces":[` + east + "," + west + `]`, newNode, "", 3},
		{`"namespaces":[` + east + "," + west + `]`, newNode, "--cluster west", 0},
		{`"namespaces":[` + east + "," + west + `]`, oldNode, "--cluster west", 3},
	} {
		term := scripted(map[string][]string{"GET /namespaces": {"200 {" + c.page + "}"}, "GET /namespaces/acme": {c.node}, "POST /v1/namespaces/acme/suspend": {"202"}})
		r := term.run(t, strings.Fields("suspend acme "+c.flags)...)
		assert.Equal(t, c.code, r.code, "%+v: %+v", c, r)
		assert.Equal(t, map[bool]string{true: "POST /v1/namespaces/acme/suspend cluster=west"}[c.code == 0], strings.Join(term.script.changes, "\n"), "%+v", c)
	}
}

func TestOnlyAnUnusedClusterExitsWithZero(t *testing.T) {
	for state, code := range map[string]int{"unused": 0, "in_use": 1, "unknown": 1, "": 1} {
		r := scripted(map[string][]string{"GET /clusters/east/retirement": {`200 {"cluster":"east","state":"` + state + `"}`}}).run(t, "can-retire", "east")
		assert.Equal(t, code, r.code, state)
		assert.Equal(t, code == 0, strings.Contains(r.stdout, "Unused:"), state)
	}
}
