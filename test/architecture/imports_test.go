// Package architecture_test holds the module to the direction of its imports.
package architecture_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	ours = "github.com/droverdb/drover/"
	host = "github.com/weaviate/weaviate/"
	root = "../.."
)

// pkg is what `go list` says of a package. Deps is transitive and leaves tests out.
type pkg struct {
	ImportPath                         string
	Imports, TestImports, XTestImports []string
	Deps                               []string
}

// within reports whether path is one of the folders under prefix, or lies below one.
func within(path, prefix string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", prefix+folder+"/") })
}

func isServer(path string) bool {
	return path == host+"adapters/repos/db" || path == host+"adapters/handlers/rest" || path == host+"cluster"
}

// breaches lists the rules that a package breaks.
func breaches(p pkg) []string {
	in := func(folders ...string) bool { return within(p.ImportPath, ours, folders...) }
	var found []string
	forbid := func(applies bool, paths []string, rule string, forbidden func(string) bool) {
		if i := slices.IndexFunc(paths, forbidden); applies && i >= 0 {
			found = append(found, fmt.Sprintf("%s uses %s: %s", p.ImportPath, paths[i], rule))
		}
	}
	oursOutside := func(folders ...string) func(string) bool {
		return func(path string) bool { return strings.HasPrefix(path, ours) && !within(path, ours, folders...) }
	}
	forbid(in("entities"), p.Imports, "entities import only entities", oursOutside("entities"))
	forbid(in("usecases"), p.Imports, "use cases import only entities and use cases", oursOutside("entities", "usecases", "internal"))
	forbid(in("internal"), p.Imports, "internal packages import only entities and each other", oursOutside("entities", "internal"))
	forbid(in("adapters", "cluster"), p.Imports, "adapters import only inward", oursOutside("entities", "usecases", "internal", "adapters", "cluster", "openapi-specs"))
	forbid(in("cmd"), p.Imports, "programs do not ship test code", func(path string) bool { return within(path, ours, "test", "tools") })
	forbid(!in("adapters/host", "cmd/weaviate-drover"), p.Deps, "only adapters/host and weaviate-drover link the server", isServer)
	forbid(!in("adapters/host"), p.Imports, "unsafe, which linkname needs too, stays in adapters/host", func(path string) bool { return path == "unsafe" })
	forbid(true, slices.Concat(p.Imports, p.TestImports, p.XTestImports), "Drover has its own deletion", func(path string) bool {
		return within(path, host, "usecases/namespace_cleanup")
	})
	return found
}

func TestImportsPointInward(t *testing.T) {
	// Go's test cache sees only what the test itself opens, not what `go list` does.
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if path == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	}))
	list := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Imports,TestImports,XTestImports,Deps", "./...")
	list.Dir, list.Stderr = filepath.FromSlash(root), os.Stderr
	listed, err := list.Output()
	require.NoError(t, err)

	linksServer := map[string]bool{}
	for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); {
		var p pkg
		require.NoError(t, decoder.Decode(&p))
		assert.Empty(t, breaches(p))
		linksServer[p.ImportPath] = slices.ContainsFunc(p.Deps, isServer)
	}
	assert.True(t, linksServer[ours+"cmd/weaviate-drover"], "the check no longer recognises the host's server")
	assert.Contains(t, linksServer, ours+"cmd/drover")
}

func TestEachRuleCatchesItsBreach(t *testing.T) {
	for rule, p := range map[string]pkg{
		"entities import only":  {ImportPath: ours + "entities/fleet", Imports: []string{ours + "usecases/gate"}},
		"use cases import only": {ImportPath: ours + "usecases/gate", Imports: []string{ours + "cluster/peer"}},
		"internal packages":     {ImportPath: ours + "internal/features", Imports: []string{ours + "usecases/gate"}},
		"adapters import only":  {ImportPath: ours + "adapters/cli", Imports: []string{ours + "test/harness"}},
		"do not ship test code": {ImportPath: ours + "cmd/drover", Imports: []string{ours + "test/harness"}},
		"link the server":       {ImportPath: ours + "cmd/drover", Deps: []string{host + "adapters/repos/db"}},
		"stays in adapters":     {ImportPath: ours + "adapters/hostile", Imports: []string{"unsafe"}},
		"its own deletion":      {ImportPath: ours + "adapters/host", TestImports: []string{host + "usecases/namespace_cleanup"}},
	} {
		found := breaches(p)
		require.Len(t, found, 1, rule)
		assert.Contains(t, found[0], rule)
	}
}
