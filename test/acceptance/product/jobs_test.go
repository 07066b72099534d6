package product_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

// A job follows one page of the manual, and checks what comes of it.
type job struct {
	page   string
	follow func(*site, *testing.T, *guide)
}

// site is a fleet that is set up as deploy/ does it, with an operator at its proxy.
type site struct {
	*harness.Fleet
	*reader
	east, west *harness.Cluster
	// customers must be served, whole, after every job.
	customers map[string]*customer
}

func startSite(t *testing.T, clusters ...harness.ClusterSpec) *site {
	t.Helper()
	needs(t, "bash", "curl", "jq", "sed", "xargs")
	fleet := harness.StartFor(t, harness.Spec{Clusters: clusters, Proxies: 1, PeersFile: true, Prepare: func(f *harness.Fleet) (harness.Env, error) {
		store := filepath.Join(f.Dir, "store")
		return harness.Env{
			"DROVER_STORES": "main=file://" + store, "DROVER_DELETION_GRACE": "72h", "DROVER_KEEP_ORIGIN": "24h",
			"ENABLE_MODULES": "backup-filesystem", "BACKUP_FILESYSTEM_PATH": filepath.Join(f.Dir, "backups"),
			"EXPORT_ENABLED": "true", "EXPORT_DEFAULT_PATH": filepath.Join(f.Dir, "exports"),
		}, os.Mkdir(store, 0o750)
	}})
	drover, err := harness.CommandLine.Path(t.Context())
	require.NoError(t, err)
	return &site{
		Fleet: fleet, east: fleet.Cluster("east"), west: fleet.Cluster("west"), customers: map[string]*customer{},
		reader: &reader{dir: t.TempDir(), env: append(os.Environ(),
			"PATH="+filepath.Dir(drover)+string(os.PathListSeparator)+os.Getenv("PATH"), "no_proxy=*", "COLUMNS=",
			"WEAVIATE_URL="+fleet.Proxies[0].URL, "WEAVIATE_API_KEY="+fleet.RootKey,
		)},
	}
}

// do runs the jobs in order, since each starts from what the last has left.
func (s *site) do(t *testing.T, jobs []job) {
	for _, j := range jobs {
		if !t.Run(j.page, func(t *testing.T) {
			g := &guide{site: s, page: j.page, followed: map[string]bool{}}
			j.follow(s, t, g)
			for _, text := range strings.Split(read(t, "docs/"+j.page), "\n## ") {
				heading, _, _ := strings.Cut(text, "\n")
				assert.Equal(t, strings.Contains(text, "\n```sh\n"), g.followed[heading], "the commands under %q were run", heading)
			}
			for _, c := range s.customers {
				s.requireServed(t, c)
			}
		}) {
			return
		}
	}
}

func (s *site) add(t *testing.T, home *harness.Node, name string) *customer {
	t.Helper()
	s.customers[name] = newCustomer(t, home.Cluster, name, home.Name)
	return s.customers[name]
}

// requireServed reads through the proxy, as a customer does.
func (s *site) requireServed(t *testing.T, c *customer) {
	t.Helper()
	c.requireServedAt(t, s.Proxies[0].Client(c.key))
}

func printedAs[T any](t *testing.T, s *site, command string) (document T) {
	t.Helper()
	printed := s.run(t, command+" --output json 2>/dev/null")
	require.NoError(t, json.Unmarshal([]byte(printed), &document), printed)
	return document
}

// guide is a page that is being followed.
type guide struct {
	*site
	page string
	// words pairs what the page writes with what stands for it here, such as an address.
	words    []string
	followed map[string]bool
}

// steps are what the operator does by hand, by the comments that ask for it.
type steps map[string]func()

var (
	byHand       = regexp.MustCompile(`(?m)^# (.+)\n`)
	expectedExit = regexp.MustCompile(`(?m)^(.+?) +# exits with (\d+)$`)
)

// follow runs the commands under a heading, and returns what they printed.
func (g *guide) follow(t *testing.T, heading string, manual steps) (printed string) {
	t.Helper()
	g.followed[heading] = true
	code := expectedExit.ReplaceAllString(blocks(t, g.page, heading, "sh"), `code=0; $1 || code=$$?; test $$code = $2`)
	comments := byHand.FindAllStringSubmatch(code, -1)
	require.Len(t, comments, len(manual), "the steps by hand under %q", heading)
	local := strings.NewReplacer(append([]string{"/etc/drover/peers", g.PeersFile()}, g.words...)...)
	for i, script := range byHand.Split(code, -1) {
		printed += g.run(t, local.Replace(script))
		if i < len(comments) {
			require.Contains(t, manual, comments[i][1])
			manual[comments[i][1]]()
		}
	}
	t.Logf("%s:\n%s", heading, printed)
	return printed
}

func TestEveryJobInTheIndexHasItsTest(t *testing.T) {
	var tested []string
	for _, j := range append(customerJobs(), fleetJobs()...) {
		tested = append(tested, j.page)
	}
	assert.ElementsMatch(t, tested, submatches(regexp.MustCompile(`(?m)^\| \[[^]]+\]\(([^)]+)\)`), section(t, "README.md", "Jobs")))
}

func TestEveryLinkOfTheManualLeadsSomewhereAndEveryPageIsInTheIndex(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(checkout, "docs", "*.md"))
	require.NoError(t, err)
	names := []string{"README.md", "CONTRIBUTING.md"}
	for _, page := range pages {
		if name := filepath.Base(page); name != "README.md" {
			assert.Contains(t, read(t, "docs/README.md"), "("+name+")", "the index lacks %s", name)
		}
		names = append(names, "docs/"+filepath.Base(page))
	}
	for _, name := range names {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(read(t, name), -1) {
			target := name
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(name), link[1])
			}
			if _, err := os.Stat(filepath.Join(checkout, target)); assert.NoError(t, err, name) && link[2] != "" {
				assert.Contains(t, anchors(read(t, target)), link[2], fmt.Sprint("a link from ", name, " to ", target))
			}
		}
	}
}

// anchors returns those that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	for _, heading := range submatches(regexp.MustCompile(`(?m)^#+ (.+)$`), page) {
		all = append(all, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return all
}
