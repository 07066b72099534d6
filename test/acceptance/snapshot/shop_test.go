package snapshot_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

const shopObjects = 200

// shop is a customer with a reference, an alias, a role, and an active and an inactive tenant.
type shop struct {
	t         *testing.T
	name, key string
	home      *harness.Node
	owner     *harness.Client
}

func newShop(t *testing.T, home *harness.Node, name string) *shop {
	ctx := t.Context()
	key, err := home.Cluster.CreateNamespace(ctx, name, home.Name)
	require.NoError(t, err)
	s := &shop{t: t, name: name, key: key, home: home, owner: home.Client(key)}
	order := harness.TenantCollection("Order")
	order.Properties = append(order.Properties, &models.Property{Name: "item", DataType: []string{"Item"}})
	require.NoError(t, s.owner.CreateCollection(ctx, harness.Collection("Item")))
	require.NoError(t, s.owner.CreateCollection(ctx, order))
	require.NoError(t, s.owner.AddTenants(ctx, "Order", "awake", "asleep"))
	require.NoError(t, s.owner.CreateAlias(ctx, "Goods", "Item"))
	require.NoError(t, s.owner.Do(ctx, http.MethodPost, "/v1/authz/roles",
		json.RawMessage(`{"name":"browser","permissions":[{"action":"read_data","data":{"collection":"Item"}}]}`), nil))
	require.NoError(t, home.Cluster.Settle(ctx))
	var objects []harness.Object
	for n := range shopObjects {
		objects = append(objects, s.object("Item", "", n))
	}
	require.NoError(t, s.owner.BatchREST(ctx, objects))
	objects = nil
	for n, tenant := range []string{"awake", "asleep"} {
		ordered := s.object("Order", tenant, n)
		ordered.Properties["item"] = []map[string]string{{"beacon": "weaviate://localhost/Item/" + harness.ID(n)}}
		objects = append(objects, ordered)
	}
	require.NoError(t, s.owner.BatchREST(ctx, objects))
	require.NoError(t, s.owner.SetTenants(ctx, "Order", models.TenantActivityStatusINACTIVE, "asleep"))
	return s
}

func (s *shop) object(collection, tenant string, n int) harness.Object {
	return harness.Object{
		Collection: collection, Tenant: tenant, ID: harness.ID(n), Vector: []float32{float32(n), float32(n % 7), 1},
		Properties: harness.Properties{"text": fmt.Sprintf("secret-of-%s-%d", s.name, n), "number": n},
	}
}

// addSealedFiles adds a closed tenant with 4 MiB, which the host has flushed into a segment.
func (s *shop) addSealedFiles() {
	t, ctx := s.t, s.t.Context()
	random, bulk := rand.New(rand.NewPCG(1, 2)), make([]harness.Object, 16)
	for n := range bulk {
		text := make([]byte, 256<<10)
		for i := range text {
			text[i] = byte('a' + random.IntN(26))
		}
		bulk[n] = harness.Object{Collection: "Bulk", Tenant: "all", ID: harness.ID(n), Properties: harness.Properties{"blob": string(text)}}
	}
	class := harness.TenantCollection("Bulk")
	class.Properties = []*models.Property{{Name: "blob", DataType: []string{"blob"}}}
	require.NoError(t, s.owner.CreateCollection(ctx, class))
	require.NoError(t, s.owner.AddTenants(ctx, "Bulk", "all"))
	require.NoError(t, s.owner.BatchREST(ctx, bulk))
	require.NoError(t, s.owner.SetTenants(ctx, "Bulk", models.TenantActivityStatusINACTIVE, "all"))
}

// view is what a customer's own administrator sees.
type view struct {
	Collections   []*models.Class
	Tenants       map[string]string
	Items, Orders []harness.Object
	Nearest       []string
	Role          models.Role
}

func viewOf(t *testing.T, owner *harness.Client) (v view) {
	var errs [5]error
	ctx := t.Context()
	v.Collections, errs[0] = owner.Collections(ctx)
	v.Tenants, errs[1] = owner.Tenants(ctx, "Order")
	v.Items, errs[2] = owner.Objects(ctx, "Goods", "")
	v.Orders, errs[3] = owner.Objects(ctx, "Order", "awake")
	v.Nearest, errs[4] = owner.Nearest(ctx, "Item", "", []float32{20.3, 2.9, 1}, 5)
	require.NoError(t, errors.Join(append(errs[:], owner.Do(ctx, http.MethodGet, "/v1/authz/roles/browser", nil, &v.Role))...))
	slices.SortFunc(v.Collections, func(a, b *models.Class) int { return slices.Compare([]byte(a.Class), []byte(b.Class)) })
	return v
}

// adopt gives a restored namespace an administrator, and returns its key.
func adopt(t *testing.T, cluster *harness.Cluster, namespace string) string {
	key, err := cluster.Root().CreateUser(t.Context(), namespace+":owner")
	require.NoError(t, err)
	require.NoError(t, cluster.Settle(t.Context()))
	require.NoError(t, cluster.Root().AssignRoles(t.Context(), namespace+":owner", "admin"))
	require.NoError(t, cluster.Settle(t.Context()))
	return key
}

// work is the status of a snapshot, a restore or a move.
type work struct {
	Name         string                `json:"name"`
	Phase        string                `json:"phase"`
	Error        string                `json:"error"`
	Objects      int64                 `json:"objects"`
	KeptSnapshot string                `json:"kept_snapshot"`
	Progress     migration.Progress    `json:"progress"`
	Receipt      migration.Receipt     `json:"receipt"`
	Conditions   []migration.Condition `json:"conditions"`
}

// begin posts a request to "snapshots", "restores" or "migrations", and returns the path of its status.
func begin(t *testing.T, root *harness.Client, kind, body string, args ...any) (path string, _ error) {
	var w work
	err := root.Do(t.Context(), http.MethodPost, "/v1/drover/"+kind, json.RawMessage(fmt.Sprintf(body, args...)), &w)
	return "/v1/drover/" + kind + "/" + w.Name, err
}

func awaitWork(t *testing.T, root *harness.Client, path string, wanted func(work) bool) (w work) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), path, func() error {
		w = work{}
		if err := root.Do(t.Context(), http.MethodGet, path, nil, &w); err != nil || wanted(w) {
			return err
		}
		if err := fmt.Errorf("it is %+v", w); !migration.Phase(w.Phase).Ended() {
			return err
		}
		return harness.GiveUp(fmt.Errorf("it is %+v", w))
	}))
	return w
}

func inPhase(phase string) func(work) bool { return func(w work) bool { return w.Phase == phase } }

// finish posts a request, and waits until it is Completed.
func finish(t *testing.T, root *harness.Client, kind, body string, args ...any) work {
	t.Helper()
	path, err := begin(t, root, kind, body, args...)
	require.NoError(t, err)
	return awaitWork(t, root, path, inPhase("Completed"))
}

func remove(t *testing.T, cluster *harness.Cluster, namespace string) {
	require.NoError(t, cluster.Root().DeleteNamespace(t.Context(), namespace))
	require.NoError(t, cluster.Root().WaitUntilGone(t.Context(), namespace))
}

// awaitErased waits until no disk of the clusters has the customer's objects.
func (s *shop) awaitErased(clusters ...*harness.Cluster) {
	require.NoError(s.t, harness.Await(s.t.Context(), "its objects to leave the disks", func() error {
		for _, cluster := range clusters {
			if files, err := cluster.FindText("secret-of-" + s.name + "-"); err != nil || len(files) > 0 {
				return errors.Join(err, fmt.Errorf("they are in %v", files))
			}
		}
		return nil
	}))
}
