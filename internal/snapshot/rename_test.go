package snapshot_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

// customerNamed has a namespace's name wherever the host puts one, and "acme:" in text that must stay.
func customerNamed(name string) snapshot.Manifest {
	viewer := []catalog.Permission{{Resource: "*", Verb: "R"}}
	return snapshot.Manifest{
		Info: snapshot.Info{Namespace: name},
		Catalog: catalog.Catalog{
			Namespace: name,
			Collections: []catalog.Collection{{
				Name: name + ":Doc", Sharding: json.RawMessage(`{"indexID":"` + name + `:Doc"}`),
				Definition: json.RawMessage(`{"class":"` + name + `:Doc","description":"\"dataType\":[\"acme:Doc\"] acme:Doc","properties":[{"dataType":["` + name + `:Doc","` + name + `:Tag"],"description":"acme:Doc"}]}`),
			}},
			Aliases: map[string]string{name + ":Docs": name + ":Doc"},
			Roles: map[string][]catalog.Permission{name + ":reader": {
				{Resource: "aliases/collections/" + name + ":Doc/aliases/" + name + ":.*"},
				{Resource: "data/collections/" + name + ":Doc/shards/acme:x/objects/.*"},
				{Resource: "groups/oidc/acme:staff"},
				{Resource: "roles/" + name + ":.*"},
				{Resource: "users/" + name + ":ann"},
			}},
			Assignments: map[string][]string{"oidc:" + name + ":ann": {name + ":reader", "viewer"}},
			GlobalRoles: map[string][]catalog.Permission{"viewer": viewer},
		},
		Shards: []snapshot.Image{{Manifest: shard.Manifest{Shard: shard.ID{Collection: name + ":Doc", Name: "s"}}}},
	}
}

func TestRenamingMakesANewCustomerThatNoOldKeyReaches(t *testing.T) {
	withUser := func() snapshot.Manifest {
		m := customerNamed("acme")
		m.Catalog.Users = []catalog.User{{ID: "acme:owner", Hash: "hash"}}
		m.Catalog.Assignments["db:acme:owner"], m.Catalog.GlobalRoles["admin"] = []string{"admin"}, nil
		return m
	}
	original := withUser()
	assert.Equal(t, customerNamed("acme-test"), original.Renamed("acme-test"))
	assert.Equal(t, withUser(), original)
	assert.Equal(t, withUser(), original.Renamed("acme"))
}

func TestOnlyAnUntidiedReindexIsUnfinished(t *testing.T) {
	m := customerNamed("acme")
	m.Shards[0].Files = []shard.File{{Path: "lsm/.migrations/a_1/payload.mig"}, {Path: "lsm/.migrations/a_1/tidied.mig"}}
	assert.Empty(t, m.UnfinishedReindexes())
	m.Shards[0].Files = append(m.Shards[0].Files, shard.File{Path: "lsm/.migrations/a_2/payload.mig"})
	assert.Equal(t, []string{"acme:Doc/s"}, m.UnfinishedReindexes())
}
