package product_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

// section returns the text under a heading of a page.
func section(t *testing.T, page, heading string) string {
	t.Helper()
	_, text, found := strings.Cut(read(t, "docs/"+page), "\n## "+heading+"\n")
	require.True(t, found, "docs/%s has no section %q", page, heading)
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

// blocks returns a section's code in one language.
func blocks(t *testing.T, page, heading, language string) string {
	t.Helper()
	var code string
	for _, match := range regexp.MustCompile("(?s)\n```"+language+"\n(.*?\n)```").FindAllStringSubmatch(section(t, page, heading), -1) {
		code += match[1]
	}
	require.NotEmpty(t, code, "%q in docs/%s has no %s block", heading, page, language)
	return code
}

// reader types commands into a shell that keeps its exported variables.
type reader struct {
	dir string
	env []string
}

func (r *reader) try(ctx context.Context, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	const prelude = "if [ -f exported ]; then . ./exported; fi; trap 'export -p > exported' EXIT\n"
	shell := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", prelude+script)
	shell.Dir, shell.Env, shell.WaitDelay = r.dir, r.env, time.Second
	printed, err := shell.CombinedOutput()
	return string(printed), err
}

func (r *reader) run(t *testing.T, script string) string {
	t.Helper()
	printed, err := r.try(t.Context(), script)
	require.NoError(t, err, "%s\nprinted:\n%s", script, printed)
	return printed
}

func (r *reader) follow(t *testing.T, page, heading string) {
	t.Helper()
	t.Logf("%s, %s:\n%s", page, heading, r.run(t, blocks(t, page, heading, "sh")))
}

// places returns cluster/node for each namespace, and marks those that are moving.
func (r *reader) places(t *testing.T) map[string]string {
	t.Helper()
	var page struct{ Namespaces []payload.Namespace }
	require.NoError(t, json.Unmarshal([]byte(r.run(t, "drover list namespaces --output json")), &page))
	places := map[string]string{}
	for _, n := range page.Namespaces {
		places[n.Name] = n.Cluster + "/" + n.HomeNode
		if n.Migration != "" {
			places[n.Name] += ", moving"
		}
	}
	return places
}

func freePorts(t *testing.T, names ...string) (env []string) {
	t.Helper()
	for _, name := range names {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		_, port, err := net.SplitHostPort(listener.Addr().String())
		require.NoError(t, err)
		env = append(env, name+"="+port)
	}
	return env
}

// newReader builds the image, and gives the reader a folder with deploy/ in it,
// and a compose project and ports that nobody else uses.
func newReader(t *testing.T) *reader {
	t.Helper()
	needs(t, "docker", "docker-compose", "make", "bash", "curl", "jq")
	if driver, err := harness.DefaultDriver(t.Context()); err != nil || driver != harness.Docker {
		t.Skip("the tests are not running on Docker")
	}
	project := "drover-" + strings.ToLower(rand.Text()[:8])
	image := "drover-test/compose:" + project
	drover, err := harness.CommandLine.Path(t.Context())
	require.NoError(t, err)
	r := &reader{dir: t.TempDir(), env: append(os.Environ(),
		"PATH="+filepath.Dir(drover)+string(os.PathListSeparator)+os.Getenv("PATH"),
		"COMPOSE_PROJECT_NAME="+project, "IMAGE="+image, "WEAVIATE_URL=", "WEAVIATE_API_KEY=", "no_proxy=127.0.0.1",
	)}
	require.NoError(t, os.CopyFS(filepath.Join(r.dir, "deploy"), os.DirFS(filepath.Join(checkout, "deploy"))))
	run(t, checkout, nil, "make", "image", "IMAGE="+image)
	r.env = append(r.env, freePorts(t, "REST_PORT", "GRPC_PORT")...)

	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		const compose = "docker-compose -f deploy/compose.yaml "
		if t.Failed() {
			logs, _ := r.try(ctx, compose+"logs --no-color --tail 30")
			t.Log(logs)
		}
		printed, err := r.try(ctx, compose+"down --volumes --timeout 0; docker image rm "+image)
		assert.NoError(t, err, printed)
	})
	return r
}

func TestTheManualsCommandsWorkAgainstTheComposeFile(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.follow(t, "install.md", "Try it in containers")
	published := strings.Fields(r.run(t, `docker-compose -f deploy/compose.yaml ps -q | xargs docker inspect --format '{{range .NetworkSettings.Ports}}{{range .}}{{.HostIp}} {{end}}{{end}}'`))
	assert.Equal(t, []string{"127.0.0.1", "127.0.0.1"}, published)

	r.follow(t, "install.md", "Add a customer")
	readBack := `curl -fsS -H "Authorization: Bearer $ACME_KEY" "$WEAVIATE_URL/v1/objects?class=Note" | jq -c '.objects[].properties'`
	written := r.run(t, readBack)
	require.JSONEq(t, `{"text": "hello"}`, written)
	r.run(t, `curl -fsS -H "Authorization: Bearer $WEAVIATE_API_KEY" -H 'Content-Type: application/json' -d '{"home_node": "east-1"}' "$WEAVIATE_URL/v1/namespaces/globex"`)
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "moves.csv"), []byte(blocks(t, "drain.md", "Move a list", "csv")), 0o600))

	for _, step := range []struct{ page, heading, acme string }{
		{"move.md", "Plan", `^east/east-0$`},
		{"move.md", "Move", `^west/west-0$`},
		{"move.md", "Move back", `^east/east-\d$`},
		{"move.md", "Limit the rate", `^east/east-\d, moving$`},
		{"move.md", "Cancel", `^east/east-\d$`},
		{"move.md", "Choose the moment", `^west/west-0$`},
		{"move.md", "Move at an agreed time", `^west/west-0$`},
		{"move.md", "Keep a customer where it may be", `^west/west-0$`},
		{"move.md", "Choose the node", `^east/east-1$`},
		{"stuck.md", "Look first", `^east/east-1$`},
		{"drain.md", "Move one namespace to another node", `^east/east-2$`},
		{"drain.md", "Drain a node", `^east/east-[01]$`},
		{"drain.md", "What stays", `^east/east-[01]$`},
		{"drain.md", "Move a list", `^west/west-0$`},
		{"drain.md", "Rebalance", `^west/west-0$`},
		{"drain.md", "Empty a cluster", `^west/west-0$`},
	} {
		r.follow(t, step.page, step.heading)
		after := fmt.Sprintf("after %q in %s", step.heading, step.page)
		require.Regexp(t, step.acme, r.places(t)["acme"], after)
		require.Equal(t, written, r.run(t, readBack), after)
	}

	assert.Contains(t, r.run(t, "drover list snapshots --namespace acme"), "Completed", "the copies that the moves kept")
	r.follow(t, "install.md", "Delete the customer")
	require.Equal(t, written, r.run(t, readBack))
	r.follow(t, "install.md", "Delete it for good")
	assert.Equal(t, map[string]string{"globex": "west/west-0"}, r.places(t))
	r.follow(t, "install.md", "Stop the containers")
	assert.Empty(t, r.run(t, `docker volume ls --quiet --filter "label=com.docker.compose.project=$COMPOSE_PROJECT_NAME"`))
}
