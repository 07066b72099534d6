package product_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

func customerJobs() []job {
	return []job{{"take-in.md", takeIn}, {"copy.md", giveACopy}, {"export.md", giveItsData}, {"undelete.md", deleteTheWrongOne}, {"erase.md", erase}}
}

func TestThePagesOnCustomers(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	startSite(t,
		harness.ClusterSpec{Name: "east", Nodes: 1}, harness.ClusterSpec{Name: "west", Nodes: 1},
		harness.ClusterSpec{Name: "theirs", Nodes: 1, PluginOff: true, Env: harness.Env{"NAMESPACES_ENABLED": "false"}},
	).do(t, customerJobs())
}

func backUp(t *testing.T, cluster *harness.Cluster, id string) {
	t.Helper()
	require.NoError(t, cluster.Root().Do(t.Context(), http.MethodPost, "/v1/backups/filesystem", models.BackupCreateRequest{ID: id}, nil))
	await(t, "the backup "+id, func() error {
		var status struct{ Status, Error string }
		if err := cluster.Root().Do(t.Context(), http.MethodGet, "/v1/backups/filesystem/"+id, nil, &status); err != nil || status.Status == "SUCCESS" {
			return err
		}
		return fmt.Errorf("it is %+v", status)
	})
}

// keyFor follows the section that other pages send the reader to.
func (s *site) keyFor(t *testing.T, namespace string) string {
	t.Helper()
	g := &guide{site: s, page: "take-in.md", words: []string{"acme", namespace}, followed: map[string]bool{}}
	return strings.TrimSpace(g.follow(t, "Give it a key", nil))
}

func (s *site) requireRefused(t *testing.T, c *customer) {
	t.Helper()
	_, err := s.Proxies[0].Client(c.key).Collections(t.Context())
	require.Equal(t, http.StatusUnauthorized, harness.StatusOf(err), "%s: %v", c.name, err)
}

func takeIn(s *site, t *testing.T, g *guide) {
	g.follow(t, "Start empty", nil)
	acme := &customer{name: "acme", key: strings.TrimSpace(g.follow(t, "Give it a key", nil))}
	require.NoError(t, s.Proxies[0].Client(acme.key).CreateCollection(t.Context(), harness.Collection(collection)))
	acme.write(t, s.west.Nodes[0], 20)

	theirs := s.Cluster("theirs")
	globex := &customer{name: "globex", key: s.RootKey}
	require.NoError(t, theirs.Root().CreateCollection(t.Context(), harness.Collection(collection)))
	globex.write(t, theirs.Nodes[0], 30)
	backUp(t, theirs, "their-own")
	require.NoError(t, theirs.Nodes[0].Kill(t.Context()))
	g.follow(t, "Bring its own Weaviate", nil)
	globex.key = s.keyFor(t, "globex")
	s.customers["acme"], s.customers["globex"] = acme, globex
	require.Equal(t, map[string]string{"acme": "west/west-0", "globex": "west/west-0"}, s.places(t))

	g.follow(t, "Set its policy", nil)
	printed, err := s.try(t.Context(), "drover move acme --to east")
	require.Error(t, err)
	assert.Contains(t, printed, "cluster_not_allowed")
	assert.Equal(t, http.StatusConflict, harness.StatusOf(s.west.Root().DeleteNamespace(t.Context(), "acme")))
	s.run(t, "until drover list snapshots --namespace acme --store main | grep Completed; do sleep 0.2; done")
}

func giveACopy(s *site, t *testing.T, g *guide) {
	acme := s.customers["acme"]
	s.run(t, "drover snapshot create acme --store main --name acme-friday")
	before := &customer{name: "acme-before", objects: slices.Clone(acme.objects)}
	acme.write(t, s.west.Nodes[0], 5)

	g.follow(t, "As it is now", nil)
	test := &customer{name: "acme-test", key: s.keyFor(t, "acme-test"), objects: slices.Clone(acme.objects)}
	test.write(t, s.west.Nodes[0], 3)
	s.requireServed(t, test)

	g.follow(t, "As it was earlier", nil)
	before.key = s.keyFor(t, before.name)
	s.requireServed(t, before)

	g.follow(t, "Remove it", nil)
	s.requireRefused(t, test)
	test.requireNoFiles(t, s.west)
	s.run(t, "drover snapshot verify acme-friday; drover delete acme-before --erase --yes")
}

