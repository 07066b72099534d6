package host

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/cluster/proto/api"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/usecases/auth/authorization"
	"github.com/weaviate/weaviate/usecases/schema/namespacing"
	"google.golang.org/protobuf/proto"

	"github.com/droverdb/drover/entities/catalog"
)

// loggedCluster is a Raft log, and the tables that its entries change.
type loggedCluster struct {
	entries []loggedEntry
	at      logPosition
	// first is the oldest entry that is kept.
	first uint64
	names [nameKinds]map[string]bool
	roles roleTable
	// listings counts the reads of a whole table.
	listings int
	index    *catalogIndex
}

type loggedEntry struct {
	command *api.ApplyRequest
	apply   func()
}

func newLoggedCluster() *loggedCluster {
	c := &loggedCluster{roles: roleTable{permissions: map[string][]catalog.Permission{}, held: map[string][]string{}}}
	c.index = &catalogIndex{log: c, readRoles: func() (roleTable, error) {
		c.listings++
		return c.allRoles(), nil
	}}
	for kind := range nameKinds {
		c.names[kind] = map[string]bool{}
		c.index.tables[kind] = nameTable{
			has: func(_, name string) bool { return c.names[kind][name] },
			all: func(yield func(string, string) bool) {
				c.listings++
				for name := range c.names[kind] {
					yield(namespacing.NamespaceFromQualified(name), name)
				}
			},
		}
	}
	c.append(nil, func() {})
	c.applyAll()
	return c
}

func (c *loggedCluster) allRoles() roleTable {
	return roleTable{permissions: cloneLists(c.roles.permissions), held: cloneLists(c.roles.held)}
}

func (c *loggedCluster) position() (logPosition, bool) { return c.at, true }

func (c *loggedCluster) command(index uint64) (*api.ApplyRequest, error) {
	if index < c.first {
		return nil, raft.ErrLogNotFound
	}
	return c.entries[index-1].command, nil
}

func (c *loggedCluster) append(command *api.ApplyRequest, apply func()) {
	c.entries = append(c.entries, loggedEntry{command, apply})
	c.at.last++
}

func (c *loggedCluster) applyAll() {
	for ; c.at.applied < c.at.last; c.at.applied++ {
		c.entries[c.at.applied].apply()
	}
}

func jsonEntry[T any](t *testing.T, kind api.ApplyRequest_Type, body T) *api.ApplyRequest {
	encoded, err := json.Marshal(body)
	require.NoError(t, err)
	return &api.ApplyRequest{Type: kind, SubCommand: encoded}
}

// change appends a random command about one namespace. Its roles go to holders.
func (c *loggedCluster) change(t *testing.T, random *rand.Rand, namespace string, holders, roles []string) {
	name, kind := fmt.Sprintf("%s:N%d", namespace, random.IntN(3)), nameKind(random.IntN(int(nameKinds)))
	subject, role := holders[random.IntN(len(holders))], roles[random.IntN(len(roles))]
	switch random.IntN(8) {
	case 0, 1:
		alias, err := proto.Marshal(&api.CreateAliasRequest{Alias: name})
		require.NoError(t, err)
		c.append([nameKinds]*api.ApplyRequest{
			classKind: jsonEntry(t, api.ApplyRequest_TYPE_ADD_CLASS, api.AddClassRequest{Class: &models.Class{Class: name}}),
			aliasKind: {Type: api.ApplyRequest_TYPE_CREATE_ALIAS, SubCommand: alias},
			userKind:  jsonEntry(t, api.ApplyRequest_TYPE_UPSERT_USER, api.CreateUsersRequest{UserId: name, Namespace: namespace}),
		}[kind], func() { c.names[kind][name] = true })
	case 2:
		deletions := [nameKinds]api.ApplyRequest_Type{api.ApplyRequest_TYPE_DELETE_CLASS, api.ApplyRequest_TYPE_DELETE_ALIAS, api.ApplyRequest_TYPE_DELETE_USER}
		c.append(&api.ApplyRequest{Type: deletions[kind]}, func() { delete(c.names[kind], name) })
	case 3:
		c.append(jsonEntry(t, api.ApplyRequest_TYPE_UPSERT_ROLES_PERMISSIONS, api.CreateRolesRequest{Roles: map[string][]authorization.Policy{role: nil}}), func() {
			c.roles.permissions[role] = append(c.roles.permissions[role], catalog.Permission{Resource: name})
		})
	case 4:
		c.append(jsonEntry(t, api.ApplyRequest_TYPE_ADD_ROLES_FOR_USER, api.AddRolesForUsersRequest{User: subject, Roles: []string{role}}), func() {
			if c.roles.permissions[role] != nil && !slices.Contains(c.roles.held[subject], role) {
				c.roles.held[subject] = append(c.roles.held[subject], role)
			}
		})
	case 5:
		c.append(jsonEntry(t, api.ApplyRequest_TYPE_REVOKE_ROLES_FOR_USER, api.RevokeRolesForUserRequest{User: subject, Roles: []string{role}}), func() { c.revoke(subject, role) })
	case 6:
		c.append(jsonEntry(t, api.ApplyRequest_TYPE_DELETE_ROLES, api.DeleteRolesRequest{Roles: []string{role}}), func() {
			delete(c.roles.permissions, role)
			for subject := range c.roles.held {
				c.revoke(subject, role)
			}
		})
	default:
		// The host refuses the removal of a namespace that is not empty.
		c.append(jsonEntry(t, api.ApplyRequest_TYPE_REMOVE_NAMESPACE_ENTITY, api.RemoveNamespaceEntityRequest{Name: namespace}), func() {})
	}
}

