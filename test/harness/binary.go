package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
)

// Binary is a program: one of the constants, or the absolute path of a file.
type Binary string

// The programs that the harness can build.
const (
	Server      Binary = "github.com/droverdb/drover/cmd/weaviate-drover"
	CommandLine Binary = "github.com/droverdb/drover/cmd/drover"
	Stock       Binary = "github.com/weaviate/weaviate/cmd/weaviate-server"
	// ReleasedServer and ReleasedCommandLine are built from the commit of the last release.
	ReleasedServer      Binary = releasePrefix + "weaviate-drover"
	ReleasedCommandLine Binary = releasePrefix + "drover"
)

const releasePrefix = "release/"

// Path returns the program's file, and builds it unless DROVER_TEST_BIN has it.
// The go command links it again only if its source has changed.
func (b Binary) Path(ctx context.Context) (string, error) {
	if filepath.IsAbs(string(b)) {
		return string(b), nil
	}
	name := path.Base(string(b))
	released := strings.HasPrefix(string(b), releasePrefix)
	dir := os.Getenv("DROVER_TEST_BIN")
	if released {
		dir = os.Getenv("DROVER_TEST_RELEASE_BIN")
	}
	if dir != "" {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Abs(filepath.Join(dir, name))
		}
	}
	module, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}"))
	if err != nil {
		return "", fmt.Errorf("finding the module to build %s from (or set DROVER_TEST_BIN): %w", name, err)
	}
	if released {
		const target = "bin/_release/bin"
		if _, err := output(exec.CommandContext(ctx, "make", "-C", module, target)); err != nil {
			return "", fmt.Errorf("building the release (or set DROVER_TEST_RELEASE_BIN): %w", err)
		}
		return filepath.Join(module, target, name), nil
	}
	file := filepath.Join(module, "bin", "test", name)
	build := exec.CommandContext(ctx, "go", "build", "-o", file, string(b))
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if _, err := output(build); err != nil {
		return "", fmt.Errorf("building %s: %w", name, err)
	}
	return file, nil
}

// memo keeps the first good result for each key.
type memo[K comparable] struct {
	mu      sync.Mutex
	results map[K]string
}

func (m *memo[K]) get(key K, compute func() (string, error)) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if result, ok := m.results[key]; ok {
		return result, nil
	}
	result, err := compute()
	if err != nil {
		return "", err
	}
	if m.results == nil {
		m.results = map[K]string{}
	}
	m.results[key] = result
	return result, nil
}

// output runs a command and returns what it printed, or an error with its complaint.
func output(cmd *exec.Cmd) (string, error) {
	var complaint strings.Builder
	cmd.Stderr = &complaint
	printed, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args[:min(3, len(cmd.Args))], " "), err, strings.TrimSpace(complaint.String()))
	}
	return strings.TrimSpace(string(printed)), nil
}
