package product_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/test/harness"
)

// leaver is a customer with one of everything that the manual says comes along.
type leaver struct {
	*customer
	clerkKey, retiredKey string
}

// answers is what a leaver's owner is told.
type answers struct {
	objects    map[string][]harness.Object
	searches   map[string][]string
	references []string
}

func TestACustomerLeavesForAStockClusterWithoutNamespaces(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	needs(t, "bash", "curl", "jq")
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{
			{Name: "east", Nodes: 1},
			{Name: "west", Nodes: 1},
			{Name: "plain", Nodes: 1, Binary: harness.Stock, Env: harness.Env{"NAMESPACES_ENABLED": "false"}},
		},
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			return harness.Env{"ENABLE_MODULES": "backup-filesystem", "BACKUP_FILESYSTEM_PATH": filepath.Join(f.Dir, "backups")}, nil
		},
	})
	east, west, plain := fleet.Cluster("east"), fleet.Cluster("west"), fleet.Cluster("plain")
	leave := func(namespace string) (string, error) {
		shell := &reader{dir: t.TempDir(), env: append(os.Environ(), "no_proxy=*", "NAMESPACE="+namespace,
			"WEAVIATE_URL="+west.Root().URL, "WEAVIATE_API_KEY="+fleet.RootKey, "PLAIN_URL="+plain.Root().URL, "PLAIN_API_KEY="+fleet.RootKey)}
		return shell.try(ctx, blocks(t, "adopting.md", "Leave for a cluster without namespaces", "sh"))
	}

	acme := newLeaver(t, east)
	before := acme.ask(t, east.Client(acme.key))
	require.NoError(t, east.Client(acme.key).SetTenants(ctx, "Note", models.TenantActivityStatusINACTIVE, "asleep"))
	_, err := east.Root().MoveAndWait(ctx, acme.toWest())
	require.NoError(t, err)
	auditor := models.Role{Name: new("auditor"), Permissions: []*models.Permission{{Action: new("read_data"), Data: &models.PermissionData{Collection: new("*")}}}}
	require.NoError(t, west.Root().Do(ctx, http.MethodPost, "/v1/authz/roles", auditor, nil))
	require.NoError(t, west.Root().AssignRoles(ctx, "acme:clerk", "auditor"))
	neighbourKey, err := west.CreateNamespace(ctx, "globex", "")
	require.NoError(t, err)

	printed, err := leave("globex")
	require.Error(t, err, "a namespace with no collection must not take the others' along")
	require.Contains(t, printed, "found no collection of globex")
	require.NoError(t, west.Client(neighbourKey).CreateCollection(ctx, harness.Collection("Ledger")))

	printed, err = leave(acme.name)
	require.NoError(t, err, printed)
	owner := plain.Client(acme.key)
	assert.Equal(t, []string{"Doc", "Note", "Review"}, collectionNames(t, plain.Root()))
	tenants, err := owner.Tenants(ctx, "Note")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"awake": "HOT", "asleep": "COLD"}, tenants)
	require.NoError(t, owner.SetTenants(ctx, "Note", models.TenantActivityStatusACTIVE, "asleep"))
	assert.Equal(t, before, acme.ask(t, owner))
	acme.requireRights(t, plain)
	(&customer{name: "globex", key: neighbourKey}).requireRefused(t, plain.Nodes[0])
	acme.requireServed(t, west.Nodes[0])

	acme.write(t, plain.Nodes[0], 1)
	require.NoError(t, plain.Nodes[0].Restart(ctx))
	await(t, "the restored shard to load", func() error {
		_, err := plain.Root().Count(ctx, collection, "")
		return err
	})
	// As root: the host would remember the key of this "owner", and refuse the next one's.
	(&customer{name: acme.name, key: fleet.RootKey, objects: acme.objects}).requireServed(t, plain.Nodes[0])

	// This one has no role of its own, and shows why each customer needs a new cluster.
	printed, err = leave("globex")
	require.NoError(t, err, printed)
	assert.Contains(t, collectionNames(t, plain.Client(neighbourKey)), "Ledger")
	acme.requireRefused(t, plain.Nodes[0])
}

func newLeaver(t *testing.T, cluster *harness.Cluster) *leaver {
	t.Helper()
	ctx := t.Context()
	l := &leaver{customer: newCustomer(t, cluster, "acme", "")}
	owner := cluster.Client(l.key)
	require.NoError(t, owner.CreateAlias(ctx, "Latest", collection))
	require.NoError(t, owner.CreateCollection(ctx, harness.TenantCollection("Note")))
	require.NoError(t, owner.AddTenants(ctx, "Note", "awake", "asleep"))
	require.NoError(t, owner.CreateCollection(ctx, &models.Class{
		Class:      "Review",
		Properties: []*models.Property{{Name: "of", DataType: []string{collection}}},
		VectorConfig: map[string]models.VectorConfig{
			"tone": {VectorIndexType: "flat", Vectorizer: map[string]struct{}{"none": {}}},
		},
	}))
	type beacon struct {
		Beacon string `json:"beacon"`
	}
	var objects []harness.Object
	for n := range 10 {
		for i, tenant := range []string{"awake", "asleep"} {
			objects = append(objects, harness.Object{
				Collection: "Note", Tenant: tenant, ID: harness.ID(100*i + n), Vector: []float32{float32(n), float32(i)},
				Properties: harness.Properties{"text": fmt.Sprint(tenant, " ", n), "number": n},
			})
		}
		objects = append(objects, harness.Object{
			Collection: "Review", ID: harness.ID(200 + n), Vectors: map[string]json.RawMessage{"tone": fmt.Appendf(nil, "[%d,1]", n)},
			Properties: harness.Properties{"of": []beacon{{"weaviate://localhost/Doc/" + harness.ID(n)}}},
		})
	}
	require.NoError(t, owner.BatchREST(ctx, objects))

	role := models.Role{Name: new("reader"), Permissions: []*models.Permission{
		{Action: new("read_data"), Data: &models.PermissionData{Collection: new(collection)}},
		{Action: new("read_collections"), Collections: &models.PermissionCollections{Collection: new(collection)}},
	}}
	require.NoError(t, owner.Do(ctx, http.MethodPost, "/v1/authz/roles", role, nil))
	var err error
	l.clerkKey, err = owner.CreateUser(ctx, "clerk")
	require.NoError(t, err)
	require.NoError(t, owner.AssignRoles(ctx, "clerk", "reader"))
	l.retiredKey, err = owner.CreateUser(ctx, "retired")
	require.NoError(t, err)
	require.NoError(t, owner.Do(ctx, http.MethodPost, "/v1/users/db/retired/deactivate", struct{}{}, nil))
	return l
}

