package move_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

// DROVER_TEST_SEED runs another sequence than the usual ones.
func TestRandomChangesDuringAMoveAllArrive(t *testing.T) {
	t.Parallel()
	seeds := []uint64{1, 2}
	if text := os.Getenv("DROVER_TEST_SEED"); text != "" {
		seed, err := strconv.ParseUint(text, 10, 64)
		require.NoError(t, err)
		seeds = []uint64{seed}
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(newCustomer(t, east).withDocs(), seed)
			w.steps(30)

			request := w.request(west)
			request.Hold, request.MaxBytesPerSecond = true, crawl
			move := w.start(request)
			w.steps(30)
			w.must(w.root().Limit(w.ctx, move.Name, 0))
			w.steps(30)
			w.reach(move, migration.Ready)
			w.steps(30)
			w.must(w.root().Cutover(w.ctx, move.Name))
			w.steps(40)
			w.follow(move)

			w.check()
		})
	}
}

// world makes random changes to a namespace, and keeps a model of them. Names
// come from small pools, so that what was deleted is often created again.
type world struct {
	*customer
	random  *rand.Rand
	serial  int
	tenants map[string]*tenantModel
	aliases map[string]string
	roles   map[string]map[string]bool
	users   map[string]*userModel
	// deadKeys were rotated away, or their users deleted.
	deadKeys []string
}

type tenantModel struct {
	active  bool
	objects map[string]harness.Object
}

type userModel struct {
	key    string
	active bool
	roles  map[string]bool
}

func newWorld(c *customer, seed uint64) *world {
	c.create(harness.TenantCollection("Shop"))
	return &world{
		customer: c, random: rand.New(rand.NewPCG(seed, 0)),
		tenants: map[string]*tenantModel{}, aliases: map[string]string{}, roles: map[string]map[string]bool{}, users: map[string]*userModel{},
	}
}

func (w *world) pick(names ...string) string { return names[w.random.IntN(len(names))] }
func (w *world) oneIn(n int) bool            { return w.random.IntN(n) == 0 }

func (w *world) steps(n int) {
	for range n {
		switch roll := w.random.IntN(20); {
		case roll < 10:
			w.changeObject()
		case roll < 13:
			w.changeTenant(w.pick("t1", "t2", "t3", "t4"))
		case roll < 15:
			w.changeAlias(w.pick("First", "Second"))
		case roll < 17:
			w.changeRoleOf(w.pick("red", "blue"))
		default:
			w.changeUser(w.pick("ann", "bob"))
		}
	}
}

func (w *world) changeObject() {
	name := w.pick("t1", "t2", "t3", "t4")
	tenant := w.tenants[name]
	if tenant == nil || !tenant.active {
		w.changeTenant(name)
		return
	}
	w.serial++
	object := w.doc("Shop", name, w.serial, "random")
	object.ID = harness.ID(w.random.IntN(4))
	var err error
	switch _, exists := tenant.objects[object.ID]; {
	case !exists:
		tenant.objects[object.ID], err = w.owner().CreateObject(w.ctx, object)
	case w.oneIn(3):
		delete(tenant.objects, object.ID)
		err = w.owner().DeleteObject(w.ctx, "Shop", name, object.ID)
	default:
		tenant.objects[object.ID], err = w.owner().ReplaceObject(w.ctx, object)
	}
	w.must(err)
}

func (w *world) changeTenant(name string) {
	switch tenant := w.tenants[name]; {
	case tenant == nil:
		w.must(w.owner().AddTenants(w.ctx, "Shop", name))
		w.tenants[name] = &tenantModel{active: true, objects: map[string]harness.Object{}}
	case w.oneIn(4):
		w.must(w.owner().DeleteTenants(w.ctx, "Shop", name))
		delete(w.tenants, name)
	case tenant.active:
		w.must(w.owner().SetTenants(w.ctx, "Shop", inactive, name))
		tenant.active = false
	default:
		w.must(w.owner().SetTenants(w.ctx, "Shop", active, name))
		tenant.active = true
	}
}

func (w *world) changeAlias(name string) {
	target := w.pick("Doc", "Shop")
	switch w.aliases[name] {
	case "":
		w.must(w.owner().CreateAlias(w.ctx, name, target))
	case target:
		w.do(http.MethodDelete, "/v1/aliases/"+name, nil)
		delete(w.aliases, name)
		return
	default:
		w.do(http.MethodPut, "/v1/aliases/"+name, map[string]string{"class": target})
	}
	w.aliases[name] = target
}

