// Command hostsuite runs Weaviate's own namespace tests against a cluster with
// the plugin on. Its arguments go to `go test`.
//
// The tests are read from the module cache: an overlay makes them appear in
// test/hostsuite, beside a TestMain that starts our cluster.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	target = "./test/hostsuite"
	// dockerPackage starts the host's containers. The tests take only node names from it.
	dockerPackage = "github.com/weaviate/weaviate/test/docker"
)

// replaced are the suite's declarations that work on containers. test/hostsuite has its own.
var replaced = []string{"TestMain", "sharedCompose", "dataDirEntries"}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "hostsuite:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	module, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/weaviate/weaviate").Output()
	if err != nil {
		return fmt.Errorf("finding Weaviate in the module cache: %w", err)
	}
	scratch, err := os.MkdirTemp("", "drover-host-suite-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	overlay, err := writeOverlay(filepath.Join(strings.TrimSpace(string(module)), "test", "acceptance", "namespace"), scratch)
	if err != nil {
		return err
	}

	flags := []string{"test", "-overlay", overlay, "-vet=off", "-count=1", "-timeout=30m"}
	test := exec.CommandContext(ctx, "go", slices.Concat(flags, args, []string{target})...)
	test.Env = append(os.Environ(), "DROVER_HOST_SUITE=1")
	test.Stdout, test.Stderr = os.Stdout, os.Stderr
	return test.Run()
}

func writeOverlay(suite, scratch string) (string, error) {
	entries, err := os.ReadDir(suite)
	if err != nil {
		return "", fmt.Errorf("reading the host's suite: %w", err)
	}
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for _, entry := range entries {
		source, err := withoutContainers(filepath.Join(suite, entry.Name()))
		if err != nil {
			return "", err
		}
		copied := filepath.Join(scratch, entry.Name())
		overlay.Replace[filepath.Join(target, entry.Name())] = copied
		if err := os.WriteFile(copied, source, 0o600); err != nil {
			return "", err
		}
	}

	encoded, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	file := filepath.Join(scratch, "overlay.json")
	return file, os.WriteFile(file, encoded, 0o600)
}

// withoutContainers returns the file less the declarations that test/hostsuite
// replaces, and less the imports that only they needed.
func withoutContainers(file string) ([]byte, error) {
	positions := token.NewFileSet()
	parsed, err := parser.ParseFile(positions, file, nil, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	parsed.Decls = slices.DeleteFunc(parsed.Decls, func(decl ast.Decl) bool { return slices.Contains(replaced, declares(decl)) })

	used := map[string]bool{}
	for node := range ast.Preorder(parsed) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if name, ok := selector.X.(*ast.Ident); ok {
				used[name.Name] = true
			}
		}
	}
	for _, decl := range parsed.Decls {
		if group, ok := decl.(*ast.GenDecl); ok {
			group.Specs = slices.DeleteFunc(group.Specs, func(spec ast.Spec) bool {
				imported, ok := spec.(*ast.ImportSpec)
				if !ok {
					return false
				}
				from := strings.Trim(imported.Path.Value, `"`)
				if from == dockerPackage {
					imported.Path.Value = `"github.com/droverdb/drover/test/hostsuite/internal/docker"`
				}
				if imported.Name != nil {
					return !used[imported.Name.Name]
				}
				// A versioned path does not end in its package's name.
				return !used[path.Base(from)] && !strings.HasPrefix(path.Base(from), "v1")
			})
		}
	}
	var source bytes.Buffer
	err = format.Node(&source, positions, parsed)
	return source.Bytes(), err
}

// declares returns the first function or variable that decl names.
func declares(decl ast.Decl) string {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		return decl.Name.Name
	case *ast.GenDecl:
		if value, ok := decl.Specs[0].(*ast.ValueSpec); ok {
			return value.Names[0].Name
		}
	}
	return ""
}