func (l *leaver) ask(t *testing.T, owner *harness.Client) answers {
	t.Helper()
	ctx := t.Context()
	a := answers{objects: map[string][]harness.Object{}, searches: map[string][]string{}}
	near := func(targets ...string) *protocol.NearVector {
		if len(targets) > 0 {
			return &protocol.NearVector{VectorBytes: harness.VectorBytes([]float32{3.2, 1}), Targets: &protocol.Targets{TargetVectors: targets}}
		}
		return &protocol.NearVector{Vectors: []*protocol.Vectors{{VectorBytes: harness.VectorBytes([]float32{3.2, 1}), Type: protocol.Vectors_VECTOR_TYPE_SINGLE_FP32}}}
	}
	search := func(kind string, request *protocol.SearchRequest) {
		request.Limit = 3
		ids, err := owner.SearchIDs(ctx, request)
		require.NoError(t, err)
		name := strings.Join([]string{kind, request.GetCollection(), request.GetTenant()}, " ")
		require.NotEmpty(t, ids, name)
		a.searches[name] = ids
	}
	for _, shard := range [][2]string{{collection}, {"Latest"}, {"Note", "awake"}, {"Note", "asleep"}, {"Review"}} {
		name, tenant := shard[0], shard[1]
		objects, err := owner.Objects(ctx, name, tenant)
		require.NoError(t, err)
		require.NotEmpty(t, objects, shard)
		a.objects[name+" "+tenant] = objects
		if name == "Review" {
			search("vector", &protocol.SearchRequest{Collection: name, NearVector: near("tone")})
			continue
		}
		search("vector", &protocol.SearchRequest{Collection: name, Tenant: tenant, NearVector: near()})
		search("keyword", &protocol.SearchRequest{Collection: name, Tenant: tenant, Bm25Search: &protocol.BM25{Query: "7"}})
		search("filter", &protocol.SearchRequest{Collection: name, Tenant: tenant, Filters: &protocol.Filters{
			Operator: protocol.Filters_OPERATOR_EQUAL, TestValue: &protocol.Filters_ValueText{ValueText: "4"},
			Target: &protocol.FilterTarget{Target: &protocol.FilterTarget_Property{Property: "text"}},
		}})
	}

	reviews, err := owner.Search(ctx, &protocol.SearchRequest{Collection: "Review", Limit: 100, Properties: &protocol.PropertiesRequest{
		RefProperties: []*protocol.RefPropertiesRequest{{ReferenceProperty: "of", Properties: &protocol.PropertiesRequest{NonRefProperties: []string{"text"}}}},
	}})
	require.NoError(t, err)
	for _, review := range reviews {
		for _, reference := range review.GetProperties().GetRefProps() {
			for _, doc := range reference.GetProperties() {
				a.references = append(a.references, review.GetMetadata().GetId()+" "+doc.GetNonRefProps().GetFields()["text"].GetTextValue())
			}
		}
	}
	require.Contains(t, a.references, harness.ID(207)+" acme 7")
	return a
}

// requireRights checks the users and roles on the cluster without namespaces.
func (l *leaver) requireRights(t *testing.T, plain *harness.Cluster) {
	t.Helper()
	ctx := t.Context()
	found := accessOf(t, plain.Root())
	holders := map[string][]string{}
	for _, user := range found.users {
		holders[*user.UserID] = append([]string{}, user.Roles...)
	}
	assert.Equal(t, map[string][]string{harness.RootUser: {"root"}, "owner": {"admin"}, "clerk": {"reader"}, "retired": {}}, holders)
	assert.False(t, slices.ContainsFunc(found.roles, func(r *models.Role) bool { return *r.Name == "auditor" }), "a global role stays behind")

	clerk := plain.Client(l.clerkKey)
	_, err := clerk.Object(ctx, collection, "", harness.ID(0))
	require.NoError(t, err)
	assert.Equal(t, http.StatusForbidden, harness.StatusOf(clerk.DeleteObject(ctx, collection, "", harness.ID(0))))
	_, err = clerk.Object(ctx, "Review", "", harness.ID(200))
	assert.ErrorContains(t, err, "insufficient permissions")
	(&customer{name: "the deactivated user", key: l.retiredKey}).requireRefused(t, plain.Nodes[0])
}

func collectionNames(t *testing.T, client *harness.Client) (names []string) {
	t.Helper()
	classes, err := client.Collections(t.Context())
	require.NoError(t, err)
	for _, class := range classes {
		names = append(names, class.Class)
	}
	slices.Sort(names)
	return names
}
