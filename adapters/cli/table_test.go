package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-openapi/strfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
)

// longName is as long as Weaviate lets a namespace's name be.
const longName = "a-customer-with-a-very-long-name-eu1"

// full answers with a T whose every field is set, and whose every text is long.
func full[T any](t *testing.T) []string {
	t.Helper()
	var fill func(v reflect.Value, field string)
	fill = func(v reflect.Value, field string) {
		switch {
		case slices.Contains([]string{"NextCursor", "Blockers", "Stuck"}, field):
		case v.Type() == reflect.TypeFor[strfmt.DateTime]():
			v.Set(reflect.ValueOf(strfmt.DateTime(time.Now().Add(-time.Hour))))
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i), v.Type().Field(i).Name)
			}
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem(), field)
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
			fill(v.Index(0), field)
			fill(v.Index(1), field)
		case v.Kind() == reflect.String && (strings.HasSuffix(field, "Error") || field == "Message"):
			v.SetString(strings.Repeat("it waits for "+longName+" ", 4))
		case v.Kind() == reflect.String && (field == "Cluster" || field == "Node"):
			v.SetString("europe-west4-b-2")
		case v.Kind() == reflect.String:
			v.SetString(longName)
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.CanInt():
			v.SetInt(1023 << 20)
		case v.CanFloat():
			v.SetFloat(12345.678)
		}
	}
	var answer T
	fill(reflect.ValueOf(&answer).Elem(), "")
	body, err := json.Marshal(answer)
	require.NoError(t, err)
	return []string{"200 " + string(body)}
}

// headersInTheSource returns the columns of every table that the package can print.
func headersInTheSource(t *testing.T) (headers [][]string) {
	t.Helper()
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, header := range regexp.MustCompile(`\[\]string\{+"([A-Z][A-Z /]+(?:", "[A-Z][A-Z /]+)+)"\}`).FindAllStringSubmatch(string(source), -1) {
			headers = append(headers, strings.Split(header[1], `", "`))
		}
	}
	require.Greater(t, len(headers), 9)
	return headers
}

func TestEveryTableFits80ColumnsAndCutsNoName(t *testing.T) {
	run := func(line, columns string) string {
		term := scripted(map[string][]string{
			"GET /migrations": full[payload.MigrationPage](t), "GET /namespaces": full[payload.NamespacePage](t), "GET /clusters": full[payload.ClusterPage](t),
			"GET /deletions": full[payload.DeletionPage](t), "GET /operations": full[payload.OperationPage](t), "GET /snapshots": full[payload.SnapshotPage](t),
			"GET /restores": full[payload.RestorePage](t), "GET /overview": full[payload.Overview](t),
			"GET /namespaces/acme":          full[payload.NamespaceDescription](t),
			"GET /clusters/east/retirement": {`200 {"state":"unused","old_addresses":[{"namespace":"` + longName + `","last_used_at":"2026-01-01T00:00:00Z"}]}`},
			"POST /migrations":              full[payload.MigrationPlan](t), "POST /rebalances": full[payload.OperationPlan](t),
		})
		term.typed, term.env = "acme,"+longName, map[string]string{"COLUMNS": columns}
		r := term.run(t, strings.Fields(line)...)
		require.Zero(t, r.code, "%s: %s", line, r.stderr)
		return r.stdout
	}
	var everyWide string
	for _, line := range []string{
		"status", "list migrations", "list namespaces", "list clusters", "list deletions", "list operations", "list snapshots", "list restores",
		"move --from-file - --dry-run", "rebalance --dry-run", "describe acme", "can-retire east",
	} {
		narrow, wide := run(line, ""), run(line, "10000")
		everyWide += wide
		assert.Equal(t, strings.Count(wide, longName), strings.Count(narrow, longName), "%s has every name whole:\n%s", line, narrow)
		for printed := range strings.SplitSeq(narrow, "\n") {
			isSentence := strings.HasSuffix(printed, ".") && !strings.Contains(printed, "  ")
			isField := regexp.MustCompile(`^[A-Z][a-z ]+:  `).MatchString(printed) // In a pipe it stays whole.
			assert.True(t, isSentence || isField || len(printed) <= 80, "%s: %s", line, printed)
		}
	}
	for _, header := range headersInTheSource(t) {
		assert.Regexp(t, "(?m)^"+strings.Join(header, " +"), everyWide, "add a command that prints this table")
	}
}

func TestAUsualRowIsOneLineAndWhatDoesNotFitGoesUnderIt(t *testing.T) {
	began := time.Now().Add(-90 * time.Minute).Format(time.RFC3339)
	usual := `{"name":"acme-k3v9qa7d","namespace":"acme","origin":{"cluster":"east","node":"east-0"},"destination":{"cluster":"west","node":"west-0"},
		"phase":"Completed","progress":{"bytes_done":209715200,"bytes_total":209715200},"created_at":"` + began + `"}`
	failed := strings.Replace(usual, `"Completed"`, `"Failed","error":"`+strings.Repeat("the disk is full, ", 5)+`still"`, 1)
	term := scripted(map[string][]string{"GET /migrations": {`200 {"migrations":[` + usual + "," + failed + `]}`}})
	assert.Equal(t, `MIGRATION      NAMESPACE  FROM         TO           PHASE      COPIED   STARTED
acme-k3v9qa7d  acme       east/east-0  west/west-0  Completed  200 MiB  90m ago
acme-k3v9qa7d  acme       east/east-0  west/west-0  Failed     200 MiB  90m ago
  NOTE: the disk is full, the disk is full, the disk is full, the disk is full,
    the disk is full, still
`, term.run(t, "list").stdout)

	term.columns = 200
	assert.Equal(t, 3, strings.Count(term.run(t, "list").stdout, "\n"), "a wide terminal is used")
}

func TestALongValueIsWrappedOnATerminalOnly(t *testing.T) {
	cause := strings.Repeat("the disk is full, ", 9) + "still"
	term := aMove(`200 {"name":"m1","phase":"Failed","error":"` + cause + `"}`)
	assert.Contains(t, term.run(t, "status", "m1").stdout, cause)
	term.columns = 80
	printed := term.run(t, "status", "m1").stdout
	assert.NotRegexp(t, `.{81}`, printed)
	assert.Contains(t, strings.Join(strings.Fields(printed), " "), cause)
}