func giveItsData(s *site, t *testing.T, g *guide) {
	ctx := t.Context()
	acme := s.customers["acme"]
	owner := s.Proxies[0].Client(acme.key)
	require.NoError(t, owner.CreateCollection(ctx, harness.TenantCollection("Note")))
	require.NoError(t, owner.AddTenants(ctx, "Note", "asleep"))
	_, err := owner.CreateObject(ctx, harness.Object{Collection: "Note", Tenant: "asleep", ID: harness.ID(900), Properties: harness.Properties{"text": "a note"}, Vector: []float32{1, 2}})
	require.NoError(t, err)
	require.NoError(t, owner.SetTenants(ctx, "Note", models.TenantActivityStatusINACTIVE, "asleep"))

	s.run(t, "drover create empty --cluster west; export NAMESPACE=empty")
	printed, err := s.try(ctx, blocks(t, g.page, "Export it", "sh"))
	require.Error(t, err, "it must not export the others")
	require.Contains(t, printed, "empty has no collection")

	s.run(t, "export NAMESPACE=acme")
	g.followed["Export it"] = true
	t.Log(s.run(t, blocks(t, g.page, "Export it", "sh")))
	want, got := map[string]string{harness.ID(900): "a note"}, map[string]string{}
	for _, object := range acme.objects {
		want[object.ID] = fmt.Sprint(object.Properties["text"])
	}
	files, err := filepath.Glob(filepath.Join(s.Dir, "exports", "*", "*.parquet"))
	require.NoError(t, err)
	for _, file := range files {
		assert.Regexp(t, `^acme:(Doc_|Note_asleep_)`, filepath.Base(file))
		rows, err := parquet.ReadFile[struct {
			ID         string `parquet:"id"`
			Vector     []byte `parquet:"vector,optional"`
			Properties []byte `parquet:"properties,optional"`
		}](file)
		require.NoError(t, err)
		for _, row := range rows {
			var properties struct{ Text string }
			require.NoError(t, json.Unmarshal(row.Properties, &properties))
			got[row.ID] = properties.Text
			assert.Len(t, row.Vector, 8, "two numbers of four bytes")
		}
	}
	assert.Equal(t, want, got)
	assert.Equal(t, "acme:Doc\nacme:Note\n", s.run(t, "jq -r '.[].class' acme-*-schema.json | sort"))
	tenants, err := owner.Tenants(ctx, "Note")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"asleep": "COLD"}, tenants)
}

func deleteTheWrongOne(s *site, t *testing.T, g *guide) {
	acme := s.customers["acme"]
	backUp(t, s.west, "nightly")
	s.run(t, "drover unprotect acme; drover delete acme --yes")
	s.requireRefused(t, acme)
	g.follow(t, "During the grace period", nil)
	s.requireServed(t, acme)

	s.run(t, "drover delete acme --grace 0 --yes")
	s.requireRefused(t, acme)
	assert.Contains(t, g.follow(t, "From one of Weaviate's backups", nil), "filesystem/nightly of")
	s.requireServed(t, acme)

	s.run(t, "drover delete acme --grace 0 --yes")
	s.requireRefused(t, acme)
	g.follow(t, "From a snapshot", nil)
	acme.objects = acme.objects[:20]
	s.requireServed(t, acme)

	s.run(t, "drover unprotect acme")
	g.follow(t, "Keep it from happening again", nil)
}

func erase(s *site, t *testing.T, g *guide) {
	acme, globex := s.customers["acme"], s.customers["globex"]
	stored := func(namespace string) []string {
		files, err := filepath.Glob(filepath.Join(s.Dir, "store", "namespaces", namespace, "*", "*"))
		require.NoError(t, err)
		return files
	}
	s.run(t, "drover snapshot create globex --store main; drover delete globex --grace 0 --yes")
	s.add(t, s.east.Nodes[0], "globex")
	require.NotEmpty(t, stored("acme"))

	g.follow(t, "Erase it", nil)
	delete(s.customers, "acme")
	s.requireRefused(t, acme)
	acme.requireNoFiles(t, s.west)
	assert.Empty(t, stored("acme"))
	require.NotEmpty(t, stored("globex"))

	g.follow(t, "Erase one that was deleted earlier", nil)
	s.requireRefused(t, globex)
	assert.Empty(t, stored("globex"))
	assert.Empty(t, printedAs[payload.SnapshotPage](t, s, "drover list snapshots").Snapshots)

	receipt := g.follow(t, "Give it the receipt", nil)
	assert.Contains(t, receipt, harness.RootUser)
	assert.Contains(t, receipt, "filesystem/nightly")
}