func (c *loggedCluster) revoke(subject, role string) {
	if c.roles.held[subject] = except(c.roles.held[subject], []string{role}); len(c.roles.held[subject]) == 0 {
		delete(c.roles.held, subject)
	}
}

// check compares what the index says of a namespace with what the whole tables do.
func (c *loggedCluster) check(t *testing.T, namespace string) {
	t.Helper()
	for kind := range nameKinds {
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(c.names[kind])), func(name string) bool { return namespacing.NamespaceFromQualified(name) != namespace })
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(c.index.namesOf(kind, namespace)))
	}
	all := c.allRoles()
	table, err := c.index.rolesOf(namespace)
	require.NoError(t, err)
	for _, role := range all.held["group:staff"] {
		require.Equal(t, all.permissions[role], table.permissions[role])
	}
	require.Equal(t, all.held["group:staff"], table.held["group:staff"])
	want, got := catalog.Catalog{Namespace: namespace}, catalog.Catalog{Namespace: namespace}
	require.NoError(t, all.fill(&want))
	require.NoError(t, table.fill(&got))
	if namespace == "" {
		require.Equal(t, want.Roles, got.Roles)
	} else {
		require.Equal(t, want, got)
	}
}

func TestReadingACatalogAgainListsNothingWhileOthersChangeTheirs(t *testing.T) {
	c, random := newLoggedCluster(), rand.New(rand.NewPCG(1, 0))
	for range 50 {
		c.change(t, random, "acme", []string{"db:acme:ann"}, []string{"acme:reader", "admin"})
	}
	c.applyAll()
	c.check(t, "acme")
	c.listings = 0

	for range 500 {
		c.change(t, random, "acme2", []string{"db:acme2:bob", "oidc:acme2:eve"}, []string{"acme2:reader"})
		c.append(&api.ApplyRequest{Type: api.ApplyRequest_TYPE_DISTRIBUTED_TASK_ADD}, func() {})
		c.append(jsonEntry(t, api.ApplyRequest_TYPE_ADD_ROLES_FOR_USER, api.AddRolesForUsersRequest{User: "db:acme2:bob", Roles: []string{"admin"}}), func() {})
		c.applyAll()
		c.check(t, "acme")
	}

	assert.Zero(t, c.listings)
}

func TestTheIndexGivesTheTablesAnswerInEveryState(t *testing.T) {
	namespaces := []string{"acme", "acme2", ""}
	holders := []string{"db:acme:ann", "oidc:acme:eve", "db:acme2:bob", "db:root", "group:staff"}
	roles := []string{"acme:reader", "acme2:reader", "auditor", "admin"}
	for seed := range uint64(40) {
		c, random := newLoggedCluster(), rand.New(rand.NewPCG(seed, 0))
		for range 300 {
			c.change(t, random, namespaces[random.IntN(2)], holders, roles)
			switch last := &c.entries[c.at.last-1]; random.IntN(20) {
			case 0: // A new leader replaces an entry that has been read.
				c.check(t, "acme")
				c.entries, c.at.last = c.entries[:c.at.last-1], c.at.last-1
			case 1: // A snapshot has other entries than the log.
				last.command = nil
				c.applyAll()
				c.at.snapshot = c.at.applied
			case 2:
				c.applyAll()
				c.first = c.at.last + 1
			case 3:
				last.command = &api.ApplyRequest{Type: api.ApplyRequest_TYPE_RESTORE_ROLES_AND_USERS}
			case 4, 5, 6, 7, 8: // It is applied later.
			default:
				c.applyAll()
			}
			c.check(t, namespaces[random.IntN(len(namespaces))])
		}
	}
}
