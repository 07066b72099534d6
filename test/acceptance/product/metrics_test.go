package product_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

var (
	metricName  = regexp.MustCompile(`\bdrover_[a-z_]+`)
	labelName   = regexp.MustCompile(`(\w+)="`)
	histogramOf = regexp.MustCompile(`_(bucket|sum|count)$`)
	// metricRow is a row of docs/metrics.md: the name, the labels, and whether a proxy has it.
	metricRow = regexp.MustCompile("(?m)^\\| `(drover_\\w+)` \\|([^|]*)\\|([^|]*)\\|")
	codeSpan  = regexp.MustCompile("`(\\w+)`")
)

// labelsByMetric reduces series, each written as name{label="value"}, to Drover's
// metrics and the names of their labels.
func labelsByMetric(series []string) map[string][]string {
	metrics := map[string][]string{}
	for _, one := range series {
		if name := metricName.FindString(one); name != "" && strings.HasPrefix(one, name) {
			labels := slices.DeleteFunc(submatches(labelName, one), func(label string) bool { return label == "le" })
			metrics[histogramOf.ReplaceAllString(name, "")] = labels
		}
	}
	return metrics
}

// submatches returns the first group of every match, sorted.
func submatches(pattern *regexp.Regexp, text string) []string {
	found := []string{}
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return found
}

// exercise does one of everything, since a metric with labels appears at its first use.
func exercise(t *testing.T, fleet *harness.Fleet) {
	t.Helper()
	ctx, east := t.Context(), fleet.Cluster("east")
	root := east.Root()

	acme := newCustomer(t, east, "acme", "")
	_, err := root.MoveAndWait(ctx, acme.toWest())
	require.NoError(t, err)
	acme.requireServed(t, east.Nodes[0])
	_, err = fleet.Proxies[0].Client(acme.key).Collections(ctx)
	require.NoError(t, err)

	// A namespace that is deleted under its move fails a step.
	request := newCustomer(t, east, "globex", "").toWest()
	request.Hold = true
	move, err := root.MoveAndWait(ctx, request)
	require.NoError(t, err)
	require.NoError(t, root.DeleteNamespace(ctx, request.Namespace))
	_, err = root.WaitForPhase(ctx, move.Name, migration.Cancelled)
	require.NoError(t, err)

	scheduled := newCustomer(t, east, "initech", "").toWest().Namespace
	require.NoError(t, root.Do(ctx, http.MethodPatch, "/v1/drover/namespaces/"+scheduled+"/policy", json.RawMessage(`{"snapshots":{"every":"1h"}}`), nil))
	await(t, "the schedule to have an age", func() error {
		scraped, err := east.Nodes[0].Metrics(ctx)
		if err == nil && scraped.Sum("drover_snapshot_latest_age_seconds") == 0 {
			err = fmt.Errorf("%s gives none", east.Nodes[0].Name)
		}
		return err
	})

	// A proxy that was given another secret is refused.
	stray := fleet.Proxies[1]
	require.NoError(t, stray.Kill(ctx))
	stray.Env = harness.Env{"DROVER_PEER_SECRET": "not-the-secret-of-this-fleet"}
	require.NoError(t, stray.Start(ctx))
	await(t, "the proxy to be refused", func() error {
		scraped, err := east.Nodes[0].Metrics(ctx)
		if err == nil && scraped.Sum("drover_peer_refused_total", `reason="secret"`) == 0 {
			err = fmt.Errorf("%s has refused nobody", east.Nodes[0].Name)
		}
		return err
	})
}

func TestTheDocTheAlertsAndTheDashboardNameWhatIsExported(t *testing.T) {
	t.Parallel()
	fleet := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1, Metrics: true}, {Name: "west", Nodes: 1}}, Proxies: 2,
	})
	exercise(t, fleet)
	node, err := fleet.Cluster("east").Nodes[0].Metrics(t.Context())
	require.NoError(t, err)
	proxy, err := fleet.Proxies[0].Client("").Send(t.Context(), http.MethodGet, "/metrics", nil)
	require.NoError(t, err)
	series := slices.Collect(maps.Keys(node))

	ofNodes, ofProxies := map[string][]string{}, map[string][]string{}
	for _, row := range metricRow.FindAllStringSubmatch(read(t, "docs/metrics.md"), -1) {
		ofNodes[row[1]] = submatches(codeSpan, row[2])
		if strings.TrimSpace(row[3]) == "yes" {
			ofProxies[row[1]] = ofNodes[row[1]]
		}
	}
	require.NotEmpty(t, ofProxies)
	assert.Equal(t, ofNodes, labelsByMetric(series), "docs/metrics.md, and a node")
	assert.Equal(t, ofProxies, labelsByMetric(strings.Split(string(proxy.Body), "\n")), "docs/metrics.md, and a proxy")

	exported := metricName.FindAllString(strings.Join(series, "\n"), -1)
	for _, file := range []string{"deploy/alerts.yaml", "deploy/dashboard.json"} {
		named := metricName.FindAllString(read(t, file), -1)
		require.NotEmpty(t, named, file)
		for _, name := range named {
			assert.True(t, slices.Contains(exported, name), "%s names %s, which no node exports", file, name)
		}
	}
	for _, alert := range submatches(regexp.MustCompile(`alert: (\w+)`), read(t, "deploy/alerts.yaml")) {
		assert.Contains(t, read(t, "docs/metrics.md"), "`"+alert+"`")
	}
}

func TestPromtoolAcceptsTheAlertsAndTheDashboardsQueries(t *testing.T) {
	t.Parallel()
	needs(t, "promtool")
	run(t, checkout, nil, "promtool", "check", "rules", "deploy/alerts.yaml")
	run(t, "testdata", nil, "promtool", "test", "rules", "alerts_test.yaml")

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, "deploy/dashboard.json")), &dashboard))
	rules, queries := "groups:\n- name: dashboard\n  rules:\n", 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries++
			rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	require.Positive(t, queries)
	file := filepath.Join(t.TempDir(), "dashboard.yaml")
	require.NoError(t, os.WriteFile(file, []byte(rules), 0o600))
	assert.Contains(t, run(t, "", nil, "promtool", "check", "rules", file), fmt.Sprint(queries, " rules found"))
}
