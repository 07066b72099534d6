package describe_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/go-openapi/loads"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	spec "github.com/droverdb/drover/openapi-specs"
	"github.com/droverdb/drover/test/harness"
)

// bodyFor returns one that passes the checks which come before that of the permission.
func bodyFor(method, route string) []byte {
	if method == http.MethodGet || method == http.MethodDelete {
		return nil
	}
	if body, special := map[string]string{
		"/migrations":                     `{"namespace":"seen","destination":{"node":"east-1"}}`,
		"/migrations/{name}":              `{"max_bytes_per_second":0}`,
		"/migrations/{name}/declare-down": `{"node":"east-0"}`,
		"/migrations/{name}/settle":       `{"keep":"origin"}`,
		"/snapshots":                      `{"namespace":"seen"}`,
		"/restores":                       `{"from":{"namespace":"seen"},"namespace":"copy"}`,
	}[route]; special {
		return []byte(body)
	}
	return []byte(`{}`)
}

func TestSupportMayUseEveryGETAndNothingElseAndACustomerNone(t *testing.T) {
	ctx, root := t.Context(), east().Root()
	customerKey := create(t, east().Nodes[0], "seen", 1)
	support := east().Client(supportKey)
	require.Equal(t, http.StatusForbidden, harness.StatusOf(support.Do(ctx, http.MethodGet, "/v1/drover/overview", nil, nil)), "without the permission")
	role := models.Role{Name: new("support"), Permissions: []*models.Permission{{Action: new(models.PermissionActionReadCluster)}}}
	require.NoError(t, root.Do(ctx, http.MethodPost, "/v1/authz/roles", role, nil))
	require.NoError(t, root.AssignRoles(ctx, "support", "support"))
	require.NoError(t, root.AssignRoles(ctx, "seen:owner", "support"))
	require.NoError(t, east().Settle(ctx))
	// Work that bears the namespace's name, so that most routes find something.
	drover(t, 0, "snapshot create seen --name seen")
	drover(t, 0, "move seen --to east-1 --name seen --hold")

	document, err := loads.Analyzed(spec.Document(), "")
	require.NoError(t, err)
	for method, operations := range document.Analyzer.Operations() {
		for route := range operations {
			path := document.BasePath() + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "seen")
			if route == "/clusters/{name}/retirement" {
				path = document.BasePath() + "/clusters/east/retirement"
			}
			status := func(client *harness.Client) int {
				answer, err := client.Send(ctx, method, path, bodyFor(method, route))
				require.NoError(t, err)
				return answer.Status
			}
			want := http.StatusForbidden
			if method == http.MethodGet {
				want = status(root)
				require.Contains(t, []int{http.StatusOK, http.StatusNotFound}, want, "root: GET %s", path)
			}
			assert.Equal(t, want, status(support), "support: %s %s", method, path)
			assert.Equal(t, http.StatusForbidden, status(east().Client(customerKey)), "a customer: %s %s", method, path)
		}
	}

	for line, want := range map[string]int{
		"describe seen": 0, "status": 0, "status seen": 0, "list namespaces": 0, "delete seen --dry-run": 0,
		"delete seen --yes": 4, "delete seen --yes --grace 1h": 4, "delete seen --yes --erase": 4, "suspend seen": 4, "cutover seen": 4,
	} {
		code, _, printed := run(t, support, line)
		assert.Equal(t, want, code, "drover %s: %s", line, printed)
	}
	d := describe(t, "seen")
	assert.Equal(t, []string{"active", "Ready", "seen"}, []string{d.State, d.LatestMigration.Phase, d.LatestSnapshot.Name})
	drover(t, 0, "cancel seen")
}
