package main

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type tree map[string]string

var released = tree{
	"go.mod": "module example.test/m\ngo 1.26\n",
	"a/a.go": `package a
type Port interface{ Read(name string) error }
type Record struct{ Name string ` + "`json:\"name\"`" + ` }
func (Record) Empty() bool { return false }
const Limit = 4
func Open(r *Record) error { return nil }
`,
	"b/b.go": "package b\n",
	"openapi-specs/drover.yaml": `swagger: "2.0"
info: {title: t, version: "1"}
paths:
  /moves:
    post:
      parameters:
        - {name: limit, in: query, type: integer}
        - {name: body, in: body, schema: {$ref: "#/definitions/Request"}}
      responses:
        202: {description: d, schema: {type: object, properties: {phase: {type: string, enum: [Pending, Ready]}}}}
definitions:
  Request: {type: object, required: [namespace], properties: {namespace: {type: string}, hold: {type: boolean}}}
`,
	"docs/commands.md": "## drover move NAME\n  -y, --yes   do not ask\n      --rate int   a limit (default 2)\n",
	"docs/settings.md": "| `DROVER_PAUSE` | `2s` | yes | A budget. |\n",
	"docs/metrics.md":  "| `drover_moves_total` | `phase` | | Moves. |\n",
}

func (files tree) write(t *testing.T) string {
	folder := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Join(folder, filepath.Dir(name)), 0o750))
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return folder
}

func (files tree) with(t *testing.T, name, old, replacement string) tree {
	require.Contains(t, files[name], old)
	changed := maps.Clone(files)
	changed[name] = strings.Replace(files[name], old, replacement, 1)
	return changed
}

func TestEachKindOfBreakIsNamed(t *testing.T) {
	release := released.write(t)
	for _, c := range []struct{ file, old, replacement, named string }{
		{"a/a.go", "func Open", "func open", "a.Open is func"},
		{"a/a.go", "r *Record", "r Record", "a.Open is func"},
		{"a/a.go", "string) error }", "string) error; Close() }", "a.Port is implemented with just Read"},
		{"a/a.go", "struct{", "struct{ list []int;", "a.Record is comparable"},
		{"a/a.go", `json:"name"`, `json:"title"`, "to JSON as name"},
		{"a/a.go", "(Record) Empty", "(*Record) Empty", "has method Empty"},
		{"a/a.go", "Limit = 4", "Limit = 5", "a.Limit is 4"},
		{"openapi-specs/drover.yaml", "/moves", "/migrations", "POST /moves answers 202"},
		{"openapi-specs/drover.yaml", "in: query,", "in: query, required: true,", "POST /moves needs just []"},
		{"openapi-specs/drover.yaml", "[namespace]", "[namespace, hold]", "needs just [namespace]"},
		{"openapi-specs/drover.yaml", "hold: {type: boolean}", "hold: {type: string}", "body.hold of type [boolean]"},
		{"openapi-specs/drover.yaml", "Pending, ", "", "body.phase that may be Pending"},
		{"docs/commands.md", "-y, ", "    ", "drover move: -y is --yes"},
		{"docs/commands.md", "default 2", "default 3", "--rate, with a value: true, by default [2]"},
		{"docs/settings.md", "`2s`", "`3s`", "DROVER_PAUSE, by default [`2s`]"},
		{"docs/settings.md", "yes", "", "DROVER_PAUSE on a proxy"},
		{"docs/metrics.md", "`phase`", "`step`", "drover_moves_total, with the labels [`phase`]"},
	} {
		require.ErrorContains(t, run(release, released.with(t, c.file, c.old, c.replacement).write(t)), c.named)
	}
}

func TestAdditionsAndATypeThatMovedBehindAnAliasAreNoBreak(t *testing.T) {
	grown := released.with(t, "openapi-specs/drover.yaml", "Ready]", "Ready, Done]").with(t, "docs/commands.md", "\n", "\n      --hold   wait\n")
	grown["b/b.go"] = "package b\ntype Entry struct{ Name string `json:\"name,omitempty\"`; Size int }\nfunc (Entry) Empty() bool { return false }\n"
	grown["a/a.go"] = `package a
import "example.test/m/b"
type Port interface{ Read(key string) error }
type Record = b.Entry
const Limit = 4
func Open(entry *b.Entry) error { return nil }
`
	require.NoError(t, run(released.write(t), grown.write(t)))
}
