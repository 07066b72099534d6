package host

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/cluster"
	"github.com/weaviate/weaviate/cluster/namespaces"
	"github.com/weaviate/weaviate/usecases/auth/authorization"
	"github.com/weaviate/weaviate/usecases/auth/authorization/rbac"
	"github.com/weaviate/weaviate/usecases/auth/authorization/rbac/rbacconf"
	"github.com/weaviate/weaviate/usecases/config"

	"github.com/droverdb/drover/entities/fault"
)

func newRoles(t *testing.T) *rbac.Manager {
	logger, _ := test.NewNullLogger()
	roles, err := rbac.New(t.TempDir(), rbacconf.Config{Enabled: true}, config.Authentication{}, true, nil, logger)
	require.NoError(t, err)
	return roles
}

type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) plainName() string {
	return d.pick("Books", "books", "acme:Books", "acme:", ":", "a:b:c", ".*", "*", ".", "B.*", "..**", "bo@b.c", "-", "_", "7", "x",
		"minimal", "oidc", "shards", "collections", "wv_internal_empty")
}

// permission returns one of every domain. A damaged one differs from a sound one in one place.
func (d dice) permission(damaged bool) authorization.Policy {
	segments := strings.Split(d.pick(
		"users/?", "roles/?", "namespaces/?", "groups/oidc/?", "backups/collections/?", "cluster/.*", "mcp",
		"nodes/verbosity/minimal", "nodes/verbosity/verbose/collections/?", "schema/collections/?/shards/#", "schema/collections/?/shards/?",
		"replicate/collections/?/shards/?", "aliases/collections/?/aliases/?", "data/collections/?/shards/?/objects/?",
	), "/")
	p := authorization.Policy{Domain: segments[0], Verb: d.pick("C", "R", "U", "D")}
	if p.Domain == "roles" {
		p.Verb += "_MATCH"
	}
	for i, segment := range segments {
		if segment == "?" {
			segments[i] = d.plainName()
		}
	}
	if at := d.IntN(len(segments)); damaged {
		switch d.IntN(6) {
		case 0:
			p.Verb = d.pick("", "X", "R", "A", "R_ALL", "(C)|(R)|(U)|(D)")
		case 1:
			p.Domain = d.pick("", "*", "users", "groups", "nodes", "schema", "data", "mcp")
		case 2:
			segments = segments[:at+1]
		case 3:
			segments[at] = d.plainName()
		default:
			segments[at] = d.pick("", "#", "a/b", "a\nb", "(a|b)", "()", "^", "é")
		}
	}
	p.Resource = strings.Join(segments, "/")
	return p
}

func TestPermissionsOfOneShapeConvertAlike(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 0))}
	seen, repeats := map[permissionShape]bool{}, map[bool]int{}
	for range 6000 {
		p := d.permission(d.IntN(4) > 0)
		shape := permissionShape{withoutNames(p.Resource, p.Domain), p.Verb, p.Domain}
		sound := converts([]string{"role:r", p.Resource, p.Verb, p.Domain})
		if before, ok := seen[shape]; ok {
			require.Equal(t, before, sound, "%+q", p)
			repeats[sound]++
		}
		seen[shape] = sound
	}
	assert.Greater(t, repeats[true], 500)
	assert.Greater(t, repeats[false], 500)
}

// answerOf is a count, an error or a panic.
func answerOf(lister namespaces.RBACNamespaceLister, namespace string) (answer string) {
	if err := fault.Contain(func() error {
		count, err := lister.CountNamespaceLocalRBAC(namespace)
		answer = fmt.Sprint(count, err)
		return nil
	}); err != nil {
		return "panic"
	}
	return answer
}

func TestARemovalCountsWhatTheHostCountsInEveryState(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(12) {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		roles := newRoles(t)
		// The host converts all of a built-in role's permissions for each of its rows, so few are kept.
		require.NoError(t, roles.DeleteRoles("admin", "viewer", "root"))
		counter := &grantCounter{roles: roles}
		role := func() string {
			return d.pick("acme:r", "acme:s", "acme2:r", "global", "acme", ":r", "role:acme:r", "role:role:acme:r", "acme:admin")
		}
		subject := func() string {
			return d.pick("db:acme:bob", "oidc:acme:bob", "db:acme:eve", "db:acme2:bob", "db:bob", "db:acme", "db:acme:", "group:acme:g", "key:acme:k")
		}
		for step := range 40 {
			switch d.IntN(20) {
			case 0, 1, 2, 3, 4:
				require.NoError(t, roles.CreateRolesPermissions(map[string][]authorization.Policy{role(): {d.permission(d.IntN(4) == 0)}}))
			case 5:
				require.NoError(t, roles.CreateRolesPermissions(map[string][]authorization.Policy{role(): nil}))
			case 6:
				p := d.permission(true)
				require.NoError(t, roles.DeleteRoles("read-only"))
				require.NoError(t, roles.CreateRolesPermissions(map[string][]authorization.Policy{"read-only": {p}}))
			case 7, 8, 9:
				require.NoError(t, roles.AddRolesForUser(subject(), []string{role(), "admin"}[:1+d.IntN(2)]))
			case 10:
				require.NoError(t, roles.AddRolesForUser(d.pick("db:", ":bob", subject()), []string{role()}))
			case 11, 12:
				require.NoError(t, roles.RevokeRolesForUser(d.pick(subject(), "db:wv_internal_empty"), role(), role(), "admin"))
			default:
				require.NoError(t, roles.DeleteRoles(role(), role()))
			}
			namespace := d.pick("acme", "acme", "acme", "acme2", "role", "absent", "")
			want := answerOf(roles, namespace)
			require.Equal(t, want, answerOf(counter, namespace), "seed %d, step %d, namespace %q", seed, step, namespace)
			_, own := counter.count(namespace)
			switch {
			case !strings.HasSuffix(want, "<nil>"):
				outcomes["failed"]++
			case !own:
				require.Empty(t, namespace, "seed %d, step %d: a sound state was left to the host", seed, step)
			case want == "0 <nil>":
				outcomes["empty"]++
			default:
				outcomes["not empty"]++
			}
		}
	}
	for _, outcome := range []string{"failed", "empty", "not empty"} {
		assert.Greater(t, outcomes[outcome], 30, outcome)
	}
}

func TestRaftIsGivenTheCounterOnlyWhereItCounts(t *testing.T) {
	roles := newRoles(t)
	storeWith := func(lister namespaces.RBACNamespaceLister) *cluster.Store {
		store, manager := &cluster.Store{}, &namespaces.Manager{}
		*namespacesRoles.in(manager), *storeNamespaces.in(store) = lister, manager
		return store
	}
	store := storeWith(roles)
	require.NoError(t, replaceGrantCounter(store))
	assert.Equal(t, &grantCounter{roles: roles}, *namespacesRoles.in(*storeNamespaces.in(store)))

	store = storeWith(nil)
	require.NoError(t, replaceGrantCounter(store))
	assert.Nil(t, *namespacesRoles.in(*storeNamespaces.in(store)))

	assert.ErrorContains(t, replaceGrantCounter(storeWith(&grantCounter{})), "counts roles with")
}
