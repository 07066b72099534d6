package product_test

import (
	"context"
	"debug/elf"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/release"
	"github.com/droverdb/drover/test/harness"
)

const module = "github.com/droverdb/drover"

var install = flag.Bool("install", false, "run the tests that build and install the programs anew")

func installing(t *testing.T, programs ...string) {
	t.Helper()
	if !*install {
		t.Skip("it builds the programs anew: run make install-test")
	}
	needs(t, programs...)
}

func TestInstalledFromTheArchive(t *testing.T) {
	installing(t, "make", "tar", "sha256sum")
	if runtime.GOOS != "linux" {
		t.Skip("the archives are for Linux")
	}
	const version = "v0.0.0-archive"
	dist, home := t.TempDir(), t.TempDir()
	run(t, checkout, nil, "make", "dist", "DIST="+dist, "VERSION="+version)
	name := "drover_" + version + "_linux_" + runtime.GOARCH
	assert.Contains(t, run(t, dist, []string{"LC_ALL=C"}, "sha256sum", "--check", "SHA256SUMS"), name+".tar.gz: OK")
	run(t, home, nil, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"))

	bin := filepath.Join(home, name)
	assert.FileExists(t, filepath.Join(bin, "LICENSE"))
	assert.FileExists(t, filepath.Join(bin, "README.md"))
	for _, program := range []string{"weaviate-drover", "drover"} {
		file, err := elf.Open(filepath.Join(bin, program))
		require.NoError(t, err)
		assert.False(t, slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), "%s must be static", program)
		require.NoError(t, file.Close())
	}
	requireWorking(t, bin, version)
}

func TestInstalledFromAGitURL(t *testing.T) {
	installing(t, "git")
	repository, home := t.TempDir(), t.TempDir()
	config := filepath.Join(home, "gitconfig")
	// Git is given a folder for the module's URL, and may reach nothing else.
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `[url "file://%s"]
insteadOf = https://%s
[protocol]
allow = never
[protocol "file"]
allow = always
[user]
name = Test
email = test@example.com
`, repository, module), 0o600))
	env := []string{"GIT_CONFIG_GLOBAL=" + config, "GIT_CONFIG_NOSYSTEM=1"}
	git := func(args ...string) string {
		return run(t, checkout, env, "git", append([]string{"--git-dir", repository, "--work-tree", "."}, args...)...)
	}
	run(t, repository, env, "git", "init", "--bare", "--initial-branch", "main")
	git("add", "--all")
	git("commit", "--message", "The working tree")
	commit := strings.TrimSpace(git("rev-parse", "HEAD"))
	date := run(t, repository, append(env, "TZ=UTC"), "git", "log", "-1", "--format=%cd", "--date=format-local:%Y%m%d%H%M%S")
	version := "v0.0.0-" + strings.TrimSpace(date) + "-" + commit[:12]

	// In a module cache of its own the host would be fetched and compiled again.
	forgetLater(t, strings.TrimSpace(run(t, home, nil, "go", "env", "GOMODCACHE")), version)
	bin := filepath.Join(home, "bin")
	run(t, home, append(env, "GOBIN="+bin, "GOPRIVATE="+module, "CGO_ENABLED=0"), "go", "install",
		module+"/cmd/weaviate-drover@"+commit, module+"/cmd/drover@"+commit)
	requireWorking(t, bin, version)
}

// forgetLater takes a version of this module out of the module cache when the
// test ends, and the clone that it came from if the test made it.
func forgetLater(t *testing.T, cache, version string) {
	t.Helper()
	clones := func() (found []string) {
		notes, _ := filepath.Glob(filepath.Join(cache, "cache", "vcs", "*.info"))
		for _, note := range notes {
			if content, err := os.ReadFile(note); err == nil && strings.HasSuffix(string(content), "https://"+module) {
				clone := strings.TrimSuffix(note, ".info")
				found = append(found, clone, note, clone+".lock")
			}
		}
		return found
	}
	earlier := clones()
	t.Cleanup(func() {
		made, _ := filepath.Glob(filepath.Join(cache, "cache", "download", module, "@v", version+".*"))
		if len(earlier) == 0 {
			made = append(made, clones()...)
		}
		source := filepath.Join(cache, module+"@"+version)
		if _, err := os.Stat(source); err == nil {
			assert.NoError(t, exec.CommandContext(context.WithoutCancel(t.Context()), "chmod", "-R", "u+w", source).Run())
		}
		for _, path := range append(made, source) {
			assert.NoError(t, os.RemoveAll(path))
		}
	})
}

// requireWorking moves and deletes a namespace with the programs in a folder.
func requireWorking(t *testing.T, bin, version string) {
	t.Helper()
	server := harness.Binary(filepath.Join(bin, "weaviate-drover"))
	fleet := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1, Binary: server}, {Name: "west", Nodes: 1, Binary: server}},
		Driver:   harness.Processes,
	})
	east, west := fleet.Cluster("east"), fleet.Cluster("west")
	drover := func(args ...string) string {
		return run(t, bin, []string{"WEAVIATE_URL=" + east.Root().URL, "WEAVIATE_API_KEY=" + fleet.RootKey}, filepath.Join(bin, "drover"), args...)
	}

	var meta models.Meta
	require.NoError(t, east.Root().Do(t.Context(), http.MethodGet, "/v1/meta", nil, &meta))
	assert.Equal(t, release.HostVersion, meta.Version)
	versions := drover("version")
	assert.Contains(t, versions, "drover "+version+", for Weaviate "+release.HostVersion)
	assert.Contains(t, versions, "node west/west-0: Drover "+version+", Weaviate "+release.HostVersion)

	acme := newCustomer(t, east, "acme", "")
	drover("move", "acme", "--to", "west")
	acme.requireServed(t, west.Nodes[0])
	acme.requireNoFiles(t, east)
	drover("delete", "acme", "--yes")
	acme.requireRefused(t, west.Nodes[0])
	acme.requireNoFiles(t, west)
}