func (w *world) changeRoleOf(name string) {
	action := w.pick("create_data", "update_data", "delete_data")
	switch actions := w.roles[name]; {
	case actions == nil:
		w.createRole(name, "read_data")
		w.roles[name] = map[string]bool{"read_data": true, "read_collections": true}
	case w.oneIn(4):
		w.do(http.MethodDelete, "/v1/authz/roles/"+name, nil)
		delete(w.roles, name)
		for _, user := range w.users {
			delete(user.roles, name)
		}
	case actions[action]:
		w.changeRole(name, "remove", action)
		delete(actions, action)
	default:
		w.changeRole(name, "add", action)
		actions[action] = true
	}
}

func (w *world) changeUser(name string) {
	role := w.pick("red", "blue")
	switch user := w.users[name]; {
	case user == nil:
		w.users[name] = &userModel{key: w.createUser(name), active: true, roles: map[string]bool{}}
	case w.oneIn(8):
		w.do(http.MethodDelete, "/v1/users/db/"+name, nil)
		w.deadKeys = append(w.deadKeys, user.key)
		delete(w.users, name)
	case w.oneIn(7):
		key, err := w.owner().RotateKey(w.ctx, name)
		w.must(err)
		w.deadKeys, user.key = append(w.deadKeys, user.key), key
	case w.roles[role] == nil || w.oneIn(4):
		user.active = !user.active
		w.do(http.MethodPost, "/v1/users/db/"+name+map[bool]string{true: "/activate", false: "/deactivate"}[user.active], struct{}{})
	case user.roles[role]:
		w.do(http.MethodPost, "/v1/authz/users/"+name+"/revoke", harness.Assignment{Roles: []string{role}, UserType: "db"})
		delete(user.roles, role)
	default:
		w.must(w.owner().AssignRoles(w.ctx, name, role))
		user.roles[role] = true
	}
}

// check compares the namespace with the model.
func (w *world) check() {
	t, got := w.t, w.portrait(nil)
	section := func(prefix string) map[string]string {
		entries := map[string]string{}
		for question, answer := range got {
			if name, ok := strings.CutPrefix(question, prefix); ok {
				entries[name] = answer
			}
		}
		return entries
	}
	names := func(prefix string) []string { return slices.Collect(maps.Keys(section(prefix))) }
	assert.Equal(t, w.aliases, section("alias "))
	assert.ElementsMatch(t, slices.Collect(maps.Keys(w.tenants)), names("tenant Shop/"))
	assert.ElementsMatch(t, slices.Collect(maps.Keys(w.roles)), names("role "))
	assert.ElementsMatch(t, append(slices.Collect(maps.Keys(w.users)), "owner"), names("user "))

	for name, tenant := range w.tenants {
		assert.Equal(t, tenant.active, got["tenant Shop/"+name] == models.TenantActivityStatusHOT, "whether %s is active", name)
		w.must(w.owner().SetTenants(w.ctx, "Shop", active, name))
		assert.NoError(t, workload.NewModel(slices.Collect(maps.Values(tenant.objects))).Check(w.objects("Shop", name)), name)
		if len(tenant.objects) > 0 {
			w.assertFoundByOwnVector("Shop", name)
		}
	}
	for name, actions := range w.roles {
		var granted []string
		for line := range strings.Lines(got["role "+name]) {
			granted = append(granted, *parse[models.Permission](t, line).Action)
		}
		assert.ElementsMatch(t, slices.Collect(maps.Keys(actions)), granted, "actions of role %s", name)
	}
	for name, user := range w.users {
		w.checkUser(name, user, parse[models.DBUserInfo](t, got["user "+name]))
	}
	for _, key := range w.deadKeys {
		assert.Equal(t, http.StatusUnauthorized, w.statusFor(key), "a key that was withdrawn")
	}
}

func (w *world) checkUser(name string, want *userModel, got models.DBUserInfo) {
	var roles []string
	for role := range want.roles {
		roles = append(roles, w.name+":"+role)
	}
	assert.ElementsMatch(w.t, roles, got.Roles, "roles of %s", name)
	status := http.StatusOK
	switch {
	case !want.active:
		status = http.StatusUnauthorized
	case len(roles) == 0:
		status = http.StatusForbidden
	}
	assert.Equal(w.t, status, w.statusFor(want.key), "the key of %s", name)
}
